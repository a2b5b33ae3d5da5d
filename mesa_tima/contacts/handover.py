"""Handing a run's people and contacts to Starsim."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np

from mesa_tima.arrays import Floats
from mesa_tima.contacts.network import Contacts
from mesa_tima.contacts.pairs import SETTINGS
from mesa_tima.errors import TimaError
from mesa_tima.memory import require_memory
from mesa_tima.results import DayResults, Days, checked_days

_BYTES_PER_PERSON_DAY = 200  # Starsim copies what it is given


def to_starsim(
    run: DayResults, days: Days = None, edge_weight: Callable[[Floats], Floats] | None = None
) -> tuple[Any, list[Any]]:
    """Make Starsim's people, and a network for each setting that changes by day. Needs the `starsim` extra.

    Pass them on as `ss.Sim(people=people, networks=networks, dt=ss.days(1), ...)`. Agent i is row i of
    `run.population`. A simulation that is longer than `days` repeats them.

    Args:
        run: An equally weighted day model, or its saved run.
        days: The days to take, counted from 0. By default, all whole days.
        edge_weight: Turns an array of contacts' minutes into Starsim's edge `weight`, which scales the
            hazard of transmission. By default every contact has 1.

    Returns:
        An `ss.People` with the residents' ages and sexes, and networks named as in `SETTINGS`.
    """
    if find_spec("starsim") is None:
        raise TimaError("Starsim is not installed. Install it with: pip install '.[starsim]'")
    from mesa_tima.contacts.starsim_parts import DailyNetwork, Residents  # imports the optional Starsim

    contacts = Contacts(run)
    if not (checked := contacts.whole_days() if days is None else checked_days(run, days)):
        raise TimaError("Starsim needs at least one day of contacts.")
    require_memory(
        len(checked) * len(run.population) * _BYTES_PER_PERSON_DAY,
        f"Starsim's networks for {len(run.population):,} residents on {len(checked):,} days",
        "Give fewer days, such as days=range(7), or run a smaller sample.",
    )
    edges: dict[str, list[dict[str, Any]]] = {name: [] for name in SETTINGS}
    for day in checked:
        a, b, setting, minutes = contacts.of_day(day)
        weight = np.ones(len(a), np.float32)
        if edge_weight is not None:
            weight[:] = edge_weight(minutes.astype(float))
        for code, name in enumerate(SETTINGS):
            rows = setting == code
            edges[name].append(
                {"p1": a[rows], "p2": b[rows], "weight": weight[rows], "minutes": minutes[rows]}
            )
    return Residents(run.population), [DailyNetwork(by_day, name=name) for name, by_day in edges.items()]
