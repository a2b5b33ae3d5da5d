"""Contacts a person by sample size, and their ages against Mistry et al.'s matrices for New York State.

python benchmarks/contacts.py [RUN]

RUN is a weekday of everyone, from `mesa-tima days run nyc --sample 1 --days 1 --start-date 2024-03-05`.
It also draws docs/images/contacts.png.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from measuring import new_york
from people import real_city

import mesa_tima as mt

WEEKDAY = {"n_days": 1, "start_date": "2024-03-05", "rng": 0}
PICTURE = Path(__file__).parents[1] / "docs" / "images" / "contacts.png"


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


def measure(run, published):
    """Return the first day's contacts a person and their correlations, and its matrices."""
    matrices, band = run.contacts.matrices(0), (run.population["age_years"].to_numpy(int) // 5).clip(max=16)
    figures = {name: matrix.sum(axis=1).to_numpy()[band].mean() for name, matrix in matrices.items()}
    figures = {"residents": len(band), "all": sum(figures.values())} | figures
    for name, matrix in matrices.items():
        figures[f"r {name}"] = np.corrcoef(np.ravel(matrix), np.ravel(published[name]))[0, 1]
    return figures, matrices


def draw(matrices, published):
    """Draw our matrices above the published ones."""
    figure = Figure(figsize=(9.5, 4.4), layout="constrained")
    rows = figure.subplots(2, len(matrices), sharex=True, sharey=True)
    for axes, source, shown in zip(rows, ("mesa-tima", "Mistry et al."), (matrices, published), strict=True):
        for axis, setting in zip(axes, matrices, strict=True):
            image = axis.imshow(shown[setting].T, origin="lower", extent=(0, 85, 0, 85), vmin=0, cmap="Blues")
            axis.set_title(f"{source}: {setting}", fontsize=10)
            figure.colorbar(image, shrink=0.85)
    figure.supxlabel("Age in years. Colours are contacts a person and day.", fontsize=10)
    figure.supylabel("Contact's age in years", fontsize=10)
    figure.savefig(PICTURE, dpi=90)


def main(data, run_of_everyone=None):
    published, rows = published_matrices(data), {}
    cases = {
        "New York": (real_city(data, "nyc"), (0.01, 0.1)),
        "Buffalo": (real_city(data, "buffalo"), (0.01, 0.1, 1)),
        "Leeds": (real_city(data, "leeds"), (0.01, 0.1, 1)),
    }
    for name, (city, samples) in cases.items():
        for sample in samples:
            model = mt.days.ClockedTIMA(city, sample=sample, **WEEKDAY)
            model.run_model()
            rows[name, sample], matrices = measure(model, published)
        if name == "New York":
            draw(matrices, published)
    if run_of_everyone:
        rows["New York", 1], _ = measure(mt.Run.load(run_of_everyone), published)
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    main(new_york().parent, *sys.argv[1:])
