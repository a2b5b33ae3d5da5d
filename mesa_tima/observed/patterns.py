"""SafeGraph and Advan weekly patterns, weighted by the home panel (TIMA Eq. 2).

A file needs `visitor_home_cbgs`, and a `placekey`, `safegraph_place_id`, `id_store` or `poi_id`. A place that
the city lacks is used if the file has its coordinates, with its category from `naics_code`. A national file
is streamed, so it can be given as it is.

The panel has `census_block_group` and `number_devices_residing`, and may lie in the folder of patterns.
Without one, counts are used as they stand, and a note says so. Weeks are told apart by `date_range_start`, or
else by file. Each is weighted by its own panel, and a zone is averaged over the weeks in which it passes
`min_coverage`. A zone with no recorded visitor is unobserved.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import TEXT, Source, Table, read_table_batches
from mesa_tima.observed.matching import (
    PLACE_COLUMNS,
    PLACE_ID,
    PlaceMatcher,
    ZoneMatcher,
    amounts,
    distinct,
    dropped,
)
from mesa_tima.observed.records import Records
from mesa_tima.observed.tally import Tally

VISITORS = "visitor_home_cbgs"
DEVICES = "number_devices_residing"
WEEK = "date_range_start"
PLACE_ZONE = "poi_cbg"
PANEL_ZONE = ("census_block_group", "cbg", "geoid", "zone")
_N_BLOCKS = 32
_ANY_PLACE = 2**31 - 2
_PARSE_BYTES = 8 << 20
_ENTRY = r'\s*"[^"]*"\s*:\s*\d+(\.\d+)?([eE][-+]?\d\d?)?\s*'
_COUNTS_BY_ID = rf"\{{({_ENTRY}(,{_ENTRY})*|\s*)\}}"


@dataclass
class Visitors:
    """Home × place counts in blocks of homes, so that neither adding to them nor reading copies them all."""

    starts: list[int]
    blocks: list[sparse.csr_array]
    per_week: Floats  # [home]: 1 / its number of weeks
    people_per_device: Floats

    def add(self, home: Rows, place: Rows, count: Floats) -> None:
        """Add counts of visitors from home zones to places, both given as rows."""
        more = sparse.csr_array(
            (count.astype(np.float32), (home, place)), shape=(self.starts[-1], _ANY_PLACE)
        )
        for i, (start, end) in enumerate(itertools.pairwise(self.starts)):
            self.blocks[i] = self.blocks[i] + more[start:end]

    def __iter__(self) -> Iterator[Tally]:
        step = 1 if sum(block.nnz for block in self.blocks) > 2_000_000 else len(self.blocks)
        for i in range(0, len(self.blocks), step):
            pairs = sparse.vstack(self.blocks[i : i + step]).tocoo()
            home = pairs.row + self.starts[i]
            count = pairs.data * self.per_week[home]
            yield Tally(home, home, pairs.col, count, count * self.people_per_device[home])


class Panel:
    """The devices that live in each zone in each week: 0 where a zone has too few that week."""

    def __init__(self, sources: Sequence[Source], city: City, min_coverage: float, min_match: float) -> None:
        population = city.zones["population"].to_numpy()
        self.weeks: dict[str | int, Floats] = {}
        self.n_files, self.n_rows_outside = len(sources), 0
        for i, source in enumerate(sources):
            matcher, weeks = ZoneMatcher(city), dict[str | int, Floats]()
            for table in read_table_batches(source, (*PANEL_ZONE, DEVICES, WEEK)):
                column = table.require(*PANEL_ZONE)
                table.refuse(column, table.frame[column].isna(), "is not a zone id")
                zone, _ = matcher.column(table, column)
                self.n_rows_outside += int((zone < 0).sum())
                inside = table.take(zone >= 0)
                devices = amounts(inside, inside.require(DEVICES), whole=True)
                for week, rows in _by_week(inside, i):
                    counts = np.bincount(zone[zone >= 0][rows], devices[rows], len(population))
                    weeks[week] = weeks.get(week, 0) + counts
            matcher.check(table.name, min_match, visitors_from_afar=True)
            self.name = table.name
            self.weeks |= {
                week: np.maximum(self.weeks.get(week, 0), counts) for week, counts in weeks.items()
            }
        for counts in self.weeks.values():
            counts[(population == 0) | (counts / np.maximum(population, 1) < min_coverage)] = 0
        if sources and not np.any(list(self.weeks.values())):
            raise TimaError(f"No inhabited zone has devices in {self.name} at min_coverage {min_coverage:g}.")
        # Counts are kept in terms of the largest panel, so they stay whole where the panel is steady.
        self.reference: Floats = (population > 0).astype(np.float64)
        self.people_per_device = self.reference
        if sources:
            self.reference = np.stack(list(self.weeks.values())).max(axis=0)
            self.people_per_device = population / np.where(self.reference > 0, self.reference, np.inf)

    def scale(self, week: str | int, file: int, n_files: int, name: str) -> Floats:
        """Return what each home's counts in a week are multiplied by."""
        weeks = list(self.weeks)
        if not weeks:
            return self.reference
        if isinstance(week, str) and isinstance(weeks[0], str):
            if week not in self.weeks:
                raise TimaError(
                    f"{name} has the week of {week}, but the panel has only {', '.join(map(str, weeks))}."
                )
            devices = self.weeks[week]
        elif len(weeks) == 1 or len(weeks) == self.n_files == n_files:
            devices = self.weeks[weeks[file % len(weeks)]]
        else:
            raise TimaError(
                f"The panel's {len(weeks)} weeks cannot be paired with {name}. Give both a {WEEK} column, "
                "or give one panel file for each patterns file."
            )
        return np.divide(self.reference, devices, out=np.zeros(len(devices)), where=devices > 0)


def read_patterns(
    sources: Sequence[Source],
    panels: Sequence[Source],
    name: str,
    city: City,
    min_coverage: float,
    min_match: float,
) -> Records:
    """Read weekly patterns piece by piece, and average their weeks.

    Args:
        sources: Files or data frames of patterns.
        panels: Those of the home panel, if any.
        name: What messages call the patterns.
        city: The city in which the places are.
        min_coverage: The least share of a zone's people that must be in the panel.
        min_match: The least share of zone ids that must be the city's.
    """
    panel = Panel(panels, city, min_coverage, min_match)
    zones, places, n_zones = ZoneMatcher(city), PlaceMatcher(city), len(city.zones)
    starts = np.unique(np.linspace(0, n_zones, _N_BLOCKS + 1).astype(int)).tolist()
    empty = [
        sparse.csr_array((end - start, _ANY_PLACE), dtype=np.float32)
        for start, end in itertools.pairwise(starts)
    ]
    visitors = Visitors(starts, empty, np.ones(n_zones), panel.people_per_device)
    scales: dict[str | int, Floats] = {}
    seen: dict[str | int, set[int]] = {}
    found, unknown, rows_out, counts_out = set[int](), set[str](), Counter[str](), Counter[str]()

    for file, source in enumerate(sources):
        for batch in read_table_batches(source, (VISITORS, WEEK, PLACE_ZONE, *PLACE_COLUMNS)):
            place = places.look_up(batch)
            is_unknown = place == places.UNKNOWN
            if is_unknown.any() and (column := batch.find(PLACE_ZONE)):
                is_unknown[is_unknown] = ZoneMatcher(city).column(batch.take(is_unknown), column)[1] >= 0
            if is_unknown.any() and (column := batch.find(*PLACE_ID)) and len(unknown) < 1_000_000:
                unknown.update(batch.text(column)[is_unknown].dropna().tolist())
            rows_out["at places that the city lacks and that have no coordinates"] += int(is_unknown.sum())
            rows_out["at places outside the city"] += int(((place < 0) & ~is_unknown).sum())
            table = batch.take(place >= 0) if (place < 0).any() else batch
            place = place[place >= 0].astype(np.int32)
            found.update(place.tolist())

            week_of, fresh = np.empty(len(table), np.intp), np.ones(len(table), bool)
            for week, rows in _by_week(table, file):
                if week not in scales:
                    scales[week] = panel.scale(week, file, len(sources), table.name)
                week_of[rows] = list(scales).index(week)
                if isinstance(week, str):
                    before = seen.setdefault(week, set())
                    again = [row in before for row in place[rows].tolist()]
                    fresh[rows] = ~(pd.Series(place[rows]).duplicated().to_numpy() | again)
                    before.update(place[rows].tolist())
            rows_out["that repeat a place and week"] += int((~fresh).sum())

            scale = np.pad(np.reshape(list(scales.values()), (-1, n_zones)), ((0, 0), (0, 1)))
            pairs = []
            for row, home, count in _entries(table, zones):
                scaled = np.where(fresh[row], count * scale[week_of[row], home], 0)
                counts_out["from homes outside the city"] += int((home < 0).sum())
                thin = (home >= 0) & (scale[week_of[row], home] == 0)
                counts_out["from zones with no residents or too few devices"] += int(thin.sum())
                pairs.append((home[scaled > 0], place[row[scaled > 0]], scaled[scaled > 0]))
            if pairs:
                visitors.add(*map(np.concatenate, zip(*pairs, strict=True)))

    pa.default_memory_pool().release_unused()
    if not found and not rows_out.total():
        raise TimaError(f"{name} has no rows.")
    places.check(name, len(found), sorted(unknown), min_match)
    zones.check(name, min_match, visitors_from_afar=True)
    visitors.per_week /= np.maximum(np.count_nonzero(list(scales.values()), axis=0), 1)
    homes = np.concatenate([np.diff(block.indptr) > 0 for block in visitors.blocks])
    notes = dropped(rows_out, "rows") + dropped(counts_out, "visitor counts")
    notes += dropped({"of zones outside the city": panel.n_rows_outside}, "panel rows")
    if not homes.any():
        raise TimaError(f"{name} has no visitor from a valid zone of {city.name}. {' '.join(notes)}".strip())
    if len(scales) > 1:
        notes.append(f"Averaged {len(scales)} weeks.")
    if not panels:
        notes.append("No home panel was given, so visitor counts are not scaled to the population.")
    return Records("patterns", name, homes, notes, places.places, visitors, visitors)


def _by_week(table: Table, file: int) -> Iterator[tuple[str | int, Rows]]:
    """Yield each week's first day and its rows. A file without dates is one week."""
    if not (column := table.find(WEEK)):
        yield file, np.arange(len(table))
        return
    codes, firsts = distinct(table, [column])
    # The day as written: one Monday starts at different instants across the country.
    days = firsts.text(column).str.replace(r"[T ]\d\d?:\d\d.*", "", regex=True)
    dates = pd.to_datetime(days, format="mixed", errors="coerce")
    firsts.refuse(column, dates.isna(), "is not a date")
    # Weeks start on Mondays, which tells 06/01/2020 from 01/06/2020.
    swapped = pd.to_datetime(
        days.mask(days.str.match(r"\d{4}")), format="mixed", dayfirst=True, errors="coerce"
    )
    dates = dates.mask((dates.dt.day_of_week != 0) & (swapped.dt.day_of_week == 0), swapped)
    week, names = pd.factorize(dates.dt.strftime("%Y-%m-%d"))
    for i, name in enumerate(names):
        yield name, np.flatnonzero(week[codes] == i)


def _entries(table: Table, zones: ZoneMatcher) -> Iterator[tuple[Rows, Rows, Floats]]:
    """Yield the table row, home zone and count of the entries in the JSON cells."""
    column = table.require(VISITORS)
    if table.frame[column].dtype == object:  # already parsed, as in a Parquet map
        parsed = table.frame[column].map(lambda cell: dict(cell) if isinstance(cell, list) else cell)
        is_map = parsed.map(type).eq(dict)
        text = parsed.mask(
            is_map, parsed[is_map].map(lambda cell: pd.Series(cell, dtype=object).dropna().to_json())
        )
        table = Table(table.name, text.to_frame(), table.rows)
    size = table.frame[column].astype(TEXT).str.len().fillna(0)
    cuts = np.flatnonzero(np.diff(size.cumsum() // _PARSE_BYTES, prepend=-1))
    for start, end in itertools.pairwise([*cuts, len(table)]):
        piece = table.take(np.arange(start, end))
        cells = piece.text(column)
        cells = cells.mask(cells.str.fullmatch("na|null|nan", case=False)).fillna("{}")
        if (is_wrapped := cells.str.startswith('"')).any():  # in a JSON string, as after two exports
            cells = cells.mask(is_wrapped, cells.str.strip('"').str.replace('\\"', '"'))
        is_broken = ~cells.str.fullmatch(_COUNTS_BY_ID).to_numpy(bool)
        piece.refuse(column, is_broken, 'is not JSON of home zones and counts, like {"360610001001": 4}')
        # Between its quotes, a checked cell has an opening brace, and then an id and a count in turn.
        parts = pc.split_pattern(pa.table({"cell": cells}).column(0).combine_chunks(), '"')
        n_entries = np.diff(parts.offsets) // 2
        row = np.repeat(np.arange(len(piece)), n_entries)
        id_at = 2 * np.arange(len(row)) + row + 1
        count = pc.ascii_trim(parts.values.take(id_at + 1), ":,} \t\r\n").cast(pa.float64()).to_numpy()
        keys = parts.values.take(id_at).dictionary_encode()
        home, _ = zones.look_up(pd.Series(keys.dictionary, dtype=TEXT))
        yield start + row, home[keys.indices], count
