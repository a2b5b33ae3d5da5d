"""`evaluate_days` and its command: the two sides are treated alike, whatever form the run has."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from timed_files import toy_checkins

from mesa_tima import TimaError
from mesa_tima.cli import main
from mesa_tima.days import day_model, evaluate_days
from mesa_tima.metrics import DAY_JSDS
from mesa_tima.metrics.days import counted_days
from mesa_tima.observed.timed.trajectories import Trajectories

EIGHT = list(DAY_JSDS)


@pytest.fixture(scope="module")
def observed(example):
    return Trajectories.read(toy_checkins(example), example)


@pytest.fixture
def stays(observed):
    """The observed days, as a simulator would write them."""
    visits, venues = observed.visits, observed.venue_city.pois
    return pd.DataFrame(
        {
            "resident": observed.people.person.to_numpy()[visits.person],
            "start": visits.date + pd.to_timedelta(visits.minute, "min"),
            "poi_id": venues.poi_id.reindex(visits.place).to_numpy(),
            "intent": visits.intent.astype(str),
        }
    )


@pytest.fixture(scope="module")
def model(observed):
    model = day_model("tima")(observed.venue_city, observed, people=observed.people, rng=0)
    model.run_model()
    return model


def test_days_are_counted_without_home_and_repeats():
    rows = [("a", 1, "food", 1), ("a", 1, "home", -1), ("a", 1, "food", 1), ("a", 1, "arts", 2)]
    rows += [("a", 2, "arts", 2), ("a", 2, "food", 1), ("a", 2, "arts", 2)]
    rows += [("b", 2, "arts", 2), ("b", 2, "work", 2), ("b", 2, "home", -1), ("b", 2, "food", 1)]
    visits = pd.DataFrame(rows, columns=["person", "date", "intent", "place"])
    visits = visits.assign(minute=range(11), latitude=0.0, longitude=0.0)[::-1]
    assert counted_days(visits, 3).minute.tolist() == [4, 5, 6, 7, 8, 10]
    assert counted_days(visits, 0).minute.tolist() == [0, 3, 4, 5, 6, 7, 8, 10]


def test_a_copy_scores_zero_whatever_it_adds_that_check_ins_would_not_show(stays, observed):
    moment = pd.Timedelta(seconds=1)
    trips_home = stays.assign(start=stays.start + moment, poi_id=None, intent="home")
    returns = stays.assign(start=stays.start + 2 * moment)
    quiet_days = stays.drop_duplicates("resident").assign(start=pd.Timestamp("2024-03-01 03:00"))
    padded = pd.concat([stays, trips_home, returns, quiet_days]).sample(frac=1, random_state=0)
    for per_person in (False, True):
        scores = evaluate_days(padded, observed, per_person=per_person)
        assert scores.filter(like="jsd").tolist() == pytest.approx([0] * 11)
    assert scores["visits_a_day"] == scores["observed_visits_a_day"]
    assert 0 < scores.attrs["noise_floor"]["actprob_jsd"] < scores.attrs["noise_floor"]["stvd_jsd"]
    assert scores.attrs["bins"]["step_km"][-1] == 10 and not scores.attrs["absent"]


def test_days_count_by_weight(stays, observed):
    busy = stays[stays.intent != "home"][:3].assign(resident="busy", weight=3)
    idle = busy[:1].assign(resident="idle", poi_id=None, intent="home", weight=1)
    both = pd.concat([busy, idle]).assign(end=busy.start.iloc[0].normalize() + pd.Timedelta(days=2))
    assert evaluate_days(both, observed)["counted_share"] == 3 / (2 * 4)
    stranger = stays.assign(resident="not " + stays.resident, intent=stays.intent.replace("food", "health"))
    faint, strong = (
        evaluate_days(pd.concat([stays.assign(weight=1), stranger.assign(weight=weight)]), observed)
        for weight in (1e-6, 1)
    )
    assert faint["actprob_jsd"] < 1e-5 and strong["actprob_jsd"] > 0.01


def test_other_places_leave_the_scores_by_identity_undefined(example, observed, model):
    moved = model.city.pois.assign(latitude=model.city.pois.latitude + 0.01)
    for city in (example, replace(model.city, pois=moved)):
        other = day_model("tima")(city, observed, people=observed.people, rng=0)
        other.run_model()
        scores = evaluate_days(other, observed)
        assert set(scores.index[scores.isna()]) == {"fvloc_jsd", "stvd_jsd", "mean_jsd"}
        assert "not the observed venues" in scores.attrs["absent"]["stvd_jsd"]
    assert evaluate_days(model, observed).notna().all()


def test_a_model_its_stays_and_its_folder_score_alike(model, observed, example, tmp_path, capsys):
    expected = evaluate_days(model, observed)
    assert expected["mean_jsd"] == pytest.approx(expected[EIGHT].mean())
    assert evaluate_days(model.stays, observed).to_dict() == pytest.approx(expected.to_dict())
    model.save(tmp_path / "run")
    model.stays.to_csv(tmp_path / "stays.csv", index=False)
    toy_checkins(example).to_csv(tmp_path / "checkins.csv", index=False)
    for run in ([tmp_path / "run"], [tmp_path / "stays.csv", "--city", "example"]):
        command = ["days", "evaluate", *map(str, run), "--observed", str(tmp_path / "checkins.csv")]
        assert main([*command, "--json"]) == 0
        printed = json.loads(capsys.readouterr().out)
        assert {name: printed[name] for name in expected.index} == pytest.approx(expected.to_dict())
    assert main(command) == 0
    [line] = [line for line in capsys.readouterr().out.splitlines() if line.startswith("dard_jsd")]
    floor = expected.attrs["noise_floor"]["dard_jsd"]
    assert np.array(line.split()[1:], float) == pytest.approx([expected["dard_jsd"], floor], abs=1e-3)


def test_per_person_needs_the_same_people(model, observed, stays):
    pooled, own = (evaluate_days(model, observed, per_person=each) for each in (False, True))
    assert own["sd_jsd"] > pooled["sd_jsd"] and own["dard_jsd"] == pooled["dard_jsd"]
    strangers = evaluate_days(stays.assign(resident="not " + stays.resident), observed, per_person=True)
    assert "people=trajectories.people" in strangers.attrs["absent"]["sd_jsd"]


def test_a_run_without_outings_is_undefined_and_says_why(stays, observed):
    scores = evaluate_days(stays.assign(poi_id=None, intent="home"), observed)
    assert scores[EIGHT].isna().all() and scores["counted_share"] == 0
    assert "no generated day" in scores.attrs["absent"]["si_jsd"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"poi_id": "nowhere"}, "column poi_id, row 1: 'nowhere' is no place"),
        ({"intent": "sleep"}, "column intent, row 1: 'sleep' is not one of home"),
        ({"start": "soon"}, "column start, row 1: 'soon' is not a date"),
        ({"weight": -1}, "column weight, row 1: '-1' is not a weight"),
    ],
)
def test_a_bad_table_is_refused_by_cell(stays, observed, change, message):
    with pytest.raises(TimaError, match=message):
        evaluate_days(stays.assign(**change), observed)


def test_what_is_no_run_is_refused(stays, observed):
    with pytest.raises(TimaError, match="needs its city"):
        evaluate_days(stays, "checkins.csv")
    with pytest.raises(TimaError, match="not list"):
        evaluate_days([], observed)
