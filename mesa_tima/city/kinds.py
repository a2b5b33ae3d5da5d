"""The kinds of place, such as supermarket or dentist, and what is typical of each.

`KINDS` has a row for each kind, in the order of `KIND_DTYPE`, and these model-labelled columns:

- `category`: one of `vocabulary.CATEGORIES`.
- `purpose`: which outings of that category go there. Missing where all do, and "none" where none does.
- `size`: the pull on outings of that category. An ordinary place has 1, and one that nobody visits has 0.
- `jobs` and `industry`: how many people typically work there, and in which of `vocabulary.INDUSTRIES`.
- `min_age` and `max_age`: the ages of its pupils in years, both included. NaN where it has no pupils.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.files.tables import TEXT
from mesa_tima.vocabulary import CATEGORIES, INDUSTRIES

RULES_FOLDER = Path(__file__).with_name("categories")

KINDS = pd.read_csv(
    RULES_FOLDER / "kinds.csv",
    comment="#",
    index_col="kind",
    dtype={"category": pd.CategoricalDtype(CATEGORIES), "industry": pd.CategoricalDtype(INDUSTRIES)},
)
KIND_DTYPE = pd.CategoricalDtype(list(KINDS.index))

# The kind of a place of which only the category is known.
GENERIC_KINDS = {
    "retail": "other_shop",
    "other": "other_service",
    "education": "other_education",
    "health": "other_health",
    "arts": "other_leisure",
    "food": "other_food",
}
# A town with fewer middle schools than this for each high school has none in its system, as in England.
MIN_MIDDLE_PER_HIGH_SCHOOL = 0.2


def default_sizes(kinds: pd.Series) -> NDArray[np.float64]:
    """Return the typical size of each of `kinds`, which have the dtype `KIND_DTYPE`."""
    return KINDS["size"].to_numpy()[kinds.cat.codes.to_numpy()]


def place_purposes(pois: pd.DataFrame) -> pd.Series:
    """Return the purpose of the outings that go to each place, such as "groceries" or "worship".

    Args:
        pois: Places with a `category`, a `kind` and a `size`, as in `city.pois`.

    Returns:
        Text by row: "none" where the size is 0, and missing where every purpose of the category goes.
    """
    of_kind = KINDS.iloc[pois["kind"].cat.codes.to_numpy()].set_axis(pois.index)
    # A kind's purpose holds only in the kind's own category, and only while its size is not 0 by default.
    applies = (of_kind["category"].astype(TEXT) == pois["category"].astype(TEXT)) & (of_kind["size"] > 0)
    return of_kind["purpose"].astype(TEXT).where(applies).mask(pois["size"] == 0, "none")


def refine_by_name(kinds: pd.Series, names: pd.Series) -> pd.Series:
    """Narrow broad kinds by the places' names: a school named "Oak Elementary" is a primary school.

    Args:
        kinds: Each place's kind, with the dtype `KIND_DTYPE`.
        names: Each place's name, in the same order.

    Returns:
        The kinds. Only those listed under `within` in `categories/names.csv` can have changed.
    """
    names = names.astype(TEXT).fillna("").str.lower()
    codes = kinds.cat.codes.to_numpy().copy()
    undecided = (names != "").to_numpy(copy=True)
    for within, kind, words in pd.read_csv(RULES_FOLDER / "names.csv", comment="#").to_numpy():
        rows = np.flatnonzero(undecided & KINDS.index.isin(within.split())[codes])
        pattern = rf"\b(?:{words.replace('(', '(?:')})\b"
        rows = rows[names.iloc[rows].str.contains(pattern).to_numpy(bool)]
        codes[rows], undecided[rows] = KINDS.index.get_loc(kind), False
    refined = pd.Series(pd.Categorical.from_codes(codes, dtype=KIND_DTYPE), kinds.index)
    is_high_school = refined == "high_school"
    if (refined == "middle_school").sum() < MIN_MIDDLE_PER_HIGH_SCHOOL * is_high_school.sum():
        refined[is_high_school & (kinds != "high_school")] = "secondary_school"
    return refined


def with_default_kinds(pois: pd.DataFrame) -> pd.DataFrame:
    """Add `kind` and `size` to places that have neither, as in a city stored by version 0.2.0.

    Args:
        pois: Places with a `category` and a `name`, from which the kind is told.

    Returns:
        A copy with the two columns. Every size is its kind's default.
    """
    generic = pois["category"].astype(TEXT).map(GENERIC_KINDS).astype(KIND_DTYPE)
    kinds = refine_by_name(generic, pois["name"])
    return pois.assign(kind=kinds, size=default_sizes(kinds))
