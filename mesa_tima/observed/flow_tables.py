"""Origin–destination flows between zones or tracts.

The columns are `origin`, `destination` and `flow`; GeoDS's `geoid_o`, `geoid_d` and `pop_flows`; or LODES's
`h_geocode`, `w_geocode` and `S000`. A matrix has origins down its first column and destinations along its
header, and its `Total` or `All` is ignored. Ids may be tracts, the city's zones, or finer census units.
Repeated pairs are summed, and an origin without any flow is unobserved, not zero.

A destination named `w_geocode`, `work_tract`, `work_zone` or `workplace`, or a flow named `S000`, `jobs`,
`workers` or `commuters`, marks commutes. Distance runs between tract centres. Where the table is of tracts,
so are density, hotspots and income rank.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd

from mesa_tima.city import City
from mesa_tima.city.areas import Level, area_of_zone, area_table
from mesa_tima.city.ids import plain_ids
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import TEXT, Source, Table, column_key, read_table_batches, table_columns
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
_MARGINS = ("total", "totals", "grand total", "all", "sum")
_N_ROWS_TO_TELL = 200


def read_flows(
    sources: Sequence[Source],
    name: str,
    city: City,
    same_tract: bool,
    min_match: float,
    commutes: bool | None,
) -> Records:
    """Read tables of flows, each a list of pairs or a matrix, and sum them.

    Args:
        sources: Files or data frames.
        name: What messages call them.
        city: The city whose zones or tracts they name.
        same_tract: Whether to keep the flows within one tract.
        min_match: The least share of their ids that must be the city's.
        commutes: Whether they are from home to work. None tells it from the columns' names.
    """
    matcher, left_out, parts = ZoneMatcher(city), Counter[str](), []
    for source in sources:
        for table in _pairs(source):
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


def is_matrix(source: Source) -> bool:
    """Tell whether a table is a matrix of flows: some of its rows are labelled as its columns are."""
    with closing(read_table_batches(_with_row_labels(source), None, _N_ROWS_TO_TELL)) as batches:
        table = next(batches)
    origin, destinations = _matrix_layout(table)
    header = pd.DataFrame({"id": list(destinations.values())}, dtype=TEXT)
    ids = plain_ids(Table(table.name, header, np.ones(len(header), np.int64)), "id")
    return len(ids) > 1 and plain_ids(table, origin).str.lstrip("0").isin(ids.str.lstrip("0")).any()


def _pairs(source: Source) -> Iterator[Table]:
    """Yield a table of flows in pieces, with a row for each origin and destination."""
    present = set(map(column_key, table_columns(source)))
    if all(present.intersection(map(column_key, aliases)) for aliases in (ORIGIN, DESTINATION)):
        yield from read_table_batches(source, (*ORIGIN, *DESTINATION, *FLOW))
        return
    for table in read_table_batches(_with_row_labels(source)):
        origin, destinations = _matrix_layout(table)
        table = table.take(~table.text(origin).str.lower().isin(_MARGINS))
        # The cells are parsed as one column, so that all have the same decimal mark. Most are 0.
        cells = [table.frame[column] for column in destinations]
        filled = [np.flatnonzero(each.notna() & ~each.isin([0, "0", "0.0"])) for each in cells]
        rows = np.concatenate(filled)
        pairs = {
            "origin": table.frame[origin].array.take(rows),
            "destination": pd.array(list(destinations.values()), TEXT).repeat(list(map(len, filled))),
            "flow": pd.concat(map(pd.Series.take, cells, filled, strict=False)).array,
        }
        yield replace(table, frame=pd.DataFrame(pairs), rows=table.rows[rows])


def _with_row_labels(source: Source) -> Source:
    """Name a data frame's index if it holds the origins, since an unnamed one is not read."""
    if isinstance(source, pd.DataFrame) and source.index.names == [None]:
        return source.rename_axis("origin") if source.index.isin(source.columns).any() else source
    return source


def _matrix_layout(table: Table) -> tuple[str, dict[str, str]]:
    """Return a matrix's column of origins, and the id of the destination in each other column."""
    origin = table.find(*ORIGIN, "__index_level_0__") or table.frame.columns[0]
    as_written = {str(name).strip().lower(): str(name).strip() for name in table.header}
    others = [column for column in table.frame.columns if column not in (origin, *_MARGINS)]
    return origin, {column: as_written.get(column, column) for column in others}
