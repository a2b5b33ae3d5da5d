"""Addresses in words, which a language model can read where it cannot read coordinates (GAMS 3.2.2)."""

import logging
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mesa_tima.city import City
from mesa_tima.city.streets import Streets, nearest_rows, read_streets
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import Source

logger = logging.getLogger(__name__)

FORMS = ("hierarchy", "corner")
COMPASS = ("east", "north", "west", "south")
ROUNDING_M = 50


class Addresses:
    """The address of every point of a city: its places, then its zones' centres.

    Args:
        city: The city.
        streets: Its streets, or None for addresses that end at the zone.
    """

    def __init__(self, city: City, streets: Streets | None) -> None:
        self.city, self.streets = city, streets
        for note in streets.notes if streets else ():
            logger.warning(note)

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each point's `borough`, `neighbourhood` and `street`, or else its county, tract and zone."""
        zones = self.city.zones
        county = zones.zone.str[:5].where(zones.zone.str.fullmatch(r"\d{11,}"))
        levels = pd.DataFrame(
            {
                "borough": ("County " + county).fillna(self.city.whole.name),
                "neighbourhood": "Tract " + zones.tract,
                "street": "Zone " + zones.zone,
            }
        )
        levels.update(zones.filter(["borough", "neighbourhood"]))
        zone = np.concatenate([self.city.pois.zone.cat.codes, np.arange(len(zones))])
        table = levels.take(zone).reset_index(drop=True)
        return table.assign(street=self.streets.nearest_street()) if self.streets else table

    def describe(self, points: ArrayLike, form: str = "hierarchy") -> list[str]:
        """Write the address of each point.

        Args:
            points: Rows of `table`.
            form: "hierarchy" goes from borough to street, and "corner" gives the way from the nearest corner.
        """
        points = np.asarray(points, np.intp)
        if form not in FORMS:
            raise TimaError(f"The address form must be {' or '.join(FORMS)}, not {form!r}.")
        if form == "corner":
            return self._from_corners(points)
        places = self.city.pois.name.reindex(points).fillna("")
        levels = self.table.take(points).to_numpy()
        return [", ".join(filter(None, [*row, place])) for row, place in zip(levels, places, strict=True)]

    def _from_corners(self, points: np.ndarray) -> list[str]:
        if self.streets is None:
            raise TimaError("Addresses by street corner need the streets. Give them with --streets.")
        corners_m, names = self.streets.corners
        corner = nearest_rows(corners_m, self.streets.points_m[points])
        east_m, north_m = (self.streets.points_m[points] - corners_m[corner]).T
        distances_m = ROUNDING_M * np.round(np.hypot(east_m, north_m) / ROUNDING_M)
        headings = np.round(np.arctan2(north_m, east_m) / (np.pi / 2)).astype(int)
        # Street names repeat from one borough to the next.
        boroughs = self.table.borough.take(points)
        ways = [
            f"{m:.0f} m {COMPASS[i]} of" if m else "at" for m, i in zip(distances_m, headings, strict=True)
        ]
        return [
            f"{way} the corner of {a} and {b}, {borough}"
            for way, (a, b), borough in zip(ways, names[corner], boroughs, strict=True)
        ]


def addresses(city: City, streets: Source | None = None) -> Addresses:
    """Return the city's addresses, made once. `streets` is a map layer of lines with a `name` column."""
    lines = None if streets is None else read_streets(city, streets)
    return city.cached(("addresses", lines), lambda: Addresses(city, lines))
