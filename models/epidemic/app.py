"""The epidemic's page: `solara run models/epidemic/app.py [-- CITY [ID_PREFIX]]`."""

import sys
from functools import lru_cache

import mesa
import numpy as np
from mesa.visualization import Slider
from mobility import MEASURES, simulate_week
from model import NO_MEASURE, TRANSMISSION, Epidemic

from mesa_tima.viz.page import CityMap, Colouring, LivePage, LivePlot, Panels, history, seed_field

ARGUMENTS = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
STATE_COLOURS = {"susceptible": "#55627a", "latent": "#e0b000", "infectious": "#ff4d4d", "immune": "#22b573"}


@lru_cache(maxsize=len(MEASURES) + 1)
def week_of(measure, sample, rng):
    """Simulate a week, or reuse it, so that a Reset with another disease is quick."""
    where = dict(zip(["city", "within"], ARGUMENTS, strict=False))
    return simulate_week(**where, scenario=MEASURES.get(measure), sample=sample, rng=rng)


class Comparison(mesa.Model):
    """Steps one epidemic twice, without and with a measure. It takes `Epidemic`'s settings."""

    def __init__(self, measure, sample_percent, threshold_percent, rng, **settings):
        super().__init__(rng=rng)
        usual, changed = (week_of(name, sample_percent / 100, rng) for name in (NO_MEASURE, measure))
        settings |= {"threshold": threshold_percent / 100, "rng": rng}
        self.arms = {NO_MEASURE: Epidemic(usual, **settings), measure: Epidemic(usual, changed, **settings)}

    def step(self):
        """Let a day pass in both."""
        for epidemic in self.arms.values():
            epidemic.step()
        self.running = self.arms[NO_MEASURE].running


model_params = {
    "measure": {"type": "Select", "label": "Measure", "value": "schools closed", "values": list(MEASURES)},
    "threshold_percent": Slider("Begins at infectious, %", 0.5, 0.0, 10.0, 0.1),
    "measure_days": Slider("Lasts, days", 200, 10, 200, 10),
    "transmission": Slider("Dose from an hour", TRANSMISSION, 0.0, 0.06, 0.001),
    "sample_percent": Slider("Sample, %", 10, 1, 100),
    "rng": seed_field(),
    "n_days": 200,
}


def by_state(epidemic):
    """Colour each resident by the number of stages of the infection that they have reached."""
    stages = epidemic.infected_day, epidemic.infectious_day, epidemic.recovered_day
    return Colouring.classes("State", sum(days <= max(epidemic.day - 1, 0) for days in stages), STATE_COLOURS)


def headline(name, epidemic):
    """Say how high the peak has been so far, and when."""
    infectious = history(epidemic, "infectious")
    if not any(infectious):
        return name.capitalize()
    return f"{name.capitalize()}: peak {max(infectious):.1%} on day {np.argmax(infectious) + 1}"


def view(comparison):
    """Draw a map for each arm, and plots with a line for each."""
    with Panels(320):
        for name, epidemic in comparison.arms.items():
            colouring, height = by_state(epidemic), "clamp(320px, 100vh - 280px, 100vw)"
            CityMap(epidemic.week.mobility, lambda _, c=colouring: c, None, headline(name, epidemic), height)
    with Panels():
        for column, title in {"infectious": "Infectious, by day", "ever_infected": "Ever infected"}.items():
            lines = {name: history(epidemic, column) for name, epidemic in comparison.arms.items()}
            LivePlot(title, lines, is_share=True)


page = LivePage(Comparison, model_params, view, "An epidemic, with and without a measure")
