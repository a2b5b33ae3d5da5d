"""Fitting by simulation: run TIMA, and move each correction towards what was observed, in proportion."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mesa_tima import defaults
from mesa_tima.arrays import Floats
from mesa_tima.city import City, as_city
from mesa_tima.city.areas import area_of_zone, area_table
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath
from mesa_tima.metrics.categories import category_mix
from mesa_tima.metrics.names import HEADLINE
from mesa_tima.metrics.profile import ObservedTrips
from mesa_tima.metrics.scores import comparison, trip_table
from mesa_tima.observed import ObservedLike, Records, as_observed
from mesa_tima.observed.flows import between_tracts, ends, flow_table
from mesa_tima.observed.records import Mask
from mesa_tima.priors import Priors, as_priors
from mesa_tima.priors.calibration import DEFAULT_SETTINGS, Calibration
from mesa_tima.progress import progress_bar
from mesa_tima.registry import model_class
from mesa_tima.results import Results
from mesa_tima.simulation.model import Seed, as_seed
from mesa_tima.vocabulary import CATEGORIES

# Residents and step size of each round. Late rounds are larger and gentler, which averages out the noise.
ROUNDS = (
    *((25_000, step) for step in (1, 1, 1, 0.8, 0.8)),
    *((80_000, step) for step in (0.6, 0.5, 0.4, 0.3, 0.25)),
)
EDGES_KM = np.array([0.5, 1, 1.5, 2, 3, 4, 6, 8, 11, 15, 20, 27, 40, 60])
MIN_BAND_SHARE = 0.003
MAX_FACTOR = 30.0  # the sampler's cost grows with the spread of the bands
ALPHA_FACTOR_RANGE = (0.25, 2.0)
# Every estimate starts from this many typical records that agree with the priors.
PRIOR_RECORDS = 4
MIN_TRACTS = 5
SCORING_PER_ZONE, MAX_SCORING_RESIDENTS = 100, 300_000
# Check-ins of people without a known home cannot be split by origin, and enter the other metrics.
_BY_ORIGIN = ["trip_distance_kl", "od_flow_cpc_tract", "poi_proportion_kl", "stratified_od_cpc"]


class _Totals(NamedTuple):
    """All that the fit needs of one side."""

    by_band_and_area: Floats
    by_category: Floats
    typical_record: float


def calibrate(
    city: City | StrPath,
    observed: ObservedLike,
    priors: Priors | pd.DataFrame | StrPath = defaults.PRIORS,
    *,
    days: bool = False,
    held_out: float = defaults.HELD_OUT,
    within: str | None = None,
    rng: Seed = defaults.SEED,
    **settings: Any,
) -> Calibration:
    """Fit corrections to where TIMA's residents go, and score them on origins that the fit did not see.

    Args:
        city: A `City`, the path of a saved one, or "example".
        observed: Flows, weekly patterns or check-ins.
        priors: Those of the time that was observed.
        days: Fit TIMA with a clock. Its work and school trips stay as they are, and its outings are moved.
        held_out: The share of home tracts that are only scored.
        within: Keep only the zones whose ids start with this.
        rng: The seed of the split and the simulations.
        **settings: TIMA's `alpha`, `d_max_km`, `opportunity`, `return_home` and `n_steps`; or with `days`,
            `alpha`, `n_days` and `start_date`.

    Returns:
        The corrections, with their `scores`. Give them to a model as `calibration`.
    """
    if not 0 < held_out < 1:
        raise TimaError(f"held_out must be a share between 0 and 1, such as 0.2, not {held_out!r}.")
    model_name = "clocked-tima" if days else "tima"
    takes = {"alpha", "n_days", "start_date"} if days else {*DEFAULT_SETTINGS, "n_steps"}
    if strange := set(settings) - takes:
        raise TimaError(f"calibrate does not take {', '.join(sorted(strange))}.")
    # None is a default, or a run without end, which cannot be fitted and so gets the usual week.
    settings = {name: value for name, value in settings.items() if value is not None}
    if "start_date" in settings:
        settings["start_date"] = str(settings["start_date"])
    city = as_city(city, within)
    records, priors, seed = as_observed(observed, city), as_priors(priors), as_seed(rng)
    if days and records.commutes:
        raise TimaError(
            f"{records.name} holds commutes, and a calibration changes nobody's workplace. To improve those, "
            "build the city with --jobs."
        )
    fitted, unseen = _split(records, city, held_out, seed)
    fitted_with = {
        "model": model_name,
        "observed": records.name,
        "priors": priors.name,
        "seed": seed,
        **settings,
    }

    def simulate(calibration: Calibration | None, homes: Mask, per_zone: int, round_: int) -> Results:
        run = {"homes": city.zones["zone"][homes], "residents_per_zone": per_zone, "rng": seed * 100 + round_}
        model: Any = model_class(model_name)(city, priors=priors, calibration=calibration, **run, **settings)  # type: ignore[call-arg]
        model.run_model()
        return model

    target = _totals(ObservedTrips(records, city, fitted), records, city)
    if not target.by_band_and_area.any():
        raise TimaError(f"{records.name} has no visits from the origins to be fitted.")
    if days:
        target.by_category[:] = 0  # diaries say what each outing is for
    alpha: Any = settings.get("alpha", DEFAULT_SETTINGS["alpha"])
    calibration = None
    with progress_bar("Calibrating", "round", len(ROUNDS) + 2) as bar:
        for round_, (n_residents, step) in enumerate(ROUNDS):
            per_zone = int(np.clip(n_residents // fitted.sum(), 2, 200))
            trips = trip_table(simulate(calibration, fitted, per_zone, round_), against=records)
            if records.kind == "flows":
                trips = between_tracts(flow_table(trips, city, records.level), city, records.same_tract)
            reached = _totals([trips], records, city)
            if not reached.by_band_and_area.any():
                raise TimaError(f"With these priors nobody makes a trip of the kind in {records.name}.")
            calibration = calibration or _neutral(city, records, target, reached, fitted_with)
            calibration = _improved(calibration, target, reached, step, alpha)
            bar.update()
        assert calibration

        calibration = _rounded(calibration, city, days)
        per_zone = int(np.clip(MAX_SCORING_RESIDENTS // unseen.sum(), 1, SCORING_PER_ZONE))
        scores = {}
        for name, corrections in {"uncalibrated": None, "calibrated": calibration}.items():
            scores[name] = comparison(simulate(corrections, unseen, per_zone, len(ROUNDS)), records).scores
            bar.update()
    return replace(
        calibration,
        fitted_with=fitted_with | {"scoring_residents_per_zone": per_zone, "notes": records.notes},
        fitted_homes=tuple(city.zones["zone"][fitted]),
        held_out_homes=tuple(city.zones["zone"][unseen]),
        scores=pd.DataFrame(scores).loc[list(HEADLINE) if records.all_homes_known else _BY_ORIGIN].dropna(),
    )


def _split(records: Records, city: City, held_out: float, seed: int) -> tuple[Mask, Mask]:
    """Choose the home zones to fit and those to score. A tract's zones stay together."""
    tract = area_of_zone(city, "tract")
    origins = np.unique(tract[records.homes & (city.zones["population"].to_numpy() > 0)])
    if len(origins) < MIN_TRACTS:
        raise TimaError(
            f"Calibration needs visits from at least {MIN_TRACTS} home tracts, so that some can be held out, "
            f"and {records.name} has {len(origins)}. Check-ins tell homes by a home_zone column."
        )
    n_unseen = int(np.clip(round(held_out * len(origins)), 1, len(origins) - 1))
    unseen = np.isin(tract, np.random.default_rng(seed).choice(origins, n_unseen, replace=False))
    homes = records.homes & np.isin(tract, origins)
    return homes & ~unseen, homes & unseen


def _totals(pieces: Iterable[pd.DataFrame], records: Records, city: City) -> _Totals:
    n_areas = len(area_table(city, records.level))
    cells, by_category, medians = np.zeros((len(EDGES_KM) + 1) * n_areas), np.zeros(len(CATEGORIES)), []
    for trips in filter(len, pieces):
        _, area, weight = ends(trips, city)
        band = EDGES_KM.searchsorted(trips["distance_km"], "right")
        cells += np.bincount(band * n_areas + area, weight, len(cells))
        if "category" in trips:
            by_category += category_mix(trips).to_numpy()
        medians.append(np.median(weight))
    return _Totals(cells.reshape(-1, n_areas), by_category, float(np.median(medians)) if medians else 0.0)


def _neutral(
    city: City, records: Records, target: _Totals, reached: _Totals, fitted_with: dict[str, Any]
) -> Calibration:
    """Start from no correction. Bands that neither side uses much are joined to their neighbours."""
    shares = [side.by_band_and_area.sum(axis=1) / side.by_band_and_area.sum() for side in (target, reached)]
    used = np.maximum(*shares)
    edges, start = [], 0
    for i, edge in enumerate(EDGES_KM, 1):
        if min(used[start:i].sum(), used[i:].sum()) >= MIN_BAND_SHARE:
            edges.append(edge)
            start = i
    attractiveness = pd.Series(1.0, area_table(city, records.level).index)
    bands = np.array(edges), np.ones(len(edges) + 1)
    return Calibration(
        city.name, city.fingerprint, 1.0, *bands, np.ones(len(CATEGORIES)), attractiveness, fitted_with
    )


def _improved(now: Calibration, target: _Totals, reached: _Totals, step: float, alpha: float) -> Calibration:
    """Move each correction by the ratio of observed to simulated visits, raised to the power `step`."""
    prior = PRIOR_RECORDS * target.typical_record
    first_bands = np.append(0, EDGES_KM.searchsorted(now.band_edges_km) + 1)
    wanted, got = (np.add.reduceat(side.by_band_and_area, first_bands) for side in (target, reached))
    got *= wanted.sum() / got.sum()

    # The gap's trend over distance goes to the exponent, which the sampler has for free; the rest to bands.
    band_ratio = (wanted.sum(axis=1) + prior) / (got.sum(axis=1) + prior)
    alpha_factor, gap = now.alpha_factor, np.log(band_ratio)
    if len(edges := now.band_edges_km) > 1:
        log_km = np.log(np.append(edges[0] / 2, edges) * np.append(edges, edges[-1] * 1.5)) / 2
        slope = np.polyfit(log_km, gap, 1, w=np.sqrt(wanted.sum(axis=1) + prior))[0]
        alpha_factor = float(np.clip(alpha_factor - step * slope / alpha, *ALPHA_FACTOR_RANGE))
        gap += (alpha_factor - now.alpha_factor) * alpha / step * log_km
    bands = now.band_factor * np.exp(step * gap)

    # Areas without places can take no visits, and must not make all the others look too quiet.
    arriving, simulated = wanted.sum(axis=0), band_ratio @ got
    attractiveness = _shrunk(now.attractiveness.to_numpy(), arriving, simulated, prior, step)
    return replace(
        now,
        alpha_factor=alpha_factor,
        band_factor=np.maximum(bands / bands.max(), 1 / MAX_FACTOR),
        attractiveness=pd.Series(attractiveness, now.attractiveness.index),
        category_factor=_shrunk(now.category_factor, target.by_category, reached.by_category, prior, step),
    )


def _shrunk(factor: Floats, observed: Floats, simulated: Floats, prior: float, step: float) -> Floats:
    """Step towards (observed + prior) / (expected without the factor + prior), a gamma–Poisson mean."""
    if not (reachable := observed[simulated > 0].sum()):
        return factor
    expected = simulated * (reachable / simulated.sum()) / factor
    goal = np.where(simulated > 0, (observed + prior) / (expected + prior), factor)
    return np.clip(factor * (goal / factor) ** step, 1 / MAX_FACTOR, MAX_FACTOR)


def _rounded(calibration: Calibration, city: City, days: bool) -> Calibration:
    """Keep three decimals, and only the areas that can be visited, so that the file can be read."""
    attractiveness = calibration.attractiveness
    area = area_of_zone(city, attractiveness.index.name)
    if not days:  # only timed days have visits to homes and to places that the city does not list
        area = area[city.pois["zone"].cat.codes]
    return replace(
        calibration,
        alpha_factor=round(calibration.alpha_factor, 3),
        band_factor=calibration.band_factor.round(3),
        category_factor=calibration.category_factor.round(3),
        attractiveness=attractiveness.iloc[np.unique(area)].round(3),
    )
