"""The counterfactual's page: `solara run models/pandemic/app.py [-- CITY]`."""

import sys

from mesa.visualization import Slider
from model import Counterfactual

from mesa_tima.viz.page import CityMap, LivePage, LivePlot, Panels, by_category, history, seed_field

PRIORS_OF_LABEL = {"The pandemic scenario": None, "The paper's priors alone": "pandemic"}


def chosen_study(change, **settings):
    """Make the study, with the change that the menu names."""
    return Counterfactual(priors=PRIORS_OF_LABEL[change], **settings)


model_params = {
    "city": sys.argv[-1] if "--" in sys.argv else "example",
    "change": {
        "type": "Select",
        "label": "Change",
        "value": "The pandemic scenario",
        "values": list(PRIORS_OF_LABEL),
    },
    "routine_steps": Slider("Routine steps first", 0, 0, 50),
    "residents_per_zone": Slider("Residents a zone", 10, 1, 100),
    "rng": seed_field(),
}
PLOTS = {
    "step_distance_km": "Step length, km",
    "home_share": "At home",
    "retail_share": "Visits that are to shops",
    "food_share": "Visits that are for food",
}


def view(study):
    """Draw a map for each world, and plots with a line for each."""
    with Panels(320):
        for name, world in study.worlds.items():
            CityMap(world, by_category, title=name.capitalize(), height="clamp(320px, 100vh - 280px, 100vw)")
    with Panels(220):
        for column, title in PLOTS.items():
            lines = {name: history(world, column) for name, world in study.worlds.items()}
            LivePlot(title, lines, is_share=column.endswith("_share"))


page = LivePage(chosen_study, model_params, view, "The pandemic counterfactual")
