"""The page of `mesa-tima app`: any of the models in one city."""

from collections.abc import Iterable
from typing import Any, ClassVar

import mesa
import solara
from mesa.visualization import Slider

from mesa_tima.city import City, as_city
from mesa_tima.clock import DAY_SLOTS, SLOT_MINUTES
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath
from mesa_tima.observed.timed.trajectories import as_trajectories
from mesa_tima.priors import SHIPPED, Priors, as_priors
from mesa_tima.registry import DAY_MODELS, STEP_MODELS, day_model
from mesa_tima.registry import model_class as named
from mesa_tima.simulation.day_model import DayModel
from mesa_tima.simulation.settings import setting_names
from mesa_tima.simulation.step_model import MobilityModel
from mesa_tima.simulation.tima_rule import TimaRule
from mesa_tima.viz.page.colours import by_category, by_density, by_income
from mesa_tima.viz.page.components import CityMap, LivePage, LivePlot, Panels, clock, history
from mesa_tima.viz.page.resident import ResidentCard
from mesa_tima.vocabulary import CATEGORIES

_COLOURINGS = {"Density": by_density, "Category": by_category, "Income": by_income}
_MAP_HEIGHT = "max(420px, 100vh - 366px)"
# A small city starts with more residents a zone, so that its map is not bare.
_FEWEST_DOTS = 15_000


class ChosenModel(mesa.Model):
    """Holds the model that the controls ask for, because SolaraViz's Reset never changes the class."""

    city: ClassVar[City]
    models_by_label: ClassVar[dict[str, type[MobilityModel]]]
    priors_by_name: ClassVar[dict[str, Priors]]
    day_options: ClassVar[dict[str, Any]]

    def __init__(
        self,
        *,
        model: str,
        priors: str,
        d_max_km: float,
        step_minutes: int,
        rng: int,
        **kwargs: Any,  # Mesa 3.3 knows them by no other name
    ) -> None:
        super().__init__(rng=rng)
        model_class = self.models_by_label[model]
        # The slider starts at the city's own radius, rounded for display.
        kwargs["d_max_km"] = None if d_max_km == _rounded_radius_km(self.city) else d_max_km
        settings: dict[str, Any] = kwargs | self.day_options | {"priors": self.priors_by_name[priors]}
        taken = {name: settings[name] for name in setting_names(model_class) if name in settings}
        self.description = model
        if issubclass(model_class, TimaRule):
            self.description = f"{model}, {priors} priors, α = {settings['alpha']:g}"
        self.n_moves = step_minutes // SLOT_MINUTES if issubclass(model_class, DayModel) else 1
        self.mobility: MobilityModel | None = None
        try:
            self.mobility = model_class(self.city, **taken, rng=rng)
        except TimaError as error:
            self.description = str(error)

    def step(self) -> None:
        for _ in range(self.n_moves):
            if self.mobility and self.mobility.running:
                self.mobility.step()
        self.running = bool(self.mobility and self.mobility.running)


def _rounded_radius_km(city: City) -> float:
    return max(round(city.d_max_km, 2), 0.01)


def _select(label: str, values: Iterable[str]) -> dict[str, Any]:
    choices = list(values)
    return {"type": "Select", "label": label, "value": choices[0], "values": choices}


def explorer(
    city: City | StrPath = "example", priors: Iterable[Priors | StrPath] = (), **day_options: Any
) -> Any:
    """The page, for `solara run`. `priors` are offered first, before the shipped ones.

    `day_options` go to the day models that take them. All but TIMA with a clock need `trajectories`.
    """
    city, day_models = as_city(city), ["tima"]
    if day_options.get("trajectories") is not None:
        day_options["trajectories"] = as_trajectories(day_options["trajectories"], city)
        day_models = list(DAY_MODELS)
    models = {model.label: model for model in (*map(named, STEP_MODELS), *map(day_model, day_models))}
    offered: dict[str, Priors] = {}
    for table in map(as_priors, dict.fromkeys([*priors, *SHIPPED])):
        offered[f"{table.name} ({len(offered) + 1})" if table.name in offered else table.name] = table
    per_zone = min(max(10, _FEWEST_DOTS // len(city.zones) // 10 * 10), 100)
    radius_km = _rounded_radius_km(city)
    model_params = {
        "model": _select("Model", models),
        "priors": _select("Priors (TIMA)", offered),
        "opportunity": _select("Opportunity (TIMA)", ["presence", "count"]),
        "alpha": Slider("Distance decay α (TIMA)", 2.0, 0.1, 5.0, 0.1),
        "d_max_km": Slider("Radius, km (TIMA)", radius_km, 0.01, max(3.0, radius_km), 0.01),
        "return_home": {"type": "Checkbox", "label": "Return home (TIMA)", "value": True},
        "residents_per_zone": Slider("Residents a zone", per_zone, 1, 100),
        "n_steps": Slider("Steps", 50, 10, 200, 10),
        "n_days": Slider("Days (with a clock)", 7, 1, 14),
        "step_minutes": Slider("Minutes a step (with a clock)", 60, SLOT_MINUTES, 120, SLOT_MINUTES),
        "rng": Slider("Seed", 0, 0, 100),
    }
    choices = {"city": city, "models_by_label": models, "priors_by_name": offered, "day_options": day_options}
    model_class = type("ChosenModel", (ChosenModel,), choices)
    return LivePage(model_class, model_params, _view, f"mesa-tima: {city.name}")


def _view(chosen: ChosenModel) -> None:
    colouring = solara.use_reactive("Density")
    followed: solara.Reactive[int | None] = solara.use_reactive(None)
    if (model := chosen.mobility) is None:
        solara.Error(chosen.description)
        return
    people = model.population["weight"].sum()
    with solara.Row(justify="space-between", classes=["tima-heading"]):
        with solara.Column(gap="0"):
            solara.Text(f"{chosen.description} · {_progress(model)}", classes=["tima-title"])
            solara.Text(
                f"{len(model.population):,} residents stand for {people:,.0f} people"
                f"{' of an invented city' if model.city.synthetic else ''}. New settings apply on Reset.",
                classes=["tima-note"],
            )
        solara.ToggleButtonsSingle(colouring, list(_COLOURINGS), dense=True)
    with solara.Div(classes=["tima-main"], style={"--tima-map-height": _MAP_HEIGHT}):
        CityMap(model, _COLOURINGS[colouring.value], followed, height=_MAP_HEIGHT)
        ResidentCard(model, followed)
    with Panels(220):
        _day_plots(model) if isinstance(model, DayModel) else _step_plots(model)


def _progress(model: MobilityModel) -> str:
    if not isinstance(model, DayModel):
        return f"step {model.steps} of {model.n_steps}"
    day = f"day {model.steps // DAY_SLOTS + 1} of {model.n_days}" if model.running else "the end"
    return f"{clock(model)}, {day}"


def _shares(model: MobilityModel, names: Iterable[str]) -> dict[str, list[float]]:
    return {name: history(model, f"{name}_share") for name in names}


def _step_plots(model: MobilityModel) -> None:
    LivePlot(
        "Moves", {"explore": history(model, "exploration_share"), **_shares(model, ["return", "home"])}, True
    )
    LivePlot("Visits", _shares(model, CATEGORIES), True)
    LivePlot("Step length, km", {"mean": history(model, "step_distance_km")})
    LivePlot("Places known", {"mean": history(model, "distinct_places")})


def _day_plots(model: DayModel) -> None:
    LivePlot("People", _shares(model, ["home", "work", "travel"]), True, DAY_SLOTS)
    LivePlot("People at places", _shares(model, CATEGORIES), True, DAY_SLOTS)
    LivePlot("Trips so far", {"a person": history(model, "trips_per_person")}, False, DAY_SLOTS)
    LivePlot("Distance so far, km", {"a person": history(model, "km_per_person")}, False, DAY_SLOTS)
