import subprocess
import sys

import numpy as np
from city_files import acs, census, places, town, zones
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex

import mesa_tima as mt
from mesa_tima.cli import main
from mesa_tima.viz.city_map import BLANK, INCOME_COLOURS, plot_city


def build_command(folder):
    zones().to_file(folder / "zones.gpkg")
    census().to_csv(folder / "people.csv", index=False)
    acs()[["GEOID", "B19013_001E"]].to_excel(folder / "income.xlsx", index=False)
    places().to_csv(folder / "places.csv", index=False)
    files = {
        "zones.gpkg": "--zones",
        "people.csv": "--census",
        "income.xlsx": "--census",
        "places.csv": "--pois",
    }
    options = [word for name, option in files.items() for word in (option, str(folder / name))]
    return ["city", "build", *options, "--out", str(folder / "town")]


def test_build_then_show(tmp_path, capsys):
    script = (
        "import sys; from mesa_tima.cli import main; main(); print({'mesa', 'matplotlib'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, *build_command(tmp_path)], text=True)
    assert printed.startswith("town: 3,900 people in 4 zones (1 uninhabited), 4 places")
    assert printed.endswith("set()\n")
    assert str(tmp_path) not in mt.City.load(tmp_path / "town").summary

    assert main(["city", "show", str(tmp_path / "town")]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["population", "3,900"] in rows and ["food", "25.0"] in rows and ["white", "unknown"] in rows
    assert (tmp_path / "town/map.png").read_bytes().startswith(b"\x89PNG")


def test_nothing_is_left_or_replaced_by_a_failure(tmp_path, capsys):
    command = build_command(tmp_path)
    census(population=-1).to_csv(tmp_path / "people.csv", index=False)
    before = set(tmp_path.iterdir())
    assert main(command) == 1
    assert "people.csv, column population, row 2: '-1' is negative" in capsys.readouterr().err
    assert set(tmp_path.iterdir()) == before

    (tmp_path / "mine.png").write_text("mine")
    assert main(["city", "show", "example", "--out", str(tmp_path / "mine.png")]) == 1
    assert (tmp_path / "mine.png").read_text() == "mine"


def test_the_map_paints_each_zone_by_its_level():
    city = town(census=census(median_income=[90, 10, 50, None]), name="$\\nonsense$")
    figure = plot_city(city)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1] / 255
    homes = figure.axes[1].transData.transform(city.zones[["longitude", "latitude"]]).astype(int)
    low, medium, high = INCOME_COLOURS
    assert [to_hex(pixels[y, x]) for x, y in homes] == [high, low, medium, BLANK]
