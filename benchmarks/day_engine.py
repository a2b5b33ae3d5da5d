"""Trips per CPU second of TIMA with a clock, beside fastmob's Ditras on the same places.

python benchmarks/day_engine.py

It writes a table of docs/speed.md, and needs the `benchmarks` extra.
"""

import gc
import os
import statistics
import time

import pandas as pd
from fastmob.core import Locations
from fastmob.models import Ditras, MarkovDiaryGenerator
from manual import markdown, rewrite_blocks
from measuring import new_york, real_city

import mesa_tima as mt


def ours(city, repeats=5, **settings):
    """Return the median trips per CPU second of `run_model()` and `stays`."""
    rates = []
    for seed in range(repeats):
        gc.collect()
        model = mt.days.ClockedTIMA(city, rng=seed, **settings)
        start = time.process_time()
        model.run_model()
        rates.append((len(model.stays) - len(model.population)) / (time.process_time() - start))
        del model
    return statistics.median(rates)


def ditras(city, checkins):
    """Return its best trips per CPU second over several population sizes, over a week."""
    visits = pd.read_csv(checkins, parse_dates=["local_time"])
    visits = visits.rename(columns={"user": "uid", "local_time": "datetime", "venue_id": "location"})
    diaries = MarkovDiaryGenerator()
    diaries.fit(visits.sort_values(["uid", "datetime"]), visits["uid"].nunique())
    relevance = city.zones.population.to_numpy(float)[city.pois.zone.cat.codes]
    places = {"tile_id": city.pois.index, "lat": city.pois.latitude, "lng": city.pois.longitude}
    locations = Locations.from_tessellation(pd.DataFrame(places | {"relevance": relevance}))
    week, rates = (pd.Timestamp("2024-01-01"), pd.Timestamp("2024-01-08")), []
    for n_agents in (100, 1000):
        start = time.process_time()
        rows = Ditras(diaries).generate(*week, locations, n_agents=n_agents, random_state=1)
        rates.append((len(rows.df) - n_agents) / (time.process_time() - start))
    return max(rates)


def main():
    os.environ["MESA_TIMA_THREADS"] = "1"
    city = real_city()
    rates = {
        "TIMA with a clock": ours(city),
        "The same, 10× the residents": ours(city, repeats=3, residents_per_zone=100),
    }
    peer = ditras(city, new_york() / "checkins.csv.gz")
    rows = {
        name: {"Million trips": f"{rate / 1e6:.1f}", "Times `Ditras`": f"{round(rate / peer, -1):,.0f}"}
        for name, rate in rates.items()
    }
    rewrite_blocks("speed.md", {"days": markdown(pd.DataFrame(rows).T)})


if __name__ == "__main__":
    main()
