"""What changes in a city, for whom, where and when."""

from mesa_tima.scenarios.effects import EFFECTS, Change, Closure, NewPlace
from mesa_tima.scenarios.scenario import SHIPPED, Scenario, as_scenario, is_sentence
from mesa_tima.scenarios.timetable import Conditions, Timetable

__all__ = [
    "EFFECTS",
    "SHIPPED",
    "Change",
    "Closure",
    "Conditions",
    "NewPlace",
    "Scenario",
    "Timetable",
    "as_scenario",
    "is_sentence",
]
