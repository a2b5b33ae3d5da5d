"""The GAMS paper's epidemic test: the same infection, run over real days and over generated ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from mesa_tima.arrays import Floats
from mesa_tima.errors import TimaError
from mesa_tima.metrics.days import DEFAULT_BINS, cell_hours, day_starts, in_time_order

STATES = ("susceptible", "infectious", "recovered")


def advance_infection(states: Sequence[Any], moving_on: Sequence[Any]) -> list[Any]:
    """Move everyone one step along a chain of states, such as susceptible, infectious and recovered.

    Args:
        states: For each state, each person's share in it.
        moving_on: For each state but the last, the share that passes to the next: a probability, or 0 or 1.

    Returns:
        The new `states`.
    """
    flows = [0, *(state * share for state, share in zip(states[:-1], moving_on, strict=True)), 0]
    return [state + flows[i] - flows[i + 1] for i, state in enumerate(states)]


@dataclass(frozen=True)
class Infection:
    """The disease of the epidemic test. The defaults are figures for COVID-19.

    Attributes:
        transmission: The probability of catching it on a day with an infectious contact.
        recovery: The probability of recovering on a day.
        incubation: The probability a day of turning infectious. With one the model is SEIR, and else SIR.
        contact: Whether people meet at the same "place" on a day, or in the same "cell" in an hour.
        first_cases_share: The share of people who are infectious at the start.
        n_days: The length of a run.
        n_runs: The number of runs that are averaged.
    """

    transmission: float = 0.2 * 2.2 / 5.8  # the share of contacts that are close × R₀ / the infectious days
    recovery: float = 1 / 11
    incubation: float | None = None
    contact: Literal["place", "cell"] = "place"
    first_cases_share: float = 0.01
    n_days: int = 84
    n_runs: int = 15

    def __post_init__(self) -> None:
        for name in ("transmission", "recovery", "incubation", "first_cases_share"):
            if not 0 <= (getattr(self, name) or 0) <= 1:
                raise TimaError(f"The infection's {name} must be from 0 to 1, not {getattr(self, name)!r}.")
        if self.contact not in ("place", "cell"):
            raise TimaError(f'A contact is by "place" or by "cell", not {self.contact!r}.')
        if min(self.n_days, self.n_runs) < 1:
            raise TimaError("An infection needs at least one day and one run.")


COVID_19 = Infection()
COVID_19_INCUBATION = 1 / 5.2


def epidemic_course(
    visits: pd.DataFrame, infection: Infection = COVID_19, seed: int = 0, people: Sequence[Any] | None = None
) -> pd.DataFrame:
    """Run the GAMS paper's epidemic test over a table of visits.

    Everyone repeats their own days in a cycle.

    Args:
        visits: Timed visits, as `day_jsds` takes them. Weights are not used: a person is one person.
        infection: The disease.
        seed: With the same seed and `people`, two tables get the same first cases and random numbers.
        people: Who takes part. By default, everyone in the table.

    Returns:
        For each day, the mean over the runs of the share of people in each state, and of their `contacts`.
    """
    visits = in_time_order(visits)
    everyone = pd.Index(visits["person"].unique() if people is None else people)
    visits = visits[visits["person"].isin(everyone)]
    if not (n_people := len(everyone)):
        raise TimaError("An epidemic needs somebody's visits.")
    person, starts = everyone.get_indexer(visits["person"]), day_starts(visits)
    nth_day = pd.Series(starts).groupby(person).cumsum().to_numpy() - 1
    n_own_days = np.bincount(person[starts], minlength=n_people)[person]
    is_by_cell = infection.contact == "cell"
    where = cell_hours(visits, DEFAULT_BINS.cell_km) if is_by_cell else pd.factorize(visits["place"])[0]

    rng = np.random.default_rng(seed)
    n_first = max(round(infection.first_cases_share * n_people), 1)
    is_first = rng.random((n_people, infection.n_runs)).argsort(axis=0) < n_first
    nobody = np.zeros(is_first.shape)
    names, states = list(STATES), [1.0 - is_first, is_first.astype(float), nobody]
    if infection.incubation is not None:
        names.insert(1, "exposed")
        states.insert(1, nobody)
    rates = [r for r in (infection.transmission, infection.incubation, infection.recovery) if r is not None]
    course = []
    for day in range(infection.n_days):
        today = nth_day == day % n_own_days
        shape = n_people, where.max(initial=0) + 1
        is_at = sparse.csr_array((np.ones(today.sum(), bool), (person[today], where[today])), shape)
        meets = is_at @ is_at.T
        draws = rng.random(is_first.shape)  # one draw serves, as a person is in one state
        moving_on = [draws < rate for rate in rates]
        moving_on[0] &= meets @ (states[-2] > 0)
        states = advance_infection(states, moving_on)
        course.append([*(state.mean() for state in states), (meets.nnz - meets.diagonal().sum()) / n_people])
    return pd.DataFrame(course, pd.RangeIndex(1, infection.n_days + 1, name="day"), [*names, "contacts"])


def mape(generated: Floats | pd.Series, observed: Floats | pd.Series) -> float:
    """Return the mean absolute percentage error, over the days on which `observed` is above 0."""
    x, y = np.asarray(generated, float), np.asarray(observed, float)
    return float(100 * np.mean(np.abs(x - y)[y > 0] / y[y > 0])) if (y > 0).any() else np.nan


def epidemic_scores(generated: pd.DataFrame, observed: pd.DataFrame) -> pd.Series:
    """Score one epidemic against another, as the GAMS paper does.

    Args:
        generated: The `epidemic_course` over generated days.
        observed: That over real days.

    Returns:
        Each state's mean absolute error in percent, and the generated side's mean `contacts` a day.
    """
    errors = {f"{state}_mape": mape(generated[state], observed[state]) for state in STATES}
    return pd.Series(errors | {"contacts": generated["contacts"].mean()})
