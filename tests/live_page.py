"""A page's server in its own process, and headless Chromium that can reach nothing else."""

import os
import re
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
PATIENCE_S = 120
APP = [Path(sys.executable).with_name("mesa-tima"), "app", "--port", "0", "--no-open"]
SOLARA = [
    *(sys.executable, "-m", "solara", "run", "--host", "127.0.0.1", "--port", "0"),
    *("--no-open", "--no-check-version"),
]


@contextmanager
def served(*command, folder=None):
    """The address that the command prints, once it answers. The server must neither fail nor call out."""
    with tempfile.TemporaryDirectory() as home, socket.create_server(("127.0.0.1", 0)) as proxy:
        # Solara behaves differently when it sees pytest. Any download or telemetry goes to our dead proxy.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        environment |= dict.fromkeys(
            ["http_proxy", "https_proxy"], f"http://127.0.0.1:{proxy.getsockname()[1]}"
        )
        environment |= {"no_proxy": "127.0.0.1", "PYTHONUNBUFFERED": "1", "SOLARA_HOME": home}
        environment["MESA_TIMA_CACHE"] = str(Path(home, "cache"))
        log = Path(home, "log")
        with log.open("w") as file:
            server = subprocess.Popen(command, stdout=file, stderr=file, env=environment, cwd=folder)
        try:
            yield _address(server, log)
        finally:
            server.kill()
            server.wait()
            assert "Traceback" not in log.read_text(), log.read_text()
            assert not select.select([proxy], [], [], 0)[0], "The server tried to reach another host."


def _address(server, log):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + PATIENCE_S
    while server.poll() is None and time.monotonic() < deadline:
        if url := re.search(r"http://127\.0\.0\.1:\d+", log.read_text()):
            with suppress(OSError):
                direct.open(f"{url[0]}/readyz", timeout=PATIENCE_S).close()
                return url[0]
        time.sleep(0.1)
    raise AssertionError(f"The server did not start:\n{log.read_text()}")


@contextmanager
def chromium():
    expect.set_options(timeout=PATIENCE_S * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture(scope="module")
def browser(unavailable):
    if not CHROMIUM:
        unavailable("Chromium is not on PATH")
    with chromium() as launched:
        yield launched


@contextmanager
def tab(browser, url):
    """A loaded page, which must raise no script error and ask no other host for anything."""
    faults = []

    def block(route):
        faults.append(f"asked for {route.request.url}")
        route.abort()

    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(PATIENCE_S * 1000)
        context.route(re.compile(f"^(?!{re.escape(url)}/)"), block)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.goto(url)
        yield page
    assert not faults, faults


def press(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def choose(page, label, option):
    page.locator(".v-select", has_text=label).click()
    page.get_by_role("option", name=option, exact=True).click()
    expect(page.get_by_role("option")).to_have_count(0)  # the next menu may have an option of the same name


def slide(page, label, key):
    page.locator(".v-input__slider", has_text=label).get_by_role("slider").press(key)


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.get_by_label(label, exact=True).press("Enter")


def assert_in_view(page, width, height):
    """Maps, legends and plots fit the window's width; on a desk, its height too. Nothing covers the map."""
    page.set_viewport_size({"width": width, "height": height})
    page.wait_for_function(
        """() => {
        document.querySelector(".tima-page").scrollIntoView();
        const parts = [...document.querySelectorAll(".tima-map, .tima-map-keys *, .tima-plot")];
        const map = parts.find(part => part.matches(".tima-map")), {x, y} = map.getBoundingClientRect();
        return map.contains(document.elementFromPoint(x + 20, y + 60)) && parts.every(part => {
            const {left, right, bottom} = part.getBoundingClientRect();
            return left >= 0 && right <= innerWidth && (innerWidth < 1000 || bottom <= innerHeight);
        });
    }"""
    )


def wait_for_step(page, step):
    expect(page.locator(".tima-map").last).to_have_attribute("data-drawn", str(step))
    expect(page.locator(f'.tima-map:not([data-drawn="{step}"])')).to_have_count(0)


def step_to(page, *steps):
    for step in steps:
        press(page, "Step")
        wait_for_step(page, step)


def pictures(page):
    """The pixels of each map's dots, once pending frames are drawn."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return page.get_by_role("img", name="Map of residents").evaluate_all("all => all.map(c => c.toDataURL())")
