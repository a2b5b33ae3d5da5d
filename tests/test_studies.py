"""The studies in models/: as scripts, as pages and as models."""

import ast
import io
import runpy
import sys
from contextlib import contextmanager
from pathlib import Path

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

STUDIES = Path(__file__).parents[1] / "models"


@pytest.fixture
def load(monkeypatch):
    def names_in(study, run_name=None):
        monkeypatch.syspath_prepend(STUDIES / study)
        monkeypatch.setattr(sys, "argv", ["model.py"])
        return runpy.run_path(str(STUDIES / study / "model.py"), run_name=run_name)

    return names_in


def finished(model):
    model.run_model()
    return model


@pytest.mark.parametrize(
    ("study", "row", "n_figures"),
    [("five_models", "home_stay_rate", 5), ("pandemic", "km travelled", 3), ("epidemic", "peak, %", 2)],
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


def test_the_epidemics_page_ends_and_runs_on_a_clock_too(browser):  # noqa: F811
    with page_of("epidemic", browser) as page:
        plays_to_its_end_and_resets(page, n_maps=1, last_step=200)
        slide(page, "Render Interval", "Home")
        choose(page, "Movement", "TIMA with a clock")
        press(page, "Reset")
        expect(page.locator(".tima-map")).to_contain_text("Open, Monday 00:00")
        step_to(page, 20, 40, 60)
        expect(page.locator(".tima-map")).to_contain_text("Open, Monday 10:00")


def test_studies_use_public_names_only():
    assert len(list(STUDIES.glob("*/app.py"))) >= 3
    for file in STUDIES.glob("*/*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "super()"):
                assert node.attr != "movement" and not node.attr.startswith("_"), file
            if isinstance(node, ast.ImportFrom) and node.module.startswith("mesa_tima"):
                assert node.module in ("mesa_tima.viz.page", "mesa_tima.geometry"), file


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


def test_infection_follows_the_weighted_share_at_each_place(load):
    epidemic = load("epidemic")["Epidemic"](transmission=0.5, residents_per_zone=30)
    infectious = epidemic.infectious = np.random.default_rng(0).random(len(epidemic.weight)) / 20
    epidemic.susceptible = 1 - infectious
    epidemic.step()
    visits = epidemic.mobility.visits.assign(cases=lambda table: table.weight * infectious)
    at_place = visits.groupby("poi_id", observed=True)[["cases", "weight"]].transform("sum")
    share = (at_place.cases / at_place.weight).fillna(0)
    assert (share == 0).any() and (abs(share - infectious)[share > 0] > 0.01).any()
    assert epidemic.susceptible == pytest.approx((1 - infectious) * np.exp(-0.5 * share))


def test_the_lockdown_is_triggered_enforced_and_lifted(load):
    Epidemic = load("epidemic")["Epidemic"]
    locked, free = finished(Epidemic()), finished(Epidemic(lockdown_threshold=1))
    course, visits = locked.datacollector.get_model_vars_dataframe(), locked.mobility.visits
    start = locked.officer.start_step
    assert start == (course.infectious > 0.05).idxmax() + 2  # rows count from 0, and it acts a step later
    steps_open = set(visits.step[visits.category.isin(["arts", "food", "education"])])
    assert set(range(1, 201)) - steps_open == set(range(start, start + 40))
    assert course.at_home[course.in_lockdown].min() > 0.55 > course.at_home[~course.in_lockdown].max()
    assert locked.outcome()["peak, %"] < 0.85 * free.outcome()["peak, %"]
    assert locked.outcome()["peak step"] > free.outcome()["peak step"] + 40


@pytest.mark.parametrize("lockdown_threshold", [0.05, 1])
def test_the_epidemic_agrees_at_10_and_100_residents_a_zone(load, lockdown_threshold):
    Epidemic = load("epidemic")["Epidemic"]

    class HeadCount(Epidemic):
        """The usual mistake: every infectious resident at the place adds to the risk."""

        def infectious_nearby(self):
            place = self.mobility.place_rows + 1
            return np.bincount(place, self.infectious)[place] * (place > 0)

    def largest_gap(model_class):
        few, many = (
            finished(model_class(residents_per_zone=n, lockdown_threshold=lockdown_threshold, rng=n))
            for n in (10, 100)
        )
        few, many = (each.datacollector.get_model_vars_dataframe() for each in (few, many))
        return (few - many.astype(float))[["susceptible", "infectious"]].abs().max(axis=None)

    assert largest_gap(Epidemic) < 0.05
    assert largest_gap(HeadCount) > 0.2


def test_a_day_model_spreads_the_infection_slot_by_slot(load):
    epidemic = load("epidemic")["Epidemic"](transmission=0.5, day_model="tima", residents_per_zone=3)
    infectious = epidemic.infectious = np.random.default_rng(0).random(len(epidemic.weight)) / 20
    susceptible = epidemic.susceptible = 1 - infectious
    twin = mt.days.day_model("tima")("example", residents_per_zone=3, rng=0)
    for _ in range(4):
        epidemic.step()
    while twin.now < epidemic.mobility.now:
        twin.step()
        infected = susceptible * (1 - np.exp(-0.5 * 10 / 200 * twin.exposure(infectious)))
        susceptible, infectious = susceptible - infected, infectious * np.exp(-0.08 * 10 / 200) + infected
    assert twin.now - twin.start == pd.Timedelta(minutes=4 * 200)
    assert epidemic.susceptible == pytest.approx(susceptible)
    assert epidemic.infectious == pytest.approx(infectious)


def test_the_lockdown_holds_under_a_day_model(load):
    settings = {"day_model": "tima", "transmission": 0.9, "residents_per_zone": 3, "n_steps": 90}
    locked, free = (
        finished(load("epidemic")["Epidemic"](**settings, lockdown_threshold=x)) for x in (0.05, 1)
    )
    stays, step = locked.mobility.stays, pd.Timedelta(minutes=200)
    begin = locked.mobility.start + (locked.officer.start_step - 1) * step
    closed = stays[stays.intent.isin(["arts", "food", "education"])]
    # Those who are on their way arrive, and then leave.
    is_during = (closed.end > begin + step) & (closed.start < begin + 40 * step)
    assert not is_during.any() and closed.start.min() < begin < begin + 40 * step < closed.start.max()
    courses = [each.datacollector.get_model_vars_dataframe() for each in (locked, free)]
    at_home, usual = (course.at_home[courses[0].in_lockdown].mean() for course in courses)
    assert len(courses[0]) == 90 and 1 - at_home < 0.6 * (1 - usual)
    assert locked.outcome()["peak, %"] < 0.75 * free.outcome()["peak, %"]
