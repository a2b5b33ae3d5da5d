"""The five models' page: `solara run models/five_models/app.py [-- CITY]`."""

import sys

from mesa.visualization import Slider
from model import FiveModels

from mesa_tima.viz.page import CityMap, LivePage, LivePlot, Panels, history, seed_field

model_params = {
    "city": sys.argv[-1] if "--" in sys.argv else "example",
    "residents_per_zone": Slider("Residents a zone", 10, 1, 100),
    "rng": seed_field(),
}
PLOTS = {
    "step_distance_km": "Step length, km",
    "distinct_places": "Places known",
    "exploration_share": "Exploring",
}


def view(study):
    """Draw a map for each model, and plots with a line for each."""
    with Panels(280):
        for label, model in study.models.items():
            CityMap(model, title=label, height="max(220px, 50vh - 155px)")
    with Panels(280):
        for column, title in PLOTS.items():
            lines = {label: history(model, column) for label, model in study.models.items()}
            LivePlot(title, lines, is_share=column.endswith("_share"))


page = LivePage(FiveModels, model_params, view, "Five models side by side")
