"""Contacts of real models and saved runs, and their hand-over to Starsim."""

import sys

import numpy as np
import pandas as pd
import pytest
from toy_city import finished, toy_city

import mesa_tima as mt
from mesa_tima.contacts import SETTINGS
from mesa_tima.experiments import launch

pytestmark = pytest.mark.filterwarnings("ignore:So few residents")


@pytest.fixture(scope="module")
def toy():
    return toy_city()


@pytest.fixture(scope="module")
def model(toy):
    """A Friday and a Saturday."""
    return finished(mt.days.ClockedTIMA(toy, sample=0.1, n_days=2, start_date="2024-03-01", rng=1))


def per_person(model, day=0):
    counts = np.bincount(model.contacts.of_day(day).setting, minlength=len(SETTINGS))
    return pd.Series(2 * counts / len(model.population), SETTINGS)


def test_people_meet_their_own_household_school_and_workplace(model):
    table, people = model.contacts.table(), model.population.set_index("resident")
    assert not table.duplicated(["day", "a", "b", "setting"]).any() and table.minutes.between(1, 1440).all()
    people["school"] = people.school.fillna(people.workplace)  # teachers
    for setting, column in (("home", "household"), ("school", "school"), ("work", "workplace")):
        pairs = table[table.setting == setting]
        assert len(pairs) and (people[column][pairs.a].to_numpy() == people[column][pairs.b].to_numpy()).all()
    friday, saturday = per_person(model, 0), per_person(model, 1)
    assert saturday.school < 0.1 * friday.school and saturday.work < 0.5 * friday.work


def test_a_saved_run_gives_the_same_contacts(model, tmp_path):
    model.save(tmp_path / "run")
    pd.testing.assert_frame_equal(mt.Contacts(mt.Run.load(tmp_path / "run")).table(), model.contacts.table())


def test_own_people_in_any_order_meet_the_same_in_a_split_run(toy, model, tmp_path, monkeypatch):
    people = model.population.sample(frac=1, random_state=0)
    settings = {"people": people, "n_days": 1, "rng": 2}
    monkeypatch.setattr(launch, "MOVES_PER_PART", 2 * len(people))
    split = mt.simulate(toy, mt.days.ClockedTIMA, out=tmp_path / "run", **settings)
    assert len(list((tmp_path / "run" / "stays.parquet").iterdir())) > 1
    whole = finished(mt.days.ClockedTIMA(toy, **settings))
    tables = (
        run.contacts.table().sort_values(["a", "b", "setting"], ignore_index=True) for run in (split, whole)
    )
    pd.testing.assert_frame_equal(*tables)


def test_live_contacts_add_up_to_those_of_the_finished_run(toy, model):
    live = mt.days.ClockedTIMA(toy, sample=0.1, n_days=2, start_date="2024-03-01", rng=1)
    steps = []
    for _ in range(72):
        live.step()
        steps.append(pd.DataFrame(live.contacts.now()._asdict()))
    key = ["a", "b", "setting"]
    morning = pd.concat(steps).groupby(key).minutes.sum()
    so_far, whole = (
        pd.DataFrame(run.contacts.of_day(0)._asdict()).set_index(key).minutes for run in (live, model)
    )
    assert morning.to_dict() == so_far.to_dict()
    assert (whole[morning.index] >= morning).all()
    a, b, _, _ = live.contacts.now()
    resident = live.residents[int(a[-1])]
    assert {other.row for other in resident.contacts} == {*a[b == resident.row], *b[a == resident.row]}


def test_a_stepping_resident_sees_the_contacts_of_the_step_before(toy):
    class Counting(mt.Resident):
        def step(self):
            super().step()
            self.met = {other.row for other in self.contacts}

    people = pd.DataFrame({"home_zone": "z0", "household": np.arange(30) // 3, "age": [40, 38, 9] * 10})
    live = mt.days.ClockedTIMA(toy, people=people, n_days=1, resident_class=Counting, rng=0)
    sizes = set()
    for _ in range(60):
        before = [set(live.contacts.partners(row)) for row in range(30)]
        live.step()
        assert live.residents.get("met") == before
        sizes.add(sum(map(len, before)))
    assert len(sizes) > 3


def test_contacts_a_person_do_not_depend_on_the_sample(example):
    small, large = (
        per_person(finished(mt.days.ClockedTIMA(example, sample=s, n_days=1, rng=0))) for s in (0.15, 0.6)
    )
    np.testing.assert_allclose(small, large, rtol=0.1)
    assert 9 < large.sum() < 18


def test_closing_schools_ends_their_contacts(toy, model, tmp_path):
    (tmp_path / "closed.toml").write_text("[[change]]\nschool = 0\n")
    closed = mt.days.ClockedTIMA(
        toy, sample=0.1, n_days=1, start_date="2024-03-01", rng=1, scenario=tmp_path / "closed.toml"
    )
    after, before = finished(closed).contacts.table(), model.contacts.table(0)
    assert "school" not in set(after.setting)
    assert after.minutes[after.setting == "home"].sum() > before.minutes[before.setting == "home"].sum()


def test_weighted_residents_and_step_models_have_no_contacts(toy):
    with pytest.raises(mt.TimaError, match="equal weight"):
        mt.days.ClockedTIMA(toy, n_days=1).contacts.now()
    with pytest.raises(mt.TimaError, match="need a day model"):
        mt.Contacts(mt.TIMA(toy))


def test_a_missing_starsim_names_the_extra(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "starsim", None)
    with pytest.raises(mt.TimaError, match=r"pip install .*\[starsim\]"):
        mt.export.to_starsim(model)


def test_starsim_spreads_a_disease_along_each_days_contacts(model):
    import starsim as ss

    def edges(sim):
        seen.append(
            {
                name: set(zip(net.p1.tolist(), net.p2.tolist(), strict=True))
                for name, net in sim.networks.items()
            }
        )

    def simulate(disease, **options):
        people, networks = mt.export.to_starsim(model, **options)
        calendar = {"start": "2024-03-01", "stop": "2024-03-04", "dt": ss.days(1)}
        return ss.Sim(
            people=people, networks=networks, diseases=disease, analyzers=edges, verbose=0, **calendar
        ).run()

    seen = []
    sim = simulate(
        ss.SIR(beta={"home": 0, "school": 1, "work": 0, "community": 0}, init_prev=0.02, p_death=0)
    )
    assert (sim.people.age.values // 1 == model.population.age_years).all()
    assert (sim.people.female.values == (model.population.sex == "female")).all()
    assert len(seen) == 4
    for step, found in enumerate(seen):
        a, b, setting, _ = model.contacts.of_day(step % 2)
        assert found == {
            name: set(zip(a[setting == code].tolist(), b[setting == code].tolist(), strict=True))
            for code, name in enumerate(SETTINGS)
        }
    is_infected = ~sim.diseases[0].S.values
    is_pupil, is_idle = (
        model.population.age_years.between(5, 17),
        model.population[["school", "workplace"]].isna().all(axis=1),
    )
    assert is_infected[is_pupil].mean() > 0.1 and is_infected[is_idle].mean() < 0.04

    deadly = ss.SIR(beta=1, init_prev=0.2, p_death=1, dur_inf=ss.days(1))
    sim = simulate(deadly, days=[0], edge_weight=lambda minutes: minutes / 1440)
    home = sim.networks.home.edges
    assert len(sim.people) < 0.9 * len(model.population) and np.isin(home.p1, sim.people.auids).all()
    np.testing.assert_allclose(home.weight, home.minutes / 1440, rtol=1e-6)
