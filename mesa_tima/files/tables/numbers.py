"""Reading text as numbers, with either decimal mark and with or without groups of thousands.

`1.234` and `1,234` may each be about one, or over a thousand. A number that is stored as one is never in
doubt. Text is read by the first rule that applies:

1. Outside counts and incomes, a point is decimal, unless the file is separated by semicolons.
2. Another number in the column shows the decimal mark, as `0.125`, `12,5` and `1.234.567` do. So does `1.230`
   in a column that also has bare numbers, since a fraction would have been written 1.23.
3. The other columns show the mark in the same way, in their first 200 rows.
4. A comma marks thousands in a comma-separated file, and among counts and incomes that a workbook, JSON or a
   data frame holds as text.
5. Otherwise the file is refused. Save it without thousands separators, or with other than three decimals.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

NO_NUMBER = ("na", "n/a", "nan", "null", "none")
OTHER_MARK = {".": ",", ",": "."}
# How a number looks under each decimal mark.
_WHOLE = "(?:[0-9]+|[1-9][0-9]?[0-9]?(?:[{group} '’][0-9][0-9][0-9])+)"
NUMBER = {
    mark: f"[+-]?(?:{_WHOLE.format(group=group)}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    for mark, group in OTHER_MARK.items()
}
THOUSANDS_OR_DECIMALS = "[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
# Fewer bare numbers than this share of a column may have been typed in by hand.
MIN_BARE_SHARE = 0.05


def plain_floats(text: pd.Series) -> NDArray[np.float64]:
    """Return text such as 1234.5 as floats, NaN where missing. Raises `pa.ArrowInvalid` for anything else."""
    return np.require(pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False), requirements="W")


def tidy_numbers(text: pd.Series) -> pd.Series:
    """Return text with plain minus signs and spaces, and missing where it spells "no number"."""
    text = text.mask(text.str.lower().isin(NO_NUMBER))
    return text.str.replace("−", "-").str.replace("[\u00a0\u202f]", " ", regex=True)


def floats_with_mark(text: pd.Series, mark: str) -> NDArray[np.float64]:
    """Return numbers whose decimal mark is `mark` as floats, ignoring their separators of thousands."""
    return plain_floats(text.str.replace(f"[^0-9{mark}eE+-]", "", regex=True).str.replace(",", "."))


def proven_marks(text: pd.Series) -> set[str]:
    """Return the decimal marks that a column's cells leave in no doubt: none, one, or even both."""
    point, comma = (text.str.fullmatch(pattern) for pattern in NUMBER.values())
    marks = {mark for mark, only in {".": point & ~comma, ",": comma & ~point}.items() if only.any()}
    # A program that writes 921 and not 921.000 also writes 1.23 and not 1.230, so there 1.230 is thousands.
    if not marks and text.str.fullmatch("[1-9][0-9]{0,2}").sum() >= max(MIN_BARE_SHARE * text.count(), 1):
        padded = text[text.str.fullmatch(THOUSANDS_OR_DECIMALS) & text.str.endswith("0")]
        return {OTHER_MARK[mark] for mark in padded.str[-4].unique()}
    return marks
