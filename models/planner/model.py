"""A planner's two questions: who would use a new supermarket, and what follows if a hospital closes?"""

import argparse
import sys
from pathlib import Path

import mesa
import numpy as np
import pandas as pd

import mesa_tima as mt
from mesa_tima.geometry import haversine_km

SUPERMARKET = "new-supermarket"
SLOTS_PER_HOUR = 6
HOME = 0  # the code of that intent


def least_served_site(city):
    """Return the centre of the zone whose people, in sum, live farthest from a supermarket."""
    zones, shops = city.zones, city.pois[city.pois["kind"] == "supermarket"]
    km = np.full(len(zones), np.inf)
    for shop in shops.itertuples():
        km = np.minimum(
            km, haversine_km(zones["latitude"], zones["longitude"], shop.latitude, shop.longitude)
        )
    # Beyond 2 km nobody walks, and a larger distance would only favour remote zones.
    zone = zones.iloc[np.argmax(zones["population"] * np.minimum(km, 2))]
    return float(zone["latitude"]), float(zone["longitude"])


def central_hospital(city):
    """Return the id of the hospital that is nearest to the centre of the city's population."""
    hospitals = city.pois[city.pois["kind"] == "hospital"]
    if hospitals.empty:
        raise mt.TimaError(f"{city.name} has no place of the kind 'hospital'. Name one with --hospital.")
    centre = np.average(city.zones[["latitude", "longitude"]], axis=0, weights=city.zones["population"])
    return hospitals["poi_id"].iloc[
        haversine_km(hospitals["latitude"], hospitals["longitude"], *centre).argmin()
    ]


class Planner(mesa.Model):
    """Steps the city as it is and as planned, an hour at a time, with the same residents in both.

    Args:
        city: A `City`, the path of a saved one, or "example".
        site: The new supermarket's latitude and longitude. By default, where people are least served.
        hospital: The `poi_id` of the hospital to close. By default, the most central one.
        n_residents: About how many residents to simulate.
        n_days: How long to run, from a Monday.
        rng: The seed.

    Attributes:
        worlds: The two day models, "today" and "planned".
        proposals: A `Scenario` for each of the two changes alone.
        is_staff: Which residents work at the hospital.
        is_patient: Which others have been there so far, in today's city.
        is_customer: Which have been at the new supermarket so far.
    """

    def __init__(self, city="example", site=None, hospital=None, n_residents=40_000, n_days=7, rng=0):
        super().__init__(rng=rng)
        if not isinstance(city, mt.City):
            city = mt.City.example() if city == "example" else mt.City.load(city)
        self.city, self.n_days, self.seed = city, n_days, rng
        self.hospital = hospital or central_hospital(city)
        latitude, longitude = site or least_served_site(city)
        new_place = {"id": SUPERMARKET, "kind": "supermarket", "latitude": latitude, "longitude": longitude}
        closure = {"id": self.hospital}
        self.proposals = {
            "supermarket": mt.Scenario(name="a new supermarket", new_place=new_place),
            "hospital": mt.Scenario(name="a closed hospital", closure=closure),
        }
        scenarios = {"today": None, "planned": mt.Scenario(new_place=new_place, closure=closure)}
        # An equally weighted `sample` pools small workplaces, which would move a small hospital's staff.
        per_zone = max(1, round(n_residents / (city.zones["population"] > 0).sum()))
        self.worlds = {
            name: mt.days.ClockedTIMA(
                city, residents_per_zone=per_zone, n_days=n_days, scenario=scenario, rng=rng
            )
            for name, scenario in scenarios.items()
        }
        population = self.worlds["today"].population
        self.is_staff = (population["workplace"] == self.hospital).to_numpy(bool, na_value=False)
        self.is_patient, self.is_customer = np.zeros((2, len(population)), bool)
        self.datacollector = mesa.DataCollector(
            {
                "supermarket": lambda study: study.people_at("planned", SUPERMARKET),
                "hospital today": lambda study: study.people_at("today", study.hospital),
                "hospital planned": lambda study: study.people_at("planned", study.hospital),
                "staff at home today": lambda study: study.staff_at_home("today"),
                "staff at home planned": lambda study: study.staff_at_home("planned"),
            }
        )

    def step(self):
        """Let an hour pass in both worlds."""
        for _ in range(SLOTS_PER_HOUR):
            for world in self.worlds.values():
                world.step()
            self.is_patient |= self._is_at("today", self.hospital) & ~self.is_staff
            self.is_customer |= self._is_at("planned", SUPERMARKET)
        self.datacollector.collect(self)
        self.running = self.worlds["today"].running

    def people_at(self, name, poi_id):
        """Count the people who are now at a place in one of the worlds, staff included."""
        return self.worlds[name].population["weight"].to_numpy() @ self._is_at(name, poi_id)

    def staff_at_home(self, name):
        """Return the share of the hospital's staff who are now at home in one of the worlds."""
        world = self.worlds[name]
        weight = world.population["weight"][self.is_staff]
        is_home = (world.diary.intent == HOME) & ~world.diary.is_travelling(slice(None))
        return weight @ is_home[self.is_staff] / weight.sum() if len(weight) else np.nan

    def figures(self):
        """Tabulate the use of the new supermarket as planned, and of the hospital today."""
        sites = {"new supermarket": ("planned", SUPERMARKET), "hospital today": ("today", self.hospital)}
        return pd.DataFrame({label: self._use(self.worlds[name], at) for label, (name, at) in sites.items()})

    def answers(self, n_seeds=5):
        """Return the `mt.what_if` report of each proposal, which has intervals and the effects on rivals."""
        return {
            name: mt.what_if(self.city, scenario, n_days=self.n_days, n_seeds=n_seeds, rng=self.seed)
            for name, scenario in self.proposals.items()
        }

    def _is_at(self, name, poi_id):
        world = self.worlds[name]
        return world.place_rows == np.flatnonzero(world.city.pois["poi_id"] == poi_id)[0]

    def _use(self, world, poi_id):
        trips, presence = mt.export.trips(world), mt.export.presence(world, level="place")
        trips, presence = trips[trips["destination_poi_id"] == poi_id], presence[presence["poi_id"] == poi_id]
        visits = trips[trips["purpose"] != "work"]
        homes = world.stays.query("intent == 'home'").drop_duplicates("resident")
        visits = visits.merge(homes[["resident", "latitude", "longitude"]])
        ends = ["latitude", "longitude", "destination_latitude", "destination_longitude"]
        median_km = catchment_km = np.nan
        if len(visits):
            km = haversine_km(*visits[ends].to_numpy().T)
            median_km, catchment_km = np.quantile(
                km, [0.5, 0.8], weights=visits["weight"], method="inverted_cdf"
            )
        return {
            "visits a day": visits["weight"].sum() / self.n_days,
            "trips to work a day": trips["weight"][trips["purpose"] == "work"].sum() / self.n_days,
            "people in the busiest hour": presence["people"].max(),
            "median km from home": median_km,
            "km that holds 80% of visits": catchment_km,
            "simulated visits behind these": len(visits),
        }


def main():
    """Print the figures and the two answers."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("city", nargs="?", default="example")
    parser.add_argument("--site", nargs=2, type=float, metavar=("LATITUDE", "LONGITUDE"))
    parser.add_argument("--hospital", metavar="POI_ID")
    parser.add_argument("--residents", type=int, default=40_000, help="for the first table")
    parser.add_argument("--days", type=int, default=7)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--out", type=Path, help="a folder for the two reports")
    options = parser.parse_args()
    study = Planner(options.city, options.site, options.hospital, options.residents, options.days)
    study.run_model()
    print(study.figures().to_string(float_format="{:,.1f}".format), flush=True)
    for name, answer in study.answers(options.seeds).items():
        print(f"\n{answer}")
        if options.out:
            answer.save(options.out / name)


if __name__ == "__main__":
    try:
        main()
    except mt.TimaError as error:
        sys.exit(str(error))
