"""Zone ids, as census offices write them and as spreadsheets damage them."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mesa_tima.files.tables import TEXT, Table

ID_COLUMNS = (
    *("geoid", "geoid20", "geoid10", "geoidfq", "affgeoid", "census_block_group", "cbg", "cbg_code"),
    *("gisjoin", "zone", "zone_id", "id"),
)
AREA_COLUMNS = (*ID_COLUMNS, "tract", "tract_id", "census_tract")  # of a table that may be by tract
# The Census API and older boundary files give an id in parts: the names of each, and its digits.
ID_PARTS = {
    ("state", "statefp"): 2,
    ("county", "countyfp"): 3,
    ("tract", "tractce"): 6,
    ("block group", "blkgrpce"): 1,
}
BLOCK_DIGITS = 15
BLOCK_GROUP_DIGITS = 12
TRACT_DIGITS = 11

# The states whose code begins with 0: how their ids begin without it, and (west, south, east, north).
_ZERO_STATES = {
    ("10", "11"): (-88.5, 30.1, -84.8, 35.1),  # Alabama
    ("20", "21", "22"): (-180.0, 51.0, -129.9, 71.5),  # Alaska
    ("40",): (-114.9, 31.3, -109.0, 37.1),  # Arizona
    ("50", "51"): (-94.7, 33.0, -89.6, 36.6),  # Arkansas
    ("60", "61"): (-124.5, 32.5, -114.1, 42.1),  # California
    ("80", "81"): (-109.1, 36.9, -102.0, 41.1),  # Colorado
    ("90", "91"): (-73.8, 40.9, -71.7, 42.1),  # Connecticut
}


def whole_ids(table: Table, column: str) -> pd.Series:
    """Read a column of ids as text. One that a spreadsheet rounded, such as 3.6005E+11, is an error."""
    ids = table.text(column)
    scientific = ids.str.fullmatch("[0-9](?:[.,][0-9]+[eE][+]?|[eE][+])[0-9][0-9]?")
    if scientific.any():
        numbers = [Decimal(text.replace(",", ".")) for text in ids[scientific]]
        rounded = scientific.copy()
        rounded[scientific] = [number.as_tuple().exponent > 0 for number in numbers]  # type: ignore[operator]
        table.refuse(
            column,
            rounded,
            "is an id that a spreadsheet has rounded, so its digits are lost. "
            "Use the original file, or import the column as text",
        )
        ids[scientific] = [str(int(number)) for number in numbers]
    return ids


def plain_ids(table: Table, column: str) -> pd.Series:
    """Read a column of zone ids in their plain spelling.

    A summary level (1500000US, or Census Reporter's 15000US), a ".0", and a spreadsheet's quotes and
    separators are removed. NHGIS's GISJOIN becomes the Census Bureau's id.
    """
    ids = whole_ids(table, column)
    if ids.str.fullmatch("[0-9]+").all():
        return ids
    # A national file mixes tracts (140) and block groups (150) with areas whose codes could pass for theirs.
    small = "1[45]000(?:00)?US"
    level = small if ids.str.match(small).any() else "[0-9]{5,7}US"
    ids = ids.str.replace("^G([0-9]{2})0([0-9]{3})0([0-9]{6,10})$", r"\1\2\3", regex=True)
    ids = ids.str.normalize("NFKC").str.replace(
        f"""^(?:{level}|'|=")?([0-9]+)(?:[.,]0|")?$""", r"\1", regex=True
    )
    in_thousands = ids.str.fullmatch("[0-9]{1,3}(?:[., ][0-9]{3}){3}")
    return ids.mask(in_thousands, ids.str.replace("[., ]", "", regex=True))


def ids_from_parts(table: Table) -> pd.Series | None:
    """Join the columns of state, county, tract and perhaps block group into ids. None if there are none."""
    parts = [(table.find(*names), digits) for names, digits in ID_PARTS.items()]
    if any(column is None for column, _ in parts[:3]):
        return None
    first, *others = (plain_ids(table, column).str.zfill(digits) for column, digits in parts if column)
    if len(others) == 2 and (others[1].str.len() >= TRACT_DIGITS - 1).all():
        return others[1]  # the column of tracts holds whole ids already
    return first.str.cat(others)


def among(ids: pd.Series, others: pd.Series) -> pd.Series:
    """Tell which ids are among the others: `ids.isin(others)`, but many times faster."""
    wanted = pa.array(others.dropna().astype(TEXT))
    return pd.Series(pc.is_in(pa.array(ids.astype(TEXT)), wanted).to_numpy(zero_copy_only=False), ids.index)


def match_ids(ids: Iterable[Any], known: pd.Series) -> pd.Series:
    """Spell each id as `known` does, leading zeros aside. An id that matches none is only tidied."""
    given = ids if isinstance(ids, pd.Series) else pd.Series(list(ids))
    codes, distinct = pd.factorize(given, use_na_sentinel=False)
    rows = pd.Series(codes).drop_duplicates().index.to_numpy() + 1
    tidy = plain_ids(Table("the table", pd.DataFrame({"id": distinct}), rows), "id")
    spellings = known.drop_duplicates()
    if (strange := ~among(tidy, spellings)).any():
        by_digits = spellings.set_axis(spellings.str.lstrip("0"))
        by_digits = by_digits[~by_digits.index.duplicated(keep=False)]
        tidy[strange] = tidy[strange].str.lstrip("0").map(by_digits).astype(TEXT).fillna(tidy[strange])
    return tidy.iloc[codes].set_axis(given.index)


def in_united_states(latitude: float, longitude: float) -> bool:
    """Tell whether a point, in degrees, is in the rough box around the United States."""
    return 17 < latitude < 72 and longitude < -64


def with_state_zero(ids: pd.Series, latitude: float, longitude: float) -> pd.Series:
    """Give US ids back the zero that every file has lost.

    Only the location tells a block group that lost its zero from a tract of another state.
    """
    for starts, (west, south, east, north) in _ZERO_STATES.items():
        if west < longitude < east and south < latitude < north:
            return ids.mask(ids.str.fullmatch("[0-9]{10,11}") & ids.str.startswith(starts), "0" + ids)
    return ids
