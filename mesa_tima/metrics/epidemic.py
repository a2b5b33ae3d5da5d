"""The GAMS paper's epidemic test: the same infection, run over real days and over generated ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from mesa_tima.arrays import Floats
from mesa_tima.errors import TimaError
from mesa_tima.metrics.days import DEFAULT_BINS, cell_hours, changes, day_starts, in_time_order

STATES = ("susceptible", "infectious", "recovered")
# Up to this many people, every day's meetings stay in memory for further runs.
_MAX_PEOPLE_KEPT = 2_000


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
    return Meetings(visits, infection, people).course(seed)


class Meetings:
    """Holds who meets whom on each day of an epidemic test. It takes `epidemic_course`'s arguments."""

    def __init__(self, visits: pd.DataFrame, infection: Infection, people: Sequence[Any] | None) -> None:
        visits = in_time_order(visits)
        everyone = pd.Index(visits["person"].unique() if people is None else people)
        visits = visits[visits["person"].isin(everyone)]
        if not len(everyone):
            raise TimaError("An epidemic needs somebody's visits.")
        self.infection, self.n_people = infection, len(everyone)
        starts = day_starts(visits)
        person, day = everyone.get_indexer(visits["person"]), starts.cumsum() - 1
        is_by_cell = infection.contact == "cell"
        where = cell_hours(visits, DEFAULT_BINS.cell_km) if is_by_cell else pd.factorize(visits["place"])[0]
        # A row for each person's own day, and an empty last one for those without any.
        shape = starts.sum() + 1, where.max(initial=0) + 1
        self._is_at = sparse.csr_array((np.ones(len(day), bool), (day, where)), shape)
        self._n_own_days = np.bincount(person[starts], minlength=self.n_people)
        self._first_day = np.full(self.n_people, starts.sum())
        self._first_day[person[changes(person)]] = day[changes(person)]
        self._kept = list(self._daily()) if self.n_people <= _MAX_PEOPLE_KEPT else None

    def _daily(self) -> Iterator[sparse.csr_array]:
        """Yield each day's matrix of who is somewhere with whom, themselves included."""
        for day in range(self.infection.n_days):
            is_at = self._is_at[self._first_day + day % self._n_own_days.clip(1)]
            yield is_at @ is_at.T

    def contacts(self) -> Floats:
        """Count the other people whom each person meets on an average day."""
        n_met = sum(np.diff(meets.indptr) for meets in self._kept or self._daily())
        return n_met / self.infection.n_days - np.where(self._n_own_days > 0, 1, 0)

    def course(self, seed: int) -> pd.DataFrame:
        """Run the infection, and return the table of `epidemic_course`."""
        infection, n_people, rng = self.infection, self.n_people, np.random.default_rng(seed)
        n_first = max(round(infection.first_cases_share * n_people), 1)
        is_first = rng.random((n_people, infection.n_runs)).argsort(axis=0) < n_first
        nobody = np.zeros(is_first.shape)
        names, states = list(STATES), [1.0 - is_first, is_first.astype(float), nobody]
        rates = [infection.transmission, infection.recovery]
        if infection.incubation is not None:
            names.insert(1, "exposed")
            states.insert(1, nobody)
            rates.insert(1, infection.incubation)
        course, n_going_out = [], np.count_nonzero(self._n_own_days)
        for meets in self._kept or self._daily():
            draws = rng.random(is_first.shape)  # one draw serves, as a person is in one state
            moving_on = [draws < rate for rate in rates]
            moving_on[0] &= meets @ (states[-2] > 0)
            states = advance_infection(states, moving_on)
            course.append([*(state.mean() for state in states), (meets.nnz - n_going_out) / n_people])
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
