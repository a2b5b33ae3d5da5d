"""Age bands, as any census names them: the ACS's 23, five-year bands, single years, with or without sex."""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from mesa_tima.city import acs
from mesa_tima.city.counts import Ages
from mesa_tima.errors import TimaError
from mesa_tima.vocabulary import SEXES

# Table B01001 has these bands for men from its third cell on, and then for women.
ACS_LOWER_YEARS = (0, 5, 10, 15, 18, 20, 21, 22, 25, 30, 35, 40, 45, 50, 55, 60, 62, 65, 67, 70, 75, 80, 85)
ACS_CELLS = acs.cells("B01001", [*range(3, 26), *range(27, 50)])
OLDEST_YEARS = 125
_NO_END = 999
_OLD_YEARS = 75  # a last band that reaches this age is taken to hold everyone older too
_MIN_BANDS_OF_A_TABLE = 4  # fewer columns are a few figures on the side, such as the number of children
_SEX_WORDS = {
    **dict.fromkeys(("male", "males", "men", "m"), SEXES[0]),
    **dict.fromkeys(("female", "females", "women", "f"), SEXES[1]),
}
_AGE_WORDS = {"age", "ages", "aged", "year", "years", "yrs", "y", "old"}
_FILLERS = {"pop", "population", "people", "persons", "residents", "total", "all", "to", "and", "or", "of"}


class Band(NamedTuple):
    """The people whom one column counts: their sex (None for both), and first and last age in years."""

    sex: str | None
    first: int
    last: int


def parse_band(column: str) -> Band | None:
    """Read a column's name, such as male_0_4, "Aged 85 and over" or f17. None if it is no age band."""
    words = re.findall(r"[0-9]+|[^\W\d_]+|[+<%]", column.lower())
    sexes = {_SEX_WORDS[word] for word in words if word in _SEX_WORDS}
    years = [int(word) for word in words if word.isdecimal()]
    ignored = _AGE_WORDS | _FILLERS | set(_SEX_WORDS)
    shape = " ".join("#" if word.isdecimal() else word for word in words if word not in ignored)
    if len(sexes) > 1 or not years or max(years) > OLDEST_YEARS:
        return None
    sex = next(iter(sexes), None)
    if shape == "# #" and years[0] <= years[1]:
        return Band(sex, years[0], years[1])
    if shape in ("under #", "< #", "u #", "lt #", "below #", "less than #"):
        return Band(sex, 0, years[0] - 1)
    if shape in ("# under", "# younger"):
        return Band(sex, 0, years[0])
    if shape in ("# +", "# plus", "# over", "# older", "# more", "# up", "# above", "over #", "ge #"):
        return Band(sex, years[0], _NO_END)
    if shape == "#" and (sex or len(words) == 1 or _AGE_WORDS.intersection(words)):
        return Band(sex, years[0], years[0])
    return None


def band_name(band: Band) -> str:
    """Name a band in one way, so that files which spell it differently can be stacked."""
    return f"{band.sex or 'age'}_{band.first}_{'plus' if band.last == _NO_END else band.last}"


def read_ages(values: pd.DataFrame, name: str, notes: list[str]) -> Ages | None:
    """Gather the finest age bands that the census has, by sex if it has them so.

    Args:
        values: The census's figures, with a row for each zone.
        name: The census's name, for errors.
        notes: Gains a line if there are columns of ages that cannot be used.

    Returns:
        The bands and their counts, with NaN where a figure is not given. None if there are no bands.
    """
    if set(ACS_CELLS) <= set(values):
        counts = values[list(ACS_CELLS)].to_numpy().reshape(len(values), len(SEXES), -1)
        return Ages(np.array(ACS_LOWER_YEARS, np.int64), counts)
    columns = {band: column for column in values if (band := parse_band(column))}
    if not columns:
        return None
    male, female, both = ({band[1:] for band in columns if band.sex == sex} for sex in (*SEXES, None))
    options = [(SEXES, _finest_chain(male & female)), ((None,), _finest_chain(both))]
    whole = [(sexes, chain) for sexes, chain in options if chain and chain[-1][1] >= _OLD_YEARS]
    if whole:
        sexes, chain = max(whole, key=lambda option: len(option[1]))
        cells = [values[[columns[Band(sex, *ages)] for ages in chain]].to_numpy() for sex in sexes]
        lower_years = [
            0,
            *(_next_age(before, after) for before, after in pairwise(chain)),
        ]
        return Ages(np.array(lower_years, np.int64), np.stack(cells, axis=1))

    first_lacking = max((chain[-1][1] + 1 for _, chain in options if chain), default=0)
    if max(map(len, (male, female, both))) >= _MIN_BANDS_OF_A_TABLE and first_lacking:
        for_whom = " for both sexes" if male or female else ""
        if any(band.last >= _OLD_YEARS for band in columns):
            raise TimaError(
                f"{name} has age bands, but none{for_whom} that begins at {first_lacking}. "
                "Give the whole table or none of it."
            )
    listed = ", ".join(list(columns.values())[:3])
    notes.append(f"Did not use the census's columns of ages ({listed}, …): they do not cover every age.")
    return None


def _next_age(before: tuple[int, int], after: tuple[int, int]) -> int:
    """Find where a band begins. After "18 to 64", "over 64" begins at 65."""
    return before[1] + 1 if after == (before[1], _NO_END) and before[1] % 5 == 4 else after[0]


def _finest_chain(bands: set[tuple[int, int]]) -> list[tuple[int, int]]:
    """Of the runs of adjoining bands from age 0, find the one that reaches the highest age in most bands."""
    chains: list[list[tuple[int, int]]] = []
    for first, last in sorted(bands):
        # Some tables name a band by the next one's first age: 0_5, 5_10.
        before = [
            chain
            for chain in chains
            if chain[-1][1] + 1 == first or (chain[-1][0] < chain[-1][1] == first < last)
        ]
        if before or first == 0:
            chains.append([*max(before, key=len, default=[]), (first, last)])
    return max(chains, key=lambda chain: (chain[-1][1], len(chain)), default=[])
