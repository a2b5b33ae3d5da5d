"""`Report`: scored runs of one city, from which every figure and the HTML page are drawn."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mesa_tima.city import City
from mesa_tima.errors import TimaError
from mesa_tima.experiments.runs import Run
from mesa_tima.files.outputs import StrPath, atomic_output, csv_text
from mesa_tima.metrics import Comparison, Profile, comparison
from mesa_tima.metrics.names import OBSERVED
from mesa_tima.observed import ObservedLike, Records, as_observed
from mesa_tima.priors import Priors, as_priors
from mesa_tima.viz import ranking
from mesa_tima.viz.activity import Activity
from mesa_tima.viz.files import report_files

RIVAL = "d-EPR"
FITTED_ALL = "its calibration was fitted on every origin here, and a score on those would flatter it."
NO_RANKING = (
    "The models are not ranked, because a ranking needs observed mobility: origin–destination flows,\n"
    "SafeGraph or Advan weekly patterns, or check-ins, given with --observed."
)


@dataclass(frozen=True, eq=False, repr=False)
class Entry:
    """A run without its visits."""

    label: str
    setup: str
    result: Comparison
    activity: Activity

    @classmethod
    def of(cls, label: str, run: Any, records: Records | None) -> "Entry":
        activity = Activity.of(run)
        n_steps = activity.by_home["steps"].sum() / run.population["weight"].sum()
        setup = f"{len(run.population):,} weighted residents, {n_steps:,.0f} steps"
        if priors := _priors(run):
            setup += f", {priors.name} priors"
            setup += " (model-labelled)" if "Model-labelled" in str(priors.metadata.get("provenance")) else ""
        return cls(label, setup, comparison(run, records), activity)

    @property
    def profile(self) -> Profile:
        return self.result.simulated


@dataclass(eq=False, repr=False)
class Report:
    """What `compare` and `report` return. Print it, `save` it, or give it to any of `mesa_tima.viz.plot_*`.

    Attributes:
        scores: every metric, with a row for each model and seed.
        left_out: why a model is missing, by its label.
        notes: what was left out of the observed data.
    """

    city: City
    scores: pd.DataFrame
    entries: list[Entry]  # each model's first seed
    records: Records | None
    pair: tuple[Entry, Entry] | None = None  # two runs to set side by side, scored over all of their homes
    left_out: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def ranking(self) -> pd.DataFrame:
        """Best first: `rank`, `shortfall`, and each score's mean and `_sd`. Empty without observed data."""
        return ranking.rank_models(self.scores)

    @property
    def is_ranked(self) -> bool:
        return len(self.ranking) > 1

    @property
    def verdicts(self) -> list[str]:
        """Where each TIMA does and does not beat d-EPR, the strongest baseline."""
        labels = [entry.label for entry in self.entries]
        if not self.is_ranked or RIVAL not in labels:
            return []
        return [ranking.verdict(self.scores, label, RIVAL) for label in labels if label.startswith("TIMA")]

    @property
    def observed(self) -> Profile | None:
        return self.entries[0].result.observed

    @property
    def profiles(self) -> dict[str, Profile]:
        """The curves of the observed side, if there is one, and of each model."""
        simulated = {entry.label: entry.profile for entry in self.entries}
        return {OBSERVED: self.observed, **simulated} if self.observed else simulated

    @property
    def laws_are_of_zones(self) -> bool:
        """Weekly patterns have no persons, so there a home zone stands for one on both sides."""
        return self.records is not None and self.records.kind == "patterns"

    @property
    def descriptive(self) -> list[str]:
        """The metrics that describe a model without judging it."""
        who = "" if self.laws_are_of_zones else "resident_"
        laws = [f"{who}radius_of_gyration_median_km", f"{who}returner_k_star"]
        return [*laws, "experienced_segregation", "income_rank_correlation", "home_stay_rate"]

    @property
    def places(self) -> pd.DataFrame:
        """The city's places, with each model's simulated visits in a week."""
        visits = {f"visits of {entry.label}": entry.activity.by_place.round(1) for entry in self.entries}
        return self.city.pois.assign(**visits)

    def table(self, metrics: Iterable[str]) -> pd.DataFrame:
        """Text cells of mean ± standard deviation over seeds, best model first, below any observed values."""
        cells = ranking.formatted(self.scores, metrics)
        cells = cells.loc[self.ranking.index] if self.is_ranked else cells
        real = {
            name: f"{value:z.{ranking.decimals(self.scores[name])}f}"
            for name in cells
            if pd.notna(value := self.scores.iloc[0].get(f"observed_{name}"))
        }
        return pd.concat([pd.DataFrame(real, [OBSERVED]), cells])[cells.columns].fillna("") if real else cells

    def save(self, path: StrPath, overwrite: bool = False) -> Path:
        """Write report.html, scores.csv and places.csv into a folder, or the page alone to a .html path.

        Returns the page's path. Nothing else in the folder is touched.
        """
        from mesa_tima.viz.document import html_page

        page, *tables = report_files(path, overwrite)
        texts = {page: html_page(self)}
        if tables:
            texts |= dict(zip(tables, map(csv_text, (self.scores.reset_index(), self.places)), strict=True))
        for file, text in texts.items():
            with atomic_output(file, overwrite) as draft:
                draft.write_text(text, "utf-8")
        return page

    def __repr__(self) -> str:
        data = f"against {self.records.name} ({self.records.kind})" if self.records else "simulated only"
        table = self.table(ranking.HEADLINE if self.records else self.descriptive)
        table = table.rename(columns=ranking.TITLES).rename_axis(None)
        if self.is_ranked:
            table.insert(0, "Rank", self.ranking["rank"])
        lines = [
            f"{city_name(self.city)}, {data}",
            (table if self.records else table.T).to_string(),
            *self.verdicts,
        ]
        lines += [f"{label} is left out: {reason}" for label, reason in self.left_out.items()]
        lines += ["\n".join(self.notes)] if self.notes else []
        return "\n\n".join(lines + [NO_RANKING] * (self.records is None and len(self.entries) > 1))


def report(run: Any, other: Any = None, *, observed: ObservedLike | None = None) -> Report:
    """Score finished runs of one city. Two are also compared by category, income group and map.

    A run is a model, a `Run` or a run's folder. `run` may also be a list of runs, or a dict of them by label.
    """
    given = (
        list(run.values())
        if isinstance(run, Mapping)
        else list(run)
        if isinstance(run, list | tuple)
        else [run]
    )
    runs = [_as_run(each) for each in given + [other] * (other is not None)]
    if not runs:
        raise TimaError("There is no run to report on.")
    labels = _labels(runs)
    labels[: len(given)] = map(str, run) if isinstance(run, Mapping) else labels[: len(given)]
    check_labels(labels)
    city = runs[0].city
    for label, each in zip(labels, runs, strict=True):
        if each.city.fingerprint != city.fingerprint:
            raise TimaError(
                f"Runs must be of one city: {labels[0]} is of {city!r}, {label} of {each.city!r}."
            )
    homes = np.array([city.zones["zone"].isin(each.population["home_zone"].unique()) for each in runs])
    if (homes != homes[0]).any():
        counts = " and ".join(f"{count:,}" for count in homes.sum(axis=1))
        raise TimaError(f"Runs must have the same home zones, but their {counts} zones differ.")

    records = None if observed is None else as_observed(observed, city)
    for label, each in zip(labels, runs, strict=True):
        if records and not (records := unseen(records, each.settings().get("calibration"), city)):
            raise TimaError(f"{label} cannot be scored on this data: {FITTED_ALL}")
    entries = [Entry.of(label, each, records) for label, each in zip(labels, runs, strict=True)]
    scores = {
        (entry.label, each.seed): entry.result.scores for entry, each in zip(entries, runs, strict=True)
    }
    made = new_report(city, scores, entries, records)
    if len(runs) == 2:
        made.pair = over_all_homes(entries[0], runs[0]), over_all_homes(entries[1], runs[1])
    return made


def unseen(records: Records, calibration: Any, city: City) -> Records | None:
    """The observed data that a calibration, if there is one, did not fit."""
    if calibration is None:
        return records
    from mesa_tima.priors.calibration import as_calibration

    rest = as_calibration(calibration).unseen(records, city)
    if rest and (n_fitted := int(records.homes.sum() - rest.homes.sum())):
        note = (
            f"Every model is scored on the {rest.homes.sum():,} home zones that the calibration did not fit"
        )
        rest.notes = [*rest.notes, f"{note}, and not on the {n_fitted:,} that it did."]
    return rest


def over_all_homes(entry: Entry, run: Any) -> Entry:
    return entry if entry.result.observed is None else replace(entry, result=comparison(run))


def new_report(
    city: City, scores: Mapping[tuple[str, int], pd.Series], entries: list[Entry], records: Records | None
) -> Report:
    index = pd.MultiIndex.from_tuples(list(scores), names=["model", "seed"])
    table = pd.DataFrame([row.to_dict() for row in scores.values()], index)
    return Report(city, table, entries, records, notes=list(entries[0].result.scores.attrs["notes"]))


def as_report(source: Any, observed: ObservedLike | None) -> Report:
    if not isinstance(source, Report):
        return report(source, observed=observed)
    if observed is not None:
        raise TimaError("A report is scored already. Give `observed` to compare() or report() instead.")
    return source


def check_labels(labels: list[str]) -> None:
    if OBSERVED.lower() in (label.strip().lower() for label in labels):
        raise TimaError(f'A simulated run cannot be labelled "{OBSERVED}". Give real data as `observed`.')
    if len(set(labels)) < len(labels):
        raise TimaError(f"Each run needs its own label, and these repeat: {', '.join(labels)}.")


def city_name(city: City) -> str:
    return (
        f"{city.name} (synthetic)" if city.synthetic and "synthetic" not in city.name.lower() else city.name
    )


def _as_run(run: Any) -> Any:
    run = Run.load(run) if isinstance(run, str | os.PathLike) else run
    if not hasattr(run, "visit_batches"):
        raise TimaError(f"A report needs a model, a run or a run's folder, not {type(run).__name__}.")
    return run


def _priors(run: Any) -> Priors | None:
    priors = run.settings().get("priors")
    return priors and as_priors(priors)


def qualified(label: str, *details: Any) -> str:
    """Such as "TIMA (pandemic, calibrated)". Details that are false are left out."""
    known = ", ".join(filter(None, details))
    if not known:
        return label
    return f"{label[:-1]}, {known})" if label.endswith(")") else f"{label} ({known})"


def _labels(runs: list[Any]) -> list[str]:
    """Each run's model, and as much more as tells the runs apart."""
    scenarios = [priors.name if priors else None for priors in map(_priors, runs)]
    is_routine = set(scenarios) <= {None, "routine"}
    labels = [
        qualified(run.label, not is_routine and scenario, run.settings().get("calibration") and "calibrated")
        for run, scenario in zip(runs, scenarios, strict=True)
    ]
    folders = [run.path.name if isinstance(run, Run) else None for run in runs]
    tags = folders if len(set(folders) - {None}) == len(runs) else [f"run {i + 1}" for i in range(len(runs))]
    return [
        qualified(label, labels.count(label) > 1 and tag) for label, tag in zip(labels, tags, strict=True)
    ]
