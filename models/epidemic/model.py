"""An SIR epidemic that spreads at places, with a lockdown that its own course triggers."""

import argparse

import mesa
import numpy as np
import pandas as pd
from agents import HealthOfficer

import mesa_tima as mt

FIRST_CASES_SHARE = 0.001
# Fifty of TIMA's steps are a week, so one lasts about as long as this many ten-minute slots of a day model.
SLOTS_A_STEP = 20


class Epidemic(mesa.Model):
    """Spreads an SIR infection among the residents of a mobility model.

    A resident stands for many people, so each holds the shares of them that are in each state.
    `transmission` and `recovery` are rates per step. A `lockdown_threshold` of 1 means no lockdown.
    A `day_model`, by name or class, moves the residents instead of TIMA, and may need `trajectories`.
    """

    def __init__(
        self,
        city="example",
        transmission=0.3,
        recovery=0.08,
        first_cases="everywhere",
        lockdown_threshold=0.05,
        lockdown_steps=40,
        stay_home_share=0.6,
        residents_per_zone=10,
        n_steps=200,
        rng=0,
        day_model=None,
        trajectories=None,
    ):
        super().__init__(rng=rng)
        self.transmission, self.recovery = transmission, recovery
        self.n_steps, self.moves_a_step = n_steps, SLOTS_A_STEP if day_model else 1
        settings = {"residents_per_zone": residents_per_zone, "rng": rng}
        if day_model:
            model_class = mt.days.day_model(day_model) if isinstance(day_model, str) else day_model
            self.mobility = model_class(city, trajectories, n_days=None, **settings)
        else:
            self.mobility = mt.TIMA(city, n_steps=n_steps, **settings)
        self.officer = HealthOfficer(self, lockdown_threshold, lockdown_steps, stay_home_share)

        population, zones = self.mobility.population, self.mobility.city.zones
        self.weight = population["weight"].to_numpy()
        seeded_zones = {
            "everywhere": zones["zone"],
            "one zone": [zones["zone"][zones["population"].idxmax()]],
        }
        is_seeded = population["home_zone"].isin(seeded_zones[first_cases]).to_numpy()
        self.infectious = is_seeded * min(FIRST_CASES_SHARE / self.share(is_seeded), 1.0)
        self.susceptible = 1 - self.infectious
        self.datacollector = mesa.DataCollector(
            {
                "susceptible": lambda model: model.share(model.susceptible),
                "infectious": lambda model: model.share(model.infectious),
                "recovered": lambda model: 1 - model.share(model.susceptible + model.infectious),
                "at_home": lambda model: model.share(model.is_at_home()),
                "in_lockdown": lambda model: model.officer.in_lockdown,
            }
        )

    def share(self, values):
        """Average a value for each resident over all of the city's people."""
        return float(np.average(values, weights=self.weight))

    def is_at_home(self):
        """Tell whether each resident is at home."""
        diary = getattr(self.mobility, "diary", None)
        if diary is None:
            return self.mobility.place_rows < 0
        return (diary.state.position == diary.state.home) & ~diary.is_travelling(slice(None))

    def infectious_nearby(self):
        """Compute the weighted infectious share at each resident's place. Nobody is infected at home."""
        return self.mobility.exposure(self.infectious)

    def step(self):
        """Let the officer act, move everyone, and spread the infection."""
        self.agents.do("step")
        for _ in range(self.moves_a_step):
            self.mobility.step()
            rates = self.transmission * self.infectious_nearby(), self.recovery
            chances = [-np.expm1(-rate / self.moves_a_step) for rate in rates]
            states = mt.metrics.advance_infection([self.susceptible, self.infectious, 0], chances)
            self.susceptible, self.infectious, _recovered = states
        self.running = self.n_steps is None or self.steps < self.n_steps
        self.datacollector.collect(self)

    def outcome(self):
        """Sum up the run: when the lockdown began, the peak, and the share ever infected."""
        course = self.datacollector.get_model_vars_dataframe()
        return {
            "lockdown step": self.officer.start_step,
            "peak step": course["infectious"].argmax() + 1,
            "peak, %": 100 * course["infectious"].max(),
            "ever infected, %": 100 * (1 - course["susceptible"].iloc[-1]),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("city", nargs="?", default="example")
    parser.add_argument("--residents-per-zone", type=int, default=10)
    parser.add_argument("--first-cases", choices=["everywhere", "one zone"], default="everywhere")
    parser.add_argument("--transmission", type=float, default=0.3)
    parser.add_argument("--day-model", help="such as tima or timegeo, in place of TIMA's steps")
    parser.add_argument("--trajectories", help="the check-ins that the day model is fitted to")
    settings = vars(parser.parse_args())
    outcomes = {}
    for name, policy in {"no lockdown": {"lockdown_threshold": 1}, "lockdown": {}}.items():
        epidemic = Epidemic(**settings, **policy)
        epidemic.run_model()
        outcomes[name] = epidemic.outcome()
    print(pd.DataFrame(outcomes).to_string(float_format="{:.3g}".format, na_rep="none"))
