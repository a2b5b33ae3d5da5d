"""The parts of `mesa.visualization` that the page uses and Mesa does not export. Each has a test."""

from mesa.visualization.solara_viz import UserInputs
from mesa.visualization.utils import force_update, update_counter

__all__ = ["UserInputs", "force_update", "redraw_at_each_step"]


def redraw_at_each_step() -> None:
    """Make the calling component draw again whenever `LivePage` or SolaraViz has stepped its model."""
    update_counter.get()
