"""A table that was read: its columns as text or numbers, and errors that name the cell."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from mesa_tima.errors import TimaError

NO_NUMBER = ("na", "n/a", "nan", "null", "none")
HEAD_ROWS = 200  # enough to tell how a table is laid out and how it writes numbers
TEXT = pd.StringDtype("pyarrow", na_value=np.nan)

# How a number looks under each decimal mark, with or without groups of thousands.
_WHOLE = "(?:[0-9]+|[1-9][0-9]?[0-9]?(?:[{group} '’][0-9][0-9][0-9])+)"
_NUMBER = {
    mark: f"[+-]?(?:{_WHOLE.format(group=group)}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    for mark, group in (".,", ",.")
}
_GROUPED_BY_POINT = "[+-]?[1-9][0-9]{0,2}[.][0-9]{3}"


@dataclass(frozen=True)
class Table:
    """A table, and where each of its rows came from."""

    name: str
    frame: pd.DataFrame
    rows: NDArray[np.int64]  # as a spreadsheet numbers them
    separator: str | None = None
    header: Sequence[Any] = ()  # every column of the file, read or not

    def __len__(self) -> int:
        return len(self.frame)

    def find(self, *aliases: str) -> str | None:
        """The first of these columns that is present. Case, spaces and underscores do not count."""
        present = {column_key(column): column for column in self.frame.columns}
        return next((present[key] for key in map(column_key, aliases) if key in present), None)

    def require(self, *aliases: str) -> str:
        if (column := self.find(*aliases)) is None:
            others = f" (or {', '.join(aliases[1:])})" if aliases[1:] else ""
            names = [str(name) for name in self.header or self.frame.columns if name]
            found = ", ".join(names[:12]) + (", …" if names[12:] else "")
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
        points_may_group = whole or self.separator == ";"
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
        return _floats(text.str.replace(f"[^0-9{mark}eE+-]", "", regex=True).str.replace(",", "."))

    def _decimal_mark(self) -> str | None:
        """The mark that other numbers of the table leave in no doubt."""
        cells = pd.Series(self.frame.head(HEAD_ROWS).to_numpy().ravel()).astype(TEXT).str.strip()
        point, comma = (cells.str.fullmatch(pattern) for pattern in _NUMBER.values())
        return {(True, False): ".", (False, True): ","}.get(((point & ~comma).any(), (comma & ~point).any()))


def _floats(text: pd.Series) -> NDArray[np.float64]:
    return np.require(pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False), requirements="W")


def column_key(column: object) -> str:
    """What two spellings of a column's name have in common."""
    return re.sub(r"[\s_-]", "", str(column).lower())
