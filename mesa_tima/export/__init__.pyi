from mesa_tima.contacts.handover import to_starsim as to_starsim

from .tables import contact_matrix as contact_matrix
from .tables import geodataframe as geodataframe
from .tables import movingpandas_points as movingpandas_points
from .tables import od_table as od_table
from .tables import skmob_table as skmob_table
from .tables import trackintel_staypoints as trackintel_staypoints
from .tables import write_jsonl as write_jsonl
