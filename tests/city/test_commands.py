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
    census(households=[400, 800, 100, 0]).to_csv(folder / "households.csv", index=False)
    census(jobs=2000).to_csv(folder / "jobs.csv", index=False)
    places(grade_1=20).to_csv(folder / "schools.csv", index=False)
    files = {
        **{f"{name}.csv": f"--{name}" for name in ("households", "jobs", "schools")},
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
    for told in ("Households: 1,300", "Jobs: 8,000", "Schools: 4, with 80", "people from outside the city"):
        assert told in printed
    assert printed.endswith("set()\n")
    assert str(tmp_path) not in mt.City.load(tmp_path / "town").summary

    assert main(["city", "show", str(tmp_path / "town")]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["population", "3,900"] in rows and ["food", "25.0"] in rows and ["white", "unknown"] in rows
    assert (tmp_path / "town/map.png").read_bytes().startswith(b"\x89PNG")


def test_a_users_files_in_the_citys_folder_are_kept(tmp_path):
    command = build_command(tmp_path)
    assert main(command) == 0
    for name in ("notes.txt", "map.png"):
        (tmp_path / "town" / name).write_text("mine")
    without_jobs = [word for word in command if not word.endswith(("--jobs", "jobs.csv"))]
    assert main([*without_jobs, "--overwrite"]) == 0
    assert main(["city", "show", str(tmp_path / "town")]) == 0
    assert [(tmp_path / "town" / name).read_text() for name in ("notes.txt", "map.png")] == ["mine"] * 2
    assert (tmp_path / "town/map-2.png").exists() and not (tmp_path / "town/jobs.parquet").exists()


def test_nothing_is_left_or_replaced_by_a_failure(tmp_path, capsys):
    command = build_command(tmp_path)
    census(population=-1).to_csv(tmp_path / "people.csv", index=False)
    before = set(tmp_path.iterdir())
    assert main(command) == 1
    assert "people.csv, column population, row 2: '-1' is negative" in capsys.readouterr().err
    assert set(tmp_path.iterdir()) == before

    (tmp_path / "mine.png").write_text("mine")
    assert main(["city", "show", "example", "--out", str(tmp_path / "mine.png"), "--overwrite"]) == 1
    assert (tmp_path / "mine.png").read_text() == "mine"


def test_the_maps_include_what_the_city_has():
    def extra_titles(**inputs):
        return [axes.get_title() for axes in plot_city(town(**inputs)).axes[4:]]

    assert extra_titles(census=acs(), schools=places(grade_1=9)) == ["Schools", "Residents under 18 (%)"]
    assert extra_titles(census=census(households=99), jobs=census(jobs=9)) == [
        "Jobs per km²",
        "People per household",
    ]


def test_the_map_paints_each_zone_by_its_level():
    city = town(census=census(median_income=[90, 10, 50, None]), name="$\\nonsense$")
    figure = plot_city(city)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1] / 255
    homes = figure.axes[1].transData.transform(city.zones[["longitude", "latitude"]]).astype(int)
    low, medium, high = INCOME_COLOURS
    assert [to_hex(pixels[y, x]) for x, y in homes] == [high, low, medium, BLANK]
