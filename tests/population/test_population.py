from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from toy_city import finished, toy_city

import mesa_tima as mt
from mesa_tima.population import persona_counts, sample_residents
from mesa_tima.population.ipf import fit_shares
from mesa_tima.vocabulary import INDUSTRIES, PERSONA

JOBS = [industry.replace(" ", "_") for industry in INDUSTRIES]


@pytest.fixture(scope="module")
def town():
    return toy_city()


def full_ipf(sex_age, race, workers):
    """Eq. 4 on all 252 cells of one zone."""
    adults = sex_age[:, 1:].sum(axis=1)
    workers = workers * np.minimum(1, adults / workers.sum(axis=1))[:, None]
    sex_industry = np.column_stack([sex_age.sum(axis=1) - workers.sum(axis=1), workers])
    race = race * sex_age.sum() / race.sum()
    table = np.ones((2, 3, 3, 14))
    table[..., 1:] *= np.array([0, 0.75 / 0.25, 0.30 / 0.70])[:, None, None]
    for _ in range(3000):
        for margin, axes in ((sex_age, (2, 3)), (race, (0, 1, 3)), (sex_industry, (1, 2))):
            table *= np.expand_dims(margin, axes) / np.maximum(table.sum(axis=axes, keepdims=True), 1e-300)
    return table / table.sum()


def test_the_factored_fit_equals_ipf_on_the_whole_table(town):
    shares = fit_shares(town)
    for zone in (0, 3, 8):
        expected = full_ipf(*(margin[zone] for margin in town.margins))
        np.testing.assert_allclose(shares[zone], expected, atol=1e-4)


def test_new_york_keeps_its_margins(nyc):
    people = persona_counts(nyc)
    assert people.people.sum() == pytest.approx(8_419_316)
    np.testing.assert_allclose(people.groupby("race").people.sum(), nyc.margins.race.sum(axis=0), rtol=1e-3)
    by_sex_age = people.groupby(["sex", "age"]).people.sum()
    np.testing.assert_allclose(by_sex_age, nyc.margins.sex_age.sum(axis=0).ravel(), rtol=1e-3)
    in_work = people[people.industry != "not employed"].groupby("age", observed=False).people.sum()
    assert in_work.sum() == pytest.approx(np.nansum(nyc.margins.sex_industry), rel=0.01)
    rate = in_work / people.groupby("age").people.sum()
    assert rate["under 18"] == 0 and rate["18 to 60"] > 2 * rate["over 60"] > 0


def test_more_workers_than_adults_none_and_unknown(town):
    workers = town.margins.sex_industry.copy()
    workers[0], workers[1], workers[2] = workers[0] * 1000, 0, np.nan
    shares = fit_shares(replace(town, margins=town.margins._replace(sex_industry=workers)))
    np.testing.assert_allclose(shares[:3].sum(axis=(1, 2, 3, 4)), 1)
    assert shares[0, :, 1:, :, 0].sum() == pytest.approx(0, abs=1e-9)
    assert shares[1, ..., 0].sum() == pytest.approx(1)
    assert shares[2, ..., 1:].sum() > 0.1


def test_weights_add_up_to_each_zone_and_the_park_is_empty(town):
    residents = sample_residents(town, 7)
    assert list(residents.resident) == list(range(1, 64))
    np.testing.assert_allclose(
        residents.groupby("home_zone", observed=False).weight.sum(), town.zones.population
    )


def test_everyone_is_within_one_person_of_the_fit(town):
    residents = sample_residents(town, "all", seed=3)
    assert len(residents) == town.zones.population.sum() and (residents.weight == 1).all()
    keys = ["home_zone", "sex", "age", "race", "industry"]
    expected = persona_counts(town).set_index(keys).people
    assert (residents.groupby(keys).size().sub(expected, fill_value=0).abs() < 1).all()


def test_two_residents_a_zone_are_unbiased(town):
    samples = pd.concat(sample_residents(town, 2, seed) for seed in range(400))
    for name in ("age", "race", "industry"):
        expected = persona_counts(town).groupby(name).people.sum()
        found = samples.groupby(name).weight.sum()
        np.testing.assert_allclose(found / found.sum(), expected / expected.sum(), atol=0.02)


@pytest.mark.parametrize(
    ("without", "unknown"),
    [
        (JOBS, {"industry"}),
        (["_18", "_60"], {"sex", "age"}),
        (["male", "white", "black", "other", "income", "graduates"], set(PERSONA)),
    ],
)
def test_what_the_census_lacks_stays_unknown_and_still_runs(without, unknown):
    model = finished(mt.TIMA(toy_city(without=without), n_steps=5, rng=1))
    assert {name for name, value in model.residents[0].persona.items() if value is None} == unknown
    assert set(model.population.columns[model.population.isna().any()]) == unknown
    assert (model.visits.action == "explore").mean() > 0.4
