"""Draw docs/images/what-if.png: New York under the shipped pandemic scenario.

python benchmarks/what_if.py
"""

from pathlib import Path

import matplotlib
from measuring import new_york

import mesa_tima as mt
from mesa_tima.viz import style, wording
from mesa_tima.viz.document import small_png

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "what-if.png"
CREDIT = "Simulated. Zones, people and jobs: US Census Bureau. Places: © OpenStreetMap contributors, NYC Open Data."


def main() -> None:
    data = new_york()
    tables = {name: data / f"{name}.csv" for name in ("households", "jobs", "schools")}
    files = (data / name for name in ("zones.parquet", "census.csv", "pois.csv"))
    result = mt.what_if(mt.City.from_files(*files, name="New York", **tables), "pandemic")
    print(result)

    changes = ", ".join(
        f"{wording.MEASURE_NAMES[measure].lower()} {style.percent_text(result.headline.at[measure, 'percent'])}"
        for measure in ("trips", "time_at_home")
    )
    figure = mt.viz.plot_overview(result)
    with matplotlib.rc_context(style.RC):
        figure.set_figheight(4.7)
        figure.suptitle(f"What if New York locks down? {changes.capitalize()}", size=12, weight="bold")
        figure.supxlabel(CREDIT, x=0.995, ha="right", size=5.5, color=style.MUTED)
        PICTURE.write_bytes(small_png(figure))
    print(f"Wrote {PICTURE}, {PICTURE.stat().st_size / 1000:.0f} KB.")


if __name__ == "__main__":
    main()
