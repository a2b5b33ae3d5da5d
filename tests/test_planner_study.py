"""The planner's study in models/planner: as a model, as a script and as a page."""

import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest
from live_page import (
    SOLARA,
    assert_in_view,
    browser,  # noqa: F401
    pictures,
    press,
    served,
    tab,
    wait_for_step,
)
from toy_city import finished, toy_city

import mesa_tima as mt

STUDY = Path(__file__).parents[1] / "models" / "planner"


@pytest.fixture(scope="module")
def names():
    return runpy.run_path(str(STUDY / "model.py"))


@pytest.fixture(scope="module")
def study(names):
    return finished(names["Planner"](n_residents=15_000, n_days=2))


def test_the_hospitals_staff_stop_work_and_its_patients_go_elsewhere(study):
    today, planned = (world.stays for world in study.worlds.values())
    assert not (planned.poi_id == study.hospital).any()
    staff = today.resident[(today.poi_id == study.hospital) & (today.intent == "work")]
    assert len(staff) and not (planned.resident.isin(staff) & (planned.intent == "work")).any()
    patients = today.resident[(today.poi_id == study.hospital) & (today.intent == "health")]
    before, after = (
        (each.resident.isin(patients) & (each.intent == "health")).sum() for each in (today, planned)
    )
    assert before > 5 and after == pytest.approx(before, rel=0.1)
    at_eleven = study.datacollector.get_model_vars_dataframe().iloc[10]
    assert at_eleven["staff at home planned"] > at_eleven["staff at home today"] + 0.2


def test_the_figures_and_plots_count_the_stays(study):
    stays = study.worlds["planned"].stays.query("poi_id == 'new-supermarket'")
    assert study.figures().loc["visits a day", "new supermarket"] == pytest.approx(stays.weight.sum() / 2)
    last_minutes = pd.date_range("2024-01-01 00:59", periods=48, freq="h")
    present = [stays.weight[(stays.start <= moment) & (moment < stays.end)].sum() for moment in last_minutes]
    assert sum(present) > 0
    assert list(study.datacollector.get_model_vars_dataframe().supermarket) == pytest.approx(present)


def test_the_script_prints_and_saves_both_answers(names, tmp_path, monkeypatch, capsys):
    city = toy_city()
    city.save(tmp_path / "toy")
    with pytest.raises(mt.TimaError, match="--hospital"):
        names["Planner"](city)
    place = city.pois.poi_id[city.pois.category == "health"].iloc[0]
    options = f"--hospital {place} --site 40.73 -73.97 --residents 500 --days 1 --seeds 2"
    monkeypatch.setattr(
        sys, "argv", ["model.py", str(tmp_path / "toy"), *options.split(), "--out", str(tmp_path)]
    )
    names["main"]()
    printed = capsys.readouterr().out
    assert (
        "median km from home" in printed and "a new supermarket" in printed and "a closed hospital" in printed
    )
    assert (tmp_path / "supermarket" / "report.html").is_file() and (
        tmp_path / "hospital" / "effects.csv"
    ).is_file()


def test_the_page(browser):  # noqa: F811
    with served(*SOLARA, "--production", STUDY / "app.py") as url, tab(browser, url) as page:
        wait_for_step(page, 0)
        for hour in range(1, 10):
            press(page, "Step")
            wait_for_step(page, 6 * hour)
        today, planned = pictures(page)
        assert today != planned and "Planned, Monday 09:00" in page.locator(".tima-map").last.inner_text()
        assert "L" in page.locator(".tima-plot path").first.get_attribute("d")
        assert_in_view(page, 1280, 800)
