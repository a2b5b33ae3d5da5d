"""The tables that `mesa-tima export` knows by name, as data frames and as files."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from mesa_tima.errors import TimaError
from mesa_tima.export.mixing import contact_pieces
from mesa_tima.export.occupancy import Level, presence_pieces
from mesa_tima.export.pieces import Area, Piece
from mesa_tima.export.travel import od_pieces, trip_pieces
from mesa_tima.export.writing import Written, ending_of, opening_of, streaming
from mesa_tima.files.outputs import StrPath, inert
from mesa_tima.memory import require_memory
from mesa_tima.results import Days, Results

TableName = Literal["contacts", "trips", "od", "presence"]

# Each table's last columns, by which an earlier export is known.
_LAST_COLUMNS = {
    "contacts": ["day", "a", "b", "setting", "minutes"],
    "trips": ["destination_poi_id", "destination_latitude", "destination_longitude", "distance_km", "weight"],
    "od": ["purpose", "origin", "destination", "flow"],
    "presence": ["day", "hour", "people", "arrivals"],
}
_BYTES_PER_CELL = 6


def trips(run: Results, days: Days = None) -> pd.DataFrame:
    """Return a row for each trip from one stay to the next. One that is still under way is left out.

    Args:
        run: A model or a saved run. A step model makes a trip in each step that changes its resident's place.
        days: Only the trips that begin on this day or these, counted from 0.

    Returns:
        `resident`; `day`, `start` and `end`, or a step model's `step`; `origin_purpose` and `purpose`, which
        are the intents at the two ends; the `zone`, `poi_id`, `latitude` and `longitude` of each end, after
        `origin_` or `destination_`; the straight `distance_km`; and `weight`, the people whom it stands for.
    """
    return _gathered(trip_pieces(run, days), "trips")


def od(run: Results, days: Days = None, level: Area = "zone") -> pd.DataFrame:
    """Sum people's trips by the hour in which they begin, their purpose, their origin and their destination.

    Args:
        run: A model or a saved run.
        days: Only this day or these, counted from 0.
        level: Whether origins and destinations are zones or tracts.

    Returns:
        `day` and `hour`, or a step model's `step`; `purpose`, `origin`, `destination` and `flow`. There is no
        row for a flow of 0.
    """
    return _gathered(od_pieces(run, days, level), "od")


def presence(run: Results, days: Days = None, level: Level = "zone") -> pd.DataFrame:
    """Count the people in each zone, tract or place by hour. Those who are on their way are in none.

    Args:
        run: A day model or its saved run.
        days: Only this day or these, counted from 0.
        level: What to count by. Places are those of `city.pois`.

    Returns:
        `zone`, `tract` or `poi_id`; `day` and `hour`; `people`, the mean number present during that hour; and
        `arrivals`, the number whose stay there begins in it. There is no row for an hour with nobody.
    """
    return _gathered(presence_pieces(run, days, level), "presence")


def contacts(run: Results, days: Days = None) -> pd.DataFrame:
    """Return who met whom, as `Contacts.table` does.

    Args:
        run: An equally weighted day model, or its saved run.
        days: Only this day or these, counted from 0.
    """
    return _gathered(contact_pieces(run, days), "contacts")


def write(
    run: Results,
    table: TableName,
    path: StrPath,
    *,
    days: Days = None,
    level: Level | None = None,
    overwrite: bool = False,
) -> Written:
    """Write a table to a file piece by piece, so that it need not fit in memory.

    Args:
        run: A model or a saved run.
        table: The name of the function here that describes it.
        path: The file, whose name ends in .csv, .csv.gz or .parquet.
        days: Only this day or these, counted from 0.
        level: For "od" and "presence", what to count by. By default, zones.
        overwrite: Replace an earlier table of these four.
    """
    if table not in _LAST_COLUMNS:
        raise TimaError(f"The table must be one of: {', '.join(_LAST_COLUMNS)}; not {table!r}.")
    if level is not None and table not in ("od", "presence"):
        raise TimaError(f"Only od and presence have a level, and {table} does not.")
    is_parquet = ending_of(path, (".csv", ".csv.gz", ".parquet")) == ".parquet"
    with streaming(path, overwrite, _is_exported_table) as stream:
        pieces = _pieces(run, table, days, level or "zone", stream.folder)
        batches = _as_arrow(pieces, is_inert=not is_parquet)
        first = next(batches)
        n_rows, schema = 0, first[0].schema
        with (
            pq.ParquetWriter(stream.file, schema, compression="zstd")
            if is_parquet
            else pyarrow.csv.CSVWriter(stream.file, schema, write_options=_csv_options())
        ) as writer:
            for batch, share_done in chain([first], batches):
                writer.write_table(batch)
                n_rows += len(batch)
                stream.report(share_done)
    return Written(Path(path), n_rows)


def _pieces(run: Results, table: TableName, days: Days, level: Any, scratch: Path) -> Iterator[Piece]:
    match table:
        case "contacts":
            return contact_pieces(run, days)
        case "trips":
            return trip_pieces(run, days)
        case "od":
            return od_pieces(run, days, level, scratch)
        case "presence":
            return presence_pieces(run, days, level, scratch)


def _csv_options() -> pyarrow.csv.WriteOptions:
    return pyarrow.csv.WriteOptions(batch_size=2**13, quoting_header="none")


def _as_arrow(pieces: Iterable[Piece], is_inert: bool) -> Iterator[tuple[pa.Table, float]]:
    """Convert pieces whose only texts are labels, and whose labels are the same in all of them."""
    labels: dict[str, pa.Array] = {}
    for table, share_done in pieces:
        columns = {}
        for name, column in table.items():
            if isinstance(column.dtype, pd.CategoricalDtype):
                if name not in labels:
                    texts = column.cat.categories.tolist()
                    labels[name] = pa.array(map(inert, texts) if is_inert else texts, pa.string())
                columns[name] = labels[name].take(pa.array(column.array.codes, mask=column.array.codes < 0))
            elif column.dtype.kind == "M":
                columns[name] = pa.array(column.to_numpy("datetime64[s]"))
            else:
                columns[name] = pa.array(column.to_numpy())
        yield pa.table(columns), share_done


def _is_exported_table(path: Path) -> bool:
    opening = opening_of(path)
    try:
        if opening.startswith(b"PAR1"):
            names = pq.read_schema(path).names
        else:
            names = opening.partition(b"\n")[0].decode().split(",")
    except pa.ArrowException, UnicodeDecodeError:
        return False
    return any(names[-len(last) :] == last for last in _LAST_COLUMNS.values())


def _gathered(pieces: Iterable[Piece], name: str) -> pd.DataFrame:
    advice = f"Ask for fewer days, or write them to a file with mt.export.write(run, {name!r}, path)."
    tables, n_cells = [], 0
    for table, share_done in pieces:
        tables.append(table)
        n_cells += table.size
        if share_done:
            # The pieces to come, and then a copy of all.
            require_memory(n_cells * (2 / share_done - 1) * _BYTES_PER_CELL, f"The rows of {name}", advice)
    return pd.concat(tables, ignore_index=True)
