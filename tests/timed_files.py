"""Synthetic check-ins on any city."""

import numpy as np
import pandas as pd

from mesa_tima.geometry import haversine_km

KINDS = {
    "retail": "Clothing Store",
    "other": "Bank",
    "education": "University",
    "health": "Dentist's Office",
    "arts": "Museum",
    "food": "Coffee Shop",
}
MAX_VENUES = 120
FIRST_MONDAY = pd.Timestamp("2024-03-04")
# Each stop's hour, its chance, and where it is.
WEEKDAY = [(8, 0.7, "near home"), (9, 0.9, "work"), (12.5, 0.8, "near work"), (18, 0.8, "near home")]
WEEKEND = [(11, 0.9, "near home"), (14, 0.9, "anywhere"), (17, 0.8, "anywhere"), (19.5, 0.6, "near home")]


def toy_checkins(city, n_people=40, n_days=14, seed=0):
    """Check-ins at some of the city's places, from a Monday on.

    Person i works at an office unless i % 4 == 3, and checks in at home at night unless i % 5 == 4.
    `attrs` has everyone's true `home_zone` and `work` (a venue id, or None).
    """
    rng = np.random.default_rng(seed)
    shuffled = city.pois.iloc[rng.permutation(len(city.pois))]
    venues = shuffled.groupby("category", observed=True).head(MAX_VENUES // len(KINDS))
    latitude, longitude = venues.latitude.to_numpy(), venues.longitude.to_numpy()
    kinds = np.array([KINDS[category] for category in venues.category], object)
    offices = np.arange(max(len(venues) // 10, 1))
    kinds[offices] = "Office"
    spots = [(f"v{i}", kinds[i], latitude[i], longitude[i]) for i in range(len(venues))]
    homes = city.zones.iloc[rng.choice(np.flatnonzero(city.zones.population > 0), n_people)]

    def near(north, east):
        pull = (kinds != "Office") / (0.3 + haversine_km(north, east, latitude, longitude)) ** 2
        return pull / pull.sum()

    rows, truth = [], {"home_zone": {}, "work": {}}
    for i, home in enumerate(homes.itertuples()):
        user, office = f"u{i:03}", rng.choice(offices) if i % 4 != 3 else None
        truth["home_zone"][user], truth["work"][user] = home.zone, None if office is None else f"v{office}"
        chances = {
            "near home": near(home.latitude, home.longitude),
            "anywhere": (kinds != "Office") / (kinds != "Office").sum(),
        }
        if office is not None:
            chances |= {"work": np.arange(len(kinds)) == office, "near work": near(*spots[office][2:])}
        for day in range(n_days):
            stops = [
                (hour, spots[rng.choice(len(spots), p=chances[where])])
                for hour, chance, where in (WEEKEND if office is None or day % 7 >= 5 else WEEKDAY)
                if rng.random() < chance
            ]
            if i % 5 != 4 and (day == 0 or rng.random() < 0.6):
                stops.append((21.5, (f"h{i}", "Home (private)", home.latitude, home.longitude)))
            rows += [
                (user, *spot, 1440 * day + int(60 * hour) + rng.integers(-29, 30)) for hour, spot in stops
            ]
    table = pd.DataFrame(
        rows, columns=["user", "venue_id", "category", "latitude", "longitude", "local_time"]
    )
    table["local_time"] = (FIRST_MONDAY + pd.to_timedelta(table.local_time, "min")).dt.strftime(
        "%Y-%m-%d %H:%M"
    )
    table.attrs = truth
    return table
