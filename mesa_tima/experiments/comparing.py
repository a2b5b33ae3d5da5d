"""`compare`: run the models on a city over several seeds, and score them all alike."""

import gc
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

from mesa_tima.city import City, as_city
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath
from mesa_tima.metrics import evaluate
from mesa_tima.observed import ObservedLike, as_observed
from mesa_tima.population import PerZone
from mesa_tima.priors import Priors, as_priors
from mesa_tima.progress import progress_bar
from mesa_tima.registry import model_class as model_named
from mesa_tima.simulation.model import Seed, as_seed
from mesa_tima.simulation.step_model import MobilityModel
from mesa_tima.steps.tima import TIMA
from mesa_tima.viz.reports import (
    FITTED_ALL,
    Entry,
    Report,
    check_labels,
    new_report,
    over_all_homes,
    qualified,
    unseen,
)

Factory = Callable[..., MobilityModel]
ALL_MODELS = ("tima", "d-epr", "social-epr", "epr", "gravity")
_MANY_MOVES = 1_000_000


def compare(
    city: City | StrPath,
    observed: ObservedLike | None = None,
    *,
    models: Sequence[str] | Mapping[str, Factory] = ALL_MODELS,
    priors: Priors | StrPath = "routine",
    calibration: Any = None,
    scenario: Priors | StrPath | None = "pandemic",
    n_seeds: int = 3,
    residents_per_zone: PerZone = 10,
    n_steps: int = 50,
    within: str | None = None,
    homes: Collection[str] | None = None,
    rng: Seed = 0,
) -> Report:
    """Run models on the same residents and seeds, and rank them if there is observed data.

    Args:
        models: names, or a dict of label to model class (or a `functools.partial` of one).
        priors: TIMA's.
        calibration: adds calibrated TIMA. All models are then scored on the origins that it did not fit.
        scenario: the priors of one more TIMA run, which is set beside the first and not ranked.
        rng: the first of `n_seeds` seeds in a row.
    """
    if not isinstance(n_seeds, Integral) or n_seeds < 1:
        raise TimaError(f"The number of seeds must be a count from 1, not {n_seeds!r}.")
    if n_steps is None:
        raise TimaError("A comparison needs a number of steps.")
    city, first_seed = as_city(city, within), as_seed(rng)
    priors, scenario = as_priors(priors), None if scenario is None else as_priors(scenario)
    if scenario and scenario.table.equals(priors.table):
        scenario = None
    factories = _factories(models, priors, calibration, city)
    records = None if observed is None else as_observed(observed, city)

    # A model of one zone tells whether it can run here, and what it was fitted on.
    left_out, probes = {}, {}
    largest = city.zones["zone"][city.zones["population"].idxmax()]
    for label, factory in factories.items():
        try:
            probe = factory(city, residents_per_zone=1, n_steps=1, homes=[largest], rng=0)
        except TimaError as error:
            left_out[label] = str(error)
            continue
        if records and not (rest := unseen(records, getattr(probe, "calibration", None), city)):
            left_out[label] = FITTED_ALL
        else:
            probes[label], records = probe, records and rest
    if not probes:
        raise TimaError(" ".join(f"{label} is left out: {reason}" for label, reason in left_out.items()))

    def finished(factory: Factory, seed: int) -> MobilityModel:
        model = factory(city, residents_per_zone=residents_per_zone, n_steps=n_steps, homes=homes, rng=seed)
        if len(model.population) * n_steps > _MANY_MOVES:
            gc.collect()  # a Mesa model refers to itself, so the last run's visits would linger
        model.run_model()
        bar.update()
        return model

    subject = next((label for label in probes if isinstance(probes[label], TIMA)), None) if scenario else None
    scores, entries, pair = {}, [], None
    with progress_bar("Comparing", "run", len(probes) * n_seeds + (subject is not None)) as bar:
        for label in probes:
            model = finished(factories[label], first_seed)
            entries.append(entry := Entry.of(label, model, records))
            scores[label, first_seed] = entry.result.scores
            if label == subject and scenario:
                routine = model.settings()["priors"].name
                before = replace(over_all_homes(entry, model), label=qualified(label, routine))
                model = finished(partial(factories[label], priors=scenario), first_seed)
                after = qualified(label, scenario.name, scenario.name == routine and "scenario")
                pair = before, Entry.of(after, model, None)
            del model
            for seed in range(first_seed + 1, first_seed + n_seeds):
                scores[label, seed] = evaluate(finished(factories[label], seed), records)
    return replace(new_report(city, scores, entries, records), pair=pair, left_out=left_out)


def _factories(
    models: Sequence[str] | Mapping[str, Factory], priors: Priors, calibration: Any, city: City
) -> dict[str, Factory]:
    if not isinstance(models, Mapping):
        classes = map(model_named, [models] if isinstance(models, str) else models)
        models = {model.label: model for model in classes}
    factories = {
        str(label): partial(TIMA, priors=priors) if model is TIMA else model
        for label, model in models.items()
    }
    if calibration is not None:
        from mesa_tima.priors.calibration import as_calibration

        calibration = as_calibration(calibration)
        calibration.place_mass(city)  # one for another city is the user's mistake, and no reason to go on
        calibrated = partial(TIMA, priors=priors, calibration=calibration)
        factories = dict(list(factories.items())[:1]) | {"TIMA (calibrated)": calibrated} | factories
    if not factories:
        raise TimaError("There is no model to compare.")
    check_labels(list(factories))
    return factories
