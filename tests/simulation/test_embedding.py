import copy
import pickle
from contextlib import nullcontext

import mesa
import numpy as np
import pandas as pd
import pytest
from toy_city import finished, toy_city

import mesa_tima as mt
from mesa_tima.simulation.movement import Movement


@pytest.fixture(scope="module")
def town():
    return toy_city()


def stepped(model, n_steps):
    for _ in range(n_steps):
        model.step()
    return model


class Homebody(mt.Resident):
    def __init__(self, model, row):
        super().__init__(model, row)
        self.n_outings = 0

    def step(self):
        if self.model.steps % 2:
            super().step()
            self.n_outings += self.place is not None


class Crowds(mt.TIMA):
    resident_class = Homebody

    def __init__(self, city, rng=None):
        reporters = {"model_reporters": {"n_out": "n_out"}, "agent_reporters": {"outings": "n_outings"}}
        super().__init__(city, n_steps=10, rng=rng, **reporters)

    def move(self):
        super().move()
        self.n_out = int((self.place_rows >= 0).sum())


def test_subclasses_with_reporters(town):
    model = finished(Crowds(town, rng=1))
    is_out = (model.visits.action != "home").groupby(model.visits.step).sum()
    assert (is_out[1::2] == 0).all() and (is_out[::2] > 0).all()
    assert list(model.datacollector.get_model_vars_dataframe().n_out) == list(is_out)
    outings = model.datacollector.get_agent_vars_dataframe().outings.xs(10)
    assert dict(outings) == dict(model.visits.groupby("resident").poi_id.count())


def test_a_new_model_is_a_short_subclass(town):
    class Diners(mt.MobilityModel):
        def behaviour(self):
            is_food = self.city.pois.category == "food"
            return mt.Behaviour(pd.DataFrame({"alpha": [3.0]}), exploration=[0.5], mass=is_food)

    visits = finished(Diners(town, n_steps=20, rng=1)).visits
    assert set(visits.category.dropna()) == {"food"}
    assert (visits.action == "explore").mean() == pytest.approx(0.5, abs=0.05)


def test_inside_another_model(town):
    class Shop(mesa.Agent):
        def step(self):
            self.n_customers += len(self.place.visitors)

    class Economy(mesa.Model):
        def __init__(self):
            super().__init__(rng=3)
            self.mobility = mt.TIMA(town, n_steps=None, rng=self.rng)
            for place in self.mobility.pois:
                shop = Shop(self)
                shop.place, shop.n_customers = place, 0

        def step(self):
            self.mobility.step()
            self.agents.do("step")

    economy = stepped(Economy(), 60)
    visited = economy.mobility.visits.poi_id.value_counts(sort=False)
    assert economy.agents.get("n_customers") == list(visited) and economy.mobility.running


def test_contacts_and_exposure_match_the_visits(town):
    model = stepped(mt.TIMA(town, residents_per_zone=40, rng=1), 3)
    now = model.visits.query("step == 3").set_index("resident")
    now["value"] = np.random.default_rng(0).random(len(now))
    assert list(model.place_rows) == list(now.poi_id.cat.codes)
    for resident, exposure in zip(model.residents, model.exposure(now.value), strict=True):
        together = now[now.poi_id == resident.poi_id]
        assert set(resident.contacts.get("unique_id")) == set(together.index) - {resident.unique_id}
        assert exposure == pytest.approx(
            np.average(together.value, weights=together.weight) if len(together) else 0
        )
    assert (now.action == "home").sum() > 20


def test_closing_by_category_id_agent_and_removal(town):
    model = stepped(mt.TIMA(town, residents_per_zone=100, rng=1), 10)
    busiest = list(model.visits.query("category != 'food'").poi_id.value_counts().index[:3])
    agents = {place.poi_id: place for place in model.pois}
    model.close(category="food")
    model.close(busiest[0])
    model.close([agents[busiest[1]]])
    agents[busiest[2]].remove()
    stepped(model, 10).reopen()
    visits = stepped(model, 10).visits
    during, after = visits[visits.step.between(11, 20)], visits[visits.step > 20]
    assert not (during.poi_id.isin(busiest) | (during.category == "food")).any()
    assert [(after.poi_id == poi_id).any() for poi_id in busiest] == [True, True, False]


def test_priors_close_for_as_long_as_they_are_followed(town):
    model = mt.TIMA(town, mt.Priors.constant(closed=["food", "arts"]), residents_per_zone=50, rng=1)
    model.close(category="arts")
    stepped(model, 5).set_priors("routine")
    visits = stepped(model, 5).visits
    assert visits[visits.category == "food"].step.min() == 6 and not (visits.category == "arts").any()


def test_those_kept_home_gain_no_habit_and_disturb_nobody(town):
    free, model = (mt.EPR(town, residents_per_zone=400, n_steps=41, rng=1) for _ in range(2))
    is_kept = model.population.sex == "male"
    stepped(model, 1).keep_home(is_kept)
    stepped(model, 39).release()
    visits, free_visits = finished(model).visits, finished(free).visits
    was_kept = visits.resident.isin(model.population.resident[is_kept])
    assert visits[~was_kept].equals(free_visits[~was_kept])
    assert (visits[was_kept & visits.step.between(2, 40)].action == "home").all()
    home_share = (visits[was_kept & (visits.step == 41)].action == "home").mean()
    assert home_share == pytest.approx((free_visits[free_visits.step == 2].action == "home").mean(), abs=0.05)


@pytest.mark.parametrize("agents_exist", [False, True])
def test_removed_residents_keep_their_past_and_meet_nobody(town, agents_exist):
    model = stepped(mt.TIMA(town, rng=1), 4)
    if agents_exist:
        assert len(model.residents) == 90
    model.remove_residents([2, 3])
    model.release()
    assert list(finished(model).visits.groupby("resident").step.max()[:4]) == [50, 4, 4, 50]
    assert model.residents.get("unique_id")[:2] == [1, 4] and list(model.place_rows[1:3]) == [-1, -1]
    model.remove_residents(model.residents)
    assert len(model.residents) == 0 and stepped(model, 1).visits.step.max() == 50


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
@pytest.mark.parametrize("model_class", [mt.TIMA, mt.SocialEPR, Crowds])
def test_branching_from_a_copy(town, model_class, clone):
    model = stepped(model_class(town, rng=1), 4)
    model.close(category="arts")
    same, other = clone(model), clone(model)
    other.keep_home()
    assert finished(same).visits.equals(finished(model).visits)
    assert (finished(other).visits.query("step > 4").action == "home").all()
    assert same.datacollector.get_model_vars_dataframe().equals(
        model.datacollector.get_model_vars_dataframe()
    )


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda model: model.close("p9999"), "no poi_id 'p9999'"),
        (lambda model: model.close(category="bars"), "no category 'bars'"),
        (lambda model: model.keep_home([0]), "no resident 0"),
        (lambda model: model.keep_home([True, False]), "mask"),
        (lambda model: model.keep_home(model.pois), "no resident"),
    ],
)
def test_pointing_at_nothing_is_an_error(town, act, message):
    with pytest.raises(mt.TimaError, match=message):
        act(mt.TIMA(town))


class Meddler(mt.Resident):
    """Changes things in the middle of a step, as a user's agent might."""

    def step(self):
        model, turn = self.model, (self.unique_id + self.model.steps) % 23
        assert len(self.history) < model.steps or turn == 5 or self.unique_id in model.hasty
        if turn == 1:
            model.keep_home([self.unique_id % 90 + 1])
        if turn == 2 and model.steps % 3 == 0:
            model.release()
        if self.unique_id == 40 and model.steps in (4, 9):
            model.close(category="food") if model.steps == 4 else model.set_priors("pandemic")
        if turn != 3:
            super().step()
        if turn == 5 and model.steps == 7:
            model.hasty.add(self.unique_id)
            super().step()


def test_working_a_step_out_ahead_changes_nothing_whatever_agents_do(town, monkeypatch):
    def visits():
        model = mt.TIMA(town, resident_class=Meddler, n_steps=14, rng=2)
        model.hasty = set()
        return finished(model).visits

    ahead = visits()
    monkeypatch.setattr(Movement, "rehearsed", lambda self, step: nullcontext())
    assert ahead.equals(visits())
