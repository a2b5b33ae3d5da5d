"""Origin–destination flows between zones or tracts."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from mesa_tima.city import City
from mesa_tima.city.areas import Level, area_of_zone, area_table
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import Source, read_table_batches
from mesa_tima.observed.flows import as_flows, between_tracts, flow_table
from mesa_tima.observed.matching import ZoneMatcher, amounts, dropped
from mesa_tima.observed.records import Records
from mesa_tima.observed.tally import Places

ORIGIN = (
    *("origin", "geoid_o", "home_zone", "home_tract", "home_cbg", "h_geocode", "origin_id", "origin_zone"),
    *("origin_tract", "origin_geoid", "origin_cbg", "home", "from", "source", "o"),
)
WORKPLACE = ("w_geocode", "work_tract", "work_zone", "work_cbg", "workplace", "work")
WORKERS = ("s000", "jobs", "commuters", "workers")
DESTINATION = (
    *("destination", "geoid_d", "zone", "tract", "poi_cbg", *WORKPLACE, "destination_id", "dest"),
    *("destination_zone", "destination_tract", "destination_geoid", "destination_cbg", "to", "target", "d"),
)
FLOW = (
    "flow",
    "pop_flows",
    "flows",
    "weight",
    "count",
    "trips",
    "visits",
    "visitor_flows",
    *WORKERS,
    "value",
)


def read_flows(
    sources: Sequence[Source],
    name: str,
    city: City,
    same_tract: bool,
    min_match: float,
    commutes: bool | None,
) -> Records:
    matcher, left_out, parts = ZoneMatcher(city), Counter[str](), []
    for source in sources:
        for table in read_table_batches(source, (*ORIGIN, *DESTINATION, *FLOW)):
            columns = table.require(*ORIGIN), table.require(*DESTINATION)
            weight = amounts(table, flow_column := table.require(*FLOW), whole=True)
            if commutes is None:
                commutes = columns[1] == table.find(*WORKPLACE) or flow_column == table.find(*WORKERS)
            for column in columns:
                table.refuse(column, table.frame[column].isna(), "is not a zone id")
            rows = np.array([side for column in columns for side in matcher.column(table, column)])
            inside = (rows[1] >= 0) & (rows[3] >= 0)
            left_out["with an end outside the city"] += int((~inside).sum())
            parts.append((rows[:, inside & (weight > 0)], weight[inside & (weight > 0)]))
    matcher.check(name, min_match)
    home_zone, home_tract, zone, tract = np.hstack([rows for rows, _ in parts])
    weight = np.concatenate([weight for _, weight in parts])

    tract_of = area_of_zone(city, "tract")
    homes = np.isin(tract_of, home_tract[home_zone < 0]) | np.isin(np.arange(len(tract_of)), home_zone)
    homes &= area_table(city)["population"].to_numpy() > 0
    level: Level = "zone" if (home_zone >= 0).all() and (zone >= 0).all() else "tract"
    origin, destination = (home_zone, zone) if level == "zone" else (home_tract, tract)
    lived_in = np.isin(origin, area_of_zone(city, level)[homes])
    left_out["from where nobody lives"] = int((~lived_in).sum())
    flows = as_flows(origin[lived_in], destination[lived_in], weight[lived_in], city, level)
    kept = between_tracts(flows, city, same_tract)
    n_within = 0 if same_tract else int((home_tract == tract)[lived_in].sum())
    left_out["within one tract"] = n_within
    left_out["longer than 100 km"] = len(flows) - len(kept) - n_within
    notes = dropped(left_out, "rows of flows")
    if kept.empty:
        raise TimaError(f"{name} has no flow between two tracts of {city.name}. {' '.join(notes)}".strip())
    flows = flow_table(kept, city, level)
    if len(flows) < len(kept):
        notes.append(f"Summed {len(kept):,} rows into {len(flows):,} pairs of {level}s.")
    flows = between_tracts(flows, city, same_tract)
    return Records(
        "flows",
        name,
        homes,
        notes,
        Places.of(city),
        flows=flows,
        level=level,
        same_tract=same_tract,
        commutes=bool(commutes),
    )
