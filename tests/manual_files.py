"""An invented town's files, under the names that the manual's commands give to a reader's own."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from observed_files import as_flows, as_panel, as_patterns, finished, place_visits
from timed_files import toy_checkins
from toy_city import SIDE, toy_census

import mesa_tima as mt

WEST, SOUTH, N_ACROSS = -74.0, 40.64, 6
NAICS_CODES = ["445110", "722511", "621111", "712110", "611110", "812112"]


def write_city_files(folder):
    rng = np.random.default_rng(0)
    ids = [f"36061{number:06}1" for number in range(N_ACROSS**2)]
    east, north = SIDE * np.array(np.divmod(range(len(ids)), N_ACROSS)) + [[WEST], [SOUTH]]
    squares = shapely.box(east, north, east + SIDE, north + SIDE)
    gpd.GeoDataFrame({"GEOID": ids}, geometry=squares, crs=4326).to_file(folder / "zones.shp.zip")
    (folder / "zones.shp.zip").rename(folder / "zones.zip")
    census = toy_census(ids, rng).set_index("id") // 10
    census["population"] = census.iloc[:, : census.columns.get_loc("population")].sum(axis=1)
    census.to_csv(folder / "census.csv")
    (census.population // 2.5).rename("households").to_csv(folder / "households.csv")
    (census.population // 2).rename("jobs").to_csv(folder / "jobs.csv")

    points = rng.uniform(0, N_ACROSS * SIDE, (400, 2)) + np.array([WEST, SOUTH])
    places = pd.DataFrame(points.round(5), columns=["longitude", "latitude"])
    places.assign(naics_code=rng.choice(NAICS_CODES, len(places))).to_csv(folder / "places.csv", index=False)
    schools = places[:10].assign(enrolment=400, min_age=5, max_age=17)
    schools.to_csv(folder / "schools.csv", index=False)


def write_manual_files(folder):
    write_city_files(folder)
    city = mt.City.from_files(folder / "zones.zip", folder / "census.csv", folder / "places.csv")
    city.save(folder / "nyc")
    toy_checkins(city).to_csv(folder / "checkins.csv", index=False)
    pd.DataFrame({"home_zone": city.zones.zone.repeat(3)}).to_csv(folder / "people.csv", index=False)

    steps = finished(mt.DensityEPR(city, rng=0))
    as_flows(steps).to_csv(folder / "flows.csv.gz", index=False)
    place_visits(steps)[["resident", "home_zone", "poi_id"]].to_csv(
        folder / "other_simulator.csv", index=False
    )
    as_panel(steps).to_csv(folder / "home_panel_summary.csv", index=False)
    (folder / "weeks").mkdir()
    as_patterns(steps).to_csv(folder / "weeks" / "first.csv", index=False)
    mt.days.simulate_days(city, out=folder / "runs" / "before", n_days=2, rng=0)
    mt.days.simulate_days(city, out=folder / "runs" / "after", n_days=2, rng=0, scenario="pandemic")
