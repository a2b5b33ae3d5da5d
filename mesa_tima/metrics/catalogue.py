"""The catalogue of metrics: what each is called, which way is better, and what data it needs."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

Need = Literal[
    "places",  # the observed data names places, as flows do not
    "categories",  # those places have categories
    "persons",  # it tells people apart, as weekly patterns do not
    "homes",  # some of its people have a known home
    "all homes",  # it states everyone's home
    "own zone",  # it has the visits within the home zone
    "times",  # it has timed days
    "venues",  # the run's places are the data's
]


@dataclass(frozen=True)
class Metric:
    """One score, as tables, reports and messages describe it.

    Attributes:
        name: Its key in a result of `evaluate`.
        label: Its title in a table.
        unit: Such as "km" or "nats". Empty for a plain number.
        better: Which way a better model lies. None for a description, which ranks nothing.
        side: What it measures: the "simulated" side, the "observed" one, or "both" against each other.
        needs: What the observed data must have.
        undefined_when: Why it may be missing although the data has all that.
    """

    name: str
    label: str
    unit: str
    better: Literal["lower", "higher"] | None
    side: Literal["simulated", "observed", "both"]
    needs: tuple[Need, ...] = ()
    undefined_when: str = "there are no visits to measure"


_NO_RADIUS = "no radius of gyration is above 0.1 km"
_NO_PAIR_OF_VISITS = "one side has no day with two visits"
_EVEN_VISITS = "it needs neighbouring areas with uneven visits from this income level"
_NO_LABELS = "the census gives no labels for the home tracts that have flows"
_EQUAL_SHARES = "no category's share differs between two home zones on both sides"
_FEW_PLACES = "one side has nobody with 5 places or more"
_FEW_INCOMES = "it needs visits from zones with a median income, and two such zones"
_NO_SUCH_INCOME = "no zone of this income level has both visits and a median income"
_EQUAL_INCOMES = "the homes or the destinations do not differ in median income"
_BY_ZONE: tuple[Need, ...] = ("places", "all homes", "homes")
_BY_PERSON: tuple[Need, ...] = ("places", "persons")

_error = partial(Metric, better="lower", side="both")
_overlap = partial(Metric, unit="share", better="higher", side="both", needs=("homes",))
_observed = partial(Metric, better=None, side="observed")

HEADLINE_METRICS = (
    _error("trip_distance_kl", "Distance KL", "nats", needs=("homes",)),
    _overlap("od_flow_cpc_tract", "OD CPC"),
    _error("visitation_density_mse", "Density MSE", ""),
    _error("visits_per_location_ks", "Density KS", ""),
    _error(
        "poi_proportion_kl",
        "POI proportion KL",
        "nats",
        needs=("places", "homes", "categories"),
        undefined_when=_EQUAL_SHARES,
    ),
    _error("category_mix_kl", "Category mix KL", "nats", needs=("places", "categories")),
    _overlap("stratified_od_cpc", "Stratified CPC", undefined_when=_NO_LABELS),
)
LAW_METRICS = (
    _error("rank_frequency_rmse", "Rank–frequency RMSE", "", needs=("places",), undefined_when=_FEW_PLACES),
    _error(
        "radius_of_gyration_kl", "Radius of gyration KL", "nats", needs=("places",), undefined_when=_NO_RADIUS
    ),
    _error("returner_mae", "Returner MAE", "share", needs=("places",)),
)
OBSERVED_DESCRIPTIONS = (
    _observed(
        "observed_radius_of_gyration_median_km",
        "Zones' median radius of gyration",
        "km",
        needs=_BY_ZONE,
        undefined_when=_NO_RADIUS,
    ),
    _observed("observed_returner_k_star", "Zones' k*", "places", needs=_BY_ZONE),
    _observed(
        "observed_resident_radius_of_gyration_median_km",
        "Median radius of gyration",
        "km",
        needs=_BY_PERSON,
        undefined_when=_NO_RADIUS,
    ),
    _observed("observed_resident_returner_k_star", "Returners' k*", "places", needs=_BY_PERSON),
    _observed(
        "observed_experienced_segregation",
        "Experienced segregation",
        "",
        needs=_BY_ZONE,
        undefined_when=_FEW_INCOMES,
    ),
    *(
        _observed(
            f"observed_experienced_segregation_{level}",
            f"Experienced segregation, {level} income",
            "",
            needs=_BY_ZONE,
            undefined_when=_NO_SUCH_INCOME,
        )
        for level in ("low", "medium", "high")
    ),
    _observed(
        "observed_home_stay_rate", "Share of visits in home zone", "share", needs=("own zone", "homes")
    ),
    _observed(
        "observed_income_rank_correlation",
        "Income rank correlation",
        "",
        needs=("homes",),
        undefined_when=_EQUAL_INCOMES,
    ),
)
# Each has a twin that describes the run, and needs no data.
DESCRIPTIONS = tuple(
    replace(metric, name=metric.name.removeprefix("observed_"), side="simulated", needs=())
    for metric in OBSERVED_DESCRIPTIONS
)


def _hotspot_metrics(level: str) -> list[Metric]:
    name, label = f"hotspots_{level}", f"Hotspots of {level} incomes"
    counts = [
        Metric(f"{name}_simulated", label, "areas", None, "simulated", (), _EVEN_VISITS),
        Metric(f"{name}_observed", label, "areas", None, "observed", ("homes",), _EVEN_VISITS),
        Metric(f"{name}_intersection", f"{label}, in both", "areas", None, "both", ("homes",), _EVEN_VISITS),
        Metric(f"{name}_union", f"{label}, in either", "areas", None, "both", ("homes",), _EVEN_VISITS),
    ]
    nothing = "there are no hotspots to divide by"
    return counts + [
        Metric(f"{name}_{ratio.lower()}", f"{label}, {ratio}", "share", "higher", "both", ("homes",), nothing)
        for ratio in ("recall", "precision", "Jaccard")
    ]


def _day_jsd(name: str, label: str, *needs: Need) -> Metric:
    return Metric(name, label, "nats", "lower", "both", ("times", *needs), _NO_PAIR_OF_VISITS)


HOTSPOT_METRICS = (*_hotspot_metrics("high"), *_hotspot_metrics("low"))
# In the order of the GAMS paper's Table 1, with its titles.
PAPER_DAY_METRICS = (
    _day_jsd("fvloc_jsd", "FVLoc", "venues"),
    _day_jsd("actprob_jsd", "ActProb"),
    _day_jsd("distance_jsd", "Distance"),
    _day_jsd("radius_jsd", "Radius"),
    _day_jsd("si_jsd", "SI"),
    _day_jsd("sd_jsd", "SD"),
    _day_jsd("dard_jsd", "DARD"),
    _day_jsd("stvd_jsd", "STVD", "venues"),
)
VARIANT_DAY_METRICS = (
    _day_jsd("stvd_cell_jsd", "STVD on cells"),
    _day_jsd("fvloc_shape_jsd", "FVLoc's shape"),
)
OTHER_DAY_METRICS = (
    _day_jsd("mean_jsd", "Mean JSD", "venues"),
    Metric("visits_a_day", "Visits a day", "visits", None, "simulated"),
    Metric("observed_visits_a_day", "Visits a day", "visits", None, "observed", ("times",)),
    Metric("counted_share", "Days that count", "share", None, "simulated"),
    Metric("paired_share", "Days paired", "share", None, "both", ("times",)),
    *(
        _error(
            f"{state}_mape",
            f"{state.capitalize()} MAPE",
            "%",
            needs=("times",),
            undefined_when=f"nobody is {state} on the real days",
        )
        for state in ("susceptible", "infectious", "recovered")
    ),
    Metric("contacts", "Contacts a day", "people", None, "simulated"),
)

CATALOGUE = {
    metric.name: metric
    for group in (
        *(HEADLINE_METRICS, LAW_METRICS, DESCRIPTIONS, OBSERVED_DESCRIPTIONS, HOTSPOT_METRICS),
        *(PAPER_DAY_METRICS, VARIANT_DAY_METRICS, OTHER_DAY_METRICS),
    )
    for metric in group
}
