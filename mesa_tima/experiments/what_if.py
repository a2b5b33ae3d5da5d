"""`what_if`: run a city with and without a scenario on the same random numbers, and compare the two."""

from collections.abc import Mapping
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mesa_tima import defaults
from mesa_tima.city import City, as_city
from mesa_tima.city.points import km_to_nearest
from mesa_tima.errors import TimaError
from mesa_tima.experiments.factories import Factory, Model, check_options, labelled_models, on_city
from mesa_tima.experiments.grid import run_grid
from mesa_tima.files.outputs import StrPath
from mesa_tima.metrics.diversion import diverted_visits, itineraries
from mesa_tima.metrics.effects import Frame, effect_table
from mesa_tima.metrics.totals import Totals, measure_totals
from mesa_tima.population import day_points, population_notes
from mesa_tima.results import Results, has_clock
from mesa_tima.scenarios import Scenario, as_scenario, is_sentence
from mesa_tima.scenarios.drafting import draft_scenario
from mesa_tima.simulation.day_model import DayModel
from mesa_tima.simulation.model import CityModel, Seed, as_seed
from mesa_tima.simulation.settings import checked_count, setting_names
from mesa_tima.viz.what_if import WhatIf

# More new or closed places than this are reported together.
MAX_SEPARATE_SITES = 3
# A few places matter only to those who live near them, of whom an even sample of the city has a handful. So
# the zones of this many nearest inhabitants get this many residents.
MAX_LOCAL_PLACES, NEAR_INHABITANTS, NEAR_RESIDENTS = 20, 120_000, 24_000
_SIZE_SETTINGS = {"residents_per_zone", "sample", "people"}


class _Measured(NamedTuple):
    """All that is kept of one run."""

    totals: Totals
    itineraries: pd.DataFrame | None
    n_residents: int


def what_if(
    city: City | StrPath,
    scenario: Scenario | StrPath,
    *,
    model: Model = defaults.WHAT_IF_MODEL,
    n_seeds: int = defaults.N_WHAT_IF_SEEDS,
    rng: Seed = defaults.SEED,
    within: str | None = None,
    **settings: Any,
) -> WhatIf:
    """Find what a scenario changes: trips, time at home, distance and visits, by group and by place.

    Each seed is run twice, with and without the scenario. The two runs have the same residents and the same
    random numbers, so that they differ only by what the scenario does.

    Args:
        city: A `City`, the path of a saved one, or "example".
        scenario: A `Scenario`, its TOML file, a shipped name such as "pandemic", or a sentence. For a
            sentence, `draft_scenario` asks the language model that `llm` and `host` among the settings name.
        model: A step model or a day model: a name, a class, `module:Class` or a `functools.partial`.
        n_seeds: How many pairs of runs, from 2. The intervals come from their spread.
        rng: The first of `n_seeds` seeds in a row.
        within: Keep only the zones whose ids start with this.
        **settings: The model's own, such as `n_days`, `start_date`, `residents_per_zone` or `calibration`.

    Returns:
        The report. Print it for the answer, `save` it, or read its table of `effects`.
    """
    if (checked_count(n_seeds, "seeds") or 0) < 2:
        raise TimaError("An interval needs two or more seeds.")
    first_seed = as_seed(rng)
    ((label, factory),) = labelled_models([model]).items()
    words = scenario if isinstance(scenario, str) and is_sentence(scenario) else None
    drafter = {name: settings[name] for name in ("llm", "host") if name in settings}
    if words is not None and "llm" not in setting_names(factory):
        settings = {name: value for name, value in settings.items() if name not in drafter}
    check_options({label: factory}, settings)
    city = as_city(city, within)
    scenario = as_scenario(scenario) if words is None else draft_scenario(city, words, **drafter)
    factory = on_city(factory, city, **settings)
    sets_size = bool(_SIZE_SETTINGS & getattr(factory, "keywords", {}).keys())

    # Making a model checks the scenario against the city, the residents and the dates, before any work.
    probe: CityModel = factory(scenario=scenario, rng=first_seed)
    if probe.n_steps is None:
        raise TimaError("A what-if study needs a run that ends. Give it a number of days or steps.")
    frame = _frame(probe, scenario)
    is_local = not scenario.change and 0 < sum(map(len, frame.sites.values())) <= MAX_LOCAL_PLACES
    samples: dict[str, dict[str, Any]] = {"": {}}
    if is_local and not sets_size:
        samples = _samples_near_sites(frame)
    setup, notes = _setup(probe, label), _assumptions(probe)
    del probe

    seeds = range(first_seed, first_seed + n_seeds)
    pairs = [_run_pair(factory, scenario, samples, frame, is_local, seed) for seed in seeds]
    baseline, changed, diverted, n_residents = zip(*pairs, strict=True)
    setup.insert(1, _sample_in_words(n_residents[0]))
    effects = effect_table(frame, baseline, changed, diverted if is_local else ())
    return WhatIf(frame, scenario, effects, list(seeds), ", ".join(setup), is_local, notes)


def _run_pair(
    factory: Factory,
    scenario: Scenario,
    samples: Mapping[str, Mapping[str, Any]],
    frame: Frame,
    is_local: bool,
    seed: int,
) -> tuple[Totals, Totals, pd.DataFrame | None, dict[str, int]]:
    """Run one seed. Return the totals without and with the scenario, the diverted visits, and the sizes."""

    def measure(label: tuple[str, bool], _: int, run: Results) -> _Measured:
        totals, (_sample, has_scenario) = measure_totals(run, frame.days, frame.sites), label
        if not is_local:
            return _Measured(totals, None, len(run.population))
        # Without the scenario, the new places are not there, and the closed ones have their visitors.
        watched = scenario.new_place_ids if has_scenario else frame.all_sites["poi_id"]
        return _Measured(totals, itineraries(run, watched), len(run.population))

    factories = {
        (sample, arm is not None): partial(factory, scenario=arm, **homes)
        for sample, homes in samples.items()
        for arm in (None, scenario)
    }
    runs = [measured for *_, measured in run_grid(factories, [seed], measure, title=f"Seed {seed}")]
    baseline, changed = runs[::2], runs[1::2]
    diverted = None
    if is_local:
        diverted = pd.concat(
            diverted_visits(before.itineraries, after.itineraries, frame.days)
            for before, after in zip(baseline, changed, strict=True)
        )
    totals = (reduce(Totals.__add__, (run.totals for run in arm)) for arm in (baseline, changed))
    sizes = {sample: run.n_residents for sample, run in zip(samples, baseline, strict=True)}
    return next(totals), next(totals), diverted, sizes


def _frame(model: CityModel, scenario: Scenario) -> Frame:
    """Find the days on which the scenario acts, and the places that it opens or closes."""
    assert model.timetable
    city, days = model.city, model.timetable.acting_days()
    places = city.pois.assign(id=city.pois["poi_id"])
    if has_clock(model) and city.schools is not None:
        points = day_points(city).query("role == 'school'")
        schools = points.merge(city.schools[["school_id", "name"]], left_on="id", right_on="school_id")
        places = pd.concat([places, schools.assign(poi_id=schools["id"])], ignore_index=True)
    # A day's conditions are one object for as long as nothing changes.
    conditions = dict.fromkeys(map(model.timetable.on, days))
    capacity = np.min([each.capacity_of(places) for each in conditions], axis=0)
    is_new = places["poi_id"].isin(scenario.new_place_ids).to_numpy()
    sites = _sites(places[is_new], "new")
    sites |= _sites(places[(capacity == 0) & ~is_new], "closed")
    sites |= _sites(places[(capacity > 0) & (capacity < 1) & ~is_new], "limited")
    return Frame(city, model.start if has_clock(model) else None, days, sites)


def _sites(places: pd.DataFrame, state: str) -> dict[str, pd.DataFrame]:
    """Label a few places one by one, or more of them together."""
    if len(places) > MAX_SEPARATE_SITES:
        return {f"the {len(places):,} {state} places": places}
    sites = {}
    for row, place in enumerate(places.itertuples()):
        details = [place.name] if isinstance(place.name, str) and place.name and state != "new" else []
        if len(places) > 1 or not (details or state == "new"):
            details.append(place.poi_id)
        label = f"the {state} {place.kind.replace('_', ' ')}"
        sites[f"{label} ({', '.join(details)})" if details else label] = places.iloc[[row]]
    return sites


def _samples_near_sites(frame: Frame) -> dict[str, dict[str, Any]]:
    """Split the homes into those near the sites, with many residents each, and the rest."""
    zones = frame.city.zones[frame.city.zones["population"] > 0]
    km = km_to_nearest(zones, frame.all_sites)
    zones = zones.iloc[km.argsort(kind="stable")]
    is_near = zones["population"].cumsum() - zones["population"] < NEAR_INHABITANTS
    near, far = zones[is_near], zones[~is_near]
    per_zone = int(np.ceil(min(NEAR_RESIDENTS, near["population"].sum()) / len(near)))
    samples: dict[str, dict[str, Any]] = {"near": {"homes": near["zone"], "residents_per_zone": per_zone}}
    if len(far):
        samples["far"] = {"homes": far["zone"]}
    return samples


def _assumptions(model: CityModel) -> list[str]:
    """List what stands in for the data that a day model's city lacks."""
    if not isinstance(model, DayModel):
        return []
    return [*population_notes(model.city.base, model.people), *model.manifest_entries().get("notes", ())]


def _setup(model: CityModel, label: str) -> list[str]:
    setup = [label, f"{model.n_steps} steps"]
    if isinstance(model, DayModel):
        setup[1] = f"{model.n_days} days from {model.start_date}" if model.n_days != 1 else model.start_date
    if priors := model.settings().get("priors"):
        setup.append(f"{priors.name} priors")
    if model.settings().get("calibration"):
        setup.append("calibrated")
    return setup


def _sample_in_words(n_residents: Mapping[str, int]) -> str:
    words = f"{sum(n_residents.values()):,} weighted residents"
    if "far" in n_residents:
        words += f" ({n_residents['near']:,} of them in the zones nearest to the places in question)"
    return words
