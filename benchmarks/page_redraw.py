"""Time a step in the browser: the live page in three cities, against Mesa-Geo's own map of 100 points.

python benchmarks/page_redraw.py

The clock runs from the click on Step to the first frame painted with the new positions. It writes a table of
docs/reference/timings.md.
"""

import statistics
import sys
import tempfile
from pathlib import Path

import pandas as pd
from manual import markdown, rewrite_blocks
from measuring import CITIES, real_city

N_POINTS, N_STEPS, WARM_UP_STEPS = 100, 10, 3
# Each model, and how many of its steps make one of the page's.
MODELS = {"tima": 1, "clocked-tima": 6}
TIME_STEP = """async ([selector, count]) => {
    const frame = () => new Promise(requestAnimationFrame), start = performance.now();
    [...document.querySelectorAll("button")].find(button => button.textContent.trim() === "Step").click();
    while (document.querySelectorAll(selector).length < count) await frame();
    await frame();
    return performance.now() - start;
}"""


def mesa_geo_page() -> object:
    """Points that wander, and whose colour tells which step they show."""
    import mesa
    import mesa_geo
    import shapely
    from mesa.visualization import SolaraViz
    from mesa_geo.visualization import make_geospace_component

    class Wanderers(mesa.Model):
        def __init__(self) -> None:
            super().__init__(rng=0)
            self.space = mesa_geo.GeoSpace("EPSG:4326")
            for _ in range(N_POINTS):
                self.space.add_agents(mesa_geo.GeoAgent(self, self.anywhere(), self.space.crs))

        def anywhere(self) -> shapely.Point:
            return shapely.Point(self.rng.uniform(-0.01, 0.01, 2))

        def step(self) -> None:
            for agent in self.agents:
                agent.geometry = self.anywhere()

    geo_map = make_geospace_component(
        lambda agent: {"color": f"#{agent.model.steps:06}"}, tiles=None, zoom=12
    )
    return SolaraViz(Wanderers(), components=[geo_map])


def milliseconds(page, drawn, count=1):
    """The median time of a step. `drawn` gives the selector that shows a step to be on the screen."""
    times = [page.evaluate(TIME_STEP, [drawn(step), count]) for step in range(1, WARM_UP_STEPS + N_STEPS + 1)]
    return f"{statistics.median(times[WARM_UP_STEPS:]):.0f}"


def main(scratch: Path) -> None:
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from live_page import APP, SOLARA, chromium, press, served, slide, tab, wait_for_step

    def two_sizes(page, n_moves):
        for scale in ("1×", "10×"):
            wait_for_step(page, 0)
            press(page, "Anyone")
            yield scale, milliseconds(page, lambda step: f'[data-drawn="{step * n_moves}"]')
            if scale == "1×":
                slide(page, "Residents a zone", "End")
                press(page, "Reset")

    columns = {}
    with chromium() as browser:
        for name, title in reversed(CITIES.items()):
            real_city(name).save(scratch / name)
            for model, n_moves in MODELS.items():
                with served(*APP, scratch / name, "--model", model) as url, tab(browser, url) as page:
                    for scale, time_ms in two_sizes(page, n_moves):
                        columns.setdefault(f"{title} {scale}", {})[f"`{model}`"] = time_ms
        with served(*SOLARA, "--production", __file__, "--", "--mesa-geo") as url, tab(browser, url) as page:
            page.wait_for_selector('path[stroke="#000000"]', state="attached")
            theirs_ms = milliseconds(page, lambda step: f'path[stroke="#{step:06}"]', N_POINTS)
    peer = f"Mesa-Geo's own map takes {theirs_ms} ms for {N_POINTS} points."
    rewrite_blocks("reference/timings.md", {"page": f"{markdown(pd.DataFrame(columns), 'Model')}\n\n{peer}"})


if "--mesa-geo" in sys.argv:
    from solara.server import settings

    from mesa_tima.viz.page.scripts import use_installed_scripts

    use_installed_scripts()
    settings.telemetry.mixpanel_enable = False
    page = mesa_geo_page()
elif __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
