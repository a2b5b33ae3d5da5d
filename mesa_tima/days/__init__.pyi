from .registry import DAY_MODELS as DAY_MODELS
from .registry import day_model as day_model
