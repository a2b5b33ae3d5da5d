"""What `mesa-tima app` offers: its models, priors and scenarios, and the controls that each model has."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from mesa.visualization import Slider

from mesa_tima.city import City
from mesa_tima.clock import SLOT_MINUTES
from mesa_tima.errors import TimaError
from mesa_tima.observed.timed.trajectories import as_trajectories
from mesa_tima.priors import SHIPPED as SHIPPED_PRIORS
from mesa_tima.priors import as_priors
from mesa_tima.registry import DAY_MODELS, MODELS, STEP_MODELS, model_class
from mesa_tima.scenarios import SHIPPED as SHIPPED_SCENARIOS
from mesa_tima.scenarios import as_scenario
from mesa_tima.simulation.day_model import DayModel
from mesa_tima.simulation.model import CityModel
from mesa_tima.simulation.settings import default_arguments
from mesa_tima.viz.page.settings import seed_field

NO_SCENARIO = "none"
# Each slider's label, least value, greatest value and step.
_SLIDERS = {
    "alpha": ("Distance decay α", 0.1, 5.0, 0.1),
    "d_max_km": ("Radius, km", 0.01, 3.0, 0.01),
    "residents_per_zone": ("Residents a zone", 1, 100, 1),
    "n_steps": ("Steps", 10, 200, 10),
    "n_days": ("Days", 1, 14, 1),
}
_FOR_STEP_MODELS = ("d_max_km", "opportunity")  # TIMA with a clock takes them, but its diaries decide
_FIELD_OF_TYPE = {bool: "Checkbox", int: "InputInt", float: "InputFloat"}


def _unused_label(label: str, taken: Iterable[str]) -> str:
    labels = set(taken)
    numbered = (f"{label} ({number})" for number in range(2, len(labels) + 3))
    return next(each for each in (label, *numbered) if each not in labels)


def _menu(given: Iterable[Any], shipped: Iterable[str], load: Callable[[Any], Any]) -> dict[str, Any]:
    """List the user's choices, and then the shipped names. A file goes by its own name, not by its title."""
    shipped, menu = list(shipped), {}
    for source in given:
        if isinstance(source, str) and source in shipped:
            menu[source] = source
            continue
        loaded = load(source)
        label = Path(source).stem if isinstance(source, str | Path) else loaded.name
        menu[_unused_label(label, [*menu, *shipped])] = loaded
    return menu | {name: name for name in shipped}


def _select(label: str, values: Iterable[str], first: str | None = None) -> dict[str, Any]:
    options = list(values)
    return {"type": "Select", "label": label, "value": first or options[0], "values": options}


class Choices:
    """Lists the page's menus, and turns what is chosen in them into a model.

    The arguments are those of `explorer`.
    """

    def __init__(
        self,
        city: City,
        models: Iterable[str | type[CityModel]],
        priors: Iterable[Any],
        scenarios: Iterable[Any],
        day_options: Mapping[str, Any],
    ) -> None:
        self.city, self.day_options = city, {"trajectories": None, **day_options}
        day_models: Iterable[str] = ["clocked-tima"]
        if self.day_options["trajectories"] is not None:
            self.day_options["trajectories"] = as_trajectories(day_options["trajectories"], city)
            day_models = DAY_MODELS
        self.models: dict[str, type[CityModel]] = {}
        for cls in dict.fromkeys(map(model_class, [*models, *STEP_MODELS, *day_models])):
            self.models[_unused_label(vars(cls).get("label", cls.__name__), self.models)] = cls
        taken = {name for cls in self.models.values() for name in default_arguments(cls)}
        if unused := sorted(day_options.keys() - taken):
            raise TimaError(f"No model on the page takes {unused[0]}. Most day models need trajectories.")
        priors = list(priors)
        self._has_own_priors = bool(priors)
        self.priors = _menu(priors, SHIPPED_PRIORS, as_priors)
        self.scenarios = _menu(scenarios, [NO_SCENARIO, *SHIPPED_SCENARIOS], as_scenario)

    def controls(self, changed: Mapping[str, Any]) -> dict[str, Any]:
        """Describe the chosen model's controls, as `model_params`. Each starts at the model's default."""
        controls: dict[str, Any] = {"model": _select("Model", self.models)}
        cls = self.models[changed.get("model", controls["model"]["value"])]
        defaults = self._defaults(cls)
        if "scenario" in defaults:
            controls["scenario"] = _select("Scenario", self.scenarios)
        if "priors" in defaults and self._has_own_priors:
            controls["priors"] = _select("Priors", self.priors)
        elif isinstance(defaults.get("priors"), str) and defaults["priors"] in self.priors:
            controls["priors"] = _select("Priors", self.priors, defaults["priors"])
        controls["rng"] = seed_field()
        is_shipped = vars(cls).get("registered_as") in MODELS
        for name, default in defaults.items():
            if name in self.day_options or (name in _FOR_STEP_MODELS and issubclass(cls, DayModel)):
                continue
            if name in _SLIDERS and type(default) in (int, float):
                label, least, greatest, step = _SLIDERS[name]
                controls[name] = Slider(label, default, min(least, default), max(greatest, default), step)
            elif name == "opportunity":
                controls[name] = _select("Opportunity", ["presence", "count"], default)
            elif type(default) in _FIELD_OF_TYPE and (name == "return_home" or not is_shipped):
                label = name.replace("_", " ").capitalize()
                controls[name] = {"type": _FIELD_OF_TYPE[type(default)], "label": label, "value": default}
        if issubclass(cls, DayModel):
            controls["step_minutes"] = Slider("Minutes a step", 60, SLOT_MINUTES, 120, SLOT_MINUTES)
        return controls

    def _defaults(self, cls: type[CityModel]) -> dict[str, Any]:
        defaults = default_arguments(cls)
        if defaults.get("d_max_km", 0) is None:
            defaults["d_max_km"] = max(round(self.city.d_max_km, 2), 0.01)
        return defaults

    def build(self, label: str, values: Mapping[str, Any]) -> CityModel:
        """Make a model from its controls' values. Those left at their defaults are not passed to it."""
        cls = self.models[label]
        defaults = self._defaults(cls)
        settings = {name: value for name, value in values.items() if value != defaults.get(name)}
        if "priors" in settings:
            settings["priors"] = self.priors[settings["priors"]]
        if (scenario := settings.pop("scenario", NO_SCENARIO)) != NO_SCENARIO:
            settings["scenario"] = self.scenarios[scenario]
        settings |= {name: value for name, value in self.day_options.items() if name in defaults}
        return cls(self.city, **settings)
