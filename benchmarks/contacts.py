"""Contacts a person by sample size, and their ages against Mistry et al.'s matrices for New York State.

python benchmarks/contacts.py
"""

import numpy as np
import pandas as pd
from measuring import new_york
from people import real_city

import mesa_tima as mt

WEEKDAY = {"n_days": 1, "start_date": "2024-03-05", "rng": 0}


def published_matrices(data):
    """Return Mistry et al.'s contacts a person by five-year band, with 80 and over as the last."""
    table = pd.read_parquet(data / "contacts" / "mistry_new_york_state.parquet")
    table = table.assign(
        band=(table["age"] // 5).clip(upper=16),
        contact_band=(table["contact_age"] // 5).clip(upper=16),
        contacts=table["contacts_per_person"] * table["population_of_age"],
    )
    people = table.drop_duplicates("age").groupby("band")["population_of_age"].sum()
    return {
        setting: rows.pivot_table("contacts", "band", "contact_band", "sum").div(people, axis=0)
        for setting, rows in table.groupby("setting")
    }


def measure(city, sample, published):
    model = mt.days.ClockedTIMA(city, sample=sample, **WEEKDAY)
    model.run_model()
    a, _b, setting, _ = model.contacts.of_day(0)
    n_people, matrices = len(model.population), model.contacts.matrices()
    figures = {"residents": n_people, "all": 2 * len(a) / n_people}
    figures |= dict(zip(matrices, 2 * np.bincount(setting) / n_people, strict=True))
    for name, matrix in matrices.items():
        figures[f"r {name}"] = np.corrcoef(np.ravel(matrix), np.ravel(published[name]))[0, 1]
    return figures


def main(data):
    published, rows = published_matrices(data), {}
    nyc = real_city(data, "nyc")
    cases = {
        "New York": (nyc, (0.01, 0.1)),
        "Brooklyn": (nyc.within("36047"), (0.01, 0.1, 1)),
        "Buffalo": (real_city(data, "buffalo"), (0.01, 0.1, 1)),
        "Leeds": (real_city(data, "leeds"), (0.01, 0.1, 1)),
    }
    for name, (city, samples) in cases.items():
        rows |= {(name, sample): measure(city, sample, published) for sample in samples}
    print(pd.DataFrame(rows).T.round(2).to_string())


if __name__ == "__main__":
    main(new_york().parent)
