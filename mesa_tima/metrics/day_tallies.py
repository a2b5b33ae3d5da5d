"""Counting generated and observed samples by bin, and their divergence, in many resamples of the people."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pandas import factorize
from scipy import sparse
from scipy.special import rel_entr

from mesa_tima.arrays import Floats

Codes = NDArray[np.int64]


class Samples(NamedTuple):
    """Holds the samples of one score: the `row` of the visit that each belongs to, and its bin as `key`."""

    row: Codes
    key: Codes


class Tally(NamedTuple):
    """Counts samples of a table that holds both sides' visits. Results have a value for each resample.

    Attributes:
        side: For each visit, 0 if it is generated and 1 if it is observed.
        person: For each visit, a column of `copies`.
        weight: Each visit's weight.
        copies: How often each resample (rows) holds each person (columns).
    """

    side: Codes
    person: Codes
    weight: Floats
    copies: Floats

    def counts(self, samples: Samples) -> Floats:
        """Sum the samples' weight by side, resample and bin."""
        row, n_bins = samples.row, samples.key.max(initial=0) + 1
        cells = self.side[row] * n_bins + samples.key, self.person[row]
        by_person = sparse.csr_array((self.weight[row], cells), (2 * n_bins, self.copies.shape[1]))
        return (by_person @ self.copies.T).reshape(2, n_bins, -1).transpose(0, 2, 1)

    def pooled_jsd(self, samples: Samples) -> Floats:
        """Compute the divergence between all generated samples and all observed ones."""
        # Merging the bins that only one side uses leaves a JSD unchanged, and most of STVD's are such.
        is_shared = self._by_side(samples.row, samples.key).all(axis=0)
        key = np.where(is_shared[samples.key], 1 + is_shared.cumsum()[samples.key], self.side[samples.row])
        return row_jsds(self.counts(Samples(samples.row, key)))

    def mean_of_own_jsds(self, samples: Samples) -> Floats:
        """Average each person's own divergence, over the people who have samples on both sides."""
        person = self.person[samples.row]
        key = joint_codes(person, samples.key)
        owner = person[np.unique(key, return_index=True)[1]]
        totals = self._by_side(samples.row, person)
        with np.errstate(invalid="ignore"):
            shares = self._by_side(samples.row, key)[:, : len(owner)] / totals[:, owner]
            own = np.bincount(owner, _jsd_terms(shares), totals.shape[1])
            people = np.flatnonzero(totals.all(axis=0))
            return self.copies[:, people] @ own[people] / self.copies[:, people].sum(axis=1)

    def _by_side(self, row: Codes, key: Codes) -> Floats:
        n_keys = key.max(initial=0) + 1
        return np.bincount(self.side[row] * n_keys + key, self.weight[row], 2 * n_keys).reshape(2, n_keys)


def row_jsds(counts: Floats) -> Floats:
    """Compute each resample's JSD in nats, from counts by side, resample and bin. NaN if a side is empty."""
    totals = counts.sum(axis=2, keepdims=True)
    divergences = _jsd_terms(counts / np.where(totals > 0, totals, 1)).sum(axis=1).clip(0, np.log(2))
    return np.where(totals.all(axis=(0, 2)), divergences, np.nan)


def _jsd_terms(shares: Floats) -> Floats:
    return rel_entr(shares, shares.mean(axis=0)).mean(axis=0)


def joint_codes(first: Codes, second: Codes) -> Codes:
    """Give each distinct pair of codes a number from 0."""
    second = second - second.min(initial=0)
    return factorize(first * (second.max(initial=0) + 1) + second)[0]
