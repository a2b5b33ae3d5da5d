import sys

from mesa.visualization import Slider
from model import FiveModels

from mesa_tima.viz.page import CityMap, LivePage, LivePlot, Panels, history

model_params = {
    "city": sys.argv[-1] if "--" in sys.argv else "example",
    "residents_per_zone": Slider("Residents a zone", 10, 1, 100),
    "rng": Slider("Seed", 0, 0, 100),
}
PLOTS = {
    "step_distance_km": "Step length, km",
    "distinct_places": "Places known",
    "exploration_share": "Exploring",
}


def view(study):
    with Panels(280):
        for label, model in study.models.items():
            CityMap(model, title=label, height="280px")
    with Panels(280):
        for column, title in PLOTS.items():
            lines = {label: history(model, column) for label, model in study.models.items()}
            LivePlot(title, lines, is_share=column.endswith("_share"))


page = LivePage(FiveModels, model_params, view, "Five models side by side")
