"""Why a metric has no value."""

from mesa_tima.metrics.catalogue import Metric, Need
from mesa_tima.metrics.profile import Profile, tells_home_stay
from mesa_tima.observed.records import Records


def why_absent(metric: Metric, simulated: Profile, observed: Profile | None, records: Records | None) -> str:
    """Return the reason why a metric is missing from a comparison, as a clause that follows "because"."""
    sides = [] if metric.side == "observed" else [simulated]
    if metric.side != "simulated":
        if records is None or observed is None:
            return "it needs observed data"
        unmet = _unmet_needs(observed, records)
        for need in metric.needs:
            if need in unmet:
                return unmet[need]
        sides.append(observed)
    if not all(side.arrivals["all"].any() for side in sides):
        return "there are no visits to measure"
    return metric.undefined_when


def _unmet_needs(observed: Profile, records: Records) -> dict[Need, str]:
    unmet: dict[Need, str] = {}
    if records.kind == "flows":
        unmet["places"] = "a flow table has no places, categories or persons"
    if records.kind == "patterns":
        unmet["persons"] = "weekly patterns have no persons"
    if not tells_home_stay(records):
        unmet["own zone"] = "it needs flows between zones, with those within a tract kept (same_tract)"
    if not records.all_homes_known:
        unmet["all homes"] = "it needs everyone's home, in a home_zone column"
    if records.kind == "check-ins" and observed.flows.empty:
        unmet["homes"] = "no check-in is of someone with a known home among the simulated zones"
    if observed.category_mix is None or not observed.category_mix.any():
        unmet["categories"] = "the observed places have no categories"
    return unmet
