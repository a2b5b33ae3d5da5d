"""The one reader of people that users list, as residents to simulate or as the profiles of trajectories."""

import numpy as np
import pandas as pd

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import Source, Table, read_table
from mesa_tima.files.tables.numbers import NO_NUMBER
from mesa_tima.vocabulary import NOT_EMPLOYED, PERSONA

# The names under which each attribute is found.
PEOPLE_COLUMNS = {
    "sex": ("sex", "gender"),
    "age": ("age_years", "age", "age_group"),
    "race": ("race",),
    "industry": ("industry", "sector"),
    "income": ("income", "income_level", "household_income"),
    "education": ("education", "education_level"),
    "home_zone": ("home_zone", "home_cbg"),
}
# In a list of residents these mean the home too. Beside trajectories they could mean any visited zone.
HOME_COLUMNS = (*PEOPLE_COLUMNS["home_zone"], "zone", "geoid")
_LEVELS = {"low": "lower", "medium": "middle|mid", "high": "higher|upper"}
# Patterns for other spellings of each value, after `plain_text`.
_SPELLINGS = {
    "sex": {"male": "m|man", "female": "f|woman"},
    "age": {"under 18": "<18|0-17|child", "18 to 60": "18-(?:59|60)|adult", "over 60": r">60|60\+|senior"},
    "race": {"black": "(?:black or )?african american", "other": "asian|mixed|multiracial"},
    "industry": {
        NOT_EMPLOYED: "unemployed|not working|retired|student",
        "agriculture and mining": "agriculture|mining",
        "wholesale trade": "wholesale",
        "retail trade": "retail",
        "transport and utilities": "transport|transportation(?: and utilities)?|utilities",
        "finance and real estate": "finance|insurance|real estate",
        "education and health care": "education|health(?: ?care)?",
        "arts and food services": "arts|food services?|hospitality",
        "public administration": "government",
    },
    "income": _LEVELS,
    "education": _LEVELS,
}
AGE_EDGES_YEARS, MAX_AGE_YEARS = (18, 60), 120
MIN_TOP_INCOME = 1000  # a column of smaller numbers holds codes, or thousands
_NUMBER = r"[0-9][0-9.,' ]*(?:e\+?[0-9]+)?"


def read_people(source: Source, *other_columns: str) -> Table:
    """Read the columns of `PEOPLE_COLUMNS`, and these others, from a file or a frame."""
    return read_table(
        source,
        (*other_columns, *HOME_COLUMNS, *(name for names in PEOPLE_COLUMNS.values() for name in names)),
    )


def people_codes(table: Table, city: City) -> pd.DataFrame:
    """Code the attributes that a table of people gives, however it spells them.

    Returns:
        A column for each of `PEOPLE_COLUMNS` that the table has: the value's position in `PERSONA`, or the
        home zone's row in `city.zones`. An empty cell gives -1.
    """
    codes: dict[str, Rows] = {}
    for name, aliases in PEOPLE_COLUMNS.items():
        # An age group fills in where the age in years is empty.
        columns = map(table.find, aliases) if name == "age" else [table.find(*aliases)]
        for column in filter(None, columns):
            found = (
                zone_codes(table, column, city) if name == "home_zone" else _codes(table, column, name, city)
            )
            codes[name] = np.where(codes[name] >= 0, codes[name], found) if name in codes else found
    return pd.DataFrame(codes, pd.RangeIndex(len(table)))


def distinct_cells(table: Table, column: str) -> tuple[Table, Rows]:
    """Return the rows in which each value of a column first stands, and each row's position among them."""
    codes = pd.factorize(table.frame[column], use_na_sentinel=False)[0]
    return table.take(np.diff(np.maximum.accumulate(codes), prepend=-1) > 0), codes


def age_bounds(table: Table, age_codes: Rows) -> tuple[Floats, Floats]:
    """Return the youngest and oldest that each person can be, in years, given their code in `AGES` or -1."""
    edges = np.array([0, *AGE_EDGES_YEARS, MAX_AGE_YEARS + 1], float)
    youngest = np.where(age_codes < 0, 0, edges[age_codes])
    oldest = np.where(age_codes < 0, edges[-1], edges[age_codes + 1]) - 1
    for column in filter(None, map(table.find, PEOPLE_COLUMNS["age"][::-1])):
        cells, position = distinct_cells(table, column)
        first, last = (years[position] for years in _years(cells, column, plain_text(cells.text(column))))
        is_stated = _age_codes(first, last) >= 0
        youngest[is_stated], oldest[is_stated] = first[is_stated], last[is_stated]
    return youngest, oldest


def zone_codes(table: Table, column: str, city: City) -> Rows:
    """Return the row in `city.zones` of each id in a column, or -1 for an empty cell."""
    table, position = distinct_cells(table, column)
    text = table.text(column)
    is_given = text.notna().to_numpy()
    ids, rows = city.match_zone_ids(text[is_given]), np.full(len(text), -1)
    rows[is_given] = city.pois["zone"].cat.categories.get_indexer(ids)
    if (is_wrong := is_given & (rows < 0)).any():
        is_tract = is_wrong.copy()
        is_tract[is_given] &= ids.isin(city.zones["tract"]).to_numpy()
        table.refuse(column, is_tract, "is a tract, but must be one of the city's zones")
        table.refuse(column, is_wrong, f"is not a zone of {city.name}")
    return rows[position]


def as_residents(table: Table, codes: pd.DataFrame, city: City) -> pd.DataFrame:
    """Turn `people_codes` into residents of weight 1, of whom the table's row i is resident i + 1."""
    column = table.require(*HOME_COLUMNS)
    if not len(table):
        raise TimaError("people has nobody to simulate.")
    if "home_zone" not in codes:
        codes = codes.assign(home_zone=zone_codes(table, column, city))
    table.refuse(column, codes["home_zone"] < 0, f"is not a zone of {city.name}")
    residents = pd.DataFrame({"resident": np.arange(1, len(table) + 1), "home_zone": None, "weight": 1.0})
    codes = codes.reindex(columns=list(PEOPLE_COLUMNS), fill_value=-1)
    dtypes = {name: pd.CategoricalDtype(values) for name, values in PERSONA.items()}
    for name, dtype in {"home_zone": city.pois["zone"].dtype, **dtypes}.items():
        residents[name] = pd.Categorical.from_codes(codes[name], dtype=dtype)
    return residents


def plain_text(text: pd.Series) -> pd.Series:
    """Put words in lower case with single spaces, and make those that mean "unknown" missing."""
    text = text.str.lower().str.rstrip(".").str.replace("&", " and ").str.replace(r"[\s_]+", " ", regex=True)
    text = text.str.replace(" ?[-–] ?", "-", regex=True)
    return text.mask(text.isin([*NO_NUMBER, "unknown"]))


def _years(table: Table, column: str, text: pd.Series) -> tuple[Floats, Floats]:
    """Return the first and last year of each age or band of ages, such as 25-34 or 85+, or else NaN."""
    band = text.str.extract(r"^(\d+)(?:(?:-| to )(\d+)|\+)$").astype(float).fillna({1: MAX_AGE_YEARS})
    first, last = band.to_numpy(copy=True).T
    is_number = text.str.fullmatch(_NUMBER).to_numpy(bool)
    first[is_number] = last[is_number] = np.floor(table.take(is_number).numbers(column))
    return first, last


def _age_codes(first: Floats, last: Floats) -> Rows:
    """Return the code in `AGES` of each band that lies within one group, or -1."""
    group = np.digitize(first, AGE_EDGES_YEARS)
    is_known = (first <= last) & (last <= MAX_AGE_YEARS) & (group == np.digitize(last, AGE_EDGES_YEARS))
    return np.where(is_known, group, -1)


def _codes(table: Table, column: str, name: str, city: City) -> Rows:
    table, position = distinct_cells(table, column)
    values, text = PERSONA[name], plain_text(table.text(column))
    codes = pd.Index(values).get_indexer(text)
    for value, pattern in _SPELLINGS[name].items():
        codes[text.str.fullmatch(pattern).to_numpy(bool)] = values.index(value)
    if name == "age":
        codes = np.where(codes >= 0, codes, _age_codes(*_years(table, column, text)))
    elif name == "income" and city.zones["median_income"].notna().any():
        is_number = text.str.fullmatch(_NUMBER).to_numpy(bool)
        amount = table.take(is_number).numbers(column, whole=True)
        tops = city.zones.groupby("income", observed=False)["median_income"].max().ffill().to_numpy()[:-1]
        if len(amount) and amount.max() >= MIN_TOP_INCOME:
            codes[is_number] = np.digitize(amount, tops, right=True)
    number = {"age": "an age in years or ", "income": "a yearly income or "}.get(name, "")
    table.refuse(column, text.notna() & (codes < 0), f"is not {number}one of: {', '.join(values)}")
    return codes[position]
