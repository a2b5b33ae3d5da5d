"""`what_if`: its figures against the runs themselves, its intervals, its page and its refusals."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from toy_city import finished, toy_city

import mesa_tima as mt
from mesa_tima.cli import main
from mesa_tima.experiments import what_if as study
from mesa_tima.files.outputs import read_manifest
from mesa_tima.metrics.diversion import AT_HOME, diverted_visits
from mesa_tima.metrics.effects import paired_change
from mesa_tima.vocabulary import FIRST_CATEGORY, HOME

SCRIPT = "<script>alert(1)</script>"
SHOP = {"kind": "supermarket", "latitude": 40.73, "longitude": -73.97, "size": 60}


@pytest.fixture(scope="module")
def city():
    return toy_city()


def figure(result, by, group, measure):
    return result.rows(by, measure).loc[group]


def test_the_interval_is_that_of_a_paired_t_test():
    before, after = np.random.default_rng(0).normal(10, 1, (2, 5, 3))
    effects, expected = paired_change(before, after), stats.ttest_rel(after, before).confidence_interval()
    np.testing.assert_allclose(effects[["change_low", "change_high"]].T, expected)
    halved = paired_change(before, before / 2)
    np.testing.assert_allclose(halved[["percent", "percent_low", "percent_high"]], -50)


def test_the_figures_are_of_the_days_and_the_group_that_the_scenario_touches(city):
    scenario = mt.Scenario("", name="cold", change=[{"food": 0.5, "income": "high", "start": 2, "end": 2}])
    settings = {"n_days": 3, "residents_per_zone": 300}
    result = mt.what_if(city, scenario, n_seeds=2, rng=4, **settings)

    def meals_on_the_second_day(scenario, seed):
        model = finished(mt.days.ClockedTIMA(city, scenario=scenario, rng=seed, **settings))
        meals = model.stays.query("intent == 'food' and '2024-01-02' <= start < '2024-01-03'")
        return meals["weight"].sum() / model.population["weight"].sum()

    meals = figure(result, "purpose", "food", "visits")
    for column, arm in {"baseline": None, "scenario": scenario}.items():
        assert meals[column] == pytest.approx(
            np.mean([meals_on_the_second_day(arm, seed) for seed in (4, 5)])
        )
    assert figure(result, "day", "2024-01-01", "trips")["change"] == 0
    assert figure(result, "income", "low", "trips")["change"] == 0
    assert figure(result, "income", "high", "trips")["change"] < 0
    assert figure(result, "income", "high", "time_at_home")["change"] > 0
    away, at_home = result.rows("hour")["scenario"], result.headline.at["time_at_home", "scenario"]
    assert away["2024-01-02 00:00":"2024-01-02 23:00"].mean() == pytest.approx(100 - 100 * at_home / 24)
    present = result.rows("area", "present_at_noon")["scenario"].sum()
    assert present == pytest.approx(city.zones["population"].sum())
    assert "on 2024-01-02" in result.answer[0] and "chance only" in str(result).replace("\n", " ")


def test_a_new_shop_takes_its_visits_from_other_shops(city, monkeypatch, tmp_path):
    monkeypatch.setattr(study, "NEAR_INHABITANTS", 3000)
    monkeypatch.setattr(study, "NEAR_RESIDENTS", 600)
    result = mt.what_if(city, mt.Scenario("", name=SCRIPT, new_place=[SHOP]), n_seeds=3, n_days=2)
    (site,) = result.frame.sites
    drawn = result.rows("site").iloc[0]
    assert drawn["baseline"] == 0 < drawn["scenario"] and "nearest" in result.setup
    for by in ("hour", "age", "income", "distance from home"):
        assert result.rows(f"site and {by}", name=site)["scenario"].sum() == pytest.approx(drawn["scenario"])
    losses = result.other_places["change"]
    assert (losses < 0).all() and losses.sum() == pytest.approx(-drawn["scenario"], rel=0.02)
    assert set(city.pois.set_index("poi_id").loc[losses.index, "category"]) == {"retail"}
    trip = result.rows("diverted").iloc[0]
    assert f"averages {trip['baseline']:.1f} km without the scenario" in result.answer[1]
    # The two samples of homes together stand for the whole city.
    received = result.rows("area", "visits_received")["baseline"].sum()
    assert received == pytest.approx(
        result.headline.at["visits", "baseline"] * city.zones["population"].sum()
    )
    page = result.save(tmp_path).read_text("utf-8")
    assert 'id="plot_visitors"' in page and 'id="plot_place_effects"' in page and "<script" not in page


def test_the_pupils_of_a_closed_school_stay_at_home(example):
    town = example.within("99001")
    closure = {"id": town.schools["school_id"].iloc[0]}
    result = mt.what_if(town, mt.Scenario("", closure=[closure]), n_seeds=2, n_days=1, sample=0.05)
    by_purpose = result.rows("site and purpose")
    assert by_purpose["baseline"].idxmax() == "school" and not by_purpose["scenario"].any()
    assert result.rows("elsewhere")["change"].idxmax() == AT_HOME
    assert "stay at home" in result.answer[1]


def test_the_staff_of_a_closed_place_are_not_counted_as_its_visitors(example):
    town, settings = example.within("99001"), {"n_days": 1, "residents_per_zone": 100}
    stays = finished(mt.days.ClockedTIMA(town, rng=0, **settings)).stays.query("intent == 'work'")
    shops = town.pois.loc[town.pois["category"] == "retail", "poi_id"]
    shop = stays.loc[stays["poi_id"].isin(shops), "poi_id"].mode()[0]
    result = mt.what_if(town, mt.Scenario(closure={"id": shop}), n_seeds=2, **settings)
    by_purpose = result.rows("site and purpose")["baseline"]
    assert by_purpose["work"] > 0 and "trips to work there stop" in result.answer[0]
    assert result.rows("site")["baseline"].item() == pytest.approx(by_purpose.drop("work").sum())
    assert result.other_places["change"].sum() == pytest.approx(by_purpose.drop("work").sum(), rel=0.05)


def test_a_visit_is_followed_to_the_same_outing_or_else_to_the_same_time():
    def itinerary(*rows):
        return pd.DataFrame(rows, columns=["resident", "start_day", "purpose", "place", "km", "visits"])

    shopping = FIRST_CATEGORY
    visited = itinerary((0, 0.5, shopping, 9, 1, 2), (0, 1.5, shopping, 9, 1, 2), (1, 0.5, shopping, 9, 3, 5))
    other = itinerary((0, 0.0, HOME, -1, 0, 0), (0, 0.51, shopping, 3, 4, 0), (1, 0.0, HOME, -1, 0, 0))
    columns = ["where", "visits", "km_baseline", "km_scenario"]
    closed, opened = (
        diverted_visits(*runs, days=[0])[columns].astype(object).fillna("none").to_numpy().tolist()
        for runs in ((visited, other), (other, visited))
    )
    assert closed == [[3, 2, 1, 4], [AT_HOME, 5, 3, "none"]]
    assert opened == [[3, -2, 4, 1], [AT_HOME, -5, "none", 3]]


def test_the_command_answers_first_and_writes_every_figure(city, tmp_path, capsys):
    city.save(tmp_path / "city")
    (tmp_path / "shut.toml").write_text('[[change]]\nfood = 0.5\n[[closure]]\ncategory = "arts"\n')
    command = (
        f"what-if {tmp_path}/city --scenario {tmp_path}/shut.toml --model tima --seeds 4 --out {tmp_path}"
    )
    assert main(command.split()) == 0
    effects = pd.read_csv(
        tmp_path / "effects.csv", index_col=["by", "group", "measure", "purpose"]
    ).sort_index()
    assert {"all", "purpose", "age", "income", "area", "day", "site", "place"} <= set(
        effects.index.unique("by")
    )
    assert effects.loc[("purpose", "arts", "visits", "arts"), "percent"] == -100
    trips = effects.loc["all", "all", "trips", "all"]
    sentence = f"trips fall from {trips['baseline']:.2f} to {trips['scenario']:.2f} a day"
    printed = capsys.readouterr().out
    assert sentence in printed and " points" in printed
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.index(sentence) < page.index("chance only") < page.index("<figure")
    assert page.count("<figure") == 6 and ">nan" not in page
    assert main(command.split()) == 1 and "already exists" in capsys.readouterr().err

    manifest = read_manifest(tmp_path / "what-if.json", "what-if", 1)
    assert manifest["seeds"] == [0, 1, 2, 3]
    assert manifest["scenario"] == mt.Scenario.load(tmp_path / "shut.toml").to_toml()
    (tmp_path / "what-if.json").write_text('{"my": "notes"}')
    assert main([*command.split(), "--overwrite"]) == 1 and "not be replaced" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("effects", "settings", "message"),
    [
        ({"closure": [{"id": "nowhere"}]}, {}, "nowhere"),
        ({"change": [{"food": 0.5, "start": 9}]}, {}, "outside the run"),
        ({"change": [{"food": 2}]}, {"model": "gravity"}, "Gravity cannot"),
        ({"change": [{"food": 0.5}]}, {"n_seeds": 1}, "two or more seeds"),
        ({"change": [{"food": 0.5}]}, {"n_steps": 5}, "n_steps"),
        ({"change": [{"food": 0.5}]}, {"n_days": None}, "a run that ends"),
    ],
)
def test_a_mistake_is_refused_before_any_run(city, monkeypatch, effects, settings, message):
    monkeypatch.setattr(study, "run_grid", None)
    with pytest.raises(mt.TimaError, match=message):
        mt.what_if(city, mt.Scenario("", **effects), **settings)
