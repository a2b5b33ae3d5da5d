"""`compare`: run models of either kind on a city over several seeds, and score them all alike."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from mesa_tima import defaults
from mesa_tima.city import City, as_city
from mesa_tima.errors import TimaError
from mesa_tima.experiments.factories import (
    Factory,
    Models,
    check_options,
    labelled_models,
    on_city,
    with_options,
)
from mesa_tima.experiments.grid import run_grid
from mesa_tima.experiments.reporting import (
    FITTED_ALL,
    entry_of,
    new_report,
    over_all_homes,
    qualified,
    situation_of,
    unseen,
)
from mesa_tima.files.outputs import StrPath
from mesa_tima.metrics.scores import evaluate
from mesa_tima.observed import ObservedLike, Records, as_observed
from mesa_tima.population import PerZone
from mesa_tima.priors import Priors, as_priors
from mesa_tima.priors.calibration import Calibration, as_calibration
from mesa_tima.registry import model_class
from mesa_tima.results import Results
from mesa_tima.scenarios import Scenario, as_scenario
from mesa_tima.simulation.model import Seed, as_seed
from mesa_tima.simulation.settings import checked_count, setting_names
from mesa_tima.viz.reports import Entry, Report

PAPER_MODELS = ("tima", "d-epr", "social-epr", "epr", "gravity")


def compare(
    city: City | StrPath,
    observed: ObservedLike | None = None,
    *,
    models: Models = PAPER_MODELS,
    priors: Priors | StrPath | None = None,
    calibration: Calibration | StrPath | None = None,
    scenario: Scenario | Priors | StrPath | None = defaults.COMPARED_SCENARIO,
    n_seeds: int = defaults.N_SEEDS,
    residents_per_zone: PerZone = defaults.RESIDENTS_PER_ZONE,
    n_steps: int = defaults.N_STEPS,
    n_days: int = defaults.N_DAYS,
    within: str | None = None,
    homes: Collection[str] | None = None,
    rng: Seed = defaults.SEED,
    **options: Any,
) -> Report:
    """Run models on the same seeds, and rank them if there is observed data.

    Args:
        city: A `City`, the path of a saved one, or "example".
        observed: Flows, weekly patterns or check-ins.
        models: Step models or day models, each a name, a class, `module:Class` or a `functools.partial`.
            In a dict, the keys are the labels.
        priors: For the models that take priors. By default each has its own, and TIMA's are the routine ones.
        calibration: Adds the model that it was fitted for, calibrated. All models are then scored on the
            origins that it did not fit.
        scenario: A scenario, or other priors, for one more run of the first model that takes priors. That
            run is set against the first and is not ranked. None leaves it out.
        n_seeds: The runs of each model.
        residents_per_zone: A count, or "all".
        n_steps: The length of a step model's run.
        n_days: The length of a day model's run.
        within: Keep only the zones whose ids start with this.
        homes: Simulate only the residents of these zones.
        rng: The first of `n_seeds` seeds in a row.
        **options: Each goes to the models that take it, as `trajectories` does to TimeGeo.

    Returns:
        The report, to print or `save`.
    """
    if None in (n_seeds, n_steps, n_days):
        raise TimaError("A comparison needs a number of seeds, of steps and of days.")
    city, first_seed = as_city(city, within), as_seed(rng)
    seeds = range(first_seed, first_seed + (checked_count(n_seeds, "seeds") or 1))
    factories = _with_calibrated(labelled_models(models), calibration, city)
    check_options(factories, options)
    options |= {"n_steps": checked_count(n_steps, "steps"), "n_days": checked_count(n_days, "days")}
    if priors is not None:
        options["priors"] = as_priors(priors)
    with_priors = [label for label, factory in factories.items() if "priors" in setting_names(factory)]
    factories = {label: on_city(with_options(each, options), city) for label, each in factories.items()}
    change = None if scenario is None else _scenario_arguments(scenario)
    records = None if observed is None else as_observed(observed, city)
    left_out, records = _left_out(factories, records, city)
    factories = {
        label: partial(factory, residents_per_zone=residents_per_zone, homes=homes)
        for label, factory in factories.items()
        if label not in left_out
    }

    # The scenario's run comes first, so that a mistake in it is found before the others' work.
    subject = next((label for label in with_priors if label in factories), None)
    changed: Entry | None = None
    if change and subject:
        try:
            changed = _scenario_entry(subject, partial(factories[subject], **change), first_seed)
        except TimaError as error:
            if scenario != defaults.COMPARED_SCENARIO:
                raise
            left_out[qualified(subject, defaults.COMPARED_SCENARIO)] = str(error)
    elif change and scenario != defaults.COMPARED_SCENARIO:
        raise TimaError("A comparison shows a scenario with TIMA, which is not among these models.")

    entries: list[Entry] = []
    pairs: list[tuple[Entry, Entry]] = []

    def measure(label: str, seed: int, model: Results) -> Any:
        if seed != first_seed:
            return evaluate(model, records)
        entries.append(entry := entry_of(label, model, records))
        if label == subject and changed:
            before = replace(over_all_homes(entry, model), label=qualified(label, situation_of(model)))
            after = qualified(changed.label, "scenario") if changed.label == before.label else changed.label
            pairs.append((before, replace(changed, label=after)))
        return entry.result.scores

    scores = {
        (label, seed): row for label, seed, row in run_grid(factories, seeds, measure, title="Comparing")
    }
    return replace(
        new_report(city, scores, entries, records), pair=next(iter(pairs), None), left_out=left_out
    )


def _with_calibrated(
    factories: dict[str, Factory], calibration: Calibration | StrPath | None, city: City
) -> dict[str, Factory]:
    """Put the calibrated model in second place, if there is a calibration."""
    if calibration is None:
        return factories
    calibration = as_calibration(calibration)
    calibration.place_mass(city)  # one for another city is the user's mistake, and no reason to go on
    model: Any = model_class("clocked-tima" if calibration.is_for_days else "tima")
    calibrated = partial(model, calibration=calibration, **calibration.settings)
    first, *others = factories.items()
    return dict([first, (qualified(model.label, "calibrated"), calibrated), *others])


def _scenario_arguments(scenario: Scenario | Priors | StrPath) -> dict[str, Any]:
    """Return the argument that makes a model follow a scenario, or a table of priors in its place."""
    if isinstance(scenario, Scenario):
        return {"scenario": scenario}
    if (
        isinstance(scenario, Priors)
        or scenario == "routine"
        or Path(scenario).suffix.lower() not in ("", ".toml")
    ):
        return {"priors": as_priors(scenario)}
    return {"scenario": as_scenario(scenario)}


def _left_out(
    factories: Mapping[str, Factory], records: Records | None, city: City
) -> tuple[dict[str, str], Records | None]:
    """Find why any model cannot take part, and the observed data that none of the others was fitted to."""
    left_out = {}
    largest = city.zones["zone"][city.zones["population"].idxmax()]
    for label, factory in factories.items():
        try:
            probe = factory(residents_per_zone=1, homes=[largest], rng=0)
        except TimaError as error:
            left_out[label] = str(error)
            continue
        if records is None:
            continue
        if rest := unseen(records, getattr(probe, "calibration", None), city):
            records = rest
        else:
            left_out[label] = FITTED_ALL
    if len(left_out) == len(factories):
        raise TimaError(" ".join(f"{label} is left out: {reason}" for label, reason in left_out.items()))
    return left_out, records


def _scenario_entry(label: str, factory: Factory, seed: int) -> Entry:
    def measure(label: str, _: int, model: Results) -> Entry:
        return entry_of(qualified(label, situation_of(model)), model, None)

    ((_, _, entry),) = run_grid({label: factory}, [seed], measure)
    return entry
