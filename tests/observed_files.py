"""A run's own visits written out as each kind of observed data."""

import json

import pandas as pd


def finished(model):
    model.run_model()
    return model


def place_visits(model):
    visits = model.visits.dropna(subset="poi_id")
    return visits.astype(dict.fromkeys(["home_zone", "poi_id", "zone", "category"], str))


def as_flows(model, digits=11):
    visits = place_visits(model)
    ends = [visits.home_zone.str[:digits].rename("origin"), visits.zone.str[:digits].rename("destination")]
    return visits.groupby(ends).weight.sum().reset_index(name="flow")


def as_patterns(model, times=1):
    cells = {}
    for (place, zone, home), n in place_visits(model).groupby(["poi_id", "zone", "home_zone"]).size().items():
        cells.setdefault((place, zone), {})[home] = times * n
    rows = [(*key, json.dumps(cell)) for key, cell in cells.items()]
    return pd.DataFrame(rows, columns=["placekey", "poi_cbg", "visitor_home_cbgs"])


def as_panel(model, times=1):
    devices = times * model.population.home_zone.astype(str).value_counts().sort_index()
    return pd.DataFrame({"census_block_group": devices.index, "number_devices_residing": devices.to_numpy()})


def as_checkins(model):
    visits = place_visits(model).merge(model.city.pois[["poi_id", "latitude", "longitude"]], on="poi_id")
    columns = ["resident", "poi_id", "category", "latitude", "longitude"]
    return visits[columns].assign(poi_id="venue " + visits.poi_id).rename(columns={"resident": "user"})
