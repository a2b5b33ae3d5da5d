"""Day runs made of random stays, with every intent and with stays at no listed place."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import mesa_tima as mt
from mesa_tima.vocabulary import STAY_INTENTS

START = pd.Timestamp("2024-01-01")


@dataclass
class DayRun:
    city: mt.City
    population: pd.DataFrame
    stays: pd.DataFrame
    n_batches: int = 1
    start = START

    @property
    def end(self):
        return self.stays.end.max()

    def stay_batches(self):
        batch = pd.factorize(self.stays.resident)[0] * self.n_batches // len(self.population)
        return (stays for _, stays in self.stays.groupby(batch))


def invented_days(city, n_zones, per_zone, n_days, seed):
    """Each day has a night at home, five stays among a few places and work sites, and an evening at home."""
    rng, zones, pois = np.random.default_rng(seed), city.zones, city.pois
    homes = np.flatnonzero(zones.population > 0)[:n_zones].repeat(per_zone)
    zone_ids, shape = pois.zone.dtype, (len(homes), n_days, 7)
    population = pd.DataFrame(
        {
            "resident": 1 + np.arange(len(homes)),
            "home_zone": pd.Categorical.from_codes(homes, dtype=zone_ids),
            "weight": zones.population.to_numpy()[homes] / per_zone,
        }
    )
    row = np.arange(len(homes)).repeat(n_days * 7)
    minutes = np.sort(rng.integers(300, 1430, shape), axis=2) + np.arange(7)
    minutes[..., 0] = 0
    start = START + pd.to_timedelta((minutes + 1440 * np.arange(n_days)[:, None]).ravel(), "min")
    kind = rng.choice(["place", "work", "school", "visit", "food"], shape, p=[0.6, 0.2, 0.1, 0.05, 0.05])
    kind[..., [0, -1]] = "home"
    kind = kind.ravel()
    place = (homes[row] * 3 + rng.geometric(0.2, len(row))) * 7 % len(pois)
    zone = np.select(
        [kind == "home", kind == "place", kind == "work"],
        [homes[row], pois.zone.cat.codes.to_numpy()[place], row * 11 % len(zones)],
        rng.integers(len(zones), size=len(row)),
    )
    points = {
        axis: np.where(kind == "place", pois[axis].to_numpy()[place], zones[axis].to_numpy()[zone])
        for axis in ("latitude", "longitude")
    }
    stays = pd.DataFrame({"resident": row + 1, "start": start})
    stays = stays.assign(
        end=stays.groupby("resident").start.shift(-1).fillna(START + pd.Timedelta(days=n_days)),
        poi_id=pd.Categorical.from_codes(np.where(kind == "place", place, -1), pois.poi_id),
        intent=pd.Categorical(np.where(kind == "place", pois.category.to_numpy()[place], kind), STAY_INTENTS),
        zone=pd.Categorical.from_codes(zone, dtype=zone_ids),
        weight=population.weight.to_numpy()[row],
        **points,
    )
    return DayRun(city, population, stays)
