"""Contacts a person by sample size, and their ages against Mistry et al.'s matrices for New York State.

python benchmarks/contacts.py

It writes the table and the picture of docs/contacts.md, and takes 5 GB for all of New York.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from manual import DOCS, markdown, rewrite_blocks
from matplotlib.figure import Figure
from measuring import CITIES, new_york, real_city

import mesa_tima as mt

SETTINGS = ("home", "school", "work", "community")
WEEKDAY = {"n_days": 1, "start_date": "2024-03-05", "rng": 0}
SAMPLES = {"nyc": (0.01, 0.1, 1), "buffalo": (0.01, 0.1, 1), "leeds": (1,)}
PICTURE = DOCS / "images" / "contacts.png"


def published_matrices(data):
    """Return Mistry et al.'s contacts by five-year band, the last being 80 and over, and its people."""
    table = pd.read_parquet(data / "contacts" / "mistry_new_york_state.parquet")
    table = table.assign(
        band=(table["age"] // 5).clip(upper=16),
        contact_band=(table["contact_age"] // 5).clip(upper=16),
        contacts=table["contacts_per_person"] * table["population_of_age"],
    )
    people = table.drop_duplicates("age").groupby("band")["population_of_age"].sum()
    matrices = {
        setting: rows.pivot_table("contacts", "band", "contact_band", "sum").div(people, axis=0)
        for setting, rows in table.groupby("setting")
    }
    return matrices, people


def measure(run, published):
    """Return the first day's contacts a person and their correlations, and its matrices."""
    matrices, band = (
        mt.Contacts(run).matrices(0),
        (run.population["age_years"].to_numpy(int) // 5).clip(max=16),
    )
    figures = per_person(matrices, np.bincount(band, minlength=17))
    for name in ("home", "school", "work"):
        figures[f"r at {name}"] = (
            f"{np.corrcoef(np.ravel(matrices[name]), np.ravel(published[name]))[0, 1]:.2f}"
        )
    return figures, matrices


def per_person(matrices, people):
    """Write the mean contacts in all and in each setting, given the people of each band."""
    means = {name: np.average(matrices[name].sum(axis=1), weights=people) for name in SETTINGS}
    return {name.capitalize(): f"{mean:.1f}" for name, mean in ({"all": sum(means.values())} | means).items()}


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


def main(scratch):
    (published, people), rows = published_matrices(new_york().parent), {}
    for name, samples in SAMPLES.items():
        city = real_city(name)
        for sample in samples:
            run = mt.days.simulate_days(city, out=scratch / "run", overwrite=True, sample=sample, **WEEKDAY)
            rows[f"{CITIES[name]}, {sample:.0%}"], matrices = measure(run, published)
            if (name, sample) == ("nyc", 0.1):
                draw(matrices, published)
    rows["Mistry et al."] = per_person(published, people)
    rewrite_blocks("contacts.md", {"contacts": markdown(pd.DataFrame(rows).T, "City and sample")})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
