"""The one reader of users' tables: CSV, Excel, Parquet, JSON and DataFrames."""

import csv
import io
import json
import re
import statistics
import zipfile
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from numpy.typing import NDArray

from mesa_tima.errors import TimaError
from mesa_tima.outputs import StrPath

Source = StrPath | pd.DataFrame

SEPARATORS = "\t;|,"  # commas last, since they also stand in names and numbers
PARQUET = (".parquet", ".geoparquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
NO_NUMBER = ("na", "n/a", "nan", "null", "none")
HEAD_ROWS = 200
BLOCK_BYTES = 4 << 20  # also the longest row
BATCH_BYTES = 64 << 20
TEXT = pd.StringDtype("pyarrow", na_value=np.nan)

# How a number looks under each decimal mark, with or without groups of thousands.
_NUMBER = {
    mark: rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    for mark, group in (".,", ",.")
}
_GROUPED_BY_POINT = r"[+-]?[1-9]\d{0,2}\.\d{3}"


@dataclass(frozen=True)
class Table:
    """A table, and where each of its rows came from."""

    name: str
    frame: pd.DataFrame
    rows: NDArray[np.int64]  # as a spreadsheet numbers them
    separator: str | None = None

    def __len__(self) -> int:
        return len(self.frame)

    def find(self, *aliases: str) -> str | None:
        """The first of these columns that is present. Case, spaces and underscores do not count."""
        present = {column_key(column): column for column in self.frame.columns}
        return next((present[key] for key in map(column_key, aliases) if key in present), None)

    def require(self, *aliases: str) -> str:
        if (column := self.find(*aliases)) is None:
            others = f" (or {', '.join(aliases[1:])})" if aliases[1:] else ""
            found = ", ".join(self.frame.columns[:12]) + (", …" if self.frame.shape[1] > 12 else "")
            raise TimaError(f"{self.name} has no column {aliases[0]}{others}. Found: {found or 'none'}.")
        return column

    def take(self, keep: Any) -> "Table":
        """The rows picked by a mask or by positions. Errors still name the file's own rows."""
        keep = np.asarray(keep)
        return replace(self, frame=self.frame.iloc[keep].reset_index(drop=True), rows=self.rows[keep])

    def error(self, column: str, position: int, message: str) -> TimaError:
        return TimaError(f"{self.name}, column {column}, row {self.rows[position]}: {message}")

    def refuse(self, column: str, bad: Any, message: str) -> None:
        """Raise for the first row where `bad` holds. The message follows the cell's value."""
        positions = np.flatnonzero(np.asarray(bad))
        if len(positions):
            cell = self.text(column).iloc[positions[0]]
            shown = "an empty cell" if pd.isna(cell) else repr(cell[:60])
            more = f" ({len(positions) - 1:,} more like it)" if len(positions) > 1 else ""
            raise self.error(column, positions[0], f"{shown} {message}{more}")

    def text(self, column: str) -> pd.Series:
        """The column as trimmed strings, missing where empty."""
        cells = self.frame[column]
        text = cells.astype(TEXT)
        if cells.dtype.kind == "f":
            text = text.str.removesuffix(".0")
        text = text.str.strip()
        return text.mask(text == "")

    def numbers(self, column: str, whole: bool = False) -> NDArray[np.float64]:
        """The column as floats, NaN where empty. `whole` says that 1.234 and 1,234 are likely thousands."""
        if self.frame[column].dtype.kind in "iuf":
            values = self.frame[column].to_numpy(np.float64, na_value=np.nan, copy=True)
        else:
            values = self._parse(column, whole)
        self.refuse(column, np.isinf(values), "is not a finite number")
        return values

    def _parse(self, column: str, whole: bool) -> NDArray[np.float64]:
        text = self.text(column)
        points_may_group = self.separator == ";" or (whole and self.separator is not None)
        try:
            values = _floats(text)
            if not (points_may_group and text.str.fullmatch(_GROUPED_BY_POINT).any()):
                return values
        except pa.ArrowInvalid:
            text = text.mask(text.str.lower().isin(NO_NUMBER))
            text = text.str.replace("−", "-").str.replace("[\u00a0\u202f]", " ", regex=True)
        fits = {mark: text.str.fullmatch(pattern) | text.isna() for mark, pattern in _NUMBER.items()}
        self.refuse(column, ~(fits["."] | fits[","]), "is not a number")
        mark = max(fits, key=lambda mark: fits[mark].sum())
        self.refuse(column, ~fits[mark], f"does not use the decimal mark '{mark}' of the other rows")
        if (marked := text.str.contains("[.,]")).any() and fits["."].all() and fits[","].all():
            seen = "," if text.str.contains(",").any() else "."
            if seen == "," or points_may_group:
                mark = self._decimal_mark() or ({",": ".", ".": ","}[seen] if whole else "")
                if not mark and self.separator == ",":
                    mark = "."
                self.refuse(
                    column,
                    marked & (not mark),
                    f"is ambiguous: '{seen}' may mark decimals or thousands. "
                    "Save the file without thousands separators, or with another number of decimals",
                )
        return _floats(text.str.replace(rf"[^\d{mark}eE+-]", "", regex=True).str.replace(",", "."))

    def _decimal_mark(self) -> str | None:
        """The mark that other numbers of the table leave in no doubt."""
        cells = pd.Series(self.frame.head(HEAD_ROWS).to_numpy().ravel()).astype(TEXT).str.strip()
        point, comma = (cells.str.fullmatch(pattern) for pattern in _NUMBER.values())
        return {(True, False): ".", (False, True): ","}.get(((point & ~comma).any(), (comma & ~point).any()))


def _floats(text: pd.Series) -> NDArray[np.float64]:
    return np.array(pa.array(text).cast(pa.float64()))


def column_key(column: object) -> str:
    """What two spellings of a column's name have in common."""
    return re.sub(r"[\s_-]", "", str(column).lower())


def read_table(source: Source, columns: Collection[str] | None = None, max_rows: int | None = None) -> Table:
    """Read a table, or those of `columns` that it has. Reading stops with an error past `max_rows`."""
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
    with closing(read_table_batches(source, None, 1)) as batches:
        return list(next(batches).frame.columns)


def read_table_batches(
    source: Source, columns: Collection[str] | None = None, batch_rows: int = 250_000
) -> Generator[Table, None, None]:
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
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            raise TimaError(
                f"{name} is not in the UTF-8 encoding, and does not say which it is in. "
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


def _wanted(header: Sequence[Any], columns: Collection[str] | None) -> list[int]:
    keys = [column_key(name) for name in header]
    wanted = set(keys if columns is None else map(column_key, columns)) - {""}
    # With no column in common, the whole header is kept, so that the error can list it.
    return [i for i, key in enumerate(keys) if key in wanted] or [i for i, key in enumerate(keys) if key]


def _pieces(source: Source, name: str, columns: Collection[str] | None) -> Iterator[Table]:
    if isinstance(source, pd.DataFrame):
        named = [level for level in source.index.names if level and level not in source.columns]
        frame = source.reset_index(named) if named else source
        yield Table(name, frame.iloc[:, _wanted(frame.columns, columns)], np.arange(1, len(frame) + 1))
        return
    path = Path(source).expanduser()
    suffix = path.suffix.lower()
    if not path.exists():
        raise TimaError(f"{name} does not exist.")
    if suffix in PARQUET:
        yield from _parquet_pieces(path, name, columns)
    elif suffix in WORKBOOKS:
        yield _from_rows(_sheet_rows(path), name, columns)
    elif suffix == ".json":
        yield from _json_pieces(path, name, columns)
    else:
        yield from _text_pieces(path, name, columns)


def _parquet_pieces(path: Path, name: str, columns: Collection[str] | None) -> Iterator[Table]:
    parts = sorted(path.rglob("*.parquet")) if path.is_dir() else [path]
    if not parts:
        raise TimaError(f"{name} is a folder without Parquet files.")
    done = 0
    for part in parts:
        with pq.ParquetFile(part) as file:
            header = file.schema_arrow.names
            kept = [header[i] for i in _wanted(header, columns)]
            for batch in (
                file.iter_batches(250_000, columns=kept) if file.metadata.num_rows else [file.read(kept)]
            ):
                yield Table(name, batch.to_pandas(ignore_metadata=True), done + 1 + np.arange(len(batch)))
                done += len(batch)


def _json_pieces(path: Path, name: str, columns: Collection[str] | None) -> Iterator[Table]:
    content = json.loads(path.read_bytes())
    if isinstance(content, list) and all(isinstance(row, list) for row in content):
        yield _from_rows(content, name, columns)
    elif isinstance(content, list) and all(isinstance(row, dict) for row in content):
        yield from _pieces(pd.DataFrame(content), name, columns)
    else:
        raise TimaError(f"{name} is not a table: its JSON should be a list of rows.")


def _sheet_rows(path: Path) -> list[list[Any]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes())) as book:
            sheets = [book.get_sheet_by_name(name) for name in book.sheet_names]
            # A cover page or notes may stand beside the table; a second table would be ambiguous.
            tables = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1] or sheets[:1]
            if len(tables) > 1:
                names = ", ".join(sheet.name for sheet in tables)
                raise TimaError(f"{path} has tables on several sheets ({names}). Save the one to read alone.")
            return tables[0].to_python(skip_empty_area=False)
    except CalamineError as error:
        raise TimaError(f"{path} cannot be read as a workbook: {error}") from None


def _header_row(rows: Sequence[Sequence[str]], name: str) -> int:
    """The first row that is as full as the table's body. Titles and comments above it are not."""
    # The first cell counts either way: pandas and R leave the name of their index empty.
    filled = {
        i: 1 + sum(bool(cell.strip()) for cell in row[1:])
        for i, row in enumerate(rows)
        if "".join(row).strip() and not (row[0].startswith("#") and row[0] != "#")
    }
    if not filled:
        raise TimaError(f"{name} is empty.")
    usual = statistics.median_low(list(filled.values())[len(filled) // 2 :])
    return next(i for i, count in filled.items() if count >= usual)


def _cell_text(cell: Any) -> str:
    return "" if cell is None else str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _from_rows(
    cells: list[list[Any]], name: str, columns: Collection[str] | None, separator: str | None = None
) -> Table:
    top = _header_row([[_cell_text(cell) for cell in row] for row in cells[:HEAD_ROWS]], name)
    header = [_cell_text(cell) for cell in cells[top]]
    body = {n: row for n, row in enumerate(cells[top + 1 :], top + 2) if len(row) > 1 or any(row)}
    for number, row in body.items():
        if len(row) != len(header):
            raise _ragged(name, number, len(row), len(header))
    kept = _wanted(header, columns)
    frame = pd.DataFrame({i: pd.array([_cell_text(row[i]) for row in body.values()], TEXT) for i in kept})
    frame = frame.mask(frame == "").set_axis([header[i] for i in kept], axis=1)
    return Table(name, frame, np.array(list(body), np.int64), separator)


def _ragged(name: str, row: int, found: int, expected: int) -> TimaError:
    return TimaError(
        f"{name}, row {row}: {found} cells where the header has {expected}. "
        "The row is cut short, is not part of the table, or has a separator in a cell without quotes."
    )


def _open(path: Path) -> Any:
    if path.suffix.lower() != ".zip":
        return pa.input_stream(path, {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}.get(path.suffix.lower()))
    with zipfile.ZipFile(path) as archive:
        # data.census.gov packs notes with each table, and macOS its own folder.
        extra = r"/$|^__MACOSX|-Column-Metadata\.csv$|-Table-Notes\.txt$"
        members = [member for member in archive.namelist() if not re.search(extra, member)]
        if len(members) != 1:
            raise TimaError(f"{path} holds {len(members)} files. Unzip it and give the table itself.")
        return archive.open(members[0])


def _text_pieces(path: Path, name: str, columns: Collection[str] | None) -> Iterator[Table]:
    with _open(path) as stream:
        encoding = "utf-16" if stream.read(2) in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    with io.TextIOWrapper(_open(path), encoding, newline="") as text:
        head = list(islice(iter(lambda: text.readline(BLOCK_BYTES), ""), HEAD_ROWS))
    # Only the shape of these lines matters, so comments go and long quoted cells are cut.
    comments = next((i for i, line in enumerate(head) if not re.match(r"#[^,;\t|]", line)), len(head))
    head[:comments] = ["\n"] * comments
    head = [re.sub('"[^"]*"', lambda cell: cell[0][:-1][:999] + '"', line.replace('""', "")) for line in head]

    def shape(separator: str) -> list[list[str]]:
        return list(csv.reader(head, delimiter=separator, skipinitialspace=True))

    def even_rows(separator: str) -> int:
        return np.bincount([len(row) for row in shape(separator)], minlength=3)[2:].max()

    separator = max(SEPARATORS, key=even_rows)
    top = _header_row(shape(separator), name)
    header = shape(separator)[top]
    if f"{separator} " in head[top] and head[top].count(f"{separator} ") >= len(header) - 1:
        # Typed by hand, with a space after each separator, which Arrow does not allow before a quote.
        with io.TextIOWrapper(_open(path), encoding, newline="") as text:
            cells = list(csv.reader(text, delimiter=separator, skipinitialspace=True))
        yield _from_rows(cells, name, columns, separator)
        return

    skipped: list[int] = []
    ragged: list[TimaError] = []

    def uneven(row: Any) -> str:
        if row.text.strip(f' \t"{separator}'):
            ragged.append(_ragged(name, row.number, row.actual_columns, row.expected_columns))
            return "error"
        skipped.append(row.number)
        return "skip"

    kept = _wanted(header, columns)
    done = 0

    def piece(batches: list[pa.RecordBatch]) -> Table:
        frame = pa.Table.from_batches(batches, schema).to_pandas(types_mapper=lambda _: TEXT)
        rows = top + 2 + done + np.arange(len(frame))
        rows += np.searchsorted(np.array(skipped) - np.arange(len(skipped)), rows, "right")
        return Table(name, frame.set_axis([header[i] for i in kept], axis=1), rows, separator)

    schema = pa.schema([(str(i), pa.large_string()) for i in kept])
    batches: list[pa.RecordBatch] = []
    try:
        with _open(path) as stream:
            for batch in pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    use_threads=False,  # threads lose the rows' numbers
                    block_size=BLOCK_BYTES,
                    skip_rows=top,
                    column_names=[str(i) for i in range(len(header))],
                    skip_rows_after_names=1,
                    encoding=encoding.removesuffix("-sig"),
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=uneven,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=schema,
                    include_columns=schema.names,
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            ):
                if sum(batch.nbytes for batch in batches) >= BATCH_BYTES:
                    yield piece(batches)
                    done += sum(map(len, batches))
                    batches = []
                batches.append(batch)
    except pa.ArrowInvalid as error:
        raise (ragged[0] if ragged else error) from None
    yield piece(batches)
