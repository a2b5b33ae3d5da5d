"""`report`: score finished runs of either kind, and gather them in a `Report`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mesa_tima.city import City
from mesa_tima.errors import TimaError
from mesa_tima.experiments.factories import check_labels
from mesa_tima.experiments.runs import Run
from mesa_tima.files.outputs import StrPath
from mesa_tima.metrics.activity import ActivityMeter
from mesa_tima.metrics.moves import STEPS_A_DAY
from mesa_tima.metrics.scores import comparison
from mesa_tima.metrics.sizes import same_size
from mesa_tima.observed import ObservedLike, Records, as_observed
from mesa_tima.priors import Priors, as_priors
from mesa_tima.priors.calibration import Calibration
from mesa_tima.results import Results, has_clock
from mesa_tima.scenarios import as_scenario
from mesa_tima.viz.reports import Entry, Report

RunOrPath = Results | StrPath
Runs = RunOrPath | Sequence[RunOrPath] | Mapping[str, RunOrPath]
FITTED_ALL = "its calibration was fitted on every origin here, and a score on those would flatter it."
_CUT_NOTE = (
    "The runs differ in size, and a longer run explores less while a larger sample mixes more. So all are "
    "cut to the shortest run, and each zone to its fewest residents."
)


def report(run: Runs, other: RunOrPath | None = None, *, observed: ObservedLike | None = None) -> Report:
    """Score finished runs of one city. The report of two opens with the change from the first to the second.

    Runs of different sizes are cut to the smallest, so that no difference comes from size alone.

    Args:
        run: A step model or a day model, a saved run or its folder. Or a list of them, or a dict by label.
        other: One more run.
        observed: Flows, weekly patterns or check-ins to score the runs against.

    Returns:
        The report, to print or `save`.
    """
    named = dict(run) if isinstance(run, Mapping) else {}
    given: list[Any] = list(
        named.values() if isinstance(run, Mapping) else run if isinstance(run, list | tuple) else [run]
    )
    if other is not None:
        given.append(other)
    if not given:
        raise TimaError("There is no run to report on.")
    whole_runs = [_as_run(each) for each in given]
    labels = [*map(str, named), *_labels(whole_runs)[len(named) :]]
    check_labels(labels)
    city = _shared_city(labels, whole_runs)

    records = None if observed is None else as_observed(observed, city)
    for label, each in zip(labels, whole_runs, strict=True):
        if records and not (records := unseen(records, getattr(each, "calibration", None), city)):
            raise TimaError(f"{label} cannot be scored on this data: {FITTED_ALL}")
    runs = same_size(whole_runs)
    entries = [entry_of(label, each, records) for label, each in zip(labels, runs, strict=True)]
    scores = {
        (entry.label, each.seed): entry.result.scores for entry, each in zip(entries, runs, strict=True)
    }
    made = new_report(city, scores, entries, records)
    if any(cut is not whole for cut, whole in zip(runs, whole_runs, strict=True)):
        made.notes.append(_CUT_NOTE)
    if len(runs) == 2:
        made.pair = over_all_homes(entries[0], runs[0]), over_all_homes(entries[1], runs[1])
    return made


def entry_of(label: str, run: Results, records: Records | None) -> Entry:
    """Score and measure a finished run, and keep what a report needs of it."""
    meter = ActivityMeter(run)
    result, activity = comparison(run, records, also_read=meter.add), meter.result()
    length = (
        f"{activity.n_days:.3g} days" if has_clock(run) else f"{activity.n_days * STEPS_A_DAY:,.0f} steps"
    )
    setup = [f"{len(run.population):,} weighted residents", length]
    if priors := _priors(run):
        is_labelled = "Model-labelled" in str(priors.metadata.get("provenance"))
        setup.append(f"{priors.name} priors" + (" (model-labelled)" if is_labelled else ""))
    if scenario := _scenario_name(run):
        setup.append(f"the scenario {scenario}")
    return Entry(label, ", ".join(setup), result, activity)


def over_all_homes(entry: Entry, run: Results) -> Entry:
    """Score a run again without observed data, which limits its entry to the observed origins."""
    return entry if entry.result.observed is None else replace(entry, result=comparison(run))


def new_report(
    city: City, scores: Mapping[tuple[str, int], pd.Series], entries: list[Entry], records: Records | None
) -> Report:
    """Make a report from the scores of each label and seed, and the entry of each label's first seed."""
    index = pd.MultiIndex.from_tuples(list(scores), names=["model", "seed"])
    table = pd.DataFrame([row.to_dict() for row in scores.values()], index)
    return Report(city, table, entries, records, notes=list(entries[0].result.scores.attrs["notes"]))


def unseen(records: Records, calibration: Calibration | None, city: City) -> Records | None:
    """Return the observed data that a calibration did not fit, or None if it fitted all."""
    if calibration is None:
        return records
    rest = calibration.unseen(records, city)
    if rest and (n_fitted := int(records.homes.sum() - rest.homes.sum())):
        note = (
            f"Every model is scored on the {rest.homes.sum():,} home zones that the calibration did not fit"
        )
        rest.notes = [*records.notes, f"{note}, and not on the {n_fitted:,} that it did."]
    return rest


def qualified(label: str, *details: str | None) -> str:
    """Add details to a label, as in "TIMA (pandemic, calibrated)". Those that are None are left out."""
    known = ", ".join(filter(None, details))
    if not known:
        return label
    return f"{label[:-1]}, {known})" if label.endswith(")") else f"{label} ({known})"


def situation_of(run: Results) -> str | None:
    """Name a run's scenario, and its priors unless those are the routine ones beneath a scenario."""
    priors, scenario = _priors(run), _scenario_name(run)
    if priors is None or (scenario and priors.name == "routine"):
        return scenario
    return f"{priors.name} priors, {scenario}" if scenario else priors.name


def _as_run(run: RunOrPath) -> Results:
    if isinstance(run, str | os.PathLike):
        return Run.load(run)
    if not hasattr(run, "visit_batches") and not has_clock(run):
        raise TimaError(f"A report needs a model, a run or a run's folder, not {type(run).__name__}.")
    return run


def _shared_city(labels: Sequence[str], runs: Sequence[Results]) -> City:
    """Return the runs' one city, without any scenario's new places."""
    city = runs[0].city.base
    for label, run in zip(labels, runs, strict=True):
        if run.city.base.fingerprint != city.fingerprint:
            raise TimaError(f"Runs must be of one city: {labels[0]} is of {city!r}, {label} of {run.city!r}.")
    homes = np.array([_home_zones(run) for run in runs])
    if (homes != homes[0]).any():
        counts = " and ".join(f"{count:,}" for count in homes.sum(axis=1))
        raise TimaError(f"Runs must have the same home zones, but their {counts} zones differ.")
    return city


def _home_zones(run: Results) -> pd.Series:
    """Tell which zones a run is of. A sample is also of those in which it happened to draw nobody."""
    zones, settings = run.city.zones, run.settings()
    if settings.get("sample") is None:
        return zones["zone"].isin(run.population["home_zone"].unique())
    is_asked_for = settings.get("homes") is None or zones["zone"].isin(settings["homes"])
    return (zones["population"] > 0) & is_asked_for


def _priors(run: Results) -> Priors | None:
    priors = run.settings().get("priors")
    return None if priors is None else as_priors(priors)


def _scenario_name(run: Results) -> str | None:
    scenario = run.settings().get("scenario")
    return None if scenario is None else as_scenario(scenario).name


def _labels(runs: Sequence[Results]) -> list[str]:
    """Label each run with its model, and with as much more as tells the runs apart."""
    situations = [situation_of(run) for run in runs]
    if set(situations) <= {None, "routine"}:
        situations = [None] * len(runs)
    labels = [
        qualified(run.label, situation, "calibrated" if getattr(run, "calibration", None) else None)
        for run, situation in zip(runs, situations, strict=True)
    ]
    folders = [run.path.name for run in runs if hasattr(run, "path")]
    tags = folders if len(set(folders)) == len(runs) else [f"run {i + 1}" for i in range(len(runs))]
    return [
        qualified(label, tag if labels.count(label) > 1 else None)
        for label, tag in zip(labels, tags, strict=True)
    ]
