"""How well day models' residents fit the census and real commutes, in New York, Buffalo and Leeds.

python benchmarks/people.py
"""

import time
from dataclasses import replace

import numpy as np
import pandas as pd
from measuring import CITIES, new_york, real_city

from mesa_tima.geometry import haversine_km
from mesa_tima.population import day_points, synthesise


def cpc(a, b):
    """Return the common part of two tables of flows, each as shares."""
    a, b = (flows / flows.sum() for flows in a.align(b, fill_value=0))
    return np.minimum(a, b).sum()


def commute_scores(city, folder, **size):
    """Compare commutes between New York's neighbourhoods, or between the other cities' zones."""
    observed = pd.read_csv(folder / "commutes.csv.gz", dtype=str).iloc[:, :3]
    observed = observed.set_axis(["home", "work", "n"], axis=1).astype({"n": float})
    people, points = synthesise(city, **size), day_points(city)
    rows = people.work >= 0
    tract = city.zones["tract"].to_numpy()
    home, work = (points.iloc[ends[rows]] for ends in (people.home, people.work))
    made = pd.DataFrame(
        {
            "home": tract[home["zone"].cat.codes],
            "work": tract[work["zone"].cat.codes],
            "n": people.residents["weight"][rows].to_numpy(),
        }
    )
    made = made[made["home"].isin(observed["home"].unique())]
    area = pd.Series(tract, tract)
    if folder.name == "nyc":
        zones = pd.read_parquet(folder / "zones.parquet", columns=["GEOID", "neighborhood"])
        area = zones.groupby(zones["GEOID"].str[:11])["neighborhood"].first()
    flows = [
        t.groupby([t["home"].map(area), t["work"].map(area)], observed=True)["n"].sum()
        for t in (made, observed)
    ]
    km = haversine_km(*(ends[axis] for ends in (home, work) for axis in ("latitude", "longitude")))
    return {"CPC": cpc(*flows), "median km": np.median(km), "longest km": km.max()}


def fit_scores(city, **size):
    """Return the shares of people misplaced by age, and of households by size, against the city's tables."""
    began = time.process_time()
    residents = synthesise(city, **size).residents
    scores = {"residents": len(residents), "CPU s": time.process_time() - began}
    zone, weight = residents["home_zone"].cat.codes.to_numpy(np.intp), residents["weight"].to_numpy()
    # Five-year bands, or the census's own where those are wider.
    edges = city.ages.lower_years
    kept = np.flatnonzero(edges % 5 == 0) if len(edges) > 10 else np.arange(len(edges))
    census = np.add.reduceat(city.ages.counts.sum(axis=1), kept, axis=1)
    census *= (city.zones["population"].to_numpy() / np.maximum(census.sum(axis=1), 1e-9))[:, None]
    band = np.digitize(residents["age_years"], edges[kept]) - 1
    gap = np.bincount(zone * len(kept) + band, weight, census.size).reshape(census.shape) - census
    scores["ages, city %"] = 50 * np.abs(gap.sum(axis=0)).sum() / census.sum()
    scores["ages, by zone %"] = 50 * np.abs(gap).sum() / census.sum()
    is_head = (residents["household"] == residents["resident"]) & ~residents["group_quarters"]
    scores["households"] = weight[is_head].sum()
    scores["alone %"] = (
        100 * weight[is_head & (residents["household_size"] == 1)].sum() / scores["households"]
    )
    scores["workers"] = weight[residents["workplace"].notna()].sum()
    if city.households is not None:
        found = np.bincount(zone[is_head], weight[is_head], len(census))
        wanted = city.households["households"]
        scores["households, error by zone %"] = 100 * (found - wanted).abs().sum() / wanted.sum()
    return scores


def main(data):
    fits, commutes = {}, {}
    for name in CITIES:
        city = real_city(name)
        fits[name, "10 a zone"] = fit_scores(city, residents_per_zone=10)
        fits[name, "a tenth"] = fit_scores(city, sample=0.1)
        fits[name, "everyone"] = fit_scores(city, sample=1)
        size = {"residents_per_zone": 300} if name == "nyc" else {"sample": 0.5}
        commutes[name, "with jobs"] = commute_scores(city, data / name, **size)
        commutes[name, "places alone"] = commute_scores(
            replace(city, jobs=None, schools=None), data / name, **size
        )
    for table in (fits, commutes):
        print(pd.DataFrame(table).T.round(3).to_string(), end="\n\n")


if __name__ == "__main__":
    main(new_york().parent)
