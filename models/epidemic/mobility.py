"""The measures, and a week of the city's contacts under each."""

import gc
from typing import NamedTuple

import mesa_tima as mt

SCHOOLS_CLOSED = {"school": 0, "education": 0.25}
REMOTE_WORK = {"work_from_home": 1}
HALF_CAPACITY = {"category": "food", "capacity": 0.5}
MEASURES = {
    "schools closed": mt.Scenario(change=SCHOOLS_CLOSED),
    "restaurants at half": mt.Scenario(closure=HALF_CAPACITY),
    "remote work": mt.Scenario(change=REMOTE_WORK),
    "all three": mt.Scenario(change=[SCHOOLS_CLOSED, REMOTE_WORK], closure=HALF_CAPACITY),
}


class Week(NamedTuple):
    """A finished run of TIMA with a clock, and its contacts on each day, from a Monday."""

    mobility: mt.days.ClockedTIMA
    contacts: list


def simulate_week(city="example", scenario=None, within=None, sample=0.1, rng=0, n_days=7):
    """Move a city's people for a week, and list who met whom.

    Args:
        city: A `City`, the path of a saved one, or "example".
        scenario: A value of `MEASURES`, or any other scenario that holds on every day.
        within: Keep only the zones whose ids begin so.
        sample: The share of all households to simulate.
        rng: The seed. One seed gives the same people, and the same plans, under every scenario.
        n_days: A multiple of 7, since the epidemic repeats these days.
    """
    gc.collect()  # A Mesa model refers to itself, so earlier weeks would stay in memory for long.
    mobility = mt.days.ClockedTIMA(
        city, scenario=scenario, within=within, sample=sample, rng=rng, n_days=n_days
    )
    mobility.run_model()
    return Week(mobility, [mobility.contacts.of_day(day) for day in range(n_days)])
