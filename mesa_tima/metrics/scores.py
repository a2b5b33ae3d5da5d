"""`evaluate`: every metric of a run, alone or beside observed data."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mesa_tima.arrays import Floats
from mesa_tima.city import City, as_city
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath
from mesa_tima.geometry import haversine_km
from mesa_tima.metrics import laws
from mesa_tima.metrics.areas import area_table, rows_of
from mesa_tima.metrics.categories import poi_proportion_kl
from mesa_tima.metrics.flows import cpc_by_group, headline_cpcs, hotspot_overlap, income_rank_correlation
from mesa_tima.metrics.measures import kl_divergence, visitation_density_mse, visits_per_location_ks
from mesa_tima.metrics.names import METRICS
from mesa_tima.metrics.profile import Profile, ProfileBuilder, observed_profile
from mesa_tima.metrics.reasons import why_absent
from mesa_tima.metrics.segregation import mean_segregation
from mesa_tima.metrics.trips import MAX_DISTANCE_KM, N_DISTANCE_BINS, Places, Tally
from mesa_tima.observed import ObservedLike, Records, as_observed
from mesa_tima.observed.individuals import read_individuals
from mesa_tima.observed.records import Mask


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The scores, and the two sides' tables from which they were computed."""

    scores: pd.Series
    simulated: Profile
    observed: Profile | None


def evaluate(
    run: Any, observed: ObservedLike | None = None, *, city: City | StrPath | None = None
) -> pd.Series:
    """Score a model, a `Run`, a run's folder, or any simulator's visits table with its `city`.

    The result has every name in `METRICS`. One that the data does not support, or that is undefined, is
    NaN, and `.attrs["absent"]` says why. `.attrs["notes"]` says what was left out of the data.
    """
    return comparison(run, observed, city=city).scores


def comparison(
    run: Any, observed: ObservedLike | None = None, *, city: City | StrPath | None = None
) -> Comparison:
    """What `evaluate` computes, with the curves behind its scores."""
    city, tallies, places, homes, notes = _simulated(run, city)
    if observed is None:
        records = real = None
        simulated = ProfileBuilder(city, places, _city_edges_km(city)).build(tallies)
    else:
        records = as_observed(observed, city)
        shared = records.homes & homes
        notes += records.notes + _home_notes(records, homes)
        real = observed_profile(records, city, shared)
        edges_km = real.distances.index.to_numpy() if shared.any() else _city_edges_km(city)
        builder = ProfileBuilder(city, places, edges_km, records, shared if shared.any() else None)
        simulated = builder.build(tallies)

    values = _describe(simulated)
    if records and real:
        values |= {f"observed_{name}": value for name, value in _describe(real).items()}
        values |= _fit(simulated, real, records)
    for level, hot in simulated.hotspots.items():
        overlap = hotspot_overlap(hot, real.hotspots[level] if real else hot.assign(z=np.nan))
        values |= {f"hotspots_{level}_{name}": value for name, value in overlap.items()}
    scores = pd.Series(values, dtype=np.float64).reindex(METRICS)
    absent = {name: why_absent(name, simulated, real, records) for name in scores.index[scores.isna()]}
    scores.attrs = {"absent": absent, "notes": notes}
    return Comparison(scores, simulated, real)


def trip_table(run: Any, city: City | StrPath | None = None) -> pd.DataFrame:
    """Visits summed by home zone and place, with `distance_km` from home. Takes what `evaluate` takes."""
    city, tallies, places, _, _ = _simulated(run, city)
    trips = pd.concat([places.trips(tally.by_home(len(places))) for tally in tallies], ignore_index=True)
    place = trips["poi_id"].array.codes
    return trips.assign(**{axis: places.table[axis].to_numpy()[place] for axis in ("latitude", "longitude")})


def _simulated(
    run: Any, city: City | StrPath | None
) -> tuple[City, Iterable[Tally], Places, Mask, list[str]]:
    is_path = isinstance(run, str | os.PathLike)
    if is_path and ((Path(run) / "run.json").exists() or (city is None and not Path(run).is_file())):
        from mesa_tima.experiments.runs import Run

        run = Run.load(run)
    elif is_path or isinstance(run, pd.DataFrame):
        if city is None:
            raise TimaError("A table of visits needs its city: give city= or --city.")
        city = as_city(city)
        records = read_individuals([run], str(run) if is_path else "the visits table", city, None)
        return city, records.tallies, records.places, records.homes, records.notes
    if not hasattr(run, "visit_batches"):
        raise TimaError(f"Give a model, a run or a table of visits to score, not {type(run).__name__}.")
    if city is not None and as_city(city).whole.fingerprint != run.city.whole.fingerprint:
        raise TimaError(f"This run is of {run.city.name}, which differs from the city given. Leave city out.")
    homes = np.zeros(len(run.city.zones), bool)
    homes[rows_of(run.population["home_zone"], area_table(run.city).index)] = True
    return (
        run.city,
        (_tally(visits, run.city) for visits in run.visit_batches()),
        Places.of(run.city),
        homes,
        [],
    )


def _tally(visits: pd.DataFrame, city: City) -> Tally:
    home = rows_of(visits["home_zone"], area_table(city).index)
    place = rows_of(visits["poi_id"], Places.of(city).ids.categories)
    rows = Tally(
        visits["resident"].to_numpy(), home, place, np.ones(len(visits)), visits["weight"].to_numpy()
    )
    return rows.summed(len(city.pois))


def _city_edges_km(city: City) -> Floats:
    """Distance bins that every run of a city shares: to half its diagonal."""
    points = city.pois[["latitude", "longitude"]].to_numpy()
    reach_km = float(haversine_km(*points.min(axis=0), *points.max(axis=0))) / 2
    return np.linspace(0, min(max(reach_km, 1.0), MAX_DISTANCE_KM), N_DISTANCE_BINS + 1)


def _home_notes(records: Records, homes: Mask) -> list[str]:
    n_shared = int((records.homes & homes).sum())
    if not n_shared and records.all_homes_known:
        raise TimaError(f"None of the {homes.sum():,} simulated home zones is an origin in {records.name}.")
    if not n_shared or n_shared == homes.sum() == records.homes.sum():
        return []
    counts = f"{homes.sum():,} simulated and {records.homes.sum():,} observed"
    return [f"Compared {n_shared:,} home zones, of {counts}."]


def _describe(side: Profile) -> dict[str, float]:
    values = {
        "home_stay_rate": side.home_stay_rate,
        "income_rank_correlation": income_rank_correlation(side.flows, side.city),
    }
    for prefix, curves in {"": side.zone_laws, "resident_": side.resident_laws}.items():
        if curves:
            values[f"{prefix}radius_of_gyration_median_km"] = laws.radius_of_gyration_median_km(curves)
            values[f"{prefix}returner_k_star"] = laws.returner_k_star(curves)
    if side.segregation is not None and side.segregation_by_income is not None:
        values["experienced_segregation"] = mean_segregation(side.segregation)
        values |= side.segregation_by_income.add_prefix("experienced_segregation_").to_dict()
    return values


def _fit(simulated: Profile, real: Profile, records: Records) -> dict[str, float]:
    visits, real_visits = simulated.arrivals["all"], real.arrivals["all"]
    if not records.all_homes_known and visits.any():
        visits = visits * (real_visits.sum() / visits.sum())  # the density's logarithm needs one scale
    overall, stratified = headline_cpcs(cpc_by_group(simulated.flows, real.flows, simulated.city))
    values = {
        "trip_distance_kl": kl_divergence(simulated.distances, real.distances),
        "od_flow_cpc_tract": overall,
        "stratified_od_cpc": stratified,
        "visitation_density_mse": visitation_density_mse(visits, real_visits),
        "visits_per_location_ks": visits_per_location_ks(visits, real_visits),
    }
    if simulated.category_mix is not None and real.category_mix is not None:
        values["category_mix_kl"] = kl_divergence(simulated.category_mix, real.category_mix)
        values["poi_proportion_kl"] = poi_proportion_kl(
            simulated.category_share_density, real.category_share_density
        )
    ours, theirs = (
        side.resident_laws if real.resident_laws else side.zone_laws for side in (simulated, real)
    )
    if ours and theirs:
        values["rank_frequency_rmse"] = laws.rank_frequency_rmse(ours, theirs, bool(real.resident_laws))
        values["radius_of_gyration_kl"] = laws.radius_of_gyration_kl(ours, theirs)
        values["returner_mae"] = laws.returner_mae(ours, theirs)
    return values
