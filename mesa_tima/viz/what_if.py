"""`WhatIf`: the effects of a scenario, in plain words, as a table and as a page."""

from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from typing import Any, ClassVar

import pandas as pd

from mesa_tima.city import City
from mesa_tima.city.points import km_to_nearest
from mesa_tima.files.manifests import manifest_text
from mesa_tima.files.outputs import csv_text
from mesa_tima.metrics.effects import CONFIDENCE, MEASURES, Frame
from mesa_tima.metrics.totals import ALL
from mesa_tima.scenarios import Scenario
from mesa_tima.viz import what_if_charts, what_if_maps, wording
from mesa_tima.viz.document import BaseReport
from mesa_tima.viz.files import WHAT_IF_FILES
from mesa_tima.viz.wording import is_clear

FORMAT_VERSION = 1
_N_LISTED = 8


@dataclass(eq=False, repr=False)
class WhatIf(BaseReport):
    """Holds the result of `what_if`. Print it for the answer, or `save` it as a page with effects.csv.

    Attributes:
        frame: The city, the days on which the scenario acts, and the places that it opens or closes.
        scenario: The scenario.
        effects: Every figure, without the scenario (`baseline`) and with it, and the change's interval.
        seeds: The seeds of the pairs of runs.
        setup: The model and the size of its runs, in words.
        is_local: Whether the scenario only opens or closes a few places, so that they are the answer.
        notes: What the model assumed where the city's data lacks something.
    """

    frame: Frame
    scenario: Scenario
    effects: pd.DataFrame
    seeds: list[int]
    setup: str
    is_local: bool
    notes: list[str] = field(default_factory=list)

    template, file_names = "what_if.html.jinja", WHAT_IF_FILES
    figures: ClassVar = {
        what_if_maps.plot_overview: "png",
        what_if_charts.plot_effects_by_purpose: "svg",
        what_if_charts.plot_effects_by_group: "svg",
        what_if_charts.plot_effects_by_day: "svg",
        what_if_maps.plot_effect_maps: "png",
        what_if_charts.plot_visitors: "svg",
        what_if_maps.plot_place_effects: "png",
    }

    @property
    def city(self) -> City:  # type: ignore[override]
        """The city, with the scenario's new places."""
        return self.frame.city

    def rows(self, by: str = ALL, measure: str | None = None, name: str | None = None) -> pd.DataFrame:
        """Select the `effects` of one way of grouping, indexed by group.

        Args:
            by: A value of the column `by`, such as "income". Only "purpose" gives single purposes.
            measure: Keep only this measure.
            name: Keep only this site.
        """
        rows = self.effects[self.effects["by"] == by]
        for column, value in {
            "purpose": None if by == "purpose" else ALL,
            "measure": measure,
            "name": name,
        }.items():
            rows = rows if value is None else rows[rows[column] == value]
        return rows.set_index("group")

    @property
    def headline(self) -> pd.DataFrame:
        """Everyone's trips, time at home, distance and visits, indexed by measure."""
        return self.rows().set_index("measure").loc[list(MEASURES)]

    @cached_property
    def other_places(self) -> pd.DataFrame:
        """The effects on the places that the scenario leaves as they are: direct ones, if it `is_local`."""
        places = self.city.pois.set_index("poi_id")[["kind", "latitude", "longitude"]]
        places = places.drop(self.frame.all_sites["poi_id"], errors="ignore")
        rows = self.rows("place", "visits_direct" if self.is_local else "visits_received")
        rows = rows[rows["change"].abs() > 1e-9].join(places, how="inner")
        return rows.assign(km=km_to_nearest(rows, self.frame.all_sites))

    @property
    def is_citywide(self) -> bool:
        """Whether there is more to show than the places in question."""
        return not self.is_local or (self.headline["percent"].abs() >= wording.NEGLIGIBLE_PERCENT).any()

    @property
    def answer(self) -> list[str]:
        """The main effects in plain words, a paragraph each."""
        sites = [wording.site_answer(self, site) for site in self.frame.sites]
        if self.is_local:
            return [*sites, wording.competitors_answer(self), wording.city_answer(self)]
        paragraphs = [wording.city_answer(self), wording.purpose_answer(self), wording.group_answer(self)]
        return [paragraph for paragraph in paragraphs if paragraph]

    @property
    def caveat(self) -> str:
        """What the intervals do and do not cover."""
        return (
            f"Ranges are {CONFIDENCE:.0%} intervals over {len(self.seeds)} seeds. They cover chance only, "
            "and leave out any error of the model, the city's data or the scenario's own figures."
        )

    def file_contents(self) -> dict[str, bytes]:
        """Return effects.csv, and what-if.json, which states the folder's format and what was run."""
        rounded = self.effects.copy()
        numbers = rounded.select_dtypes("number").columns
        rounded[numbers] = rounded[numbers].round(6) + 0.0  # adding 0 turns −0 into 0
        manifest = {
            "format": "mesa-tima what-if",
            "version": FORMAT_VERSION,
            "made_with": version("mesa-tima"),
            "city_name": self.city.name,
            "city_fingerprint": self.city.base.fingerprint,
            "setup": self.setup,
            "seeds": self.seeds,
            "days_counted": self.rows("day", "trips").index[list(self.frame.days)].tolist(),
            "scenario": self.scenario.to_toml(),
            "answer": [*self.answer, self.caveat],
        }
        return {"effects.csv": csv_text(rounded).encode(), "what-if.json": manifest_text(manifest).encode()}

    def page_values(self) -> dict[str, Any]:
        """Return the rows of the page's shorter tables, and the functions that word them."""
        values = {
            "areas": _greatest(self.rows("area", "trips"), "percent"),
            "kinds": _greatest(self.rows("kind")),
        }
        if self.frame.sites:
            places = self.other_places
            values["losers"] = _greatest(places[places["change"] < 0])
            values["gainers"] = _greatest(places[places["change"] > 0])
        return values | {"wording": wording, "measures": MEASURES}

    def __repr__(self) -> str:
        """Give the answer as text."""
        title = f"What if: {self.scenario.name} in {self.city_name}"
        paragraphs = list(map(wording.wrapped, self.answer))
        if self.is_citywide:
            rows = {
                wording.MEASURE_NAMES[name]: wording.change_text(row)
                for name, row in self.headline.iterrows()
            }
            paragraphs.append(pd.DataFrame(rows, ["Change", "Range"]).T.to_string())
        return "\n\n".join([title, *paragraphs, wording.wrapped(self.caveat)])


def _greatest(rows: pd.DataFrame, column: str = "change") -> pd.DataFrame:
    """Keep the few largest changes among those whose interval excludes zero."""
    rows = rows[is_clear(rows)]
    return rows.loc[rows[column].abs().nlargest(_N_LISTED).index]
