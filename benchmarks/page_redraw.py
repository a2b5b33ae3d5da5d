"""Time a step in the browser: the live page with New York, against Mesa-Geo's own map of 100 points.

python benchmarks/page_redraw.py

The clock runs from the click on Step to the first frame painted with the new positions.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from measuring import new_york

import mesa_tima as mt

N_POINTS, N_STEPS, WARM_UP_STEPS = 100, 20, 3
TARGET_RATIO = 2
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


def main(city: Path) -> None:
    data = new_york()
    mt.City.from_files(data / "zones.parquet", data / "census.csv", data / "pois.csv").save(city)
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from live_page import APP, SOLARA, chromium, served, tab, wait_for_step

    with (
        served(*APP, city) as our_url,
        served(*SOLARA, "--production", __file__, "--", "--mesa-geo") as their_url,
        chromium() as browser,
        tab(browser, our_url) as ours,
        tab(browser, their_url) as theirs,
    ):
        wait_for_step(ours, 0)
        ours.get_by_role("button", name="Anyone").click()
        theirs.wait_for_selector('path[stroke="#000000"]', state="attached")
        size = ours.get_by_text("residents stand for").inner_text().split()[0]
        pairs = [
            (
                ours.evaluate(TIME_STEP, [f'[data-drawn="{step}"]', 1]),
                theirs.evaluate(TIME_STEP, [f'path[stroke="#{step:06}"]', N_POINTS]),
            )
            for step in range(1, WARM_UP_STEPS + N_STEPS + 1)
        ]
    our_ms, their_ms = map(statistics.median, zip(*pairs[WARM_UP_STEPS:], strict=True))
    print(f"live page, {size} residents, four plots and a trail: {our_ms:.0f} ms a step")
    print(f"Mesa-Geo's map, {N_POINTS} points: {their_ms:.0f} ms a step")
    print(f"ratio {our_ms / their_ms:.2f} (target: at most {TARGET_RATIO})")


if "--mesa-geo" in sys.argv:
    from solara.server import settings

    settings.telemetry.mixpanel_enable = False
    page = mesa_geo_page()
elif __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder, "nyc"))
