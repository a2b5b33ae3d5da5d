"""Contacts from stays written by hand or drawn at random, against a plain count of shared minutes."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from mesa_tima import Contacts, TimaError
from mesa_tima.contacts import pairs
from mesa_tima.engine.contacts.pairs import MAX_MET_PER_OUTING
from mesa_tima.vocabulary import CATEGORIES, STAY_INTENTS

MIDNIGHT = pd.Timestamp("2024-01-01")
PLACES = ["cafe", "shop"]


@dataclass
class Written:
    population: pd.DataFrame
    stays: pd.DataFrame
    minutes: int
    seed: int = 0
    start = MIDNIGHT

    @property
    def end(self):
        return MIDNIGHT + pd.Timedelta(minutes=self.minutes)

    def stay_batches(self, day=None, columns=None):
        is_even = self.stays.resident % 2 == 0
        yield from (self.stays[is_even], self.stays[~is_even])


def written(people, stays, minutes=1440):
    """People are (household, age, school, workplace); stays are (resident, start, end, intent, where)."""
    population = pd.DataFrame(people, columns=["household", "age_years", "school", "workplace"])
    population = population.astype({"school": str, "workplace": str})
    population = population.assign(resident=population.index + 1, weight=10.0, group_quarters=False)
    population["home_zone"] = pd.Categorical(["z"] * len(population))
    rows = pd.DataFrame(stays, columns=["resident", "from", "to", "intent", "where"])
    rows = rows.sort_values(["resident", "from"])
    stays = rows.assign(
        start=MIDNIGHT + pd.to_timedelta(rows["from"], "min"),
        end=MIDNIGHT + pd.to_timedelta(rows["to"], "min"),
        intent=pd.Categorical(rows.intent, STAY_INTENTS),
        poi_id=pd.Categorical(rows["where"].where(rows["where"].isin(PLACES)), PLACES),
        latitude=40.0,
        longitude=-74 + pd.factorize(rows["where"])[0] / 1000,
        host=rows["where"].where(rows.intent == "visit").astype("Int32"),
    )
    return Written(population, stays, minutes)


def listed(table):
    return sorted(map(tuple, table.astype({"setting": str}).to_numpy().tolist()))


@pytest.mark.filterwarnings("ignore:So few residents")
def test_a_hand_worked_day():
    people = [(1, 40, None, "Oak"), (1, 8, "Oak", None), (3, 9, "Oak", None), (4, 30, None, "Oak")]
    stays = [
        *[(1, 0, 420, "home", "h1"), (1, 450, 900, "work", "oak"), (1, 930, 960, "food", "cafe")],
        *[(1, 970, 1500, "home", "h1"), (2, 0, 480, "home", "h1"), (2, 500, 880, "school", "oak")],
        *[(2, 900, 1600, "home", "h1"), (3, 520, 800, "school", "oak"), (3, 950, 1000, "visit", 1)],
        *[(3, 1100, 1110, "visit", 1), (4, 0, 900, "home", "h4"), (4, 910, 945, "food", "cafe")],
    ]
    run = written(people, stays, minutes=1550)
    table = Contacts(run).table()
    with_teacher = [(0, 1, 2, "school", 380), (0, 1, 3, "school", 280)]
    expected = [
        (0, 1, 2, "home", 420 + 470),
        (0, 2, 3, "school", 280),
        (0, 1, 3, "community", 30 + 10),
        (0, 2, 3, "community", 50 + 10),
        (0, 1, 4, "community", 15),
        (1, 1, 2, "home", 60),
    ]
    # The class has one of the two staff, and the other is absent.
    found = {tuple(listed(Contacts(replace(run, seed=seed)).table())) for seed in range(12)}
    assert found == {tuple(sorted(expected)), tuple(sorted(expected + with_teacher))}
    assert list(table) == ["day", "a", "b", "setting", "minutes"]
    home = Contacts(run).matrices(band_years=20)["home"]
    assert (home.loc[40, 0], home.loc[0, 40], home.loc[20].sum()) == (1, 0.5, 0) and home.loc[60].isna().all()


@pytest.fixture(scope="module")
def town():
    rng = np.random.default_rng(0)
    household = np.sort(rng.integers(1, 35, 90))
    household = np.searchsorted(household, household) + 1
    people = [
        (h, 10, f"s{i % 2}", None) if i % 3 == 0 else (h, 40, None, f"w{i % 7}")
        for i, h in enumerate(household)
    ]
    stays = []
    for resident, (home, _, school, workplace) in enumerate(people, 1):
        options = [
            ("home", f"h{home}"),
            ("school", school) if school else ("work", workplace),
            ("food", "cafe"),
        ]
        options += [
            ("retail", "shop"),
            ("arts", "site"),
            ("visit", int(rng.choice(household[household != home]))),
        ]
        for start, end in np.sort(rng.choice(2880, 24, replace=False)).reshape(-1, 2):
            stays.append((resident, start, end, *options[rng.integers(len(options))]))
    return written(people, stays, minutes=2880)


def shared_minutes(run, day):
    """Count every pair's minutes together by setting, minute by minute."""
    household, counts = run.population.household.to_numpy(), Counter()
    rows = run.stays[["resident", "from", "to", "intent", "where"]].to_numpy().tolist()
    spots = {}
    for resident, start, end, intent, where in rows:
        minutes = set(range(max(start, day * 1440), min(end, day * 1440 + 1440)))
        spots.setdefault(f"h{where}" if intent == "visit" else where, []).append((resident, intent, minutes))
    for present in spots.values():
        for (a, why_a, when_a), (b, why_b, when_b) in combinations(present, 2):
            why = {why_a, why_b}
            is_chance = why_a in CATEGORIES and household[a - 1] != household[b - 1]
            setting = "community" if is_chance or why == {"visit", "home"} else why_a
            if when_a & when_b:
                counts[min(a, b), max(a, b), setting] += len(when_a & when_b)
    return counts


@pytest.mark.parametrize("day", [0, 1])
def test_contacts_are_overlaps_of_stays(town, day, monkeypatch):
    monkeypatch.setattr(pairs, "PAIRS_AT_ONCE", 50)
    truth, table = shared_minutes(town, day), Contacts(town).table(day)
    found = table.set_index(["a", "b", "setting"]).minutes
    assert found.index.is_unique and (table.a < table.b).all()
    # Each school and workplace here is small enough to be one group.
    fixed = {key: minutes for key, minutes in truth.items() if key[2] in ("home", "school", "work")}
    assert found.drop("community", level=2).to_dict() == fixed
    community = found.xs("community", level=2, drop_level=False)
    assert len(community) > 150 and all(0 < minutes <= truth[key] for key, minutes in community.items())


def test_the_steps_add_up_to_the_day(town):
    run = replace(town, minutes=0)
    contacts, total = Contacts(run), Counter()
    assert len(contacts.now().a) == 0
    for run.minutes in range(1450, 2890, 10):
        now = contacts.now()
        for a, b, setting, minutes in zip(*now, strict=True):
            total[a, b, setting] += minutes
        assert set(contacts.partners(5)) == {*now.a[now.b == 5], *now.b[now.a == 5]}
    assert total == {
        (a, b, setting): minutes for a, b, setting, minutes in zip(*contacts.of_day(1), strict=True)
    }


@pytest.mark.parametrize(
    ("intent", "person", "mean", "most"),
    [
        ("food", lambda i: (i + 1, 30, None, None), 2, MAX_MET_PER_OUTING),
        ("retail", lambda i: (i + 1, 30, None, None), 0.8, MAX_MET_PER_OUTING),
        ("school", lambda i: (i + 1, i % 3, "Nursery", None), 3, 3),
        ("school", lambda i: (i + 1, 20, "College", None), 29, 29),
        ("work", lambda i: (i + 1, 30, None, "plant"), 14, 15),
        ("school", lambda i: (i + 1, 5 + i % 12, "Oak", None), 19, 19),
        ("home", lambda i: (1, 30, None, None), 15, 15),
    ],
)
def test_contacts_in_a_crowd_are_bounded(intent, person, mean, most):
    n = 20_000
    run = written([person(i) for i in range(n)], [(i + 1, i % 300, 900, intent, "cafe") for i in range(n)])
    a, b, _, _ = Contacts(run).of_day(0)
    n_met = np.bincount(np.concatenate([a, b]), minlength=n)
    assert n_met.mean() == pytest.approx(mean, rel=0.01) and n_met.max() <= most
    age = run.population.age_years.to_numpy()
    assert np.abs(age[a] - age[b]).max() <= 2


def test_an_empty_place_leaves_its_turn_to_a_crowded_one():
    people = [(i + 1, 30, None, None) for i in range(400)]
    alone = [(i + 1, 0, 10, "food", f"site {i}") for i in range(200)]
    with pytest.warns(match="fewer community contacts"):
        assert Contacts(written(people, alone)).table().empty
    crowd = [(i + 1, 20, 60, "food", "cafe") for i in range(200, 400)]
    assert len(Contacts(written(people, alone + crowd)).table()) == 400


def test_a_ward_is_community_for_people_of_similar_age_in_group_quarters():
    people = [(i + 1, age, None, None) for i, age in enumerate([19, 85] * 6 + [40])]
    run = written(people, [(i + 1, 0, 600, "home", "hall") for i in range(13)])
    run.population["group_quarters"] = run.population.age_years != 40
    wards = [*combinations(range(1, 13, 2), 2), *combinations(range(2, 13, 2), 2)]
    assert listed(Contacts(run).table()) == sorted((0, a, b, "community", 600) for a, b in wards)


@pytest.mark.parametrize("day", [2, -1, 0.5, "0", True, [0, 7]])
def test_a_day_outside_the_run_is_refused(town, day):
    with pytest.raises(TimaError, match="days count from 0, and its last is 1"):
        Contacts(town).batches(day)


def test_unsuitable_runs_are_refused(town):
    with pytest.raises(TimaError, match=r"equal weight.*--sample"):
        Contacts(replace(town, population=town.population.assign(weight=town.population.resident)))
    with pytest.raises(TimaError, match="no households"):
        Contacts(replace(town, population=town.population.assign(household=pd.NA)))
    with pytest.raises(TimaError, match="need a day model"):
        Contacts("runs/a")
    with pytest.raises(TimaError, match="no step"):
        Contacts(replace(town, minutes=0)).table()
    with pytest.raises(TimaError, match="not finished a day"):
        Contacts(replace(town, minutes=600)).matrices()
