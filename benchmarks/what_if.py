"""Draw docs/images/what-if.png: New York under the shipped pandemic scenario.

python benchmarks/what_if.py
"""

from pathlib import Path

import matplotlib
from measuring import real_city

import mesa_tima as mt
from mesa_tima.viz import style
from mesa_tima.viz.document import small_png

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "what-if.png"
CREDIT = "Simulated. People and jobs: US Census Bureau. Places: © OpenStreetMap contributors, NYC Open Data."


def main() -> None:
    result = mt.what_if(real_city(), "pandemic")
    print(result)

    trips, at_home = map(style.percent_text, result.headline.loc[["trips", "time_at_home"], "percent"])
    figure = mt.viz.plot_overview(result)
    with matplotlib.rc_context(style.RC):
        figure.set_figheight(4.8)
        title = f"What if New York locks down? Trips {trips}, time at home {at_home}"
        figure.legends[0].set_title(title, {"size": 12, "weight": "bold"})
        figure.supxlabel(CREDIT, x=0.995, ha="right", size=5.5, color=style.MUTED)
        PICTURE.write_bytes(small_png(figure))
    print(f"Wrote {PICTURE}, {PICTURE.stat().st_size / 1000:.0f} KB.")


if __name__ == "__main__":
    main()
