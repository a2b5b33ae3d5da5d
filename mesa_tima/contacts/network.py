"""The contacts of a run: by day, by step, as a table and as matrices by age."""

from collections.abc import Iterator
from functools import cached_property
from numbers import Integral

import numpy as np
import pandas as pd

from mesa_tima.arrays import Rows
from mesa_tima.clock import DAY_MINUTES, SLOT_MINUTES
from mesa_tima.contacts.day_stays import read_day
from mesa_tima.contacts.groups import Groups, classes_and_work_groups, households, wards
from mesa_tima.contacts.pairs import SETTINGS, Pairs, Period, in_community, in_groups, joined
from mesa_tima.engine.streams import as_uniform, branch, zone_keys
from mesa_tima.errors import TimaError
from mesa_tima.memory import require_memory
from mesa_tima.population.draws import Keys
from mesa_tima.results import DayResults, Days, checked_days, has_clock

# No zone has these numbers, so their keys are the contacts' own.
_GROUPS, _FIRST_DAY = 2**33, 2**34
_TABLE_BYTES_PER_PERSON_DAY = 300


class Contacts:
    """Who met whom in a day model or its saved run. A model may still be running.

    People meet the others of their household, school class and work group while both are there, those at home
    in a household that they visit, and a few of those whose outings overlap with theirs. In group quarters, a
    ward counts as community. The same run always gives the same contacts.

    Args:
        run: A run whose residents all have the same weight: one with `sample=`, `people=` or
            `residents_per_zone="all"`.

    Raises:
        TimaError: For any other run.
    """

    def __init__(self, run: DayResults) -> None:
        if not hasattr(run, "population") or not has_clock(run):
            raise TimaError(
                "Contacts need a day model or its loaded run, since they come from timed stays. "
                "Make one with `mesa-tima days run CITY --sample 0.1`, and open it with Run.load."
            )
        population = run.population
        if population["household"].isna().any():
            raise TimaError(
                "This run has no households, as an earlier version made it. Run it again with --sample."
            )
        weight = population["weight"]
        if not np.isclose(weight.min(), weight.max()):
            raise TimaError(
                f"Contacts need residents of equal weight, and these stand for {weight.min():,.3g} to "
                f"{weight.max():,.0f} people each. Run the model with sample=0.1 (--sample 0.1), "
                "or another share."
            )
        self.run = run
        self._ids = population["resident"].to_numpy(np.int32)
        self._row_of_id = np.full(self._ids.max() + 1, -1, np.int32)
        self._row_of_id[self._ids] = np.arange(len(self._ids))
        self._latest: tuple[int, Pairs] | None = None
        self._partners: tuple[Pairs, Rows, Rows] | None = None

    def of_day(self, day: int) -> Pairs:
        """Return the contacts of a day, counted from 0, as arrays. A day under way counts up to now."""
        (day,) = checked_days(self.run, [day])
        return joined(self._pieces(day))

    def now(self) -> Pairs:
        """Return the contacts of the latest step as arrays. A day's steps add up to `of_day`."""
        minute = self._n_minutes
        if self._latest is None or self._latest[0] != minute:
            day, first = divmod(minute - SLOT_MINUTES, DAY_MINUTES)
            self._latest = minute, joined(self._pieces(day, (first, first + SLOT_MINUTES)) if minute else [])
        return self._latest[1]

    def partners(self, row: int) -> Rows:
        """Return the rows of the population that the resident in `row` met in the latest step."""
        pairs = self.now()
        if self._partners is None or self._partners[0] is not pairs:
            n = len(self._ids)
            a, b = pairs.a.astype(np.int64), pairs.b.astype(np.int64)
            one, other = np.divmod(np.unique(np.concatenate([a * n + b, b * n + a])), n)
            self._partners = pairs, np.searchsorted(one, np.arange(n + 1)), other
        _, bounds, other = self._partners
        return other[bounds[row] : bounds[row + 1]]

    def batches(self, days: Days = None) -> Iterator[pd.DataFrame]:
        """Yield `table(days)` in pieces of a few million rows at most, holding one day's stays at a time."""
        checked = checked_days(self.run, days)
        return (self._table(day, pairs) for day in checked for pairs in self._pieces(day))

    def table(self, days: Days = None) -> pd.DataFrame:
        """Return a row for each day, setting and pair who met.

        Args:
            days: A day or several, counted from 0. By default, all so far.

        Returns:
            `day`, the resident ids `a` and `b` (the smaller first), `setting` and `minutes`.
        """
        checked = checked_days(self.run, days)
        require_memory(
            len(checked) * len(self._ids) * _TABLE_BYTES_PER_PERSON_DAY,
            f"The contacts of {len(self._ids):,} residents on {len(checked):,} days",
            "Ask for fewer days, or read them in pieces with batches().",
        )
        return pd.concat([self._table(0, joined([])), *self.batches(checked)], ignore_index=True)

    def matrices(
        self, days: Days = None, band_years: int = 5, oldest_years: int = 80
    ) -> dict[str, pd.DataFrame]:
        """Count how many people of each column's ages a person of each row's ages meets in a day, on average.

        Args:
            days: A day or several, counted from 0. By default, all whole days so far.
            band_years: The width of the age bands.
            oldest_years: The last band, which is open, is the one that holds this age.

        Returns:
            A matrix for each of `SETTINGS`, labelled by the bands' first years. An empty band's row is NaN.
        """
        for name, years in (("band_years", band_years), ("oldest_years", oldest_years)):
            if not isinstance(years, Integral) or not 0 < years <= 120:
                raise TimaError(f"{name} must be a whole number of years from 1 to 120, not {years!r}.")
        checked = self.whole_days() if days is None else checked_days(self.run, days)
        n_bands = oldest_years // band_years + 1
        band = np.minimum(self.run.population["age_years"].to_numpy(np.int32) // band_years, n_bands - 1)
        counts = np.zeros((len(SETTINGS), n_bands, n_bands))
        for day in checked:
            for a, b, setting, _ in self._pieces(day):
                cell = (setting.astype(np.int32) * n_bands + band[a]) * n_bands + band[b]
                counts += np.bincount(cell, minlength=counts.size).reshape(counts.shape)
        person_days = np.bincount(band, minlength=n_bands) * len(checked)
        means = (counts + counts.transpose(0, 2, 1)) / np.where(person_days, person_days, np.nan)[:, None]
        first_years = np.arange(n_bands) * band_years
        labels = pd.Index(first_years, name="age"), pd.Index(first_years, name="contact_age")
        return {name: pd.DataFrame(mean, *labels) for name, mean in zip(SETTINGS, means, strict=True)}

    def whole_days(self) -> list[int]:
        """List the days that are over. Raise `TimaError` if there is none."""
        if self._n_minutes < DAY_MINUTES:
            raise TimaError("The run has not finished a day yet. Run the model for longer.")
        return list(range(self._n_minutes // DAY_MINUTES))

    @property
    def _n_minutes(self) -> int:
        return (self.run.end - self.run.start) // pd.Timedelta(minutes=1)

    @cached_property
    def _groups(self) -> tuple[Groups, Groups, Groups]:
        population = self.run.population
        return households(population), *classes_and_work_groups(population, as_uniform(self._keys(_GROUPS)))

    @cached_property
    def _wards(self) -> Groups:
        return wards(self.run.population)

    def _keys(self, purpose: int) -> Keys:
        return branch(zone_keys(self.run.seed, np.array([purpose])), self._ids.astype(np.uint64))

    def _pieces(self, day: int, period: Period | None = None) -> Iterator[Pairs]:
        period = period or (0, min(self._n_minutes - day * DAY_MINUTES, DAY_MINUTES))
        groups = self._groups
        stays = read_day(self.run, day, period[1], self._row_of_id)
        for setting, of_setting in enumerate(groups):
            yield from in_groups(stays, of_setting, setting, period)
        household = self.run.population["household"].to_numpy(np.int32)
        yield from in_community(
            stays, groups[0], self._wards, household, self._keys(_FIRST_DAY + day), period
        )

    def _table(self, day: int, pairs: Pairs) -> pd.DataFrame:
        a, b = self._ids[pairs.a], self._ids[pairs.b]
        columns = {
            "day": np.full(len(a), day, np.int32),
            "a": np.minimum(a, b),
            "b": np.maximum(a, b),
            "setting": pd.Categorical.from_codes(pairs.setting, SETTINGS, validate=False),
            "minutes": pairs.minutes.astype(np.int32),
        }
        return pd.DataFrame(columns, copy=False)
