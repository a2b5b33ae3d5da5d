"""Real profiles that users bring for the people of their trajectories."""

import numpy as np
import pandas as pd

from mesa_tima.arrays import Rows
from mesa_tima.city import City
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import Source, Table, read_table
from mesa_tima.files.tables.table import NO_NUMBER
from mesa_tima.observed.individuals import HOME, PERSON, stated_homes
from mesa_tima.observed.matching import dropped
from mesa_tima.observed.timed.checkins import person_rows
from mesa_tima.vocabulary import NOT_EMPLOYED, PERSONA

COLUMNS = {
    "sex": ("sex", "gender"),
    "age": ("age", "age_group", "age_years"),
    "race": ("race",),
    "industry": ("industry", "sector"),
    "income": ("income", "income_level", "household_income"),
    "education": ("education", "education_level"),
    "home_zone": HOME,
}
_LEVELS = {"low": "lower", "medium": "middle|mid", "high": "higher|upper"}
# Patterns for other spellings of each value, after `_plain`.
SPELLINGS = {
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


def read_profiles(source: Source, ids: pd.Index, city: City, notes: list[str]) -> pd.DataFrame:
    """A row for each of `ids`, with the code of each attribute and the home zone: -1 where none is given."""
    table = read_table(source, (*PERSON, "id", *(name for names in COLUMNS.values() for name in names)))
    who = table.require(*PERSON, "id")
    columns = {name: column for name, aliases in COLUMNS.items() if (column := table.find(*aliases))}
    if not columns:
        table.require(*COLUMNS)
    row, own_ids = person_rows(table, who)
    codes = pd.DataFrame({name: _codes(table, column, name, city) for name, column in columns.items()})
    is_new = ~codes.assign(row=row).duplicated().to_numpy()
    table.refuse(who, is_new & pd.Series(row).duplicated(), "is there twice, with another profile")
    codes = codes[is_new].set_axis(own_ids[row[is_new]])
    if not (n_found := int((ids.get_indexer(own_ids) >= 0).sum())):
        raise TimaError(f"{table.name}, column {who}: no id is one of the trajectories', such as {ids[0]!r}.")
    notes += dropped({"of people without trajectories": len(own_ids) - n_found}, "profiles")
    notes.append(f"Profiles give {', '.join(columns)} for {n_found:,} of {len(ids):,} people.")
    return codes.reindex(index=ids, columns=list(COLUMNS), fill_value=-1).reset_index(drop=True)


def _plain(text: pd.Series) -> pd.Series:
    text = text.str.lower().str.rstrip(".").str.replace("&", " and ").str.replace(r"[\s_]+", " ", regex=True)
    text = text.str.replace(" ?[-–] ?", "-", regex=True)
    return text.mask(text.isin([*NO_NUMBER, "unknown"]))


def _codes(table: Table, column: str, name: str, city: City) -> Rows:
    if name == "home_zone":
        home = stated_homes(table, column, city, table.name, min_match=0)
        table.refuse(column, (home < 0) & table.text(column).notna(), f"is not a zone of {city.name}")
        return home
    values, text = PERSONA[name], _plain(table.text(column))
    codes = pd.Index(values).get_indexer(text)
    for value, pattern in SPELLINGS[name].items():
        codes[text.str.fullmatch(pattern).to_numpy(bool)] = values.index(value)
    is_number = text.str.fullmatch(r"[0-9][0-9.,' ]*(?:e\+?[0-9]+)?").to_numpy(bool)
    if name == "age":
        years = table.take(is_number).numbers(column)
        codes[is_number] = np.where(years <= MAX_AGE_YEARS, np.digitize(years, AGE_EDGES_YEARS), -1)
        # A band such as 25-34 is known if it lies within one group.
        band = text.str.extract(r"^(\d+)(?:(?:-| to )(\d+)|\+)$").astype(float)
        first, last = (np.digitize(band[end].fillna(MAX_AGE_YEARS), AGE_EDGES_YEARS) for end in band)
        codes = np.where(band[0].notna() & (first == last), first, codes)
    elif name == "income" and city.zones["median_income"].notna().any():
        amount = table.take(is_number).numbers(column, whole=True)
        tops = city.zones.groupby("income", observed=False)["median_income"].max().ffill().to_numpy()[:-1]
        if len(amount) and amount.max() >= MIN_TOP_INCOME:
            codes[is_number] = np.digitize(amount, tops, right=True)
    number = {"age": "an age in years or ", "income": "a yearly income or "}.get(name, "")
    table.refuse(column, text.notna() & (codes < 0), f"is not {number}one of: {', '.join(values)}")
    return codes
