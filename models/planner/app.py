"""The planner's page: `solara run models/planner/app.py [-- CITY]`."""

import sys

import numpy as np
from mesa.visualization import Slider
from model import Planner

from mesa_tima.viz.page import CityMap, Colouring, LivePage, LivePlot, Panels, clock, history, seed_field

COLOURS = {
    "hospital's staff": "#5cc8ff",
    "its patients": "#ff7ab8",
    "new customers": "#ffe14d",
    "others": "#2b3549",
}
model_params = {
    "city": sys.argv[-1] if "--" in sys.argv else "example",
    "n_residents": Slider("Residents", 40_000, 10_000, 200_000, 10_000),
    "n_days": Slider("Days", 7, 1, 14),
    "rng": seed_field(),
}


def view(study):
    """Draw the people concerned in each world, and plot the two places by the hour."""
    codes = np.select([study.is_staff, study.is_patient, study.is_customer], [0, 1, 2], 3)
    colouring = Colouring.classes("Who", codes, COLOURS)
    with Panels(320):
        for name, world in study.worlds.items():
            title = f"{name.capitalize()}, {clock(world)}"
            CityMap(world, lambda _: colouring, title=title, height="clamp(320px, 100vh - 280px, 100vw)")

    def both(column):
        return {name: history(study, f"{column} {name}") for name in study.worlds}

    by_hour = {"steps_a_day": 24, "first_weekday": 0}
    with Panels(220):
        LivePlot("People at the new supermarket", {"planned": history(study, "supermarket")}, **by_hour)
        LivePlot("People at the hospital", both("hospital"), **by_hour)
        LivePlot("Its staff at home", both("staff at home"), is_share=True, **by_hour)


page = LivePage(Planner, model_params, view, "A new supermarket and a closed hospital")
