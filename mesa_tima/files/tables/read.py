"""Reading a table from any source, whole or in batches."""

import csv
import json
import zipfile
from collections.abc import Collection, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath
from mesa_tima.files.tables.grid import from_rows, from_workbook, text_pieces, wanted_columns
from mesa_tima.files.tables.table import Table

type Source = StrPath | pd.DataFrame

BATCH_ROWS = 250_000
PARQUET = (".parquet", ".geoparquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_table(source: Source, columns: Collection[str] | None = None, max_rows: int | None = None) -> Table:
    """Read a whole table.

    Args:
        source: The path of delimited text, a workbook, Parquet or JSON; or a data frame.
        columns: The columns to keep, of which the table need not have all. None keeps every column.
        max_rows: Reading stops with an error past this many rows.
    """
    batches, count = [], 0
    for batch in read_table_batches(source, columns):
        batches.append(batch)
        count += len(batch)
        if max_rows is not None and count > max_rows:
            raise TimaError(f"{batch.name} has more than {max_rows:,} rows, which is the limit.")
    if len(batches) == 1:
        return batches[0]
    frame = pd.concat([batch.frame for batch in batches], ignore_index=True)
    return replace(batches[0], frame=frame, rows=np.concatenate([batch.rows for batch in batches]))


def table_columns(source: Source) -> list[str]:
    """Return the lower-case names of a table's columns, reading only its beginning."""
    with closing(read_table_batches(source, None, 1)) as batches:
        return list(next(batches).frame.columns)


def read_table_batches(
    source: Source, columns: Collection[str] | None = None, batch_rows: int = BATCH_ROWS
) -> Generator[Table]:
    """Yield a table in pieces of at most `batch_rows` rows: always one, even if it is empty."""
    name = "the table" if isinstance(source, pd.DataFrame) else str(source)
    try:
        for piece in _pieces(source, name, columns):
            frame = piece.frame.reset_index(drop=True)
            frame.columns = [str(column).strip().lower() for column in frame.columns]
            if (twice := frame.columns.duplicated()).any():
                raise TimaError(f"{name} has two columns named {frame.columns[twice][0]}.")
            table = _without_empty_rows(replace(piece, frame=frame))
            for start in range(0, max(len(table), 1), batch_rows):
                part = slice(start, start + batch_rows)
                yield replace(table, frame=table.frame[part].reset_index(drop=True), rows=table.rows[part])
    except TimaError:
        raise
    except (OSError, ValueError, csv.Error, zipfile.BadZipFile, pa.ArrowException) as error:
        if isinstance(error, UnicodeError) or "Invalid UTF8" in str(error):
            raise TimaError(
                f"{name} is not in one of the encodings UTF-8, UTF-16 and Windows-1252, or mixes them. "
                "Save it again as 'CSV UTF-8' or as an Excel workbook."
            ) from None
        raise TimaError(f"{name} cannot be read as a table: {error}") from None


def _without_empty_rows(table: Table) -> Table:
    empty = np.arange(len(table))
    for _, cells in table.frame.items():
        cells = cells.iloc[empty]
        blank = cells.str.strip().eq("").fillna(True) if isinstance(cells.dtype, pd.StringDtype) else False
        empty = empty[np.asarray(cells.isna() | blank, bool)]
        if not len(empty):
            return table
    return table.take(np.delete(np.arange(len(table)), empty))


def _pieces(source: Source, name: str, columns: Collection[str] | None) -> Iterator[Table]:
    if isinstance(source, pd.DataFrame):
        named = [level for level in source.index.names if level and level not in source.columns]
        frame = source.reset_index(named) if named else source
        kept = frame.iloc[:, wanted_columns(frame.columns, columns)]
        yield Table(name, kept, np.arange(1, len(frame) + 1), header=list(frame))
        return
    path = Path(source).expanduser()  # links are not followed, since their own name tells the format
    suffix = path.suffix.lower()
    if not path.exists():
        raise TimaError(f"{name} does not exist.")
    if suffix in PARQUET:
        yield from _parquet_pieces(path, name, columns)
    elif suffix in WORKBOOKS:
        yield from_workbook(path, name, columns)
    elif suffix == ".json":
        yield from _json_pieces(path, name, columns)
    else:
        yield from text_pieces(path, name, columns)


def _parquet_pieces(path: Path, name: str, columns: Collection[str] | None) -> Iterator[Table]:
    parts = sorted(path.rglob("*.parquet")) if path.is_dir() else [path]
    if not parts:
        raise TimaError(f"{name} is a folder without Parquet files.")
    done = 0
    for part in parts:
        with pq.ParquetFile(part) as file:
            header = file.schema_arrow.names
            kept = [header[i] for i in wanted_columns(header, columns)]
            batches = (
                file.iter_batches(BATCH_ROWS, columns=kept) if file.metadata.num_rows else [file.read(kept)]
            )
            for batch in batches:
                rows = done + 1 + np.arange(len(batch))
                yield Table(name, batch.to_pandas(ignore_metadata=True), rows, header=header)
                done += len(batch)


def _json_pieces(path: Path, name: str, columns: Collection[str] | None) -> Iterator[Table]:
    content = json.loads(path.read_bytes())
    if isinstance(content, list) and all(isinstance(row, list) for row in content):
        yield from_rows(content, name, columns)
    elif isinstance(content, list) and all(isinstance(row, dict) for row in content):
        yield from _pieces(pd.DataFrame(content), name, columns)
    else:
        raise TimaError(f"{name} is not a table: its JSON should be a list of rows.")
