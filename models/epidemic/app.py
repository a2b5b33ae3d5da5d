"""The epidemic's page: `solara run models/epidemic/app.py [-- CITY]`."""

import sys

from mesa.visualization import Slider
from model import Epidemic

from mesa_tima.viz.page import CityMap, Colouring, LivePage, LivePlot, Panels, clock, history, seed_field

DAY_MODEL_OF_LABEL = {"TIMA": None, "TIMA with a clock": "tima"}


def chosen_epidemic(movement, **settings):
    """Make the epidemic, with the kind of movement that the menu names."""
    return Epidemic(day_model=DAY_MODEL_OF_LABEL[movement], **settings)


model_params = {
    "city": sys.argv[-1] if "--" in sys.argv else "example",
    "movement": {"type": "Select", "label": "Movement", "value": "TIMA", "values": list(DAY_MODEL_OF_LABEL)},
    "first_cases": {
        "type": "Select",
        "label": "First cases",
        "value": "everywhere",
        "values": ["everywhere", "one zone"],
    },
    "transmission": Slider("Transmission a step", 0.3, 0.0, 1.0, 0.01),
    "recovery": Slider("Recovery a step", 0.08, 0.01, 0.5, 0.01),
    "lockdown_threshold": Slider("Lockdown at share", 0.05, 0.01, 1.0, 0.01),
    "lockdown_steps": Slider("Lockdown steps", 40, 0, 150),
    "stay_home_share": Slider("Share kept home", 0.6, 0.0, 1.0, 0.05),
    "residents_per_zone": Slider("Residents a zone", 10, 1, 100),
    "rng": seed_field(),
}


def view(epidemic):
    """Draw the infectious share on the map, and plot the epidemic's course."""
    colouring = Colouring.log_scale("Infectious, %", 100 * epidemic.infectious, 0.1, 50)
    title = "Lockdown" if epidemic.officer.in_lockdown else "Open"
    if hasattr(epidemic.mobility, "now"):
        title += f", {clock(epidemic.mobility)}"
    CityMap(epidemic.mobility, lambda _: colouring, title=title, height="clamp(320px, 100vh - 280px, 100vw)")
    with Panels():
        states = ("susceptible", "infectious", "recovered")
        LivePlot("People", {state: history(epidemic, state) for state in states}, is_share=True)
        LivePlot("At home", {"share of people": history(epidemic, "at_home")}, is_share=True)


page = LivePage(chosen_epidemic, model_params, view, "An epidemic with a lockdown")
