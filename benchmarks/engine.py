"""Moves per CPU second, beside fastmob's DensityEPR on the same places; then threads and scaling.

python benchmarks/engine.py

It writes two tables of docs/speed.md, and needs the `benchmarks` extra.
"""

import gc
import os
import statistics
import time
from dataclasses import replace

import numpy as np
import pandas as pd
from fastmob.core import Locations
from fastmob.models import DensityEPR
from manual import markdown, rewrite_blocks
from measuring import new_york

import mesa_tima as mt


def ours(model_class, city, threads=1, clock=time.process_time, repeats=5, **settings):
    """The median moves per second of `run_model()` and `visits`."""
    os.environ["MESA_TIMA_THREADS"] = str(threads)
    rates = []
    for seed in range(repeats):
        gc.collect()
        model = model_class(city, rng=seed, **settings)
        start = clock()
        model.run_model()
        rates.append(len(model.visits) / (clock() - start))
        del model
    return statistics.median(rates)


def fastmob(city, agent_counts):
    """Its best moves per CPU second over several population sizes, over a week."""
    relevance = city.zones.population.to_numpy(float)[city.pois.zone.cat.codes]
    places = {"tile_id": city.pois.index, "lat": city.pois.latitude, "lng": city.pois.longitude}
    locations = Locations.from_tessellation(pd.DataFrame(places | {"relevance": relevance}))
    first = pd.Timestamp("2019-06-10")
    rates = {}
    for n_agents in agent_counts:
        start = time.process_time()
        rows = DensityEPR().generate(
            first, first + pd.Timedelta(days=7), locations, n_agents=n_agents, random_state=1
        )
        n_moves = len(rows.df) - n_agents
        rates[n_agents] = n_moves / (time.process_time() - start)
        print(f"  fastmob, {n_agents:,} agents, {n_moves / n_agents:.0f} moves each: {rates[n_agents]:,.0f}")
    return max(rates.values())


def with_places(city, n_places):
    """The city with a sample of its places, or with copies of them moved by about 100 m."""
    rng = np.random.default_rng(0)
    is_more = n_places > len(city.pois)
    pois = city.pois.sample(n_places, replace=is_more, random_state=0).reset_index(drop=True)
    pois[["latitude", "longitude"]] += is_more * rng.normal(0, 0.001, (n_places, 2))
    return replace(city, pois=pois.assign(poi_id=pois.index.astype(str)))


def main():
    nyc = new_york()
    city = mt.City.from_files(nyc / "zones.parquet", nyc / "census.csv", nyc / "pois_paper.csv")
    ours(mt.TIMA, mt.City.example(), repeats=1)  # compile

    against_peer, scaling = {}, {}
    for places, agent_counts in ((city, (50, 400)), (with_places(city, 5000), (400, 4000, 20000))):
        peer = fastmob(places, agent_counts)
        for model_class in (mt.DensityEPR, mt.TIMA):
            rate = ours(model_class, places)
            against_peer[f"{model_class.label}, {len(places.pois):,} places"] = {
                "Million moves": f"{rate / 1e6:.1f}",
                "Times `DensityEPR`": f"{round(rate / peer, -1):,.0f}",
            }

    for model_class in (mt.DensityEPR, mt.TIMA):
        one, two = (ours(model_class, city, threads, time.perf_counter) for threads in (1, 2))
        base = ours(model_class, city)
        scaling[model_class.label] = {
            "10× the residents": base / ours(model_class, city, repeats=3, residents_per_zone=100),
            "10× the places": base / ours(model_class, with_places(city, 10 * len(city.pois)), repeats=3),
            "10× the steps": base / ours(model_class, city, repeats=3, n_steps=500),
            "Two threads": one / two,
        }
    blocks = {
        "steps": markdown(pd.DataFrame(against_peer).T),
        "scaling": markdown(pd.DataFrame(scaling).T.map("{:.2f}".format)),
    }
    rewrite_blocks("speed.md", blocks)


if __name__ == "__main__":
    main()
