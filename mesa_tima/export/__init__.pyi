from mesa_tima.contacts.handover import to_starsim as to_starsim

from .json_lines import write_jsonl as write_jsonl
from .matsim_plans import write_matsim as write_matsim
from .mixing import contact_matrix as contact_matrix
from .named_tables import contacts as contacts
from .named_tables import od as od
from .named_tables import presence as presence
from .named_tables import trips as trips
from .named_tables import write as write
from .tables import geodataframe as geodataframe
from .tables import movingpandas_points as movingpandas_points
from .tables import skmob_table as skmob_table
from .tables import trackintel_staypoints as trackintel_staypoints
from .travel import od_table as od_table
from .writing import Written as Written
