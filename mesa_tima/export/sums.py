"""Sums by key, for more keys than fit in memory."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from mesa_tima.arrays import Floats, Rows

KEYS_PER_MERGE = 500_000


def summed(
    terms: Iterable[tuple[Rows, Sequence[np.ndarray]]], group_size: int, scratch: Path | None = None
) -> Iterator[tuple[Rows, Floats, float]]:
    """Sum values by key. Each batch is sorted into a temporary file, and the batches are then merged.

    Args:
        terms: At least one batch of keys, each with an array of values for every quantity to sum.
        group_size: Keys with the same quotient by this number are a group, and are yielded together.
        scratch: The folder for the temporary file. By default, the system's.

    Yields:
        The rising keys of some whole groups, their sums by [quantity, key], and the share of the work that
        is then done. There is always a first piece, even if it is empty.
    """
    with tempfile.TemporaryFile(dir=scratch) as file:
        batches = []  # the file offset of each, the groups that it has, and the row at which each begins
        n_rows = np.zeros(1, np.int64)  # by group
        for keys, values in terms:
            keys, sums = _reduced(keys, values)
            records = np.empty(len(keys), [("key", np.int64), ("sums", float, (len(sums),))])
            records["key"], records["sums"] = keys, sums.T
            counts = np.bincount(keys // group_size, minlength=len(n_rows))
            groups = np.flatnonzero(counts).astype(np.int32)
            batches.append((file.tell(), groups, np.append(0, counts[groups].cumsum()).astype(np.int32)))
            n_rows = counts + np.pad(n_rows, (0, len(counts) - len(n_rows)))
            file.write(records.tobytes())

        rows_before = np.append(0, n_rows.cumsum())
        cuts = np.flatnonzero(np.diff(rows_before[:-1] // KEYS_PER_MERGE)) + 1
        for first_group, stop_group in pairwise([0, *cuts, len(n_rows)]):
            parts = []
            for offset, groups, rows in batches:
                first, stop = rows[groups.searchsorted([first_group, stop_group])].tolist()
                file.seek(offset + first * records.itemsize)
                parts.append(file.read((stop - first) * records.itemsize))
            merged = np.frombuffer(b"".join(parts), records.dtype)
            share_done = (rows_before[stop_group] + 1) / (rows_before[-1] + 1)
            yield *_reduced(merged["key"], merged["sums"].T), share_done


def _reduced(keys: Rows, values: Iterable[np.ndarray]) -> tuple[Rows, Floats]:
    distinct, index = np.unique(keys, return_inverse=True)
    return distinct, np.array([np.bincount(index, each, len(distinct)) for each in values], float)
