"""Ways to colour the residents on the map."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from numpy.typing import ArrayLike, NDArray

from mesa_tima.simulation.day_model import DayModel
from mesa_tima.simulation.step_model import MobilityModel
from mesa_tima.vocabulary import CATEGORIES, LEVELS

# Mid-tones, which read on the dark map and on a light or dark plot alike.
PALETTE = ("#3d9df2", "#f97316", "#22b573", "#e8579e", "#e0b000", "#9d7bf5", "#14c2cc")
GREY, _PALE = "#8492a6", "#e8e4d8"
INTENT_COLOURS = {"home": GREY, "work": PALETTE[-1], **dict(zip(CATEGORIES, PALETTE, strict=False))}
_RAMP = tuple(map(to_hex, colormaps["plasma"](np.linspace(0.18, 1, 32))))
_SMALLEST_ZONE_KM2 = 0.01


@dataclass(frozen=True, eq=False)
class Colouring:
    """Each resident's index in `colours`, and the legend: a label for each colour, or a scale's two ends."""

    title: str
    codes: NDArray[np.uint8]
    colours: tuple[str, ...]
    labels: tuple[str, ...]

    @classmethod
    def classes(cls, title: str, codes: ArrayLike, colours: Mapping[str, str]) -> "Colouring":
        """`codes` count through `colours`, which maps labels to CSS colours. -1 is the last."""
        wrapped = np.asarray(codes).astype(int) % len(colours)
        return cls(title, wrapped.astype(np.uint8), tuple(colours.values()), tuple(colours))

    @classmethod
    def log_scale(cls, title: str, values: ArrayLike, low: float, high: float) -> "Colouring":
        """Values beyond `low` and `high` take the colours of the ends."""
        edges = np.geomspace(low, high, len(_RAMP) + 1)[1:-1]
        codes = np.searchsorted(edges, np.asarray(values)).astype(np.uint8)
        return cls(title, codes, _RAMP, (f"≤ {low:,.8g}", f"≥ {high:,.8g}"))


def people_per_km2(model: MobilityModel) -> NDArray[np.float64]:
    """For each resident, the density of people in the zone where they are now, or are going."""
    n_zones = len(model.city.zones)
    zone = np.append(model.city.pois["zone"].array.codes, np.arange(n_zones))[model.movement.state.position]
    people = np.bincount(zone, model.population["weight"].to_numpy() * model.is_present)
    return people[zone] / np.maximum(model.city.zones["land_km2"].to_numpy()[zone], _SMALLEST_ZONE_KM2)


def by_density(model: MobilityModel) -> Colouring:
    """The scale depends on the city alone, so steps and models can be compared."""
    zones = model.city.zones
    people = zones["population"].to_numpy()
    at_home = people / np.maximum(zones["land_km2"].to_numpy(), _SMALLEST_ZONE_KM2)
    typical = float(f"{np.quantile(at_home, 0.5, weights=people, method='inverted_cdf'):.1g}")
    return Colouring.log_scale("People per km² in the zone", people_per_km2(model), typical / 5, typical * 10)


def by_category(model: MobilityModel) -> Colouring:
    if isinstance(model, DayModel):
        codes = np.where(model.diary.is_travelling(slice(None)), -1, model.diary.intent)
        return Colouring.classes("Intent", codes, INTENT_COLOURS | {"on the way": _PALE})
    places = model.place_rows
    codes = np.where(places < 0, -1, model.city.pois["category"].array.codes[places])
    colours = dict(zip(CATEGORIES, PALETTE, strict=False)) | {"at home": GREY}
    return Colouring.classes("Kind of place", codes, colours)


def by_income(model: MobilityModel) -> Colouring:
    codes = model.population["income"].array.codes
    colours = dict(zip(LEVELS, (PALETTE[1], _PALE, PALETTE[0]), strict=True))
    unknown = {"unknown": GREY} if (codes < 0).any() else {}
    return Colouring.classes("Income level of the home zone", codes, colours | unknown)
