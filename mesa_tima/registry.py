"""Finding a model's class from the name that commands, sweeps and saved runs use for it."""

import pkgutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mesa_tima.errors import TimaError

if TYPE_CHECKING:
    from mesa_tima.simulation.day_model import DayModel
    from mesa_tima.simulation.model import CityModel

# Each is imported only when asked for. A class's `registered_as` repeats its key.
MODELS = {
    "tima": "mesa_tima.steps.tima:TIMA",
    "gravity": "mesa_tima.steps.baselines:Gravity",
    "epr": "mesa_tima.steps.baselines:EPR",
    "d-epr": "mesa_tima.steps.baselines:DensityEPR",
    "social-epr": "mesa_tima.steps.baselines:SocialEPR",
    "clocked-tima": "mesa_tima.days.clocked.model:ClockedTIMA",
    "timegeo": "mesa_tima.days.timegeo.model:TimeGeo",
    "gams": "mesa_tima.days.gams.model:GAMS",
    "template": "mesa_tima.days.template:NearestTemplate",
    "copb": "mesa_tima.days.copb:CoPB",
    "llmob": "mesa_tima.days.llmob.model:LLMob",
}
DAY_MODELS = tuple(name for name, location in MODELS.items() if location.startswith("mesa_tima.days."))
STEP_MODELS = tuple(name for name in MODELS if name not in DAY_MODELS)


def model_class(model: "str | type[CityModel]") -> "type[CityModel]":
    """Find a model of either kind.

    Args:
        model: A name in `MODELS`, a class, or `module:Class`. The module may be in the working folder.

    Returns:
        The class.
    """
    from mesa_tima.simulation.model import CityModel  # slow, and --help lists the names

    found: Any = model
    if isinstance(model, str):
        if ":" not in model and model.lower() not in MODELS:
            raise TimaError(f"There is no model {model!r}. Use module:Class, or one of: {', '.join(MODELS)}.")
        found = _imported(MODELS.get(model.lower(), model))
    if not (isinstance(found, type) and issubclass(found, CityModel)):
        raise TimaError(f"{model!r} is not a subclass of mt.MobilityModel or mt.days.DayModel.")
    return found


def day_model(model: "str | type[CityModel]") -> "type[DayModel]":
    """Find a day model, as `model_class` does. Among day models, "tima" is TIMA with a clock."""
    from mesa_tima.simulation.day_model import DayModel

    found = model_class("clocked-tima" if str(model).lower() == "tima" else model)
    if not issubclass(found, DayModel):
        raise TimaError(f"{found.label} is no day model. Choose from {', '.join(DAY_MODELS)}.")
    return found


def _imported(location: str) -> Any:
    # A command's path lacks the working folder, where a researcher's model usually is.
    if not location.startswith("mesa_tima.") and (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)
    try:
        return pkgutil.resolve_name(location)
    except (ImportError, AttributeError, ValueError) as error:
        raise TimaError(f"The model {location} cannot be imported: {error}") from None
