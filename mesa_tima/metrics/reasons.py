"""Why a metric has no value."""

import re

from mesa_tima.metrics.profile import Profile
from mesa_tima.observed.records import Records

_OWN = r"(resident_)?(radius_of_gyration_median|returner_k)|experienced|home_stay|income_rank|.*_simulated"
_ANONYMOUS = r"visit|category_mix|rank_freq|radius_of_gyration_kl|returner_mae|observed_resident"
_PLACES = (
    r"poi_prop|category_mix|rank_freq|radius_of_gyration_kl|returner_mae|observed_(?!home_stay|income_rank)"
)
_UNDEFINED = {
    "stratified": "the census gives no labels for the home tracts that have flows",
    "poi_proportion": "no category's share differs between two home zones on both sides",
    "rank_frequency": "one side has nobody with 5 places or more",
    "radius_of_gyration": "no radius of gyration is above 0.1 km",
    "segregation_": "no zone of this income level has both visits and a median income",
    "segregation": "it needs visits from zones with a median income, and two such zones",
    "income_rank": "the homes or the destinations do not differ in median income",
    "recall|precision|jaccard": "there are no hotspots to divide by",
    "hotspots": "it needs neighbouring areas with uneven visits from this income level",
}


def why_absent(name: str, simulated: Profile, observed: Profile | None, records: Records | None) -> str:
    if re.match(_OWN, name):
        is_empty = not simulated.arrivals["all"].any()
    elif records is None or observed is None:
        return "it needs observed data"
    elif records.kind == "flows" and re.match(_PLACES, name):
        return "a flow table has no places, categories or persons"
    elif records.kind == "flows" and name == "observed_home_stay_rate":
        return "it needs flows between zones, with those within a tract kept (same_tract)"
    elif records.kind == "patterns" and name.startswith("observed_resident"):
        return "weekly patterns have no persons"
    elif not records.all_homes_known and re.match("observed_(radius|returner|experienced)", name):
        return "it needs everyone's home, in a home_zone column"
    elif observed.flows.empty and records.kind == "check-ins" and not re.match(_ANONYMOUS, name):
        return "no check-in is of someone with a known home among the simulated zones"
    elif re.match("poi_prop|category_mix", name) and not (
        observed.category_mix is not None and observed.category_mix.any()
    ):
        return "the observed places have no categories"
    else:
        is_empty = not observed.arrivals["all"].any()
        is_empty |= not name.startswith("observed") and not simulated.arrivals["all"].any()
    specific = (reason for pattern, reason in _UNDEFINED.items() if re.search(pattern, name) and not is_empty)
    return next(specific, "there are no visits to measure")
