"""Starsim's people and networks, filled from a run. Starsim is optional, so only `to_starsim` uses this."""

from typing import Any

import numpy as np
import pandas as pd
import starsim as ss


class Residents(ss.People):
    """Starsim people with the ages and sexes of a run's residents.

    Args:
        population: The residents. Row i becomes the agent with uid i.
    """

    def __init__(self, population: pd.DataFrame) -> None:
        super().__init__(len(population))
        # Starsim's ages are exact, and it takes someone of age 0 to be unborn.
        self._age_years = population["age_years"].to_numpy() + 0.5
        self._sex = population["sex"].cat.codes.to_numpy()

    def init_vals(self) -> None:
        """Fill in the states, then overwrite Starsim's random ages, and its sexes where they are known."""
        super().init_vals()
        self.age[ss.uids(np.arange(len(self._age_years)))] = self._age_years
        known = np.flatnonzero(self._sex >= 0)
        self.female[ss.uids(known)] = self._sex[known] == 1


class DailyNetwork(ss.Network):
    """The contacts of one setting, which are replaced each day.

    Args:
        by_day: For each day, the arrays `p1`, `p2`, `weight` and `minutes`. The days repeat.
        name: The setting.
    """

    def __init__(self, by_day: list[dict[str, Any]], name: str) -> None:
        super().__init__(name=name, label=name)
        self.meta.minutes = np.int16
        self._by_day = by_day

    def add_pairs(self) -> None:
        """Start with the first day's contacts."""
        if self.t.dt.days > 1.001:
            ss.warn(f"Each step of the network {self.name} holds one day's contacts: use dt=ss.days(1).")
        self.step()

    def step(self) -> None:
        """Take today's contacts, without those of agents who have died."""
        day = int(self.ti * min(self.t.dt.days, 1) + 1e-6)
        edges = self._by_day[day % len(self._by_day)]
        is_alive = np.zeros(self.sim.people.n_uids, bool)
        is_alive[self.sim.people.alive.uids] = True
        is_kept = is_alive[edges["p1"]] & is_alive[edges["p2"]]
        for key, dtype in self.meta.items():
            self.edges[key] = edges[key][is_kept].astype(dtype)
        self.validate_uids()
