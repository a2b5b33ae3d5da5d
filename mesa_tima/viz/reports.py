"""`Report`: scored runs of one city, as tables, as text and as a page."""

from collections import ChainMap, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from mesa_tima.city import City
from mesa_tima.files.outputs import csv_text
from mesa_tima.metrics.activity import MOVES_DRAWN, Activity
from mesa_tima.metrics.names import HEADLINE, LAWS, OBSERVED
from mesa_tima.metrics.profile import Profile
from mesa_tima.metrics.scores import Comparison
from mesa_tima.observed import Records
from mesa_tima.viz import changes, charts, maps, moves, ranking
from mesa_tima.viz.document import BaseReport
from mesa_tima.viz.files import RUN_FILES
from mesa_tima.viz.style import CATEGORY_NAMES, line_styles

RIVAL = "d-EPR"
NO_RANKING = (
    "The models are not ranked, because a ranking needs observed mobility: origin–destination flows,\n"
    "SafeGraph or Advan weekly patterns, or check-ins, given with --observed."
)
_N_BUSIEST = 8


@dataclass(frozen=True, eq=False, repr=False)
class Entry:
    """Holds what a report keeps of one run, which is far smaller than the run.

    Attributes:
        label: Its name in the tables and figures.
        setup: Its size and inputs, in words.
        result: Its scores, and the curves behind them.
        activity: Its residents' week.
    """

    label: str
    setup: str
    result: Comparison
    activity: Activity

    @property
    def profile(self) -> Profile:
        """The run's curves."""
        return self.result.simulated


@dataclass(eq=False, repr=False)
class Report(BaseReport):
    """Holds the result of `compare` or `report`. Print it, `save` it, or give it to any `mt.viz.plot_*`.

    Attributes:
        city: The city of all the runs.
        scores: Every metric, with a row for each model and seed.
        entries: Each model's first seed.
        records: The observed data, if any.
        pair: Two runs to set side by side, scored over all of their homes.
        left_out: Why a model is missing, by its label.
        notes: What was left out of the observed data or of the runs.
    """

    city: City
    scores: pd.DataFrame
    entries: list[Entry]
    records: Records | None
    pair: tuple[Entry, Entry] | None = None
    left_out: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    template, file_names = "report.html.jinja", RUN_FILES
    figures: ClassVar = {
        moves.plot_moves: "jpeg",
        maps.plot_density_maps: "png",
        changes.plot_change_maps: "png",
        changes.plot_change_by_category: "svg",
        changes.plot_change_by_income: "svg",
        charts.plot_trip_distances: "svg",
        charts.plot_category_mix: "svg",
        charts.plot_category_shares: "svg",
        charts.plot_mobility_laws: "svg",
        charts.plot_segregation: "svg",
    }

    @property
    def ranking(self) -> pd.DataFrame:
        """The scored models, best first: `rank`, `shortfall`, and each score's mean and `_sd`."""
        return ranking.rank_models(self.scores)

    @property
    def is_ranked(self) -> bool:
        """Whether two or more models were scored against observed data."""
        return len(self.ranking) > 1

    @property
    def is_of_two_runs(self) -> bool:
        """Whether the `pair` is all that there is, so that the change between them comes first."""
        return self.pair is not None and [run.label for run in self.pair] == list(self.scores.index.unique(0))

    @property
    def verdicts(self) -> list[str]:
        """Where each TIMA does and does not beat d-EPR, the strongest baseline."""
        labels = [entry.label for entry in self.entries]
        if not self.is_ranked or RIVAL not in labels:
            return []
        return [ranking.verdict(self.scores, label, RIVAL) for label in labels if label.startswith("TIMA")]

    @property
    def observed(self) -> Profile | None:
        """The curves of the observed data."""
        return self.entries[0].result.observed

    @property
    def profiles(self) -> dict[str, Profile]:
        """The curves of the observed side, if there is one, and of each model."""
        simulated = {entry.label: entry.profile for entry in self.entries}
        return {OBSERVED: self.observed, **simulated} if self.observed else simulated

    @property
    def laws_are_of_zones(self) -> bool:
        """Whether a home zone stands for a person in the mobility laws: weekly patterns have no persons."""
        return self.records is not None and self.records.kind == "patterns"

    @property
    def descriptive(self) -> list[str]:
        """The metrics that describe a model without judging it."""
        who = "" if self.laws_are_of_zones else "resident_"
        laws = [f"{who}radius_of_gyration_median_km", f"{who}returner_k_star"]
        return [*laws, "experienced_segregation", "income_rank_correlation", "home_stay_rate"]

    @property
    def places(self) -> pd.DataFrame:
        """The city's places, with each run's simulated visits in a week."""
        runs = [*self.entries, *(self.pair[1:] if self.pair else ())]
        # A scenario's new places come after the city's own.
        n_places = len(self.city.pois)
        visits = {f"visits of {run.label}": run.activity.by_place[:n_places].round(1) for run in runs}
        return self.city.pois.assign(**visits)

    @property
    def changes(self) -> pd.DataFrame:
        """A resident's week in each run of the `pair`, with a row for each income level and measure."""
        return changes.change_table(self)

    def table(self, metrics: Iterable[str]) -> pd.DataFrame:
        """Write cells of mean ± standard deviation over seeds: any observed values, then the best model."""
        cells = ranking.formatted(self.scores, metrics)
        cells = cells.loc[self.ranking.index] if self.is_ranked else cells
        real = {
            name: f"{value:z.{ranking.decimals(self.scores[name])}f}"
            for name in cells
            if pd.notna(value := self.scores.iloc[0].get(f"observed_{name}"))
        }
        return pd.concat([pd.DataFrame(real, [OBSERVED]), cells])[cells.columns].fillna("") if real else cells

    def file_contents(self) -> dict[str, bytes]:
        """Return scores.csv, places.csv and, for a pair of runs, changes.csv."""
        tables = {"scores.csv": self.scores.reset_index(), "places.csv": self.places}
        if self.pair:
            tables["changes.csv"] = self.changes
        return {name: csv_text(table).encode() for name, table in tables.items()}

    def page_values(self) -> dict[str, Any]:
        """Return the page's tables and what its captions depend on."""
        return {
            "kind": self.records.kind if self.records else None,
            "seeds": list(self.scores.index.unique("seed")),
            "has_spread": len(self.scores) > len(self.entries),
            "colours": {label: style["color"] for label, style in line_styles(self.profiles).items()},
            "headline": self.table(HEADLINE),
            "laws": self.table(LAWS),
            "descriptive": self.table(self.descriptive),
            "best": ranking.best_models(self.scores),
            "ranking": ranking,
            "changes": changes,
            "absent": self._absent_scores(),
            "density_level": lambda: maps.visit_densities(self).index.name,
            "busiest": self._busiest_places(),
            "moves_drawn": MOVES_DRAWN,
        }

    def _absent_scores(self) -> list[tuple[str, str]]:
        """List the scores that the tables lack, grouped by the reason."""
        reasons = ChainMap(*(entry.result.scores.attrs["absent"] for entry in self.entries))
        sides = {"": self.descriptive}
        if self.records:
            sides = {"": [*ranking.FIT, *self.descriptive], "observed_": self.descriptive}
        groups = defaultdict(list)
        for prefix, names in sides.items():
            for name in names:
                if prefix + name in reasons:
                    groups["the observed " if prefix else "", reasons[prefix + name]].append(name)
        return [(whose + ranking.listed(names), why) for (whose, why), names in groups.items()]

    def _busiest_places(self) -> list[dict[str, Any]]:
        activity, zones = self.entries[0].activity, self.city.zones
        top = activity.city.pois.assign(visits=activity.by_place).query("visits > 0")
        top = top.nlargest(_N_BUSIEST, "visits")
        area = zones.get("neighbourhood", zones["zone"]).fillna(zones["zone"]).to_numpy()
        top = top.assign(area=area[top["zone"].cat.codes], category=top["category"].map(CATEGORY_NAMES))
        return top.to_dict("records")

    def __repr__(self) -> str:
        """Give the main table and the verdicts as text."""
        data = f"against {self.records.name} ({self.records.kind})" if self.records else "simulated only"
        table = self.table(HEADLINE if self.records else self.descriptive)
        table = table.rename(columns=ranking.TITLES).rename_axis(None)
        if self.is_ranked:
            table.insert(0, "Rank", self.ranking["rank"])
        lines = [(table if self.records else table.T).to_string(), *self.verdicts]
        if self.pair:
            lines.insert(0 if self.is_of_two_runs else len(lines), changes.summary(self))
        lines += [f"{label} is left out: {reason}" for label, reason in self.left_out.items()]
        if self.notes:
            lines.append("\n".join(self.notes))
        if self.records is None and len(self.entries) > 1 and not self.is_of_two_runs:
            lines.append(NO_RANKING)
        return "\n\n".join([f"{self.city_name}, {data}", *lines])
