"""`compare_days`: who is fitted, who is scored, how days are paired, and what is written."""

import json
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from ollama_stub import OllamaStub, at_random
from timed_files import toy_checkins

from mesa_tima import TimaError
from mesa_tima.cli import main
from mesa_tima.experiments.comparing_days import compare_days
from mesa_tima.llm import LLM
from mesa_tima.metrics import DAY_JSDS, Infection
from mesa_tima.metrics.day_scores import observed_days
from mesa_tima.metrics.trial import fortnights, paired, stand_ins
from mesa_tima.observed.timed.trajectories import Trajectories
from mesa_tima.viz import plot_days, plot_epidemic

EIGHT = list(DAY_JSDS)
QUICK = {"n_test": 10, "n_seeds": 2, "infection": Infection(transmission=0, n_days=5)}


@pytest.fixture(scope="module")
def data(example):
    return Trajectories.read(toy_checkins(example), example)


class Replay:
    """A model that cheats: it writes its people's real days, late by some minutes."""

    def __init__(self, city, templates, *, people, n_days, rng, truth, late_minutes=0, seen=None):
        if seen is not None:
            seen.append((set(templates.people.person), set(people.person), rng, city))
        self.city, self.people, self.diagnostics = city, people, {"llm_calls": 30, "llm_seconds": 5.0}
        self.population = pd.DataFrame({"resident": range(1, len(people) + 1)})
        visits = truth.take(pd.Index(truth.people.person).get_indexer(people.person)).visits
        start = visits.date + pd.to_timedelta(visits.minute + late_minutes, "min")
        venues = truth.venue_city.pois.reindex(visits.place)
        zone = venues.zone.fillna(city.zones.zone[0]).to_numpy()
        self.stays = visits.assign(
            resident=visits.person + 1,
            start=start,
            end=start,
            poi_id=venues.poi_id.to_numpy(),
            zone=zone,
            weight=1,
        )

    def run_model(self):
        pass

    def stay_batches(self):
        yield self.stays


def kinds_of_day(visits):
    days = visits[["person", "date"]].drop_duplicates()
    return Counter(zip(days.person, days.date.dt.day_of_week >= 5, strict=True))


def test_the_real_days_win_and_nobody_is_both_fitted_and_scored(data):
    seen = []
    models = {
        "Late": partial(Replay, truth=data, late_minutes=60),
        "True": partial(Replay, truth=data, seen=seen),
    }
    report = compare_days(data.city, data, models, seed=4, n_templates=12, **QUICK)
    assert [(len(fitted), len(scored), rng) for fitted, scored, rng, _ in seen] == [(12, 10, 4), (12, 10, 5)]
    assert all(not fitted & scored and city is data.venue_city for fitted, scored, _, city in seen)
    true, late = (row for _, row in report.table.iterrows())
    assert true.name == "True" and true[EIGHT].tolist() == pytest.approx([0] * 8)
    assert true["paired_share"] == 1 and true["contacts"] > 0
    # Nothing is transmitted, so only other random numbers on the two sides could part their courses.
    assert true["infectious_mape"] == 0 < report.floors.at["Another epidemic", "infectious_mape"]
    assert late["dard_jsd"] > 0.2 and late["si_jsd"] == 0
    assert [true["cmrr"], late["cmrr"]] == [1, (6 + 2 / 2) / 8]
    floor = report.floors.loc["Other real people"]
    assert late["above_floor"] == pytest.approx(late[EIGHT].mean() - floor[EIGHT].mean())
    assert floor["dard_jsd"] > report.floors.at["Two halves", "dard_jsd"] > 0
    assert [late["llm_calls_per_person"], late["llm_seconds_per_person"]] == [3, 0.5]
    assert np.isnan(late["tvr"])


def test_the_report_says_which_gaps_are_within_the_spread(data):
    def late(minutes_by_seed):
        return lambda *data_of, rng, **more: Replay(
            *data_of, rng=rng, truth=data, late_minutes=minutes_by_seed[rng], **more
        )

    models = {"Exact": late([0, 0, 0]), "Erratic": late([0, 0, 200]), "Late": late([200, 201, 202])}
    report = compare_days(data.city, data, models, **QUICK | {"n_seeds": 3})
    gaps = report.gaps
    assert gaps[0].startswith("Exact is") and "below Erratic" in gaps[0] and "within the spread" in gaps[0]
    ranks = report.sections["ranks"]
    assert ranks["DARD"].to_dict() == {"Exact": "1 to 2", "Erratic": "1 to 2", "Late": "3"}
    assert set(ranks["ActProb"]) == {"1 to 3"} and ranks.at["Late", "CMRR"].endswith("3")
    del models["Erratic"]
    report = compare_days(data.city, data, models, **QUICK | {"n_seeds": 3})
    assert "more than the spread" in report.gaps[0]
    assert report.table.at["Exact", "mean_jsd_margin"] == 0 < report.table.at["Late", "mean_jsd_margin"]


def test_by_default_half_of_a_small_file_is_tested(data):
    report = compare_days(data.city, data, {"True": partial(Replay, truth=data)}, **QUICK | {"n_test": None})
    assert report.setup["n_test"] == report.setup["n_templates"] == 20


def test_days_are_capped_and_paired_by_person_and_kind(example):
    rng = np.random.default_rng(0)
    real, other = (
        observed_days(Trajectories.read(toy_checkins(example, 6, 42, seed), example)) for seed in (1, 2)
    )
    wanted = fortnights(real, rng)
    assert kinds_of_day(wanted) == {key: min(n, 4 if key[1] else 10) for key, n in kinds_of_day(real).items()}
    other = other[(other.person > 0) | (other.date.dt.day_of_week >= 5)]
    chosen = paired(other.assign(source=other.date), wanted, rng)
    assert kinds_of_day(chosen) == kinds_of_day(wanted) & kinds_of_day(other) != kinds_of_day(wanted)
    assert kinds_of_day(chosen.assign(date=chosen.source)) == kinds_of_day(chosen)
    whole_days = other.groupby(["person", "date"]).size()
    assert all(whole_days[day] == n for day, n in chosen.groupby(["person", "source"]).size().items())


def test_a_stand_in_is_one_other_person_who_is_as_keen():
    def weekdays(counts):
        rows = [(who, day) for who, n in counts.items() for day in pd.bdate_range("2024-01-01", periods=n)]
        return pd.DataFrame(rows, columns=["person", "date"])

    rng, others = np.random.default_rng(0), weekdays({10: 1, 11: 3, 12: 6, 13: 30, 14: 4})
    chosen = stand_ins(others.assign(was=others.person), fortnights(weekdays({0: 2, 1: 5, 2: 3}), rng), rng)
    pairs = dict(zip(chosen.person, chosen.was, strict=True))
    assert pairs == {0: 14, 1: 12, 2: 11}


def test_a_check_scores_the_same_days_against_another_file(data, example):
    seen, checkins = [], toy_checkins(example)
    later = checkins.assign(local_time=pd.to_datetime(checkins.local_time) + pd.Timedelta(days=70, hours=1))
    # Without the first person and venue, every row number differs from the first file's.
    later = later[(later.user != "u000") & (later.venue_id != "v0")]
    truth = Trajectories.read(later, example)
    assert "u000" not in set(data.split(10, 1)[1].people.person)
    models = {"Then": partial(Replay, truth=data, seen=seen), "Now": partial(Replay, truth=truth)}
    report = compare_days(example, data, models, check=later, seed=1, **QUICK)
    assert len(seen) == 2
    assert report.table.index.tolist() == ["Then", "Now"] and report.check.table.index.tolist() == [
        "Now",
        "Then",
    ]
    assert report.check.table.at["Now", "mean_jsd"] == pytest.approx(0)
    assert "Independent check" in str(report)
    with pytest.raises(TimaError, match="None of the 10 test people"):
        compare_days(example, data, models, check=later.assign(user="x" + later.user), **QUICK)


def test_a_model_without_days_that_count_is_named_and_ranks_last(data, tmp_path):
    class Homebody(Replay):
        def run_model(self):
            self.stays = self.stays.assign(intent="home")

    models = {"<b>Home</b>": partial(Homebody, truth=data), "=True": partial(Replay, truth=data)}
    report = compare_days(data.city, data, models, out=tmp_path, **QUICK)
    assert report.table.loc["<b>Home</b>", [*EIGHT, "infectious_mape"]].isna().all()
    assert report.table["cmrr"].tolist() == [1, 0.5]
    assert "<b>Home</b> had a day for only 0% of the real ones" in str(report)
    assert "<b>Home" not in (tmp_path / "report.html").read_text("utf-8")
    assert ",'=True," in (tmp_path / "scores.csv").read_text("utf-8")


def test_gams_has_a_tvr_its_costs_and_a_table_of_ablations(example, tmp_path):
    named = replace(example, pois=example.pois.assign(name="Establishment " + example.pois.poi_id))
    real = named.pois.name[0]

    def answer(request):
        if "names" in request["format"]["properties"]:
            return json.dumps({"names": [real.upper(), real + "!", "Moon Diner", "Sun Bar"]})
        return at_random(request)

    with OllamaStub(answer) as stub:
        llm, checkins = LLM("stub", stub.host, cache=tmp_path), toy_checkins(named)
        settings = QUICK | {"llm": llm, "n_test": 3, "plans_per_profile": 2, "n_seeds": 1}
        alone = compare_days(named, checkins, ["gams"], **settings)
        n_calls = sum("names" not in request["format"]["properties"] for request in stub.requests)
        report = compare_days(
            named, checkins, ["gams", "timegeo", "copb", "llmob"], ablations=True, **settings
        )
    for each in (alone, report):
        gams = each.table.loc["GAMS"]
        assert [gams["tvr"], gams["fuzzy_tvr"]] == [1 / 4, 2 / 4]
        assert gams["llm_calls_per_person"] == pytest.approx(n_calls / 3)
    assert report.table.loc["TimeGeo", ["tvr", "repaired_share"]].isna().all()
    ablations = report.ablations
    assert len(report.table) == 4 and len(ablations) == 6 and ablations["mean_jsd"].nunique() > 3
    assert ablations.at["GAMS, neither", "llm_calls_per_person"] < gams["llm_calls_per_person"]
    assert all("Synthetic" in plot(report).get_supxlabel() for plot in (plot_days, plot_epidemic))
    page = report.save(tmp_path / "report.html").read_text("utf-8")
    costs = page.partition('<table id="language"')[2].partition("</table>")[0]
    assert "Ablations of GAMS" in page and all(label in costs for label in ("GAMS", "CoPB", "LLMob"))
    assert (report.table.loc[["CoPB", "LLMob"], "llm_calls_per_person"] > 0).all()


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"ablations": True}, "ablations are of GAMS"),
        ({"n_similar": 2}, "None of TIMA with a clock takes n_similar"),
        ({"n_days": 2}, "takes no n_days"),
        ({"n_seeds": 0}, "number of seeds"),
        ({"n_test": 40}, "cannot be split"),
        ({"n_templates": 0}, "number of templates"),
        ({"seed": -1}, "seed must be"),
        ({"models": ["gravity"]}, "Gravity is no day model"),
        ({"models": []}, "no model to compare"),
        ({"models": {"Two halves": Replay}}, "that of a noise floor"),
    ],
)
def test_bad_settings_are_refused(data, wrong, message):
    with pytest.raises(TimaError, match=message):
        compare_days(data.city, data, **{"models": "tima", "n_test": 10} | wrong)


def test_a_missing_extra_is_refused_before_any_model_runs(data, monkeypatch):
    monkeypatch.setattr("mesa_tima.experiments.comparing_days.missing_libraries", lambda: ["torch"])
    seen = []
    with pytest.raises(TimaError, match="MoveSim needs the train extra"):
        compare_days(data.city, data, [partial(Replay, truth=data, seen=seen), "movesim"], **QUICK)
    assert not seen


def test_the_command_writes_aggregates_of_the_models_without_an_llm(example, tmp_path, capsys):
    toy_checkins(example).to_csv(file := tmp_path / "checkins.csv", index=False)
    command = f"days compare example --trajectories {file} --test-users 10 --seeds 1 --out {tmp_path}/out"
    assert main([*command.split(), "--seir", "--contact", "cell", "--check", str(file)]) == 0
    printed = capsys.readouterr().out
    table = pd.read_csv(tmp_path / "out/scores.csv", index_col=["data", "part", "model"]).sort_index()
    models = table.loc["test", "models"]
    assert set(models.index) == {"TIMA with a clock", "TimeGeo", "Nearest template"}
    assert models[EIGHT].notna().all(axis=None) and (models["paired_share"] > 0.5).all()
    assert f"{models.at['TimeGeo', 'mean_jsd']:.3f}" in printed
    pd.testing.assert_frame_equal(table.loc["check"], table.loc["test"])
    stored = json.loads((tmp_path / "out/scores.json").read_text("utf-8"))
    assert stored["version"] == 2 and stored["bins"]["interval_minutes"][-1] == 720
    assert stored["infection"]["contact"] == "cell" and stored["infection"]["incubation"] == 1 / 5.2
    for name in ("scores.csv", "scores.json"):
        assert "u0" not in (tmp_path / "out" / name).read_text("utf-8")
    assert all(5_000 < picture.stat().st_size < 150_000 for picture in tmp_path.glob("out/*.png"))
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "Nearest template is the control" in page and "can go below the floor" in page
    assert 'id="fit-ranks"' in page and 'id="check-fit-margins"' in page and "95% intervals" in printed
    assert "SD of" not in page + printed
    assert main(command.split()) == 1 and "already exists" in capsys.readouterr().err
