"""The day models by the names that commands use. Each is imported only when asked for."""

import pkgutil
from typing import TYPE_CHECKING

from mesa_tima.errors import TimaError

if TYPE_CHECKING:
    from mesa_tima.days.model import DayModel

DAY_MODELS = {
    "tima": "clocked:ClockedTIMA",
    "timegeo": "timegeo:TimeGeo",
    "gams": "gams:GAMS",
    "template": "template:NearestTemplate",
    "copb": "copb:CoPB",
    "llmob": "llmob:LLMob",
}


def day_model(name: str) -> "type[DayModel]":
    if name.lower() not in DAY_MODELS:
        raise TimaError(f"There is no day model {name!r}. Choose from {', '.join(DAY_MODELS)}.")
    return pkgutil.resolve_name(f"mesa_tima.days.{DAY_MODELS[name.lower()]}")
