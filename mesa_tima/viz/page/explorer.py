"""The page of `mesa-tima app`: any of the five models in one city."""

from collections.abc import Iterable
from typing import Any, ClassVar

import mesa
import solara
from mesa.visualization import Slider

from mesa_tima.city import City, as_city
from mesa_tima.errors import TimaError
from mesa_tima.outputs import StrPath
from mesa_tima.priors import SHIPPED, Priors, as_priors
from mesa_tima.simulation import MODELS, TIMA, MobilityModel
from mesa_tima.viz.page.colours import by_category, by_density, by_income
from mesa_tima.viz.page.components import CityMap, LivePage, LivePlot, Panels, history
from mesa_tima.viz.page.resident import ResidentCard
from mesa_tima.vocabulary import CATEGORIES

_MODEL_OF_LABEL = {model.label: model for model in MODELS.values()}
_COLOURINGS = {"Density": by_density, "Category": by_category, "Income": by_income}
_MAP_HEIGHT = "max(420px, 100vh - 366px)"
# A small city starts with more residents a zone, so that its map is not bare.
_FEWEST_DOTS = 15_000


class ChosenModel(mesa.Model):
    """Holds the model that the controls ask for, because SolaraViz's Reset never changes the class."""

    city: ClassVar[City]
    priors_by_name: ClassVar[dict[str, Priors]]

    def __init__(
        self,
        *,
        model: str,
        priors: str,
        alpha: float,
        d_max_km: float,
        opportunity: Any,
        return_home: bool,
        residents_per_zone: int,
        n_steps: int,
        rng: int,
    ) -> None:
        super().__init__(rng=rng)
        model_class = _MODEL_OF_LABEL[model]
        settings: dict[str, Any] = {"residents_per_zone": residents_per_zone, "n_steps": n_steps, "rng": rng}
        self.description = model
        if model_class is TIMA:
            # The slider starts at the city's own radius, rounded for display.
            is_own_radius = d_max_km == _rounded_radius_km(self.city)
            settings |= {
                "priors": self.priors_by_name[priors],
                "alpha": alpha,
                "d_max_km": None if is_own_radius else d_max_km,
                "opportunity": opportunity,
                "return_home": return_home,
            }
            self.description = f"{model}, {priors} priors, α = {alpha:g}"
        self.mobility: MobilityModel | None = None
        try:
            self.mobility = model_class(self.city, **settings)
        except TimaError as error:
            self.description = str(error)

    def step(self) -> None:
        if self.mobility and self.mobility.running:
            self.mobility.step()
        self.running = bool(self.mobility and self.mobility.running)


def _rounded_radius_km(city: City) -> float:
    return max(round(city.d_max_km, 2), 0.01)


def _select(label: str, values: Iterable[str]) -> dict[str, Any]:
    choices = list(values)
    return {"type": "Select", "label": label, "value": choices[0], "values": choices}


def explorer(city: City | StrPath = "example", priors: Iterable[Priors | StrPath] = ()) -> Any:
    """The page, for `solara run`. `priors` are offered first, before the shipped ones."""
    city = as_city(city)
    offered: dict[str, Priors] = {}
    for table in map(as_priors, dict.fromkeys([*priors, *SHIPPED])):
        offered[f"{table.name} ({len(offered) + 1})" if table.name in offered else table.name] = table
    per_zone = min(max(10, _FEWEST_DOTS // len(city.zones) // 10 * 10), 100)
    radius_km = _rounded_radius_km(city)
    model_params = {
        "model": _select("Model", _MODEL_OF_LABEL),
        "priors": _select("Priors (TIMA)", offered),
        "opportunity": _select("Opportunity (TIMA)", ["presence", "count"]),
        "alpha": Slider("Distance decay α (TIMA)", 2.0, 0.1, 5.0, 0.1),
        "d_max_km": Slider("Radius, km (TIMA)", radius_km, 0.01, max(3.0, radius_km), 0.01),
        "return_home": {"type": "Checkbox", "label": "Return home (TIMA)", "value": True},
        "residents_per_zone": Slider("Residents a zone", per_zone, 1, 100),
        "n_steps": Slider("Steps", 50, 10, 200, 10),
        "rng": Slider("Seed", 0, 0, 100),
    }
    model_class = type("ChosenModel", (ChosenModel,), {"city": city, "priors_by_name": offered})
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
            solara.Text(
                f"{chosen.description} · step {model.steps} of {model.n_steps}", classes=["tima-title"]
            )
            solara.Text(
                f"{len(model.population):,} residents stand for {people:,.0f} people"
                f"{' of an invented city' if model.city.synthetic else ''}. New settings apply on Reset.",
                classes=["tima-note"],
            )
        solara.ToggleButtonsSingle(colouring, list(_COLOURINGS), dense=True)
    with solara.Div(classes=["tima-main"], style={"--tima-map-height": _MAP_HEIGHT}):
        CityMap(model, _COLOURINGS[colouring.value], followed, height=_MAP_HEIGHT)
        ResidentCard(model, followed)
    actions = {"explore": "exploration_share", "return": "return_share", "home": "home_share"}
    with Panels(220):
        LivePlot("Moves", {label: history(model, column) for label, column in actions.items()}, True)
        LivePlot("Visits", {category: history(model, f"{category}_share") for category in CATEGORIES}, True)
        LivePlot("Step length, km", {"mean": history(model, "step_distance_km")})
        LivePlot("Places known", {"mean": history(model, "distinct_places")})
