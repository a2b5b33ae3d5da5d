"""Finding the people and the places to which an effect applies."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.city import City
from mesa_tima.errors import TimaError
from mesa_tima.population import persona_counts
from mesa_tima.scenarios.effects import Change, Closure, age_range_years, unknown_word
from mesa_tima.vocabulary import AGES

Mask = NDArray[np.bool_]


def people_matched(change: Change, people: pd.DataFrame) -> Mask:
    """Tell which rows of a population a change applies to."""
    matches = _in_area(people["home_zone"], change.area)
    for name in ("income", "industry"):
        if values := getattr(change, name):
            matches &= people[name].isin(values).to_numpy()
    if change.age:
        matches &= np.any([_of_age(people, words) for words in change.age], axis=0)
    return matches


def _of_age(people: pd.DataFrame, words: str) -> Mask:
    if words in AGES:
        return (people["age"] == words).to_numpy()
    if "age_years" not in people:
        raise TimaError(f"a step model knows no ages in years, and {unknown_word(words, AGES)}")
    return people["age_years"].between(*age_range_years(words)).fillna(False).to_numpy(bool)


def places_matched(closure: Closure, places: pd.DataFrame) -> Mask:
    """Tell which places a closure applies to.

    Args:
        closure: The closure.
        places: A table with `zone` and `category`. Without `kind` or `id`, a condition on those matches none.
    """
    matches = _in_area(places["zone"], closure.area)
    for name in ("category", "kind", "id"):
        if values := getattr(closure, name):
            matches &= places[name].isin(values).to_numpy() if name in places else False
    return matches


def _in_area(zones: pd.Series, prefixes: tuple[str, ...] | None) -> Mask:
    if not prefixes:
        return np.ones(len(zones), bool)
    codes = zones.astype("category").array
    return np.append(codes.categories.str.startswith(prefixes), False)[codes.codes]


def check_area(prefixes: tuple[str, ...] | None, city: City) -> None:
    """Refuse an area in which the city has no zone."""
    ids = city.zones["zone"]
    for prefix in prefixes or ():
        if not ids.str.startswith(prefix).any():
            raise TimaError(f"no zone's id begins with {prefix!r}. They run from {ids.min()} to {ids.max()}.")


def check_people(change: Change, city: City, population: pd.DataFrame, is_whole: bool) -> None:
    """Refuse a change that applies to nobody.

    Args:
        change: The change.
        city: The city.
        population: The model's residents.
        is_whole: Whether those are from the whole city. A part of a split run may well have nobody of a
            group, so then the census decides.
    """
    for name in ("age", "income", "industry"):
        if getattr(change, name) and population[name].isna().all():
            raise TimaError(f"it matches nobody, since the {name} of {city.name}'s residents is not known.")
    if people_matched(change, population).any():
        return
    if not is_whole:
        census = persona_counts(city)
        unknown = [name for name in ("age", "income", "industry") if census[name].isna().all()]
        if not set(change.age or ()) <= set(AGES):
            unknown.append("age")
        if people_matched(change.model_copy(update=dict.fromkeys(unknown)), census).any():
            return
    raise TimaError("it matches nobody among the residents.")


def check_places(closure: Closure, city: City, places: pd.DataFrame) -> None:
    """Refuse a closure with an unknown id, or one that applies to none of `places`."""
    if closure.id and (unknown := set(closure.id) - set(places["id"])):
        raise TimaError(f"{city.name} has no place with the id {min(unknown)!r}.")
    if not places_matched(closure, places).any():
        raise TimaError(f"it matches no place of {city.name}.")
