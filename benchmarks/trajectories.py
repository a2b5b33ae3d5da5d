"""Write into docs/trajectories.md how far guessed homes are from real ones.

python benchmarks/trajectories.py
"""

import numpy as np
import pandas as pd
from manual import rewrite_blocks
from measuring import new_york, real_city

import mesa_tima as mt
from mesa_tima.geometry import haversine_km
from mesa_tima.observed.individuals import RESIDENCE
from mesa_tima.observed.timed.trajectories import Trajectories


def home_errors_km(checkins: pd.DataFrame, city: mt.City) -> np.ndarray:
    """For the people who check in at a residence: how far their home moves when those rows are hidden."""
    at_residence = checkins["category"].str.fullmatch(RESIDENCE, case=False)
    is_known = checkins["user"].isin(checkins["user"][at_residence])
    real, guessed = (
        Trajectories.read(checkins[rows], city, min_visits=1).people["home_zone"].cat.codes
        for rows in (is_known, is_known & ~at_residence)
    )
    points = city.zones[["latitude", "longitude"]].to_numpy()
    return haversine_km(*points[real].T, *points[guessed].T)


def main() -> None:
    city, checkins = real_city(), pd.read_csv(new_york() / "checkins.csv.gz", dtype=str)
    km, people = home_errors_km(checkins, city), Trajectories.read(checkins, city).people
    text = (
        f"New York's Foursquare check-ins (Yang et al. 2015) give {len(people)} people with "
        f"{people['n_days'].sum():,} usable days, of whom {(people['work'] >= 0).sum()} have a workplace.\n"
        f"For the {len(km)} with a known residence, the guess's median error is {np.median(km):.1f} km."
    )
    rewrite_blocks("trajectories.md", {"homes": text})


if __name__ == "__main__":
    main()
