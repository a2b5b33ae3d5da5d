"""`mesa-tima app` in headless Chromium, with no network."""

import http.client
import socket
import threading
from dataclasses import replace
from urllib.parse import urlsplit

import pandas as pd
import psutil
import pytest
from live_page import (
    APP,
    SOLARA,
    assert_in_view,
    browser,  # noqa: F401
    choose,
    enter,
    pictures,
    press,
    served,
    slide,
    step_to,
    tab,
    wait_for_step,
)
from ollama_stub import OllamaStub, at_random
from playwright.sync_api import expect
from timed_files import toy_checkins

import mesa_tima as mt
from mesa_tima.cli import main
from mesa_tima.days.clocked.model import ClockedTIMA

MARKUP = "<b id=markup>{{ 6*7 }}</b> & $5"
OWN_RULE = """
import numpy as np
import mesa_tima as mt

class Homebodies(mt.MobilityModel):
    def choose_places(self, rows):
        return np.full(len(rows), -1)
"""


@pytest.fixture(scope="module")
def city(example):
    """Names that look like markup, and no incomes."""
    town = example.within("99001")
    zones = town.zones.assign(income=pd.Categorical([None] * len(town.zones), dtype=town.zones.income.dtype))
    return replace(town, name=MARKUP, zones=zones, pois=town.pois.assign(name=MARKUP))


@pytest.fixture(scope="module")
def may_answer():
    return threading.Event()


@pytest.fixture(scope="module")
def stub(may_answer):
    with OllamaStub(lambda request: may_answer.wait() and at_random(request)) as server:
        yield server
        may_answer.set()


@pytest.fixture(scope="module")
def url(city, stub, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    city.save(folder / "city")
    mt.Priors.load("routine").save(folder / "mine.csv")
    toy_checkins(city, n_people=8).to_csv(folder / "checkins.csv")
    options = ["--priors", folder / "mine.csv", "--trajectories", folder / "checkins.csv"]
    options += ["--llm", "stub", "--host", stub.host, "--plans-per-profile", "2"]
    (folder / "own_rule.py").write_text(OWN_RULE)
    options += ["--model", "tima", "--model", "own_rule:Homebodies"]
    with served(*APP, folder / "city", *options, folder=folder) as address:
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


def expect_step_length(page, model):
    model.run_model()
    length_km = model.datacollector.model_vars["step_distance_km"][-1]
    expect(page.get_by_label("Step length, km")).to_contain_text(f"mean {length_km:.3g}")


def test_the_page_runs_what_python_runs_and_resets_to_what_is_chosen(page, city):
    expect(page.locator(".tima-title")).to_contain_text("TIMA, mine priors")
    at_home = pictures(page)
    step_to(page, 1, 2)
    tima = pictures(page)
    assert tima != at_home
    expect_step_length(page, mt.TIMA(city, n_steps=2, rng=0))
    assert page.get_by_label("Step length, km").locator("path").get_attribute("d").count("L") == 1

    choose(page, "Model", "Social-EPR")
    press(page, "Reset")
    expect(page.get_by_text("Social-EPR needs incomes")).to_be_visible()

    choose(page, "Model", "Gravity")
    reset(page, "Gravity")
    assert pictures(page) == at_home
    expect(page.get_by_text("Distance decay")).to_have_count(0)

    choose(page, "Model", "Homebodies")
    reset(page, "Homebodies")
    step_to(page, 1)
    expect(page.get_by_label("Moves")).to_contain_text("home 100%")

    choose(page, "Model", "TIMA")
    choose(page, "Priors", "pandemic")
    choose(page, "Scenario", "pandemic")
    slide(page, "Distance decay", "ArrowRight")
    enter(page, "Seed", "seven")
    press(page, "Reset")
    expect(page.get_by_text("Seed must be a whole number, not 'seven'.")).to_be_visible()
    page.get_by_label("Seed").fill("123456789012")
    reset(page, "TIMA, pandemic scenario, pandemic priors, α = 2.1")
    expect(page.locator(".tima-heading")).to_contain_text("The seed is 123456789012.")
    step_to(page, 1, 2)
    expect_step_length(
        page, mt.TIMA(city, "pandemic", scenario="pandemic", alpha=2.1, n_steps=2, rng=123456789012)
    )


def test_colouring_following_and_playing_with_users_text_shown_as_text(page, city):
    step_to(page, 1)
    seen = pictures(page)
    for button, legend in {"Category": "Kind of place", "Income": "Income level"}.items():
        press(page, button)
        expect(page.locator(".tima-map-legend")).to_contain_text(legend)
        seen += pictures(page)
    press(page, "Zoom in")
    seen += pictures(page)

    field, card = page.get_by_label("Follow resident", exact=True), page.locator(".tima-resident")
    enter(page, "Follow resident", "99999")
    expect(card).to_contain_text("There is no resident 99999")
    enter(page, "Follow resident", "77")
    resident = mt.TIMA(city, rng=0).population.iloc[76]
    expect(card).to_contain_text(f"of zone {resident.home_zone}")
    expect(card).to_contain_text(f"industry {resident.industry}")
    seen += pictures(page)
    assert len(set(seen)) == len(seen)

    # The ring marks where the followed resident is, so after a click it must be under the pointer.
    page.locator(".tima-map").click(position={"x": 330, "y": 200})
    expect(field).not_to_have_value("77")
    page.wait_for_function("""() => {
        const pen = document.querySelector("canvas[role=img]").getContext("2d");
        return new Uint32Array(pen.getImageData(305, 175, 50, 50).data.buffer).includes(0xffffffff);
    }""")

    slide(page, "Render Interval", "End")
    press(page, "▶")
    expect(page.locator(".tima-status")).to_have_text("Finished. Steps taken: 50")
    expect(page.get_by_role("button", name="Step", exact=True)).to_be_disabled()
    for part in (".tima-stops", ".v-toolbar__title"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    assert page.locator("#markup").count() == 0


def test_a_timed_day_has_hours_one_palette_and_fields_that_take_typing_in_play(page, city):
    choose(page, "Model", "TIMA with a clock")
    slide(page, "Minutes a step", "End")
    reset(page, "Monday 00:00, day 1 of 7")
    at_home = pictures(page)
    step_to(page, 12, 24, 36, 48, 60)
    expect(page.locator(".tima-title")).to_contain_text("Monday 10:00")
    assert pictures(page) != at_home

    model = ClockedTIMA(city, toy_checkins(city, n_people=8), rng=0)
    for _ in range(60):
        model.step()
    at_work, plot = model.datacollector.model_vars["work_share"][-1], page.get_by_label("People", exact=True)
    expect(plot).to_contain_text(f"work {100 * at_work:.2g}%")
    expect(plot.locator(".tima-plot-time")).to_have_text(["Mon", "06:00", "12:00", "18:00", "Tue"])
    stay = next(model.stays.query("intent == 'work'").dropna(subset="poi_id").itertuples())
    enter(page, "Follow resident", str(stay.resident))
    expect(page.locator(".tima-stops")).to_contain_text(f"Mon {stay.start:%H:%M} {MARKUP} work")

    press(page, "Category")
    expect(page.locator(".tima-map-legend")).to_contain_text("travel")
    keys = (
        "all => all.map(key => [key.innerText.trim().split(' ')[0], key.firstElementChild.style.background])"
    )
    on_map = dict(page.locator(".tima-map-keys span").evaluate_all(keys))
    in_plots = dict(page.locator(".tima-plot[aria-label^=People] .tima-plot-keys span").evaluate_all(keys))
    assert len(in_plots) >= 9 and in_plots.items() <= on_map.items()
    assert len(set(on_map.values())) == len(on_map)

    slide(page, "Minutes a step", "Home")
    reset(page, "Monday 00:00")
    press(page, "▶")
    for label in ("Seed", "Follow resident"):
        field = page.get_by_label(label, exact=True)
        field.clear()
        for digit in "123":
            field.press(digit)
            drawn = int(page.locator(".tima-map").get_attribute("data-drawn"))
            page.wait_for_function(f"document.querySelector('.tima-map').dataset.drawn > {drawn + 1}")
        expect(field).to_have_value("123")
    field.press("Enter")
    zone = model.population.set_index("resident").home_zone[123]
    expect(page.locator(".tima-resident")).to_contain_text(f"of zone {zone}")
    assert_in_view(page, 1280, 800)
    assert_in_view(page, 390, 844)


def test_the_other_day_models_reset_with_a_sign_of_work_and_play(page, stub, may_answer):
    choose(page, "Model", "GAMS")
    for label, key in {"Residents a zone": "Home", "Days": "Home", "Minutes a step": "End"}.items():
        slide(page, label, key)
    slide(page, "Play Interval", "Home")
    press(page, "Reset")
    expect(page.locator(".tima-busy")).to_contain_text("Building the model")
    expect(page.locator(".tima-busy")).to_have_css("opacity", "1")
    may_answer.set()
    n_asked = 0
    for label in ("GAMS", "CoPB", "LLMob", "TimeGeo", "Nearest template"):
        if label != "GAMS":
            choose(page, "Model", label)
            press(page, "Reset")
        expect(page.locator(".tima-title")).to_have_text(f"{label} · Monday 00:00, day 1 of 1")
        assert (len(stub.requests) > n_asked) == (label in ("GAMS", "CoPB", "LLMob"))
        n_asked = len(stub.requests)
        press(page, "Anyone")
        press(page, "▶")
        expect(page.locator(".tima-title")).to_have_text(f"{label} · Tuesday 00:00, the end")
        assert float(page.get_by_label("Trips so far").locator("b").inner_text()) > 0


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
            "neither a scenario file": ["--scenario", "pandemi"],
            "cannot be imported": ["--model", "nowhere:Mine"],
            "No zone's id begins": ["--within", "36"],
        }
        for message, arguments in cases.items():
            assert main(["app", "--no-open", *arguments]) == 1
            assert message in capsys.readouterr().err
