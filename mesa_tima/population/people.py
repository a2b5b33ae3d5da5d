"""Residents that a user lists, in place of a sample."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from mesa_tima.city import City
from mesa_tima.errors import TimaError
from mesa_tima.vocabulary import PERSONA


def listed_residents(city: City, people: pd.DataFrame, homes: Collection[str] | None = None) -> pd.DataFrame:
    """A population of weight 1, in which row i of `people` is resident i + 1."""
    if not isinstance(people, pd.DataFrame) or "home_zone" not in people:
        raise TimaError("people must be a table with the column home_zone.")
    residents = pd.DataFrame({"resident": np.arange(1, len(people) + 1), "home_zone": None, "weight": 1.0})
    dtypes = {name: pd.CategoricalDtype(values) for name, values in PERSONA.items()}
    for name, dtype in {"home_zone": city.pois["zone"].dtype, **dtypes}.items():
        values = people[name].to_numpy(object) if name in people else np.full(len(people), None)
        codes = dtype.categories.get_indexer(values)
        if (is_wrong := (codes < 0) & (pd.notna(values) | (name == "home_zone"))).any():
            known = f"one of: {', '.join(PERSONA[name])}" if name in PERSONA else f"a zone of {city.name}"
            row = is_wrong.argmax()
            raise TimaError(f"people, column {name}, row {row + 1}: {values[row]!r} is not {known}.")
        residents[name] = pd.Categorical.from_codes(codes, dtype=dtype)
    if homes is not None:
        residents = residents[residents["home_zone"].isin(homes)].reset_index(drop=True)
    if residents.empty:
        raise TimaError("people has nobody to simulate.")
    return residents
