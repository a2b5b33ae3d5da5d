"""A table that was read: its columns as text or numbers, and errors that name the cell."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from mesa_tima.errors import TimaError
from mesa_tima.files.tables import numbers as spelling

HEAD_ROWS = 200  # enough to tell how a table is laid out and how it writes numbers
TEXT = pd.StringDtype("pyarrow", na_value=np.nan)


@dataclass(frozen=True)
class Table:
    """A table that remembers where each of its rows came from, so that errors can name the cell.

    Attributes:
        name: The file's path, or a phrase such as "the places table".
        frame: The cells, under lower-case column names. Those of a text file or a workbook are text.
        rows: Each row's number in the file, as a spreadsheet shows it.
        separator: What separates the cells of a text file. None for any other source.
        header: Every column of the file, read or not.
        typed_columns: The `column_key` of each column that a workbook stored as numbers, and not as text.
    """

    name: str
    frame: pd.DataFrame
    rows: NDArray[np.int64]
    separator: str | None = None
    header: Sequence[Any] = ()
    typed_columns: frozenset[str] = frozenset()

    def __len__(self) -> int:
        return len(self.frame)

    def find(self, *aliases: str) -> str | None:
        """Return the first of these columns that is present, or None. Names are compared by `column_key`."""
        present = {column_key(column): column for column in self.frame.columns}
        return next((present[key] for key in map(column_key, aliases) if key in present), None)

    def require(self, *aliases: str) -> str:
        """Return the first of these columns that is present, or raise an error that lists the table's own."""
        if (column := self.find(*aliases)) is None:
            others = f" (or {', '.join(aliases[1:])})" if aliases[1:] else ""
            names = [str(name) for name in self.header or self.frame.columns if name]
            found = ", ".join(names[:12]) + (", …" if names[12:] else "")
            raise TimaError(f"{self.name} has no column {aliases[0]}{others}. Found: {found or 'none'}.")
        return column

    def take(self, keep: Any) -> Table:
        """Return the rows picked by a mask or by positions. Errors still name the file's own rows."""
        keep = np.asarray(keep)
        return replace(self, frame=self.frame.iloc[keep].reset_index(drop=True), rows=self.rows[keep])

    def error(self, column: str, position: int, message: str) -> TimaError:
        """Return an error about the cell of `column` in the row at `position`, counted from 0."""
        return TimaError(f"{self.name}, column {column}, row {self.rows[position]}: {message}")

    def refuse(self, column: str, bad: Any, message: str) -> None:
        """Raise a `TimaError` for the first row where `bad` is true: the cell's value, then `message`."""
        positions = np.flatnonzero(np.asarray(bad))
        if len(positions):
            cell = self.text(column).iloc[positions[0]]
            shown = "an empty cell" if pd.isna(cell) else repr(cell[:60])
            more = f" ({len(positions) - 1:,} more like it)" if len(positions) > 1 else ""
            raise self.error(column, positions[0], f"{shown} {message}{more}")

    def text(self, column: str) -> pd.Series:
        """Return a column as trimmed strings, missing where empty."""
        cells = self.frame[column]
        text = cells.astype(TEXT)
        if cells.dtype.kind == "f":
            text = text.str.removesuffix(".0")
        text = text.str.strip()
        return text.mask(text == "")

    def numbers(self, column: str, whole: bool = False) -> NDArray[np.float64]:
        """Return a column as floats, NaN where empty.

        Args:
            column: The column, as `find` returns it.
            whole: Whether it holds counts or amounts of money, where 1.234 may well mean 1234.

        Raises:
            TimaError: If a cell is no number, or nothing shows whether its mark is decimal.
        """
        if self.frame[column].dtype.kind in "iuf":
            values = self.frame[column].to_numpy(np.float64, na_value=np.nan, copy=True)
        else:
            values = self._parse(column, whole)
        self.refuse(column, np.isinf(values), "is not a finite number")
        return values

    def _parse(self, column: str, whole: bool) -> NDArray[np.float64]:
        text = self.text(column)
        points_may_group = (whole or self.separator == ";") and column_key(column) not in self.typed_columns
        try:
            values = spelling.plain_floats(text)
            if not (points_may_group and text.str.fullmatch(spelling.THOUSANDS_OR_DECIMALS).any()):
                return values
        except pa.ArrowInvalid:
            text = spelling.tidy_numbers(text)
        fits = {mark: text.str.fullmatch(pattern) | text.isna() for mark, pattern in spelling.NUMBER.items()}
        self.refuse(column, ~(fits["."] | fits[","]), "is not a number")
        mark = max(fits, key=lambda mark: fits[mark].sum())
        self.refuse(column, ~fits[mark], f"does not use the decimal mark '{mark}' of the other rows")
        is_unclear = text.str.contains("[.,]" if points_may_group else ",").any()
        if is_unclear and fits["."].all() and fits[","].all():
            mark = self._decimal_mark(column, text, whole)
        return spelling.floats_with_mark(text, mark)

    def _decimal_mark(self, column: str, text: pd.Series, whole: bool) -> str:
        """Find the decimal mark of a column such as 1.234 and 12, which reads with either, or refuse it."""
        marks = spelling.proven_marks(text)
        if not marks:
            heads = (cells.astype(TEXT).str.strip() for _, cells in self.frame.head(HEAD_ROWS).items())
            marks = set().union(*map(spelling.proven_marks, heads))
        if len(marks) == 1:
            return marks.pop()
        seen = "," if text.str.contains(",").any() else "."
        # Where the comma is the decimal mark, spreadsheets separate cells by semicolons or tabs.
        if seen == "," and (self.separator == "," or (whole and self.separator is None)):
            return "."
        position = int(np.argmax(text.str.contains("[.,]")))
        cell = text.iloc[position]
        raise self.error(
            column,
            position,
            f"{cell!r} is ambiguous: '{seen}' may mark decimals or thousands, so it is about "
            f"{float(cell.replace(',', '.')):.0f} or {cell.replace(seen, '')}. "
            "Save the file without thousands separators, or with another number of decimals than three",
        )


def column_key(column: object) -> str:
    """Return a column's name without case, spaces, hyphens and underscores, for comparing names."""
    return re.sub(r"[\s_-]", "", str(column).lower())
