"""Grids of cells, from delimited text or a workbook: finding the header, and reading the rows below it."""

import csv
import io
import re
import statistics
import zipfile
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from mesa_tima.errors import TimaError
from mesa_tima.files.tables.decoding import Utf8Stream
from mesa_tima.files.tables.table import HEAD_ROWS, TEXT, Table, column_key

SEPARATORS = "\t;|,"  # commas last, since they also stand in names and numbers
BLOCK_BYTES = 4 << 20  # also the longest row
MAX_TITLE_ROWS = 20
BATCH_BYTES = 64 << 20
_COMMENT = r"#[^,;\t|]"  # a bare # is the name of a column


def wanted_columns(header: Sequence[Any], columns: Collection[str] | None) -> list[int]:
    """Return the positions in `header` of the named `columns`, or of every named column for None."""
    keys = [column_key(name) for name in header]
    wanted = set(keys if columns is None else map(column_key, columns)) - {""}
    # With no column in common all are kept, so that the table still has its rows.
    return [i for i, key in enumerate(keys) if key in wanted] or [i for i, key in enumerate(keys) if key]


def from_workbook(path: Path, name: str, columns: Collection[str] | None) -> Table:
    """Read `columns` from the sheet of a workbook that has most of them. Messages call the file `name`."""
    from python_calamine import CalamineError, CalamineWorkbook  # only workbooks pay for this import

    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes())) as book:
            sheets = {
                title: book.get_sheet_by_name(title, load_merged_cells=False).to_python(skip_empty_area=False)
                for title in book.sheet_names
            }
    except CalamineError as error:
        raise TimaError(f"{name} cannot be read as a workbook: {error}") from None
    # A cover page or notes may accompany the table, but a second table would be ambiguous.
    tables = {title: from_rows(rows, name, columns) for title, rows in sheets.items() if any(map(any, rows))}
    if not tables:
        raise TimaError(f"{name} is empty.")
    fit = {
        title: (len(table) > 0, sum(map(bool, map(table.find, columns or table.frame.columns))))
        for title, table in tables.items()
    }
    best = [title for title in fit if fit[title] == max(fit.values())]
    if len(best) > 1:
        raise TimaError(f"{name} has such a table on several sheets ({', '.join(best)}). Keep only one.")
    return tables[best[0]]


def _header_row(rows: Sequence[Sequence[str]], name: str, columns: Collection[str] | None) -> int:
    """Find the header: of the rows as full as the body, unlike titles, the first with most `columns`."""
    # The first cell counts either way: pandas and R leave the name of their index empty.
    filled = {
        i: 1 + sum(bool(cell.strip()) for cell in row[1:])
        for i, row in enumerate(rows)
        if "".join(row).strip() and not re.match(_COMMENT, row[0])
    }
    if not filled:
        raise TimaError(f"{name} is empty.")
    usual = statistics.median_low(list(filled.values())[len(filled) // 2 :])
    full = [i for i, count in filled.items() if count >= usual][:MAX_TITLE_ROWS]
    wanted = set(map(column_key, columns or ()))
    return max(full, key=lambda i: len(wanted.intersection(map(column_key, rows[i]))))


def _with_index(header: list[str]) -> list[str]:
    """Name the first column "index" if it has no name, as when pandas and R write their row labels."""
    if header[0].strip() or "index" in map(column_key, header):
        return header
    return ["index", *header[1:]]


def _cell_text(cell: Any) -> str:
    return "" if cell is None else str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def from_rows(
    cells: list[list[Any]], name: str, columns: Collection[str] | None, separator: str | None = None
) -> Table:
    """Make a table of `columns` from a list of rows, skipping titles above the header."""
    top = _header_row([[_cell_text(cell) for cell in row] for row in cells[:HEAD_ROWS]], name, columns)
    header = _with_index([_cell_text(cell) for cell in cells[top]])
    body = {n: row for n, row in enumerate(cells[top + 1 :], top + 2) if len(row) > 1 or any(row)}
    for number, row in body.items():
        if len(row) != len(header):
            raise _ragged(name, number, len(row), len(header))
    kept = wanted_columns(header, columns)
    frame = pd.DataFrame({i: pd.array([_cell_text(row[i]) for row in body.values()], TEXT) for i in kept})
    frame = frame.mask(frame == "").set_axis([header[i] for i in kept], axis=1)
    typed = [
        header[i] for i in kept if any(isinstance(row[i], float) and row[i] % 1 for row in body.values())
    ]
    rows = np.array(list(body), np.int64)
    return Table(name, frame, rows, separator, header, frozenset(map(column_key, typed)))


def _ragged(name: str, row: int, found: int, expected: int) -> TimaError:
    return TimaError(
        f"{name}, row {row}: {found} cells where the header has {expected}. "
        "The row is cut short, is not part of the table, or has a separator in a cell without quotes."
    )


def _open(path: Path) -> io.BufferedReader:
    return io.BufferedReader(Utf8Stream(_unpacked(path)))


def _unpacked(path: Path) -> Any:
    if path.suffix.lower() != ".zip":
        return pa.input_stream(path, {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}.get(path.suffix.lower()))
    with zipfile.ZipFile(path) as archive:
        # data.census.gov and Census Reporter pack notes with each table, and macOS its own folder.
        extra = r"/$|^__MACOSX|-Column-Metadata\.csv$|-Table-Notes\.txt$|(^|/)metadata\.json$"
        members = [member for member in archive.namelist() if not re.search(extra, member)]
        if len(members) != 1:
            raise TimaError(f"{path} holds {len(members)} files. Unzip it and give the table itself.")
        return archive.open(members[0])


def _layout(path: Path, name: str, columns: Collection[str] | None) -> tuple[str, int, list[str], bool]:
    """Return the separator, the header's row and names, and whether a space follows each separator."""
    with io.TextIOWrapper(_open(path), "utf-8-sig", newline="") as text:
        head = list(islice(iter(lambda: text.readline(BLOCK_BYTES), ""), HEAD_ROWS))
    # Only the shape of these lines matters, so comments go and long quoted cells are cut.
    comments = next((i for i, line in enumerate(head) if not re.match(_COMMENT, line)), len(head))
    head[:comments] = ["\n"] * comments
    head = [re.sub('"[^"]*"', lambda cell: cell[0][:-1][:999] + '"', line.replace('""', "")) for line in head]
    shapes = {mark: list(csv.reader(head, delimiter=mark, skipinitialspace=True)) for mark in SEPARATORS}
    # The separator is the one that splits the most rows into one number of cells.
    separator = max(shapes, key=lambda mark: np.bincount([*map(len, shapes[mark]), 0], minlength=3)[2:].max())
    top = _header_row(shapes[separator], name, columns)
    header = _with_index(shapes[separator][top])
    return separator, top, header, head[top].count(f"{separator} ") >= max(len(header) - 1, 1)


def text_pieces(path: Path, name: str, columns: Collection[str] | None) -> Iterator[Table]:
    """Read `columns` of a delimited text file, in pieces of about `BATCH_BYTES`."""
    separator, top, header, spaced = _layout(path, name, columns)
    if spaced:  # typed by hand: Arrow does not allow a space before a quote
        with io.TextIOWrapper(_open(path), "utf-8-sig", newline="") as text:
            cells = list(csv.reader(text, delimiter=separator, skipinitialspace=True))
        yield from_rows(cells, name, columns, separator)
        return

    blank_rows: list[int] = []
    ragged: list[TimaError] = []

    def uneven(row: Any) -> str:
        if row.text.strip(f' \t"\x1a{separator}'):
            ragged.append(_ragged(name, row.number, row.actual_columns, row.expected_columns))
            return "error"
        blank_rows.append(row.number)
        return "skip"

    def row_numbers(positions: Any) -> Any:
        rows = top + 2 + positions
        return rows + np.searchsorted(np.array(blank_rows) - np.arange(len(blank_rows)), rows, "right")

    def piece(batches: list[pa.RecordBatch], done: int) -> Table:
        table = pa.Table.from_batches(batches, pa.schema(map(schema.field, kept)))
        table = table.cast(pa.schema((column, pa.large_string()) for column in table.column_names))
        frame = table.to_pandas(types_mapper=lambda _: TEXT).set_axis([header[i] for i in kept], axis=1)
        return Table(name, frame, row_numbers(np.arange(done - len(frame), done)), separator, header)

    kept = wanted_columns(header, columns)
    schema = pa.schema((str(i), pa.large_binary()) for i in range(len(header)))
    reading = pyarrow.csv.ReadOptions(
        use_threads=False,  # threads lose the rows' numbers
        block_size=BLOCK_BYTES,
        skip_rows=top,
        column_names=schema.names,
        skip_rows_after_names=1,
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=uneven
    )
    converting = pyarrow.csv.ConvertOptions(column_types=schema, null_values=[""], strings_can_be_null=True)
    batches: list[pa.RecordBatch] = []
    done = held_bytes = 0
    try:
        with _open(path) as stream:
            for batch in pyarrow.csv.open_csv(stream, reading, parsing, converting):
                if (position := _swallowing_row(batch, separator)) is not None:
                    raise TimaError(
                        f"{name}, row {row_numbers(done + position)}: a quote is opened and not closed, "
                        "so the next rows would be read as part of one cell."
                    )
                if held_bytes >= BATCH_BYTES:
                    yield piece(batches, done)
                    batches, held_bytes = [], 0
                batches.append(batch.select(kept))
                done += len(batch)
                held_bytes += batches[-1].nbytes
    except pa.ArrowInvalid as error:
        raise (ragged[0] if ragged else error) from None
    yield piece(batches, done)


def _swallowing_row(batch: pa.RecordBatch, separator: str) -> int | None:
    """Find the first row with a cell that holds a line break and a whole row's separators."""
    for cells in batch.columns:
        if (content := cells.buffers()[2]) and b"\n" in content.to_pybytes():
            for position, cell in enumerate(cells.to_pylist()):
                if cell and b"\n" in cell and cell.count(separator.encode()) >= max(batch.num_columns - 1, 3):
                    return position
    return None
