"""`evaluate`: every metric of a run, alone or beside observed data.

Both sides become trips: visits summed by home zone and place, weighted to the population, with distances from
the home zone. KL is KL(simulated ‖ observed) in nats, after adding 10⁻¹⁰ to each share. CPC is Σ min(x, y) of
the two sides' shares. A perfect model scores 1 in CPC and 0 in the other comparisons.

- `trip_distance_kl`: 50 equal bins up to the distance that holds 99.5% of observed weight, and one more.
- `od_flow_cpc_tract`: the CPC of the flows by home tract and destination tract.
- `stratified_od_cpc`: that CPC for each group of home tracts, averaged over the groups, then over the six
  attributes.
- `visitation_density_mse`: the mean squared gap in ln(1 + visits) over its maximum, by area.
- `visits_per_location_ks`: the Kolmogorov–Smirnov statistic between the areas' shares of visits.
- `poi_proportion_kl`: the mean over categories of the KL between kernel densities of their shares by zone.
- `category_mix_kl`: the KL between the city-wide shares of the categories.
- `rank_frequency_rmse`: the RMSE in the log share of visits to the k-th place, up to 50, among those with
  five places or more.
- `radius_of_gyration_kl`: 49 logarithmic bins from 0.1 to 100 km.
- `returner_mae`: the mean gap in the share of k-returners, whose top k places span over half their radius.
- `hotspots_high_…` and `hotspots_low_…`: the overlap of the areas with Getis–Ord Gi above 1.96, for visits
  from high and from low income homes.

These describe one side, and each has a twin with the prefix `observed_`. Where the twin has a value, the
simulated one is taken on the same origins and areas.

- `radius_of_gyration_median_km`: the median of the radii above 0.1 km, with each home zone as one person.
- `returner_k_star`: the k at which returners reach one half; 50 if never. `resident_…` gives both by person.
- `experienced_segregation`: 1 less the mean income dissimilarity between a place's visitors (Eq. 17 to 19),
  where about 0.5 is even mixing; also by the home's income level.
- `home_stay_rate`: the share of visits to places in one's own zone. It is not time at home.
- `income_rank_correlation`: the correlation between the income ranks of home and destination.

Zones without a median income are left out of the last and of segregation. Of places visited equally often,
the one seen first ranks higher.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mesa_tima.arrays import Floats
from mesa_tima.city import City, as_city
from mesa_tima.city.areas import area_table
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath
from mesa_tima.files.tables import Source
from mesa_tima.geometry import haversine_km
from mesa_tima.metrics import laws
from mesa_tima.metrics.catalogue import CATALOGUE
from mesa_tima.metrics.categories import poi_proportion_kl
from mesa_tima.metrics.day_scores import evaluate_days, is_table
from mesa_tima.metrics.flows import cpc_by_group, headline_cpcs, hotspot_overlap, income_rank_correlation
from mesa_tima.metrics.measures import kl_divergence, visitation_density_mse, visits_per_location_ks
from mesa_tima.metrics.names import DAY_JSDS, METRICS
from mesa_tima.metrics.profile import Profile, ProfileBuilder, observed_profile
from mesa_tima.metrics.reasons import why_absent
from mesa_tima.metrics.run_visits import RunVisits
from mesa_tima.metrics.segregation import mean_segregation
from mesa_tima.metrics.trips import N_DISTANCE_BINS
from mesa_tima.observed import Observed, ObservedLike, Records, as_observed
from mesa_tima.observed.individuals import read_individuals
from mesa_tima.observed.records import Mask
from mesa_tima.observed.sampling import PAPER_STEPS
from mesa_tima.observed.tally import MAX_DISTANCE_KM, Tally
from mesa_tima.observed.timed.trajectories import Trajectories
from mesa_tima.results import Results, has_clock


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The scores, and the two sides' tables from which they were computed."""

    scores: pd.Series
    simulated: Profile
    observed: Profile | None


def evaluate(
    run: Results | Source, observed: ObservedLike | None = None, *, city: City | StrPath | None = None
) -> pd.Series:
    """Score a run or a table of visits. See `mesa_tima.evaluate`, which also takes a run's folder."""
    scores = comparison(run, observed, city=city).scores
    if is_table(run) or not has_clock(run) or (timed := _timed(observed)) is None:
        return scores
    try:
        days = evaluate_days(run, timed)
    except TimaError as error:  # the other scores need no times, and still hold
        days = pd.Series(np.nan, list(DAY_JSDS))
        reason = f"the timed days need `days evaluate` and its options: {str(error).rstrip('.')}"
        days.attrs = {"absent": dict.fromkeys(DAY_JSDS, reason), "notes": []}
    both = pd.concat([scores, days])
    both.attrs = days.attrs | {
        "absent": scores.attrs["absent"] | days.attrs["absent"],
        "notes": scores.attrs["notes"] + [f"Timed days: {note}" for note in days.attrs["notes"]],
    }
    return both


def comparison(
    run: Results | Source,
    observed: ObservedLike | None = None,
    *,
    city: City | StrPath | None = None,
    also_read: Callable[[pd.DataFrame], None] | None = None,
) -> Comparison:
    """Compute the scores in `METRICS` of a run or a table of visits, with the curves behind them.

    `also_read` is called with each of a run's batches, which spares its caller reading the run again.
    """
    city = _city_of(run, city)
    records = None if observed is None else as_observed(observed, city)
    visits = _visits(run, city, records)
    if isinstance(visits, RunVisits):
        visits.also_read = also_read
    notes: list[str] = []
    real, shared = None, visits.homes
    builder = ProfileBuilder(city, visits.places, _city_edges_km(city))
    if records:
        records = _without_fitted_origins(records, run, city, visits.homes)
        shared = records.homes & visits.homes
        notes += records.notes + _home_notes(records, visits.homes) + _commute_notes(records, run)
        real = observed_profile(records, city, shared)
        edges_km = real.distances.index.to_numpy() if shared.any() else builder.edges_km
        builder = ProfileBuilder(city, visits.places, edges_km, records, shared if shared.any() else None)
    simulated = builder.build(visits.tallies, visits.samples)

    values = _describe(simulated)
    if records and real:
        values |= {f"observed_{name}": value for name, value in _describe(real).items()}
        values |= _fit(simulated, real, records, shared)
    for level, hot in simulated.hotspots.items():
        overlap = hotspot_overlap(hot, real.hotspots[level] if real else hot.assign(z=np.nan))
        values |= {f"hotspots_{level}_{name}": value for name, value in overlap.items()}
    scores = pd.Series(values, dtype=np.float64).reindex(METRICS)
    missing = scores.index[scores.isna()]
    absent = {name: why_absent(CATALOGUE[name], simulated, real, records) for name in missing}
    scores.attrs = {"absent": absent, "notes": [*visits.notes, *notes]}
    return Comparison(scores, simulated, real)


def trip_table(
    run: Results | Source, city: City | StrPath | None = None, *, against: Records | None = None
) -> pd.DataFrame:
    """Sum a run's visits by home zone and place, as the observed data `against` would record them."""
    visits = _visits(run, _city_of(run, city), against)
    places = visits.places
    pieces = [tally.by_home(len(places)) for tally in visits.tallies]
    trips = places.trips(Tally.joined(pieces).by_home(len(places)))
    place = trips["poi_id"].array.codes
    return trips.assign(**{axis: places.table[axis].to_numpy()[place] for axis in ("latitude", "longitude")})


def _city_of(run: Results | Source, city: City | StrPath | None) -> City:
    if is_table(run):
        if city is None:
            raise TimaError("A table of visits needs its city: give city= or --city.")
        return as_city(city)
    if not (has_clock(run) or hasattr(run, "visit_batches")):
        raise TimaError(f"Give a model, a run or a table of visits to score, not {type(run).__name__}.")
    if city is not None and as_city(city).whole.fingerprint != run.city.whole.fingerprint:
        raise TimaError(f"This run is of {run.city.name}, which differs from the city given. Leave city out.")
    return run.city


def _visits(run: Results | Source, city: City, against: Records | None) -> RunVisits | Records:
    if is_table(run):
        return read_individuals(
            [run], "the visits table" if isinstance(run, pd.DataFrame) else str(run), city, None
        )
    return RunVisits(run, against)


def _timed(observed: ObservedLike | None) -> Trajectories | Source | None:
    """Return the observed data as `evaluate_days` takes it, if it has timed days."""
    if isinstance(observed, Records):
        observed = observed.source
    if observed is None or isinstance(observed, Trajectories):
        return observed
    return (observed if isinstance(observed, Observed) else Observed(observed)).timed_source


def _without_fitted_origins(records: Records, run: Results | Source, city: City, homes: Mask) -> Records:
    """Leave out the origins that the run's calibration saw. It changes nobody's workplace."""
    if is_table(run):
        return records
    calibration = getattr(run, "calibration", None)
    if calibration is None or (records.commutes and has_clock(run)):
        return records
    fitted = city.zones["zone"].isin(calibration.fitted_homes).to_numpy() & records.homes
    if not (fitted & homes).any():
        return records
    if records.all_homes_known and not (records.homes & homes & ~fitted).any():
        raise TimaError(
            f"The run's calibration was fitted to every origin that it shares with {records.name}, so none "
            "is left for a fair score. Simulate the calibration's held_out_homes too."
        )
    note = f"Left out the {fitted.sum():,} home zones that the calibration was fitted to."
    return replace(records.without(fitted), notes=[*records.notes, note])


def _commute_notes(records: Records, run: Results | Source) -> list[str]:
    if not records.commutes:
        return []
    if not is_table(run) and has_clock(run):
        return [f"{records.name} holds commutes, so each worker counts once, from home to work."]
    return [f"{records.name} holds commutes, but these visits do not say which are for work, so all count."]


def _city_edges_km(city: City) -> Floats:
    """Return distance bins that every run of a city shares: to half the diagonal of its places."""
    latitude, longitude = city.pois[["latitude", "longitude"]].to_numpy().T
    east = (longitude - longitude[0] + 180) % 360  # unbroken across the date line
    reach_km = float(haversine_km(latitude.min(), east.min(), latitude.max(), east.max())) / 2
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


def _fit(simulated: Profile, real: Profile, records: Records, homes: Mask) -> dict[str, float]:
    # The density's logarithm needs one scale: that of the paper's runs, with 50 visits an inhabitant.
    inhabitants = area_table(simulated.city)["population"].to_numpy()
    total = PAPER_STEPS * inhabitants[homes if records.all_homes_known else slice(None)].sum()
    visits, real_visits = (_scaled(side.arrivals["all"], total) for side in (simulated, real))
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


def _scaled(visits: pd.Series, total: float) -> pd.Series:
    return visits * (total / visits.sum()) if visits.any() else visits
