"""The commands, and their pages in a real browser."""

import csv
from dataclasses import replace

import pandas as pd
import pytest
from live_page import CHROMIUM
from playwright.sync_api import sync_playwright
from toy_city import finished, toy_city

import mesa_tima as mt
from mesa_tima.cli import main

SCRIPT, FORMULA = "<script>document.title='ran'</script>", "=1+1"


@pytest.fixture(scope="module")
def open_page(unavailable):
    if CHROMIUM is None:
        unavailable("Chromium is not installed")

    def opened(file):
        page, requests, messages = browser.new_page(offline=True), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: messages.append(message.text))
        page.goto(file.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]
        assert not messages
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 500)")
        return page

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield opened


def test_the_demo_opens_with_the_answer_to_a_timed_what_if(open_page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["demo"]) == 0
    printed = capsys.readouterr().out
    assert (tmp_path / "demo/report.html").as_uri() in printed and "synthetic" in printed
    effects = pd.read_csv("demo/effects.csv")
    trips = effects.query("by == 'all' and measure == 'trips'").iloc[0]
    assert trips["percent_high"] < -25 and (effects["by"] == "hour").sum() == 7 * 24
    page = open_page(tmp_path / "demo/report.html")
    assert "synthetic" in page.inner_text("h1") and "chance only" in page.inner_text("#answer")
    assert f"−{-trips['percent']:.1f}%" in page.inner_text("#headline")
    assert page.locator("#headline").bounding_box()["y"] < 400
    assert page.locator("figure").first.get_attribute("id") == "plot_overview"
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_a_comparison_without_data_calls_nothing_observed(open_page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["compare", "example", "--within", "99001", "--seeds", "2", "--out", "models"]) == 0
    page = open_page(tmp_path / "models/report.html")
    assert "synthetic" in page.title() and "synthetic" in page.inner_text("h1")
    assert page.locator("figure img").count() == 10
    assert page.locator("#descriptive tbody th").all_inner_texts() == [
        "TIMA",
        "d-EPR",
        "Social-EPR",
        "EPR",
        "Gravity",
    ]
    assert page.locator("#headline").count() == 0
    assert "A ranking needs observed mobility" in page.inner_text("main")
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert len(pd.read_csv("models/scores.csv")) == 10
    changes = pd.read_csv("models/changes.csv", index_col=["to_run", "income", "measure"])
    assert changes.loc[("TIMA (pandemic)", "all", "visits"), "percent_change"] < -25


def test_compare_ranks_the_models_as_its_csv_does(open_page, town, gravity_flows, tmp_path):
    town.save(tmp_path / "town")
    gravity_flows.to_csv(tmp_path / "flows.csv", index=False)
    options = ["--model=tima", "--model=d-epr", "--model=gravity", "--seeds=2", "--scenario=none"]
    files = [f"{tmp_path}/town", f"--observed={tmp_path}/flows.csv", f"--out={tmp_path}"]
    assert main(["compare", *files, *options]) == 0
    page = open_page(tmp_path / "report.html")
    cpc = pd.read_csv(tmp_path / "scores.csv").groupby("model")["od_flow_cpc_tract"].agg(["mean", "std"])
    best = page.locator("#headline tbody tr").first.locator("th, td").all_inner_texts()
    assert best[:2] == ["1", "Gravity"]
    assert best[3].startswith(f"{cpc.loc['Gravity', 'mean']:.3f}")
    assert best[3].endswith(f"{max(cpc.loc['Gravity', 'std'], 0.001):.3f}")
    assert "d-EPR" in page.inner_text("#verdict")


def test_users_text_stays_text_in_the_page_and_the_tables(open_page, tmp_path):
    city = toy_city(n_places=6)
    city = replace(city, name=SCRIPT, pois=city.pois.assign(name=[SCRIPT, FORMULA] * 3))
    runs = {label: finished(mt.TIMA(city, n_steps=10, rng=0)) for label in (SCRIPT, FORMULA)}
    page = open_page(mt.report(runs).save(tmp_path))
    assert page.locator("script").count() == 0
    assert page.title().endswith(SCRIPT)
    assert set(page.locator("#places td:first-child").all_inner_texts()) == {SCRIPT, FORMULA}
    for name in ("places.csv", "scores.csv"):
        cells = {
            cell for row in csv.reader((tmp_path / name).read_text("utf-8").splitlines()) for cell in row
        }
        assert {SCRIPT, f"'{FORMULA}"} <= cells and not any(cell.startswith("=") for cell in cells)


def test_report_replaces_only_its_own_files_and_only_when_asked(tmp_path, capsys):
    finished(mt.EPR(toy_city(), n_steps=5, rng=0)).save(tmp_path / "run")
    for name in ("scores.csv", "notes.txt"):
        (tmp_path / name).write_text("mine")
    command = ["report", f"{tmp_path}/run", f"--out={tmp_path}"]
    assert main(command) == 1 and "scores.csv already exists" in capsys.readouterr().err
    assert not (tmp_path / "report.html").exists()
    assert main([*command[:2], f"--out={tmp_path}/notes.txt"]) == 1 and "is a file" in capsys.readouterr().err
    assert main([*command, "--overwrite"]) == 1 and "not an earlier result" in capsys.readouterr().err
    assert (tmp_path / "scores.csv").read_text() == "mine"
    (tmp_path / "scores.csv").unlink()
    assert main([*command, f"{tmp_path}/run"]) == 0 and (tmp_path / "changes.csv").exists()
    assert main([*command, "--overwrite"]) == 0
    assert not (tmp_path / "changes.csv").exists()  # it was of the report that is gone
    assert (tmp_path / "scores.csv").read_text().startswith("model,seed,")
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_report_of_two_runs_opens_with_the_change(open_page, runs, tmp_path):
    for run, name in zip(runs, "ab", strict=True):
        run.save(tmp_path / name)
    assert main(["report", f"{tmp_path}/a", f"{tmp_path}/b", f"--out={tmp_path}/out/two.html"]) == 0
    (file,) = (tmp_path / "out").iterdir()
    page = open_page(file)
    assert page.locator("#change").bounding_box()["y"] < page.viewport_size["height"]
    assert page.locator("figure").evaluate_all("all => all.slice(0, 3).map(figure => figure.id)") == [
        f"plot_change_{by}" for by in ("by_category", "by_income", "maps")
    ]
