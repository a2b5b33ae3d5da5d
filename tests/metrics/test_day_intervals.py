"""Resampling people: against tables that hold the copies, and against fresh samples of people."""

import numpy as np
import pandas as pd
import pytest

from mesa_tima.metrics import DAY_JSDS, day_jsds
from mesa_tima.metrics.day_intervals import Intervals
from mesa_tima.metrics.days import resampled_jsds


def crowd(rng, n_people, food_share, n_days=3):
    """People with tastes of their own, who make three visits a day."""
    person = np.arange(n_people).repeat(3 * n_days)
    taste = rng.beta(2 * food_share, 2 * (1 - food_share), n_people)[person]
    place = rng.geometric(0.03, len(person))
    return pd.DataFrame(
        {
            "person": person,
            "date": np.arange(len(person)) // 3 % n_days,
            "minute": rng.integers(8 * 60, 12 * 60, len(person)),
            "intent": np.where(rng.random(len(person)) < taste, "food", "arts"),
            "place": place,
            "latitude": 40.7 + place / 1000,
            "longitude": -74.0,
        }
    )


@pytest.mark.parametrize("per_person", [False, True])
def test_a_resample_scores_as_tables_that_hold_its_copies(per_person):
    rng = np.random.default_rng(0)
    sides, copies = [crowd(rng, 12, 0.3), crowd(rng, 10, 0.6)], pd.DataFrame(rng.poisson(1, (3, 12)))
    found = resampled_jsds(*sides, copies, per_person=per_person)
    for number, counts in copies.iterrows():
        drawn = pd.DataFrame({"person": counts.index.repeat(counts)}).reset_index(names="copy")
        tables = [drawn.merge(side).assign(person=lambda table: table["copy"]) for side in sides]
        expected = day_jsds(*tables, per_person=per_person)
        assert found.loc[number].tolist() == pytest.approx(expected.tolist())


def test_an_interval_is_as_wide_as_scores_vary_between_samples_of_people():
    rng, n = np.random.default_rng(0), 150
    fresh = pd.DataFrame(day_jsds(crowd(rng, n, 0.3), crowd(rng, n, 0.6)) for _ in range(60))
    copies = pd.DataFrame(rng.multinomial(n, [1 / n] * n, 200))
    resamples = {"model": [resampled_jsds(crowd(rng, n, 0.3), crowd(rng, n, 0.6), copies)]}
    margins = Intervals(fresh.mean().to_frame("model").T, resamples, 0).margins().loc["model"]
    ratio = (margins / (1.96 * fresh.std()))[list(DAY_JSDS)]
    assert ratio["actprob_jsd"] == pytest.approx(1, abs=0.3)
    # Near 0, and where most bins hold one sample, the bootstrap errs on the wide side.
    assert ratio.between(0.7, 4).all(), ratio
