"""Ways to colour the residents on the map."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from numpy.typing import ArrayLike, NDArray

from mesa_tima.simulation.day_model import DayModel
from mesa_tima.simulation.model import CityModel
from mesa_tima.viz.style import INTENT_COLOURS
from mesa_tima.vocabulary import CATEGORIES, LEVELS

# Mid-tones, which read on the dark map and on a light or dark plot alike.
PALETTE = ("#3d9df2", "#f97316", "#22b573", "#e8579e", "#e0b000", "#9d7bf5", "#14c2cc")
GREY, _PALE = "#8492a6", "#e8e4d8"
ACTIVITY_COLOURS = INTENT_COLOURS | {"travel": "#c9bfa0"}
_RAMP = tuple(map(to_hex, colormaps["plasma"](np.linspace(0.18, 1, 32))))
_SMALLEST_ZONE_KM2 = 0.01


@dataclass(frozen=True, eq=False)
class Colouring:
    """Gives each resident's dot a colour. Make one with `classes` or `log_scale`.

    Attributes:
        title: The legend's heading.
        codes: For each row of `model.population`, an index in `colours`.
        colours: CSS colours.
        labels: One for each colour, or the two ends of a scale.
    """

    title: str
    codes: NDArray[np.uint8]
    colours: tuple[str, ...]
    labels: tuple[str, ...]

    @classmethod
    def classes(cls, title: str, codes: ArrayLike, colours: Mapping[str, str]) -> Colouring:
        """Colour residents by class.

        Args:
            title: The legend's heading.
            codes: Each resident's position in `colours`, from 0. -1 is the last.
            colours: Each class's CSS colour, by its label.
        """
        wrapped = np.asarray(codes).astype(int) % len(colours)
        return cls(title, wrapped.astype(np.uint8), tuple(colours.values()), tuple(colours))

    @classmethod
    def log_scale(cls, title: str, values: ArrayLike, low: float, high: float) -> Colouring:
        """Colour residents by `values`, on a logarithmic scale that is clipped at `low` and `high`."""
        edges = np.geomspace(low, high, len(_RAMP) + 1)[1:-1]
        codes = np.searchsorted(edges, np.asarray(values)).astype(np.uint8)
        return cls(title, codes, _RAMP, (f"≤ {low:,.8g}", f"≥ {high:,.8g}"))


def people_per_km2(model: CityModel) -> NDArray[np.float64]:
    """Compute the density of people in the zone where each resident is now, or is going."""
    zone = model.movement.points["zone"].array.codes[model.movement.state.position]
    people = np.bincount(zone, model.population["weight"].to_numpy() * model.is_present)
    return people[zone] / np.maximum(model.city.zones["land_km2"].to_numpy()[zone], _SMALLEST_ZONE_KM2)


def by_density(model: CityModel) -> Colouring:
    """Colour residents by their zone's density now. One scale serves a city's every step and model."""
    zones = model.city.zones
    people = zones["population"].to_numpy()
    at_home = people / np.maximum(zones["land_km2"].to_numpy(), _SMALLEST_ZONE_KM2)
    typical = float(f"{np.quantile(at_home, 0.5, weights=people, method='inverted_cdf'):.1g}")
    return Colouring.log_scale("People per km² in the zone", people_per_km2(model), typical / 5, typical * 10)


def by_category(model: CityModel) -> Colouring:
    """Colour residents by their place's category or, in a day model, by what they are doing."""
    if isinstance(model, DayModel):
        codes = np.where(model.diary.is_travelling(slice(None)), -1, model.diary.intent)
        return Colouring.classes("Intent", codes, ACTIVITY_COLOURS)
    places = model.place_rows
    codes = np.where(places < 0, -1, model.city.pois["category"].array.codes[places])
    colours = {name: INTENT_COLOURS[name] for name in CATEGORIES} | {"at home": INTENT_COLOURS["home"]}
    return Colouring.classes("Kind of place", codes, colours)


def by_income(model: CityModel) -> Colouring:
    """Colour residents by the income level of their home zone."""
    codes = model.population["income"].array.codes
    colours = dict(zip(LEVELS, (PALETTE[1], _PALE, PALETTE[0]), strict=True))
    unknown = {"unknown": GREY} if (codes < 0).any() else {}
    return Colouring.classes("Income level of the home zone", codes, colours | unknown)
