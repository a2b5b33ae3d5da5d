"""What every day model inherits, tried on TIMA with a clock and on a restless model of the test's own."""

import pickle

import mesa
import numpy as np
import pandas as pd
import pytest
from day_checks import check_stays
from pandas.testing import assert_frame_equal
from timed_files import toy_checkins
from toy_city import finished, toy_city

import mesa_tima as mt
from mesa_tima.days.clocked.model import ClockedTIMA
from mesa_tima.metrics.day_scores import evaluate_days
from mesa_tima.observed.timed.trajectories import Trajectories
from mesa_tima.simulation.day_model import DayModel
from mesa_tima.simulation.settings import setting_names

MONDAY = pd.Timestamp("2024-01-01")


class Restless(DayModel):
    """It often asks to leave before it has arrived, or to go where it is."""

    def __init__(self, city, *, patience=40, **settings):
        self.patience = patience
        super().__init__(city, **settings)

    def behaviour(self):
        return mt.Behaviour(pd.DataFrame({"alpha": [1.0]}), has_memory=False)

    def begin(self):
        self.diary.leave_minute[:] = 0

    def depart(self, rows):
        diary, luck = self.diary, self.diary.uniform(rows)
        diary.go(rows, np.select([luck < 0.3, luck < 0.6], [-1, diary.revisit(rows)], diary.draw(rows, 0)))
        diary.leave_minute[rows] += (self.patience * (diary.uniform(rows) - 0.2)).astype(int)


@pytest.fixture(scope="module")
def city():
    return toy_city(n_places=40)


@pytest.fixture(params=[Restless, ClockedTIMA])
def make(request, city):
    return lambda **settings: request.param(city, **{"n_days": 1, "rng": 4} | settings)


def step_to(model, hour):
    while model.steps < 6 * hour:
        model.step()
    return model


def test_stays_cover_the_run_but_for_possible_trips(make):
    model = finished(make(n_days=2, start_date="2025-03-08"))
    check_stays(model, 2, "2025-03-08")
    stays = model.stays
    assert (stays.end - stays.start)[stays.end < model.now].min() >= pd.Timedelta(minutes=5)
    assert model.steps == 288 and model.weekday([0, 1439, 1440, 2880]).tolist() == [5, 5, 6, 0]


def test_the_live_state_is_that_of_the_finished_table(make):
    model, seen = make(), []
    while model.running:
        model.step()
        seen.append((model.now, model.place_rows, model.diary.is_travelling(slice(None)), model.stays))
    stays, weight = model.stays, model.population.set_index("resident").weight
    measures = model.datacollector.get_model_vars_dataframe()
    for step, (now, places, is_travelling, so_far) in enumerate(seen):
        current = stays[(stays.start < now) & (now <= stays.end)].set_index("resident").reindex(weight.index)
        assert places.tolist() == current.poi_id.cat.codes.tolist()
        assert is_travelling.tolist() == current.intent.isna().tolist()
        assert measures.home_share[step] == pytest.approx(
            weight[current.intent == "home"].sum() / weight.sum()
        )
        assert len(so_far) == (stays.start < now).sum() and so_far.end.max() == now
    assert measures.travel_share.max() > 0.03
    assert np.allclose(measures.filter(like="_share").sum(axis=1), 1)
    n_trips = stays.weight[stays.end < model.now].sum() / weight.sum()
    assert measures.trips_per_person.iloc[-1] == pytest.approx(n_trips)


def test_agents_show_their_stays_and_travellers_meet_nobody(city):
    model = step_to(Restless(city, sample=0.003, rng=1), 9)
    travellers = model.residents.select(lambda resident: resident.is_travelling)
    assert 10 < len(travellers) < 80
    assert all(each.place is None for each in travellers)
    # Contacts are those of the whole step, so whoever left during it may have some.
    stayed = set(model.stays.resident[model.stays.end > model.now - pd.Timedelta(minutes=10)])
    assert {bool(each.contacts) for each in travellers if each.unique_id not in stayed} == {False}
    assert not model.exposure(np.ones(len(model.population)))[[each.row for each in travellers]].any()
    assert sum(len(place.visitors) for place in model.pois) == (model.place_rows >= 0).sum()
    for resident, (_, stays) in zip(model.residents, model.stays.groupby("resident"), strict=True):
        ids = [place.poi_id if place else "home" for place in resident.history]
        assert ids == stays.poi_id.astype(object).fillna("home").tolist()
        assert resident.is_travelling or resident.intent == stays.intent.iloc[-1]
        assert resident in model.space.get_neighbors_within_distance(resident, 1)


def test_closing_empties_places_and_turns_travellers_back(make):
    model = step_to(make(residents_per_zone=40), 12)
    model.close(category=["food", "retail", "arts"])
    step_to(model, 17).reopen()
    check_stays(finished(model), 1, is_steered=True)
    pois, stays = model.city.pois, model.stays
    there = stays[stays.poi_id.isin(pois.poi_id[pois.category.isin(["food", "retail", "arts"])])]
    noon, five = MONDAY + pd.to_timedelta([12, 17], "h")
    assert (there.end == noon).any() and (there.start > five).any()
    assert ((there.end <= noon) | (there.start >= five)).all()


def test_keeping_home_and_removing_touch_nobody_else(make):
    free, model = finished(make()), step_to(make(), 10)
    people = model.population
    kept, removed = (people.resident[people.home_zone.isin(zones)] for zones in (["z0", "z1", "z2"], ["z3"]))
    model.keep_home(kept.tolist())
    model.remove_residents(removed.tolist())
    step_to(model, 16).release()
    check_stays(finished(model), 1, is_steered=True)
    stays, (ten, four) = model.stays, MONDAY + pd.to_timedelta([10, 16], "h")
    out = stays[stays.resident.isin(kept) & (stays.intent != "home")]
    assert ((out.end <= ten) | (out.start > four)).all() and (out.start > four).any()
    assert stays.end[stays.resident.isin(removed)].max() == ten
    assert len(model.residents) == len(people) - len(removed)
    assert_frame_equal(
        *(each.stays[each.stays.resident > removed.max()].reset_index(drop=True) for each in (model, free))
    )


def test_residents_move_alike_alone_in_parts_and_after_pickling(make, monkeypatch):
    class Counting(mt.Resident):
        n_steps = 0

        def step(self):
            super().step()
            self.n_steps += 1

    whole = finished(make(residents_per_zone=3)).stays
    one_by_one = finished(make(residents_per_zone=3, resident_class=Counting))
    assert_frame_equal(one_by_one.stays, whole)
    assert set(one_by_one.residents.get("n_steps")) == {144}
    monkeypatch.setenv("MESA_TIMA_THREADS", "3")
    parts = [make(residents_per_zone=3, homes=[f"z{i}" for i in zones]) for zones in (range(2), range(2, 10))]
    copies = [finished(pickle.loads(pickle.dumps(step_to(part, 11)))) for part in parts]
    assert_frame_equal(pd.concat([copy.stays for copy in copies], ignore_index=True), whole)
    assert not finished(make(residents_per_zone=3, rng=5)).stays.equals(whole)


def test_a_resident_who_skips_its_step_goes_home(city):
    class EarlyBird(mt.Resident):
        def step(self):
            if self.model.now.hour < 3:
                super().step()

    stays = step_to(Restless(city, resident_class=EarlyBird, residents_per_zone=2, rng=0), 6).stays
    assert stays.end[stays.intent != "home"].max() == MONDAY + pd.Timedelta("2h50min")


def test_an_open_ended_run_is_a_longer_one(make):
    endless = step_to(make(n_days=None, residents_per_zone=2), 72)
    assert endless.running
    assert_frame_equal(endless.stays, finished(make(n_days=3, residents_per_zone=2)).stays)


def test_listed_people_keep_their_order_and_their_ids(make):
    people = pd.DataFrame({"home_zone": ["z5", "z0", "z5"], "age": ["over 60", None, "under 18"]}, [7, 7, 2])
    model = finished(make(people=people))
    assert model.residents.get(["unique_id", "home_zone", "weight"]) == [
        [1, "z5", 1],
        [2, "z0", 1],
        [3, "z5", 1],
    ]
    assert [each.persona["age"] for each in model.residents][::2] == ["over 60", "under 18"]
    part = finished(make(people=people, homes=["z5"]))
    assert_frame_equal(part.stays, model.stays.query("resident != 2").reset_index(drop=True))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_days": 0}, "number of days"),
        ({"n_days": 10**9}, "too large"),
        ({"start_date": "03/04/2024"}, "start date"),
        ({"start_date": "2024-01-01 09:00"}, "start date"),
        ({"people": pd.DataFrame({"home_zone": ["z1", "x"]})}, "home_zone, row 2: 'x' is not a zone"),
        ({"people": pd.DataFrame({"home_zone": ["z1"], "age": ["old"]})}, "'old' is not an age"),
        ({"sample": 1.5}, "sample must be a share"),
    ],
)
def test_bad_settings_are_refused(city, settings, message):
    with pytest.raises(mt.TimaError, match=message):
        Restless(city, **settings)


def test_settings_include_inherited_arguments(city):
    names = set(setting_names(ClockedTIMA))
    assert {"trajectories", "alpha", "n_days", "residents_per_zone"} <= names
    assert not names & {"n_steps", "return_home", "settings"}
    assert {"priors", "n_steps", "within"} <= set(setting_names(mt.TIMA))
    model = finished(Restless(city, patience=90, n_days=1))
    assert_frame_equal(finished(Restless(city, **model.settings())).stays, model.stays)


@pytest.mark.parametrize("n_processes", [1, 2])
def test_batch_run_ends_with_the_scores(city, n_processes):
    observed = Trajectories.read(toy_checkins(city, 12, 5), city)
    fixed = {"city": observed.venue_city, "trajectories": observed, "observed": observed, "n_days": 1}
    rows = mesa.batch_run(
        ClockedTIMA, {**fixed, "alpha": [1.0, 3.0]}, number_processes=n_processes, display_progress=False
    )
    last = max(rows, key=lambda row: row["alpha"])
    expected = evaluate_days(finished(ClockedTIMA(**fixed, alpha=3.0, rng=last["seed"])), observed)
    assert len(rows) == 2 and last["step"] == 144 and last["mean_jsd"] == expected["mean_jsd"]
