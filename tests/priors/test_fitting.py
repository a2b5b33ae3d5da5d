import numpy as np
import pytest

from mesa_tima import Priors
from mesa_tima.priors import PARAMETERS, fitting
from mesa_tima.priors.direct import CHECKED

VALUES = Priors.load("pandemic").table[list(PARAMETERS)].to_numpy()
EVERYONE = range(len(VALUES))


def test_the_cross_validated_error_is_that_of_refitting_without_each_row(monkeypatch):
    monkeypatch.setattr(fitting, "PENALTIES", (0.3,))
    monkeypatch.setattr(fitting, "RANGES", dict.fromkeys(PARAMETERS, (-9.0, 9.0)))
    rows = fitting.spread(CHECKED, EVERYONE, 25)
    errors = []
    for row in rows:
        others = [other for other in rows if other != row]
        errors.append(abs(fitting.fit(others, VALUES[others])[0][row] - VALUES[row]))
    assert fitting.fit(rows, VALUES[rows])[1] == pytest.approx(np.mean(errors), abs=2e-4)


def test_spread_personas_fit_better_than_random_ones():
    def error(rows):
        return abs(fitting.fit(rows, VALUES[rows])[0] - VALUES).mean()

    random = np.random.default_rng(0)
    drawn = [error(random.choice(EVERYONE, 40, replace=False)) for _ in range(10)]
    assert error(fitting.spread(CHECKED, EVERYONE, 40)) < min(drawn)


def test_spread_keeps_to_its_candidates_without_repeats():
    chosen = fitting.spread([5, 6], [6, 100, 200], 50)
    assert (chosen[:2], sorted(chosen)) == ([5, 6], [5, 6, 100, 200])
