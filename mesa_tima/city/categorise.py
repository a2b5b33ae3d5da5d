"""From a source's own labels to the six categories. The mappings are the CSV files in `categories/`."""

import functools
import re
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mesa_tima.errors import TimaError
from mesa_tima.files.tables import TEXT, Source, Table, column_key, read_table
from mesa_tima.vocabulary import CATEGORIES

MAPPINGS = Path(__file__).with_name("categories")
NO_DESTINATION = "none"

NAICS = ("naics_code", "naics")
OSM_KEYS = (
    *("amenity", "shop", "healthcare", "tourism", "leisure", "office", "craft"),
    *("public_transport", "railway", "aeroway"),
)
WORDED = (
    "category",
    *("taxonomy", "taxonomy.hierarchy", "taxonomy.primary", "basic_category"),  # Overture
    *("categories", "categories.primary"),  # Overture's older releases
    *("fsq_category_labels", "category_labels", "category_name", "venue_category", "venue_category_name"),
    *("main_category", "primary_category", "top_category", "fclass", "kind"),
)
LABEL_COLUMNS = (*NAICS, *OSM_KEYS, *WORDED)
_OSM = set(map(column_key, OSM_KEYS))
_NAICS = set(map(column_key, NAICS))


def categorise(table: Table, overrides: Source | None) -> pd.DataFrame:
    """Each place's `category`, the `label` that decided it, and whether that label is `mapped`."""
    columns = list(dict.fromkeys(filter(None, map(table.find, LABEL_COLUMNS))))
    if not columns:
        raise TimaError(
            f"{table.name} has no column that tells what each place is. Add naics_code or category "
            f"({', '.join(CATEGORIES)}), or keep the columns of OpenStreetMap, Overture or Foursquare."
        )
    mappings = [shipped_mapping()] if overrides is None else [read_mapping(overrides), shipped_mapping()]
    labels = pd.DataFrame({column_key(column): _labels(table, column) for column in columns}).fillna("")
    kind = labels.groupby(list(labels), sort=False).ngroup().to_numpy()
    kinds = labels.iloc[np.unique(kind, return_index=True)[1]].to_dict("records")
    decided = pd.DataFrame([_decide(row, mappings) for row in kinds], columns=["category", "label", "mapped"])
    return decided.iloc[kind].reset_index(drop=True)


def _labels(table: Table, column: str) -> pd.Series:
    cells = table.frame[column]
    return cells.map(_flatten).astype(TEXT) if cells.dtype == object else table.text(column)


def _flatten(cell: Any) -> Any:
    """Overture's nested categories and Foursquare's lists, as one path from the general to the specific."""
    if isinstance(cell, dict):
        hierarchy = cell.get("hierarchy")
        return " > ".join(hierarchy) if hierarchy is not None and len(hierarchy) else cell.get("primary")
    if isinstance(cell, list | np.ndarray):
        return _flatten(cell[0]) if len(cell) else None
    return cell


def _decide(labels: dict[str, str], mappings: list[dict[str, str]]) -> tuple[str, str, bool]:
    given = {column: label.strip() for column, label in labels.items() if label.strip() not in ("", "no")}
    if _key(given.get("category", "")) in CATEGORIES:
        given = {"category": given["category"]}  # the user has decided already
    shown = {
        column: f"{column}={label}" if column in _OSM or label.isdigit() else label
        for column, label in given.items()
    }
    for mapping in mappings:
        found = {column: _look_up(column, label, mapping) for column, label in given.items()}
        found = {column: category for column, category in found.items() if category}
        # Of OpenStreetMap's tags, any may make a destination: a shop with a cash machine is a shop.
        for column in sorted(found, key=lambda column: column in _OSM and found[column] == NO_DESTINATION):
            return found[column], shown[column], True
    if not given and set(labels) <= _OSM:
        return NO_DESTINATION, "no tag of a place", True
    return "other", next(iter(shown.values()), "no label")[:60], False


def _look_up(column: str, label: str, mapping: dict[str, str]) -> str:
    """The category of the most specific part of a label that the mapping has, or ""."""
    words: list[str] = []
    if column in _OSM:
        keys = [_key(f"{column}={value}") for value in (*label.split(";"), "*")]
    elif code := re.match(r"\d{2,6}(?!\w)", label):
        keys = [code[0][:digits] for digits in range(len(code[0]), 1, -1)]
        if column not in _NAICS:  # another scheme's code, which only the user can map
            keys = [] if mapping is shipped_mapping() else keys[:1]
    else:
        path = [_key(step) for step in _first_path(label).split(">")]
        tags = [f"{tag}={path[-1]}" for tag in ("amenity", "shop", "leisure", "tourism")]
        keys, words = [_key(label), *reversed(path), *tags], path[-1].split()
    # A word can suggest a category, but never drop a place: a "car parking shop" is no car park.
    endings = [" ".join(words[start:]) for start in range(1, len(words))]
    guesses = [*endings, *(form for word in reversed(words) for form in (word, word.removesuffix("s")))]
    keys += [guess for guess in guesses if mapping.get(guess) != NO_DESTINATION]
    return next((mapping[key] for key in keys if key in mapping), "")


def _first_path(label: str) -> str:
    """The main label of a list or a record that was saved as text."""
    if hierarchy := re.search(r"hierarchy\W+\[(.*?)\]", label, re.DOTALL):
        return hierarchy[1].replace(",", ">")
    if primary := re.search(r"^\{.*?primary\W+(\w+)", label, re.DOTALL):
        return primary[1]
    return re.split(r"""['"],|['"] ['"]|, (?=[A-Z][\w ]+ > )""", label)[0]


def _key(label: str) -> str:
    """A label without its case, accents and punctuation."""
    plain = re.sub(
        "[\u0300-\u036f'’]", "", unicodedata.normalize("NFKD", label.lower().replace("&", " and "))
    )
    return " ".join(re.findall(r"[^\W_]+|[=*>]", plain)).replace(" = ", "=")


def read_mapping(source: Source) -> dict[str, str]:
    table = read_table(source)
    value, category = table.require("value"), table.require("category")
    values, categories = table.text(value), table.text(category).str.lower()
    table.refuse(value, values.isna(), "is not a label")
    allowed = [*CATEGORIES, NO_DESTINATION]
    table.refuse(category, ~categories.isin(allowed), f"is not one of {', '.join(allowed)}")
    return dict(zip(map(_key, values), categories, strict=True))


@functools.cache
def shipped_mapping() -> dict[str, str]:
    mapping = {category: category for category in CATEGORIES}
    for path in sorted(MAPPINGS.glob("*.csv")):
        mapping |= read_mapping(path)
    return mapping
