"""The studies in models/: as scripts, as pages and as models."""

import ast
import io
import runpy
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from live_page import (
    SOLARA,
    assert_in_view,
    browser,  # noqa: F401
    choose,
    pictures,
    press,
    served,
    slide,
    step_to,
    tab,
    wait_for_step,
)
from PIL import Image, ImageColor
from playwright.sync_api import expect

import mesa_tima as mt
from mesa_tima.contacts import SETTINGS, Pairs

STUDIES = Path(__file__).parents[1] / "models"


@pytest.fixture
def load(monkeypatch):
    def names_in(study, run_name=None, *arguments):
        monkeypatch.syspath_prepend(STUDIES / study)
        monkeypatch.setattr(sys, "argv", ["model.py", *arguments])
        return runpy.run_path(str(STUDIES / study / "model.py"), run_name=run_name)

    return names_in


def finished(model):
    model.run_model()
    return model


@pytest.mark.parametrize(
    ("study", "row", "n_figures"),
    [("five_models", "home_stay_rate", 5), ("pandemic", "km travelled", 3)],
)
def test_the_script_prints_its_table(study, row, n_figures, load, capsys):
    load(study, "__main__")
    [line] = [line for line in capsys.readouterr().out.splitlines() if line.startswith(row)]
    figures = np.array(line.removeprefix(row).split(), float)
    assert len(figures) == n_figures and np.isfinite(figures).all() and figures[0] != figures[1]


def plays_to_its_end_and_resets(page, n_maps, last_step):
    wait_for_step(page, 0)
    at_home = pictures(page)
    step_to(page, 1, 2)
    assert len(set(pictures(page)) - set(at_home)) == n_maps
    slide(page, "Play Interval", "Home")
    for _ in range(2):
        press(page, "▶")
        expect(page.get_by_text("Steps taken: 0")).to_have_count(0)
        press(page, "Reset")
        wait_for_step(page, 0)
        assert pictures(page) == at_home
    for _ in range(20):  # a Render Interval of 21, which divides no study's length
        slide(page, "Render Interval", "ArrowRight")
    press(page, "▶")
    expect(page.locator(".tima-status")).to_have_text(f"Finished. Steps taken: {last_step}")
    wait_for_step(page, last_step)
    assert "L" in page.locator(".tima-plot path").first.get_attribute("d")
    assert_in_view(page, 390, 844)
    assert_in_view(page, 1280, 800)


@contextmanager
def page_of(study, chromium):
    with served(*SOLARA, "--production", STUDIES / study / "app.py") as url, tab(chromium, url) as page:
        yield page


def test_the_five_models_page_shows_five_lines_though_three_coincide(browser):  # noqa: F811
    with page_of("five_models", browser) as page:
        plays_to_its_end_and_resets(page, n_maps=5, last_step=50)
        for title in ("Places known", "Exploring"):
            plot = page.get_by_label(title, exact=True)
            pixels = np.asarray(Image.open(io.BytesIO(plot.locator("svg").screenshot())).convert("RGB"), int)
            for line in plot.locator("path").all():
                colour = ImageColor.getrgb(line.get_attribute("stroke"))
                assert (abs(pixels - colour).max(axis=2) < 30).sum() > 40


def test_the_pandemics_page(browser):  # noqa: F811
    with page_of("pandemic", browser) as page:
        plays_to_its_end_and_resets(page, n_maps=2, last_step=50)


def test_the_epidemics_page_shows_both_peaks_and_stops_at_its_last_day(browser, study):  # noqa: F811
    with page_of("epidemic", browser) as page:
        status, maps = page.locator(".tima-status"), page.locator(".tima-map")
        expect(maps).to_contain_text(["No measure", "Schools closed"])
        at_first = pictures(page)
        slide(page, "Play Interval", "Home")
        for _ in range(20):  # a Render Interval of 21, which does not divide 200
            slide(page, "Render Interval", "ArrowRight")
        press(page, "▶")
        expect(status).to_have_text("Finished. Steps taken: 200")
        usual = finished(study.Epidemic(study.simulate_week(), n_days=200))
        peak, day = usual.outcomes().peak["everyone"], usual.description()["peak day"]
        expect(maps).to_contain_text([f"No measure: peak {peak:.1f}% on day {day}", "Schools closed: peak"])
        assert len(set(pictures(page)) - set(at_first)) == 2
        lines = page.get_by_label("Infectious, by day", exact=True).locator("path").all()
        assert len({line.get_attribute("d") for line in lines}) == 2
        assert_in_view(page, 390, 844)
        assert_in_view(page, 1280, 800)
        choose(page, "Measure", "remote work")
        press(page, "Reset")
        expect(status).to_have_text("Steps taken: 0")
        expect(maps).to_contain_text(["No measure", "Remote work"])


def test_studies_use_public_names_only():
    assert len(list(STUDIES.glob("*/app.py"))) >= 3
    for file in STUDIES.glob("*/*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "super()"):
                assert node.attr != "movement" and not node.attr.startswith("_"), file
            if isinstance(node, ast.ImportFrom) and node.module.startswith("mesa_tima"):
                assert node.module in ("mesa_tima.viz.page", "mesa_tima.geometry", "mesa_tima.contacts"), file


def test_the_pandemic_world_parts_from_the_routine_one_at_the_given_step(load):
    study = finished(load("pandemic")["Counterfactual"](routine_steps=5))
    routine, pandemic = (world.visits for world in study.worlds.values())
    assert routine.step[routine.poi_id.cat.codes != pandemic.poi_id.cat.codes].min() == 6
    week = study.changes()[["routine", "pandemic"]]
    assert week.filter(regex="visits|home", axis=0).sum().tolist() == pytest.approx([50, 50])


@pytest.mark.parametrize(
    ("asked", "meant"), [({}, {"scenario": "pandemic"}), ({"priors": "pandemic"}, {"priors": "pandemic"})]
)
def test_without_routine_steps_the_pandemic_world_is_a_plain_pandemic_run(asked, meant, load, example):
    study = finished(load("pandemic")["Counterfactual"](**asked, rng=3))
    plain = finished(mt.TIMA(example, **meant, rng=3))
    pd.testing.assert_frame_equal(study.worlds["pandemic"].visits, plain.visits)


@pytest.fixture(scope="module")
def study():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(STUDIES / "epidemic")
        names = {}
        for file in ("model.py", "in_starsim.py"):
            names |= runpy.run_path(str(STUDIES / "epidemic" / file))
    return SimpleNamespace(**names)


@pytest.fixture(scope="module")
def week(study):
    return study.simulate_week()


def invented_week(n_people, a, b, setting, minutes):
    pairs = Pairs(*np.broadcast_arrays(*(np.array(each, int) for each in (a, b, setting, minutes))))
    return SimpleNamespace(mobility=SimpleNamespace(population=range(n_people)), contacts=[pairs])


def test_a_certain_infection_goes_down_a_chain_and_spares_whoever_is_alone(study):
    chain = invented_week(6, a=[0, 2, 2, 4], b=[1, 1, 3, 3], setting=[0, 1, 2, 3], minutes=60)
    epidemic = study.Epidemic(chain, transmission=1000, n_first_cases=0, n_days=30)
    epidemic.infect([0])
    epidemic.run_model()
    assert epidemic.infected_day.tolist() == [0, *epidemic.latent_days[:4].cumsum(), np.inf]
    assert epidemic.infector.tolist() == [-1, 0, 1, 2, 3, -1]
    assert epidemic.setting.tolist() == [-1, 0, 1, 2, 3, -1]
    person_days = 6 * sum(epidemic.datacollector.model_vars["infectious"])
    assert person_days == pytest.approx(epidemic.infectious_days[:5].sum())


def test_doses_add_up_and_share_the_blame(study):
    n = 20_000  # each meets person 0 for an hour at home, and person 1 for nine hours at work
    star = invented_week(n + 2, [0, 1] * n, np.repeat(range(2, n + 2), 2), [0, 2] * n, [60, 540] * n)
    epidemic = study.Epidemic(star, transmission=0.1, n_first_cases=0)
    epidemic.is_infectious[:2] = True
    for _ in range(2):
        epidemic.spread(star.contacts[0])
    is_infected = np.isfinite(epidemic.infected_day)
    assert is_infected.mean() == pytest.approx(1 - np.exp(-2 * (0.1 + 0.3)), abs=0.012)
    assert epidemic.infector[is_infected].mean() == pytest.approx(0.75, abs=0.012)
    assert (epidemic.setting == 2 * epidemic.infector)[is_infected].all()


def test_with_everyone_kept_home_the_infection_stays_in_the_first_households(study):
    mobility = mt.days.ClockedTIMA("example", sample=0.01, n_days=1, rng=0)
    mobility.keep_home()
    mobility.run_model()
    at_home = SimpleNamespace(mobility=mobility, contacts=[mobility.contacts.of_day(0)])
    epidemic = finished(study.Epidemic(at_home, transmission=1000, n_first_cases=80, n_days=20))
    household = mobility.population.household
    assert (np.isfinite(epidemic.infected_day) == household.isin(household[epidemic.first_cases])).all()


def test_a_measure_changes_nothing_before_it_begins_and_ends_on_time(study, week):
    closed = study.simulate_week(scenario=study.MEASURES["schools closed"])
    free, slowed = (finished(study.Epidemic(week, each, measure_days=40)) for each in (None, closed))
    course = slowed.datacollector.get_model_vars_dataframe()
    start = (course.infectious >= 0.005).idxmax()
    assert list(course.index[course.is_measure_on]) == list(range(start, start + 40))
    assert (free.infected_day.clip(max=start) == slowed.infected_day.clip(max=start)).all()
    days_at_school = slowed.infected_day[slowed.setting == SETTINGS.index("school")]
    assert set(np.digitize(days_at_school, [start, start + 40])) == {0, 2}
    assert slowed.outcomes().peak["everyone"] == pytest.approx(100 * course.infectious.max())
    assert slowed.outcomes().peak["everyone"] < 0.9 * free.outcomes().peak["everyone"]

    attack_rate, described = free.outcomes()["attack rate"], free.description()
    assert attack_rate["age 5 to 17"] > attack_rate["age 18 to 39"] > attack_rate["age 65 and over"]
    assert 1.4 < described["R0"] < 2.6 and 4.5 < described["generation time, days"] < 5.6
    assert all(10 < described[f"infected: {setting}, %"] < 50 for setting in SETTINGS)


def test_the_curve_agrees_with_starsims(study, week):
    settings = {"n_first_cases": 800, "n_days": 70}
    epidemics = [finished(study.Epidemic(week, **settings, rng=seed)) for seed in range(2)]
    ours = np.mean([each.datacollector.model_vars["infectious"] for each in epidemics], axis=0)
    theirs = np.mean([study.in_starsim(each, seed).infectious for seed, each in enumerate(epidemics)], axis=0)
    assert abs(ours - theirs).max() < 0.07 * ours.max()
    assert ours.sum() == pytest.approx(theirs.sum(), rel=0.02)


def test_an_effects_interval_is_that_of_the_paired_changes(study):
    def outcomes(value):
        table = pd.DataFrame({"peak": value, "attack rate": 2 * value}, ["everyone"])
        return table.rename_axis(index="group", columns="outcome")

    runs = {(0, "no measure"): 10, (1, "no measure"): 20, (2, "no measure"): 30}
    runs |= {(0, "masks"): 9, (1, "masks"): 18, (2, "masks"): 27}
    table = study.effects({key: outcomes(value) for key, value in runs.items()})
    # With two degrees of freedom t is 4.303, and the changes' standard error is 1 / √3.
    assert table.loc["peak", "everyone"].tolist() == ["20.0 ± 24.8", "-2.0 ± 2.5"]


@pytest.mark.filterwarnings("ignore:So few residents")
def test_the_epidemics_script_prints_every_measures_effect(load, capsys):
    load("epidemic", "__main__", "--sample", "0.02", "--seeds", "2")
    [line] = [line for line in capsys.readouterr().out.splitlines() if line.startswith("attack rate")]
    usual, schools, _restaurants, remote, together = map(float, line.split()[3::3])
    assert -usual < together < min(schools, remote) <= max(schools, remote) < 0
