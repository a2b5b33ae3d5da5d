"""Who meets whom: the table of a day run's contacts, and a matrix by group for either kind of run."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mesa_tima.arrays import Floats, Rows
from mesa_tima.contacts import Contacts
from mesa_tima.errors import TimaError
from mesa_tima.export import pieces
from mesa_tima.export.pieces import Piece, check_run, read_pieces, with_clock
from mesa_tima.export.sums import summed
from mesa_tima.results import DayResults, Days, Results, StepResults, checked_days, has_clock
from mesa_tima.vocabulary import PERSONA

# Only for estimating a file's size before its first day is written. It is low, so as not to refuse wrongly.
_PAIRS_PER_PERSON_DAY = 4


def contact_pieces(run: Results, days: Days = None) -> Iterator[Piece]:
    """Yield the table of `mt.export.contacts` in pieces."""
    timed = with_clock(run, "table of contacts")
    contacts, chosen = Contacts(timed), checked_days(timed, days)
    yield Piece(contacts.table([]), 0)
    n_expected = _PAIRS_PER_PERSON_DAY * len(run.population)
    for n_days_done, day in enumerate(chosen):
        n_pairs = 0
        for batch in contacts.batches(day):
            for first in range(0, len(batch), pieces.ROWS_PER_PIECE):
                table = batch.iloc[first : first + pieces.ROWS_PER_PIECE]
                n_pairs += len(table)
                yield Piece(table, (n_days_done + min(n_pairs / n_expected, 1)) / len(chosen))


def contact_matrix(run: Results, by: str = "age", step: int | None = None, days: Days = None) -> pd.DataFrame:
    """Count the people of each column's group whom a person of each row's group meets.

    The matrix is reciprocal: a row's people times its entry equals the column's people times the mirrored
    entry. For a day run it is the mean number of `Contacts` a day, summed over the settings.

    For a step run it is the mean number of people who share a place in a step, and homes do not count. Only
    pairs of different residents count, which makes it independent of the number of residents per zone.

    Args:
        run: A model or a saved run. A day run's residents must have equal weights.
        by: A persona attribute, such as "age" or "income".
        step: Of a step run, only this step, from 1.
        days: Of a day run, a day or several, from 0. By default, all whole days.
    """
    check_run(run)
    if by not in PERSONA:
        raise TimaError(f"by must be one of: {', '.join(PERSONA)}; not {by!r}.")
    groups, population = PERSONA[by], run.population
    if population[by].isna().any():
        raise TimaError(f"The census of {run.city.name} does not tell its residents' {by}.")
    group_of_id = np.zeros(population["resident"].max() + 1, np.int16)
    group_of_id[population["resident"]] = population[by].array.codes

    if has_clock(run):
        if step is not None:
            raise TimaError("A day run's contacts go by day. Give days= in place of step=.")
        pairs, exposure = _pairs_and_person_days(run, group_of_id, len(groups), days)
    elif days is not None:
        raise TimaError("A step run has no days. Give step= in place of days=.")
    else:
        pairs, exposure = _pairs_and_person_steps(run, group_of_id, len(groups), step)
    matrix = pairs / np.where(exposure > 0, exposure, np.nan)[:, None]
    return pd.DataFrame(matrix, pd.Index(groups, name=by), pd.Index(groups, name="meets"))


def _pairs_and_person_days(
    run: DayResults, group_of_id: Rows, n_groups: int, days: Days
) -> tuple[Floats, Floats]:
    contacts = Contacts(run)
    chosen = contacts.whole_days() if days is None else checked_days(run, days)
    pairs = np.zeros((n_groups, n_groups))
    for table in contacts.batches(chosen):
        cell = group_of_id[table["a"]] * n_groups + group_of_id[table["b"]]
        pairs += np.bincount(cell, minlength=pairs.size).reshape(pairs.shape)
    n_people = np.bincount(group_of_id[run.population["resident"]], minlength=n_groups)
    return pairs + pairs.T, len(chosen) * n_people.astype(float)


def _pairs_and_person_steps(
    run: StepResults, group_of_id: Rows, n_groups: int, step: int | None
) -> tuple[Floats, Floats]:
    person_steps, own_pairs = np.zeros((2, n_groups))
    n_places = len(run.city.pois)

    def terms() -> Iterator[tuple[Rows, list[np.ndarray]]]:
        for visits, _ in read_pieces(run):
            visits = visits if step is None else visits[visits["step"] == step]
            group, weight = group_of_id[visits["resident"]], visits["weight"].to_numpy()
            place = visits["poi_id"].array.codes
            is_out = place >= 0
            person_steps[:] += np.bincount(group, weight, n_groups)
            own_pairs[:] += np.bincount(group[is_out], weight[is_out] ** 2, n_groups)
            keys = (visits["step"].to_numpy(np.int64) * n_places + place) * n_groups + group
            yield keys[is_out], [weight[is_out]]

    pairs = np.zeros((n_groups, n_groups))
    for keys, (weight,), _ in summed(terms(), n_places * n_groups):
        occasion, occasions = pd.factorize(keys // n_groups)
        people = np.zeros((len(occasions), n_groups))
        people[occasion, keys % n_groups] = weight
        pairs += people.T @ people
    if not person_steps.any():
        raise TimaError(f"The run has no step {step}.")
    return np.maximum(pairs - np.diag(own_pairs), 0), person_steps
