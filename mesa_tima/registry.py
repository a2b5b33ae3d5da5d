"""Finding a model's class from the name that commands, sweeps and saved runs use for it."""

import importlib
import inspect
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
    "movesim": "mesa_tima.days.neural.models:MoveSim",
    "actstd": "mesa_tima.days.neural.models:ActSTD",
    "dstpp": "mesa_tima.days.neural.models:DSTPP",
}
DAY_MODELS = tuple(name for name, location in MODELS.items() if location.startswith("mesa_tima.days."))
STEP_MODELS = tuple(name for name in MODELS if name not in DAY_MODELS)


type ModelLike = str | type[CityModel]


def model_class(model: ModelLike, folder: Path | None = None) -> type[CityModel]:
    """Find a model of either kind.

    Args:
        model: A name in `MODELS`, a class, or `module:Class`. The module may be in the working folder.
        folder: Another folder in which the module may be.

    Returns:
        The class.
    """
    found: Any = model
    if isinstance(model, str):
        if ":" not in model and model.lower() not in MODELS:
            raise TimaError(f"There is no model {model!r}. Use module:Class, or one of: {', '.join(MODELS)}.")
        found = _imported(model, folder) if ":" in model else pkgutil.resolve_name(MODELS[model.lower()])
    from mesa_tima.simulation.model import CityModel  # slow, and --help lists the names

    if not (isinstance(found, type) and issubclass(found, CityModel)):
        raise TimaError(f"{model!r} is not a subclass of mt.MobilityModel or mt.days.DayModel.")
    return found


def day_model(model: ModelLike, folder: Path | None = None) -> type[DayModel]:
    """Find a day model, as `model_class` does. Among day models, "tima" is TIMA with a clock."""
    found = model_class("clocked-tima" if str(model).lower() == "tima" else model, folder)
    from mesa_tima.simulation.day_model import DayModel  # slow

    if not issubclass(found, DayModel):
        raise TimaError(f"{found.label} is no day model. Choose from {', '.join(DAY_MODELS)}.")
    return found


def own_classes(model: type) -> list[type]:
    """List a model's class and bases that are the user's own, as opposed to ours, Mesa's or Python's."""
    libraries = {"mesa_tima", "mesa", "mesa_geo", *sys.stdlib_module_names}
    return [base for base in model.__mro__ if base.__module__.partition(".")[0] not in libraries]


def new_model(model: type[CityModel], city: Any, /, **settings: Any) -> CityModel:
    """Call a model's constructor. Settings that it needs or cannot take are a `TimaError`."""
    signature = inspect.signature(model)
    if not own_classes(model):
        # Our models say in their own words why they need it.
        for name, parameter in list(signature.parameters.items())[1:]:
            if parameter.default is parameter.empty and parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                settings.setdefault(name, None)
    try:
        signature.bind(city, **settings)
    except TypeError as error:
        raise TimaError(
            f"{model.__name__} cannot be made: {error}. Its constructor must take the city and pass **kwargs "
            "on to its base, and each setting without a default must be given."
        ) from None
    return model(city, **settings)


def _imported(location: str, folder: Path | None) -> Any:
    # A command's path lacks the working folder, where a researcher's model usually is.
    sys.path += [str(each) for each in (folder, Path.cwd()) if each and str(each) not in sys.path]
    importlib.invalidate_caches()
    module, _, name = location.rpartition(":")
    try:
        return pkgutil.resolve_name(
            f"{module.removesuffix('.py').removeprefix('./').replace('/', '.')}:{name}"
        )
    except Exception as error:  # the module's own code may raise anything
        raise TimaError(
            f"The model {location} cannot be imported: {type(error).__name__}: {error}"
        ) from error
