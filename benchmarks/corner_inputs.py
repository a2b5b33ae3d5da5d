"""The files that `corners.py` gives its jobs. They are simulated, so that every city has them at any size."""

import itertools
import json
import sys
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely

import mesa_tima as mt
from mesa_tima.priors.authors import INDUSTRY_STARTS

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from ollama_stub import OllamaStub, at_random, first_tokens, question, replay

N_STREETS = 200  # in each direction
AUTHORS_CODE = """def policy_function():
    scores = [0.9, 0.2, 0.3, 0.4, 0.5, 0.6]
    cbg_preferences = {
        'income': {'Low': 0.7, 'Medium': 1, 'High': 1.3},
        'race': {'White': 0.8, 'Black': 1.2, 'Other': 0.9},
    }
    probs = [0.9, 0.8, 0.7, 0.6, 0.5, 0.4]
    return {"scores": scores, "cbg_preferences": cbg_preferences, "probs": probs}
"""


def instant_server():
    """A language model that answers each of the product's questions at once."""
    for_priors = replay()

    def answer(request):
        if "format" not in request:
            is_severe = "flood" in question(request) and "are closed?" not in question(request)
            return first_tokens(Yes=-0.1, No=-4) if is_severe else first_tokens(Yes=-4, No=-0.1)
        keys = request["format"]["properties"]
        if "like" in keys:
            return json.dumps({"like": ["hurricane", "heavy-rain", "blizzard"]})
        return for_priors(request) if "interest" in keys else at_random(request)

    return OllamaStub(answer)


def write_inputs(city, per_zone, n_tracked):
    """Write observed flows, check-ins, streets, a new shop, a sweep and the TIMA authors' priors."""
    steps = mt.DensityEPR(city, residents_per_zone=per_zone, n_steps=10, rng=1)
    steps.run_model()
    mt.export.od_table(steps).to_csv("flows.csv", index=False)

    sample = n_tracked / city.zones["population"].sum()
    days = mt.days.ClockedTIMA(city, sample=sample, n_days=28, rng=1)
    days.run_model()
    days.stays[["resident", "start", "intent", "latitude", "longitude"]].dropna().query(
        "intent != 'visit'"
    ).to_csv("checkins.csv", index=False)

    west, south, east, north = city.zones.total_bounds
    avenues = [[(x, south), (x, north)] for x in np.linspace(west, east, N_STREETS)]
    streets = [[(west, y), (east, y)] for y in np.linspace(south, north, N_STREETS)]
    names = [f"{kind} {number}" for kind in ("Avenue", "Street") for number in range(N_STREETS)]
    grid = gpd.GeoDataFrame({"name": names}, geometry=shapely.linestrings(avenues + streets), crs=4326)
    grid.to_parquet("streets.parquet")

    site = city.zones.loc[city.zones["population"].idxmax()]
    shop = {"kind": "supermarket", "latitude": site.latitude, "longitude": site.longitude}
    mt.Scenario(new_place=shop).save("shop.toml", overwrite=True)
    Path("grid.toml").write_text(
        f'city = "city"\nseeds = [1, 2]\n[parameters]\nresidents_per_zone = [{per_zone}]', "utf-8"
    )
    levels = ("Low", "Medium", "High")
    ages, races = ("Under 18 years", "18 to 60 years", "Over 60 years"), ("White", "Black", "Other")
    types = itertools.product(("Male", "Female"), ages, races, INDUSTRY_STARTS, levels, levels)
    entries = [{"agent_type_key": key, "policy_function_code": AUTHORS_CODE} for key in types]
    Path("authors.json").write_text(json.dumps(entries), "utf-8")
