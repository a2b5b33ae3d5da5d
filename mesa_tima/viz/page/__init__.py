"""The live page, and its parts. The map also works as a component of any SolaraViz."""

from pathlib import Path as _Path

from solara import checks as _checks
from solara.server import settings as _settings

from mesa_tima.viz.page.colours import Colouring, by_category, by_density, by_income
from mesa_tima.viz.page.components import CityMap, LivePlot, clock, history
from mesa_tima.viz.page.explorer import explorer
from mesa_tima.viz.page.layout import LivePage, Panels
from mesa_tima.viz.page.resident import ResidentCard
from mesa_tima.viz.page.scripts import use_installed_scripts as _use_installed_scripts
from mesa_tima.viz.page.settings import seed_field

# Solara's server reports its use to a third party unless told not to. It loads the page before it starts.
_settings.telemetry.mixpanel_enable = False
_checks.solara_checked_path = _Path(__file__)  # the page calls Solara's site unless this file exists
_settings.theme.show_banner = False  # it would cover a plot
_use_installed_scripts()

__all__ = [
    "CityMap",
    "Colouring",
    "LivePage",
    "LivePlot",
    "Panels",
    "ResidentCard",
    "by_category",
    "by_density",
    "by_income",
    "clock",
    "explorer",
    "history",
    "seed_field",
]
