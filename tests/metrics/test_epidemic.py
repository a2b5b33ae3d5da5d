"""The epidemic test, against courses worked by hand and a binomial expectation."""

import numpy as np
import pandas as pd
import pytest

from mesa_tima import TimaError
from mesa_tima.metrics import Infection, advance_infection, epidemic_course, epidemic_scores


def visits_to(rows):
    """From (person, date, place)."""
    table = pd.DataFrame(rows, columns=["person", "date", "place"])
    return table.assign(minute=600, intent="food", latitude=40.7, longitude=-74.0)


def test_everyone_moves_on_at_once():
    assert advance_infection([0.8, 0.2, 0.0], [0.5, 0.25]) == pytest.approx([0.4, 0.55, 0.05])


@pytest.mark.parametrize(
    ("incubation", "n_reached"), [(None, [3, 5, 7, 9, 9, 9]), (1, [3, 3, 5, 5, 7, 7])], ids=["SIR", "SEIR"]
)
def test_a_certain_infection_goes_round_a_ring(incubation, n_reached):
    ring = visits_to([(i, 0, place % 9) for i in range(9) for place in (i, i + 1)])
    course = epidemic_course(ring, Infection(1, 1, incubation, n_days=6))
    assert (9 * (1 - course["susceptible"])).tolist() == pytest.approx(n_reached)
    assert course.drop(columns="contacts").sum(axis=1).tolist() == pytest.approx([1] * 6)
    assert (course["contacts"] == 2).all()


def test_the_risk_does_not_grow_with_the_number_of_infectious_contacts():
    crowd = visits_to([(i, 0, "hall") for i in range(200)])
    [day] = epidemic_course(crowd, Infection(first_cases_share=0.5, n_days=1, n_runs=1000)).itertuples()
    assert day.susceptible == pytest.approx(0.5 * (1 - 0.0759), abs=0.002)
    assert day.recovered == pytest.approx(0.5 / 11, abs=0.002)


def test_each_person_cycles_through_their_own_days():
    a = [("a", 5, "café"), ("a", 5, "park"), ("a", 9, "gym")]
    b = [("b", 20, "café"), ("b", 20, "park"), ("b", 21, "bar"), ("b", 22, "gym")]
    course = epidemic_course(visits_to(a + b), Infection(n_days=7))
    assert course["contacts"].tolist() == [1, 0, 0, 0, 0, 1, 1]
    with_a_recluse = epidemic_course(visits_to(a + b), Infection(n_days=1), people=["a", "b", "c", "d"])
    assert with_a_recluse["contacts"].item() == 0.5


def test_contact_by_cell_needs_the_same_hour_and_not_the_same_place():
    visits = visits_to([(0, 0, "café"), (1, 0, "bar"), (2, 0, "bar"), (3, 0, "gym")])
    visits = visits.assign(minute=[600, 659, 660, 630])
    contacts = [epidemic_course(visits, Infection(contact=by))["contacts"].mean() for by in ("place", "cell")]
    assert contacts == [2 / 4, 6 / 4]


def test_mape_skips_the_days_without_real_cases():
    real = pd.DataFrame({"susceptible": [0.8, 0.5], "infectious": [0.2, 0], "recovered": 0, "contacts": 9})
    made = pd.DataFrame({"susceptible": [0.6, 0.5], "infectious": 0.3, "recovered": 0.1, "contacts": [1, 2]})
    assert epidemic_scores(made, real).tolist() == pytest.approx([12.5, 50, np.nan, 1.5], nan_ok=True)


def test_the_seed_decides_the_course():
    crowd = visits_to([(i, 0, i % 3) for i in range(60)])
    assert epidemic_course(crowd, seed=1).equals(epidemic_course(crowd[::-1], seed=1))
    assert not epidemic_course(crowd, seed=1).equals(epidemic_course(crowd, seed=2))


@pytest.mark.parametrize("wrong", [{"recovery": 2}, {"contact": "zone"}, {"n_runs": 0}])
def test_impossible_settings_are_refused(wrong):
    with pytest.raises(TimaError):
        Infection(**wrong)
