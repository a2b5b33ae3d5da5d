"""Deciding each place's kind and category from the columns that its source has."""

import difflib
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mesa_tima.city import labels as rules
from mesa_tima.city.kinds import GENERIC_KINDS, KINDS
from mesa_tima.city.labels import CATEGORY_OF_KIND, NO_DESTINATION, OSM_KEYS, Match, label_key
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import TEXT, Source, Table, read_table
from mesa_tima.vocabulary import CATEGORIES

NAICS = ("naics_code", "naics")
WORDED = (
    "category",
    *("taxonomy", "taxonomy.hierarchy", "hierarchy", "taxonomy.primary", "basic_category"),  # Overture
    *("categories", "categories.primary"),  # Overture's older releases
    *("fsq_category_labels", "category_labels", "category_name", "venue_category", "venue_category_name"),
    *("main_category", "primary_category", "sub_category", "top_category", "fclass", "kind"),
)
LABEL_COLUMNS = (*NAICS, *OSM_KEYS, *WORDED)
NO_LABEL = "no label"
SCHOOLS = ("school", "primary_school", "middle_school", "secondary_school", "high_school")


class _Decision(NamedTuple):
    category: str
    kind: str
    label: str
    mapped: bool = True


def categorise(table: Table, overrides: Source | None) -> pd.DataFrame:
    """Decide what each row of a table of places is.

    Args:
        table: Places, with at least one of `LABEL_COLUMNS`.
        overrides: The user's own rules, as `read_mapping` takes them.

    Returns:
        A row for each place: its `category` and `kind`, which are `NO_DESTINATION` for a bench and the like,
        the `label` that decided the category, and whether any rule `mapped` that label.
    """
    columns = {name: column for name in LABEL_COLUMNS if (column := table.find(name))}
    if not columns:
        raise TimaError(
            f"{table.name} has no column that tells what each place is. Add kind, naics_code or category "
            f"({', '.join(CATEGORIES)}), or keep the columns of OpenStreetMap, Overture or Foursquare."
        )
    user_rules = {} if overrides is None else read_mapping(overrides)
    labels = pd.DataFrame({name: _labels(table, column) for name, column in columns.items()}).fillna("")
    group = labels.groupby(list(labels), sort=False).ngroup().to_numpy()
    distinct = labels.iloc[np.unique(group, return_index=True)[1]].to_dict("records")
    decided = pd.DataFrame([_decide(row, user_rules) for row in distinct], columns=list(_Decision._fields))
    return decided.iloc[group].reset_index(drop=True)


def find_kinds(label: str) -> tuple[str, ...]:
    """Return the kinds of place that a user means by a label.

    Args:
        label: A kind, or any source's spelling of one: "Grocery Store", "amenity=pub" or "445110".

    Returns:
        One kind, or several for "school" and for a NAICS prefix. The first is the most general.

    Raises:
        TimaError: If the label stands for no kind. The message suggests the nearest.
    """
    label, known = str(label).strip(), rules.shipped_rules()
    key = label_key(label)
    if key.replace(" ", "_") in GENERIC_KINDS.values():
        return (known[key],)
    if key.isdigit() and (matches := rules.naics_matches(key)):
        below = [kind for code, kind in known.items() if code.isdigit() and code.startswith(key)]
        return tuple(dict.fromkeys([matches[0].kind, *below]))
    vague = (*GENERIC_KINDS.values(), NO_DESTINATION)
    phrases = [phrase for phrase, kind in known.items() if kind not in vague and "=" not in phrase]
    matches = rules.word_matches(label)
    # Guessing would read the misspelt "secondry school" as any school.
    if matches and not (matches[0].is_guess and difflib.get_close_matches(key, phrases, 1, 0.88)):
        kind = rules.best_kind(matches, CATEGORY_OF_KIND[matches[0].kind], allow_other_category=False)
        if kind:
            return SCHOOLS if kind == "school" else (kind,)
    nearest = dict.fromkeys(known[phrase] for phrase in difflib.get_close_matches(key, phrases, 3))
    advice = (
        f"Did you mean {' or '.join(nearest)}?" if nearest else f"The kinds are {', '.join(KINDS.index)}."
    )
    raise TimaError(f"{label!r} is not a kind of place. {advice}")


def read_mapping(source: Source) -> dict[str, str]:
    """Read a user's own rules: a table of `value`, and of `category` or `kind`.

    Returns:
        For each value's `label_key`, a category, a kind or `NO_DESTINATION`.
    """
    table = read_table(source)
    value, target = table.require("value"), table.require("category", "kind")
    values = table.text(value)
    table.refuse(value, values.isna(), "is not a label")
    targets = table.text(target).str.lower().str.replace(" ", "_")
    allowed = [*CATEGORIES, NO_DESTINATION]
    problem = f"is not one of {', '.join(allowed)}, or a kind of place such as supermarket"
    table.refuse(target, ~targets.isin([*allowed, *KINDS.index]), problem)
    return dict(zip(map(label_key, values), targets, strict=True))


def _labels(table: Table, column: str) -> pd.Series:
    cells = table.frame[column]
    if column.endswith("hierarchy"):  # a list of the steps of one path, or that list as text
        steps = cells.map(lambda cell: ",".join(cell) if isinstance(cell, list | np.ndarray) else cell)
        return steps.astype(TEXT).str.replace(r""",|['"]\s+['"]""", ">", regex=True)
    return cells.map(_flatten).astype(TEXT) if cells.dtype == object else table.text(column)


def _flatten(cell: Any) -> Any:
    """Turn Overture's nested categories and Foursquare's lists into one path, from general to specific."""
    if isinstance(cell, dict):
        hierarchy = cell.get("hierarchy")
        return " > ".join(hierarchy) if hierarchy is not None and len(hierarchy) else cell.get("primary")
    if isinstance(cell, list | np.ndarray):
        return _flatten(cell[0]) if len(cell) else None
    return cell


def _decide(labels: dict[str, str], user_rules: dict[str, str]) -> _Decision:
    given = {column: label.strip() for column, label in labels.items() if label.strip() not in ("", "no")}
    shown = {
        column: f"{column}={label}" if column in OSM_KEYS or label.isdigit() else label
        for column, label in given.items()
    }
    matches = {column: found for column, label in given.items() if (found := _matches(column, label))}
    overridden = {
        column: target for column, label in given.items() if (target := _override(column, label, user_rules))
    }
    if (stated := label_key(given.get("category", ""))) in CATEGORIES:
        overridden = {"category": overridden.get("category", stated)}
        del matches["category"]
    # A NAICS code has the category of its sector, which is its last match.
    targets = overridden or {
        column: found[-1 if column in NAICS else 0].kind for column, found in matches.items()
    }
    if not targets:
        if not given and set(labels) <= set(OSM_KEYS):
            return _Decision(NO_DESTINATION, NO_DESTINATION, "no tag of a place")
        return _Decision("other", GENERIC_KINDS["other"], next(iter(shown.values()), NO_LABEL)[:60], False)

    # Of OpenStreetMap's tags, any may make a destination: a shop with a cash machine is a shop.
    column = min(targets, key=lambda column: column in OSM_KEYS and targets[column] == NO_DESTINATION)
    target = targets[column]
    category = CATEGORY_OF_KIND.get(target, target)
    if category == NO_DESTINATION or (overridden and target != category):
        return _Decision(category, target, shown[column])
    is_imposed = bool(overridden) or column in NAICS
    return _Decision(category, _kind(matches, category, is_imposed), shown[column])


def _kind(matches: dict[str, list[Match]], category: str, is_imposed: bool) -> str:
    """Choose a kind from all of a place's columns: `kind` first, and a bare NAICS sector last."""
    candidates, sectors = list(matches.get("kind", [])), []
    for column, found in matches.items():
        if column not in NAICS:
            candidates += found
        elif len(found) > 1:
            candidates.append(found[0])
        else:
            sectors += found
    return (
        rules.best_kind(candidates, category, is_imposed)
        or rules.best_kind(sectors, category, allow_other_category=False)
        or GENERIC_KINDS[category]
    )


def _matches(column: str, label: str) -> list[Match]:
    if column in OSM_KEYS:
        return rules.tag_matches(column, label)
    if rules.code_prefixes(label):  # another scheme's code is one that only the user can map
        return rules.naics_matches(label) if column in NAICS else []
    return rules.word_matches(label)


def _override(column: str, label: str, user_rules: dict[str, str]) -> str | None:
    """Return what the user's rules make of a label, by its most specific part that they list."""
    if not user_rules:
        return None
    if column in OSM_KEYS:
        keys = rules.tag_keys(column, label)
    elif prefixes := rules.code_prefixes(label):
        keys = prefixes if column in NAICS else prefixes[:1]
    else:
        guesses = [key for key in rules.phrase_keys(label) if user_rules.get(key) != NO_DESTINATION]
        keys = [label_key(label), *rules.path_keys(label), *guesses]
    return next((user_rules[key] for key in keys if key in user_rules), None)
