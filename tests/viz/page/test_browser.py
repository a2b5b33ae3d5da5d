"""`mesa-tima app` in headless Chromium, with no network."""

import http.client
import socket
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd
import psutil
import pytest
from live_page import (
    APP,
    SOLARA,
    browser,  # noqa: F401
    choose,
    pictures,
    press,
    served,
    step_to,
    tab,
    wait_for_step,
)
from playwright.sync_api import expect
from timed_files import toy_checkins

import mesa_tima as mt
from mesa_tima.cli import main
from mesa_tima.days.clocked.model import ClockedTIMA

MARKUP = "<b id=markup>{{ 6*7 }}</b> & $5"


@pytest.fixture(scope="module")
def city(example):
    """Names that look like markup, and no incomes."""
    zones = example.zones.assign(
        income=pd.Categorical([None] * len(example.zones), dtype=example.zones.income.dtype)
    )
    return replace(example, name=MARKUP, zones=zones, pois=example.pois.assign(name=MARKUP))


@pytest.fixture(scope="module")
def url(city, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    city.save(folder / "city")
    priors = mt.Priors.load("routine")
    priors.metadata["name"] = MARKUP
    priors.save(folder / "priors.csv")
    toy_checkins(city).to_csv(folder / "checkins.csv")
    options = ["--priors", folder / "priors.csv", "--trajectories", folder / "checkins.csv"]
    with served(*APP, folder / "city", *options) as address:
        yield address


@pytest.fixture
def page(browser, url):  # noqa: F811
    with tab(browser, url) as opened:
        wait_for_step(opened, 0)
        yield opened


def reset(page, title):
    press(page, "Reset")
    expect(page.locator(".tima-title")).to_contain_text(title)
    wait_for_step(page, 0)


def test_stepping_changing_the_model_and_resetting_change_the_picture(page, city):
    at_home = pictures(page)
    step_to(page, 1, 2)
    tima = pictures(page)
    assert tima != at_home
    model = mt.TIMA(city, residents_per_zone=100, n_steps=2, rng=0)
    model.run_model()
    length_km = model.datacollector.model_vars["step_distance_km"][-1]
    expect(page.get_by_label("Step length, km")).to_contain_text(f"mean {length_km:.3g}")
    assert page.get_by_label("Step length, km").locator("path").get_attribute("d").count("L") == 1

    choose(page, "Model", "Gravity")
    reset(page, "Gravity")
    assert pictures(page) == at_home
    step_to(page, 1, 2)
    assert pictures(page) not in (at_home, tima)

    choose(page, "Model", "Social-EPR")
    press(page, "Reset")
    expect(page.get_by_text("Social-EPR needs incomes")).to_be_visible()

    choose(page, "Model", "TIMA")
    choose(page, "Priors", "pandemic")
    page.locator(".v-input__slider", has_text="Distance decay").get_by_role("slider").press("ArrowRight")
    reset(page, "TIMA, pandemic priors, α = 2.1")
    step_to(page, 1, 2)
    assert pictures(page) not in (at_home, tima)


def test_colouring_following_and_playing_with_users_text_shown_as_text(page, city):
    step_to(page, 1)
    seen = pictures(page)
    for button, legend in {"Category": "Kind of place", "Income": "Income level"}.items():
        press(page, button)
        expect(page.locator(".tima-map-legend")).to_contain_text(legend)
        seen += pictures(page)
    press(page, "Zoom in")
    seen += pictures(page)

    field, card = page.get_by_label("Follow resident"), page.locator(".tima-resident")
    field.fill("99999")
    field.press("Enter")
    expect(card).to_contain_text("There is no resident 99999")
    field.fill("777")
    field.press("Enter")
    resident = mt.TIMA(city, residents_per_zone=100, rng=0).population.iloc[776]
    expect(card).to_contain_text(f"of zone {resident.home_zone}")
    expect(card).to_contain_text(f"industry {resident.industry}")
    seen += pictures(page)
    assert len(set(seen)) == len(seen)

    # The ring marks where the followed resident is, so after a click it must be under the pointer.
    page.locator(".tima-map").click(position={"x": 330, "y": 260})
    expect(field).not_to_have_value("777")
    page.wait_for_function("""() => {
        const pen = document.querySelector("canvas[role=img]").getContext("2d");
        return new Uint32Array(pen.getImageData(315, 245, 30, 30).data.buffer).includes(0xffffffff);
    }""")

    page.locator(".v-input__slider", has_text="Render Interval").get_by_role("slider").press("End")
    press(page, "▶")
    wait_for_step(page, 50)
    expect(page.get_by_role("button", name="Step", exact=True)).to_be_disabled()
    for part in (".tima-stops", ".v-toolbar__title", ".tima-title"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    assert page.locator("#markup").count() == 0


def test_day_models_show_their_clock_and_a_residents_stays(page, city):
    at_home = pictures(page)
    choose(page, "Model", "TIMA with a clock")
    page.locator(".v-input__slider", has_text="Minutes a step").get_by_role("slider").press("End")
    reset(page, "Monday 00:00, day 1 of 7")
    assert pictures(page) == at_home
    step_to(page, 12, 24, 36, 48, 60)
    expect(page.locator(".tima-title")).to_contain_text("Monday 10:00")
    assert pictures(page) != at_home

    model = ClockedTIMA(city, toy_checkins(city), residents_per_zone=100, rng=0)
    for _ in range(60):
        model.step()
    at_work = model.datacollector.model_vars["work_share"][-1]
    expect(page.get_by_label("People", exact=True)).to_contain_text(f"work {100 * at_work:.2g}%")
    stay = next(model.stays.query("intent == 'work'").itertuples())
    page.get_by_label("Follow resident").fill(str(stay.resident))
    page.get_by_label("Follow resident").press("Enter")
    expect(page.locator(".tima-stops")).to_contain_text(f"Mon {stay.start:%H:%M} {MARKUP} work")
    press(page, "Category")
    expect(page.locator(".tima-map-legend")).to_contain_text("on the way")

    choose(page, "Model", "TimeGeo")
    reset(page, "TimeGeo · Monday 00:00")
    step_to(page, 12)


def test_the_epidemics_page_runs_on_a_clock_too(browser):  # noqa: F811
    app = Path(__file__).parents[3] / "models" / "epidemic" / "app.py"
    with served(*SOLARA, "--production", app) as address, tab(browser, address) as page:
        wait_for_step(page, 0)
        choose(page, "Movement", "TIMA with a clock")
        press(page, "Reset")
        expect(page.locator(".tima-map")).to_contain_text("Open, Monday 00:00")
        step_to(page, 20, 40, 60)
        expect(page.locator(".tima-map")).to_contain_text("Open, Monday 10:00")


def test_the_server_listens_on_loopback_and_answers_only_its_own_pages(url):
    port = urlsplit(url).port
    sockets = [each for child in psutil.Process().children() for each in child.net_connections()]
    assert {each.laddr.ip for each in sockets if each.laddr.port == port} == {"127.0.0.1"}

    def status(path, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", path, headers=headers)
        with connection.getresponse() as response:
            return response.status

    assert status("/", Host="localhost:9000") == 200
    assert status("/", Host="other.invalid") == 403
    path = "/jupyter/api/kernels/1/channels?session_id=1"
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    upgrade["Sec-WebSocket-Key"] = "A" * 22 + "=="
    assert status(path, Origin=url, **upgrade) == 101
    assert status(path, Origin="http://other.invalid", **upgrade) == 403


def test_the_map_is_an_ordinary_solaraviz_component(browser, tmp_path):  # noqa: F811
    (tmp_path / "app.py").write_text(
        "import mesa_tima as mt\n"
        "from mesa.visualization import SolaraViz\n"
        "from mesa_tima.viz.page import CityMap\n"
        "page = SolaraViz(mt.TIMA('example'), components=[CityMap], model_params={'city': 'example'})\n"
    )
    with served(*SOLARA, tmp_path / "app.py") as address, tab(browser, address) as page:
        wait_for_step(page, 0)
        before = pictures(page)
        step_to(page, 1)
        assert pictures(page) != before
        press(page, "Reset")
        wait_for_step(page, 0)


def test_bad_arguments_give_one_clear_error(capsys, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        cases = {
            "Choose another with --port": ["--port", str(taken.getsockname()[1])],
            "is not a saved city": [str(tmp_path)],
            "is neither a priors file": ["--priors", "routin"],
            "No zone's id begins": ["--within", "36"],
        }
        for message, arguments in cases.items():
            assert main(["app", "--no-open", *arguments]) == 1
            assert message in capsys.readouterr().err
