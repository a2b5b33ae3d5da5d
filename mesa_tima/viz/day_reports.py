"""`DayReport`: the tables of a comparison of day models, as text, as files and as a page."""

import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar

import pandas as pd
from PIL import Image

from mesa_tima.city import City
from mesa_tima.files.manifests import manifest_text
from mesa_tima.files.outputs import csv_text
from mesa_tima.metrics import trial as trial_method
from mesa_tima.metrics.day_intervals import Intervals
from mesa_tima.metrics.day_scores import visits_a_day
from mesa_tima.metrics.days import cmrr
from mesa_tima.metrics.names import DAY_JSDS, DAY_VARIANTS, OBSERVED
from mesa_tima.metrics.trial import FLOORS, HALVES, OTHER_EPIDEMIC, OTHER_PEOPLE, Trial
from mesa_tima.viz import ranking
from mesa_tima.viz.day_charts import plot_days, plot_epidemic
from mesa_tima.viz.document import BaseReport, small_png
from mesa_tima.viz.files import DAY_FILES
from mesa_tima.viz.style import line_styles

FORMAT_VERSION = 2
CONTROL = "Nearest template"
# Each table's columns, with their titles and formats.
FIT = {name: (title, ".3f") for name, title in DAY_JSDS.items()} | {
    "mean_jsd": ("Mean JSD", ".3f"),
    "above_floor": ("Above floor", "z.3f"),
    "cmrr": ("CMRR", ".3f"),
}
EPIDEMIC = {
    "susceptible_mape": ("MAPE of S, %", ".1f"),
    "infectious_mape": ("MAPE of I, %", ".1f"),
    "recovered_mape": ("MAPE of R, %", ".1f"),
    "contacts": ("Contacts a day", ".2f"),
    "contacts_margin": ("±", ".2f"),
}
LANGUAGE = {
    "tvr": ("TVR", ".2f"),
    "fuzzy_tvr": ("Fuzzy TVR", ".2f"),
    "repaired_share": ("Plans repaired", ".1%"),
    "llm_calls_per_person": ("Calls a person", ".1f"),
    "llm_seconds_per_person": ("Seconds a person", ".1f"),
}
SAMPLE = {name: (title, ".3f") for name, title in DAY_VARIANTS.items()} | {
    "mean_jsd_sd": ("Seeds' spread of mean JSD", ".3f"),
    "visits_a_day": ("Visits a day", ".2f"),
    "counted_share": ("Days that count", ".0%"),
    "paired_share": ("Days paired", ".0%"),
}
MARGINS = {f"{name}_margin": (title, ".3f") for name, (title, _) in FIT.items() if name != "cmrr"}
COLUMNS = FIT | EPIDEMIC | LANGUAGE | SAMPLE | MARGINS
_HEADINGS = {
    "ranks": "Ranks. A range holds the models that cannot be told apart from this one.\n",
    "margins": "95% intervals: each score is within this much, either way.\n",
}
_MIN_PAIRED_SHARE = 0.9
_MAX_MAPE_BY_CHANCE = 25


@dataclass(eq=False, repr=False)
class DayReport(BaseReport):
    """Holds the result of `compare_days`. Print it, `save` it, or draw it with `mt.viz.plot_days`.

    Attributes:
        city: The city of the trajectories.
        trials: The scores against the trajectories, and then against the check if there is one.
        models: The models' labels.
        ablated: The labels of GAMS and its ablations, or nothing.
        diagnostics: What each model says of its first seed's run.
        setup: The numbers of people, seeds and days, and the language model.
    """

    city: City
    trials: list[Trial]
    models: list[str]
    ablated: list[str]
    diagnostics: dict[str, dict[str, float]]
    setup: dict[str, Any]

    template, file_names = "days.html.jinja", DAY_FILES
    figures: ClassVar = {plot_days: "svg", plot_epidemic: "svg"}

    @property
    def trial(self) -> Trial:
        """The trial that this report's tables are of."""
        return self.trials[0]

    @cached_property
    def check(self) -> DayReport | None:
        """The same generated days, scored against the other file."""
        return replace(self, trials=self.trials[1:]) if self.trials[1:] else None

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Every score, with a row for each model or floor and each repeat."""
        return pd.DataFrame(self.trial.scores).T.rename_axis(["model", "repeat"])

    @cached_property
    def table(self) -> pd.DataFrame:
        """The models' means over seeds, best CMRR first.

        A column that ends in `_margin` is half the width of a score's 95% interval. Those that end in
        `_best_rank` and `_worst_rank` give the ranks that the intervals leave open.
        """
        return self._ranked(self.models).sort_values("cmrr", ascending=False, kind="stable")

    @cached_property
    def ablations(self) -> pd.DataFrame:
        """The same for GAMS and its ablations, with a CMRR among themselves."""
        return self._ranked(self.ablated)

    @property
    def floors(self) -> pd.DataFrame:
        """What real days score, below the few columns that describe the observed days themselves."""
        return self._means.loc[[OBSERVED, *FLOORS]]

    @cached_property
    def intervals(self) -> Intervals:
        """The 95% intervals of the scores and of their gaps, by resampling test people and seeds."""
        means = ranking.means(self.scores).astype(float)
        means.loc[OBSERVED, "contacts"] = self.trial.courses[OBSERVED][0]["contacts"].mean()
        return Intervals(means, self.trial.resamples, self.trial.seed)

    @cached_property
    def _means(self) -> pd.DataFrame:
        means = self.intervals.means.join(self.intervals.margins().add_suffix("_margin"))
        for label in {*self.models, *self.ablated}:
            means.loc[label, "above_floor_margin"] = self.intervals.gap_margin(
                label, OTHER_PEOPLE, "mean_jsd"
            )
        means["mean_jsd_sd"] = self.scores["mean_jsd"].groupby("model").std()
        means["above_floor"] = means["mean_jsd"].drop(list(FLOORS)) - means.at[OTHER_PEOPLE, "mean_jsd"]
        means.loc[OBSERVED, "visits_a_day"] = visits_a_day(self.trial.real)
        costs = pd.DataFrame(self.diagnostics).T.reindex(columns=["llm_calls", "llm_seconds", *LANGUAGE])
        for name in ("llm_calls", "llm_seconds"):
            costs[f"{name}_per_person"] = costs[name].fillna(0) / self.setup["n_test"]
        return means.join(costs).reindex(columns=list(COLUMNS)).rename_axis("model").astype(float)

    def _ranked(self, labels: list[str]) -> pd.DataFrame:
        table = self._means.loc[labels]
        table = table.assign(cmrr=cmrr(table[list(DAY_JSDS)]))
        return table.join(self.intervals.ranks(labels)) if labels else table

    @cached_property
    def sections(self) -> dict[str, pd.DataFrame]:
        """The tables as text cells, without the rows and columns that have nothing to say."""
        ranked, floors = self.table, self.floors
        models = pd.concat([ranked, self.ablations[1:]])
        tables = {
            "fit": _cells(pd.concat([ranked, floors.loc[[OTHER_PEOPLE, HALVES]]]), FIT, keeps_all=True),
            "ranks": _rank_cells(ranked),
            "margins": _cells(pd.concat([models, floors]), MARGINS),
            "ablations": _cells(self.ablations, FIT, keeps_all=True),
            "language": _cells(models[models["llm_calls_per_person"] > 0], LANGUAGE),
            "epidemic": _cells(pd.concat([models, floors]), EPIDEMIC),
            "sample": _cells(pd.concat([models, floors]), SAMPLE),
        }
        return {name: cells for name, cells in tables.items() if not cells.empty}

    @property
    def title(self) -> str:
        """The sample that was scored, in words."""
        trial = self.trial
        return f"{len(trial.days):,} days of {len(trial.people):,} test people in {trial.observed.name}"

    @property
    def warnings(self) -> list[str]:
        """What makes a table unfit to rank the models."""
        shares, by_chance = self._means["paired_share"], self._means.at[OTHER_EPIDEMIC, "infectious_mape"]
        warnings = [
            f"{label} had a day for only {share:.0%} of the real ones. A smaller sample raises the JSDs."
            for label, share in shares[shares < _MIN_PAIRED_SHARE].items()
        ]
        if by_chance > _MAX_MAPE_BY_CHANCE:
            rare_contacts = (
                f"Chance alone gives the infectious a MAPE of {by_chance:.0f}%: these people meet too rarely "
                "for the epidemic to tell models apart. That takes more test people."
            )
            warnings.insert(0, rare_contacts)
        return warnings

    @property
    def gaps(self) -> list[str]:
        """Whether each gap in mean JSD, from one model or floor to the next, is within its 95% interval."""
        means, sentences = (
            self._means.loc[[*self.models, OTHER_PEOPLE], "mean_jsd"].dropna().sort_values(),
            [],
        )
        for better, worse in pairwise(means.index):
            gap, margin = means[worse] - means[better], self.intervals.gap_margin(better, worse, "mean_jsd")
            verdict = (
                "more than the spread" if gap > margin else "within the spread: they cannot be told apart"
            )
            sentences.append(f"{better} is {gap:.3f} ± {margin:.3f} below {worse} in mean JSD, {verdict}.")
        return sentences

    def page_values(self) -> dict[str, Any]:
        """Return the models' colours, and the constants of the method."""
        styles = line_styles([OBSERVED, *self.models])
        return {
            "colours": {label: style["color"] for label, style in styles.items()},
            "method": trial_method,
            "control": CONTROL,
        }

    def file_contents(self) -> dict[str, bytes]:
        """Return the scores as CSV and as JSON, and the two figures."""
        manifest = {"format": "mesa-tima day comparison", "version": FORMAT_VERSION, **self._content()}
        return {
            "scores.csv": csv_text(self._rows().reset_index()).encode(),
            "days.png": small_png(plot_days(self), method=Image.Quantize.FASTOCTREE),
            "epidemic.png": small_png(plot_epidemic(self), method=Image.Quantize.FASTOCTREE),
            "scores.json": manifest_text(manifest).encode(),
        }

    @property
    def _by_data(self) -> dict[str, DayReport]:
        return {"test": self, "check": self.check} if self.check else {"test": self}

    def _rows(self) -> pd.DataFrame:
        parts = {
            (data, part): table
            for data, each in self._by_data.items()
            for part, table in {
                "models": each.table,
                "ablations": each.ablations,
                "floors": each.floors,
            }.items()
        }
        return pd.concat(parts, names=["data", "part"])

    def _content(self) -> dict[str, Any]:
        def records(table: pd.DataFrame) -> Any:
            return json.loads(table.reset_index().to_json(orient="records"))  # NaN becomes null

        trial, sides = self.trial, self._by_data
        return {
            "city": self.city.name,
            "data": {data: each.title for data, each in sides.items()},
            "setup": self.setup | {"seed": trial.seed, "min_visits": trial.observed.min_visits},
            "bins": asdict(trial.bins) | {"per_person": trial.per_person},
            "infection": asdict(trial.infection),
            "means": records(self._rows()),
            "repeats": records(
                pd.concat({data: each.scores for data, each in sides.items()}, names=["data"])
            ),
            "diagnostics": records(pd.DataFrame(self.diagnostics).T.rename_axis("model")),
            "notes": [
                note for each in sides.values() for note in (*each.warnings, *each.trial.observed.notes)
            ],
        }

    def __repr__(self) -> str:
        """Give the tables as text."""
        tables = [
            _HEADINGS.get(name, "") + cells.rename_axis(None).to_string()
            for name, cells in self.sections.items()
        ]
        lines = [
            f"{self.city_name}: {self.title}",
            tables[0],
            "\n".join(self.gaps),
            *tables[1:],
            *self.warnings,
        ]
        if self.check:
            return "\n\n".join([*lines, f"Independent check. {self.check}"])
        legend = (
            f"Noise floors. {OTHER_PEOPLE}: as many days of other people, from which Above floor counts.\n"
            f"{HALVES}: half of all people against the rest. {OTHER_EPIDEMIC}: the real days, run again.\n"
            "SD is the distance of a step. Intervals come from resampling the test people and the seeds."
        )
        if CONTROL in self.models:
            legend += (
                f"\n{CONTROL} is the control: it copies similar people's real days. It knows where the\n"
                "test people live, and the floor's other people live elsewhere, so it can go below the floor."
            )
        return "\n\n".join([*lines, legend, "\n".join(self.trial.observed.notes)]).rstrip()


def _rank_cells(table: pd.DataFrame) -> pd.DataFrame:
    def cell(best: float, worst: float) -> str:
        if pd.isna(best):
            return "–"
        return f"{best:.0f}" if best == worst else f"{best:.0f} to {worst:.0f}"

    cells = {
        title: list(map(cell, table[f"{name}_best_rank"], table[f"{name}_worst_rank"], strict=True))
        for name, (title, _) in FIT.items()
        if name != "above_floor"
    }
    return pd.DataFrame(cells, table.index)


def _cells(table: pd.DataFrame, columns: dict[str, tuple[str, str]], keeps_all: bool = False) -> pd.DataFrame:
    table = table[list(columns)]
    table = table if keeps_all else table.dropna(how="all").dropna(axis=1, how="all")
    cells = {
        columns[name][0]: ["–" if pd.isna(value) else format(value, columns[name][1]) for value in values]
        for name, values in table.items()
    }
    return pd.DataFrame(cells, table.index)
