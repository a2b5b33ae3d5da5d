"""Rewrite the tables and pictures of the step models in docs/validation.md, from the real New York data.

python benchmarks/validation.py [--seeds 3] [--docs docs]
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import matplotlib
import pandas as pd
from manual import markdown, rewrite_blocks
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from measuring import new_york
from PIL import Image

import mesa_tima as mt
from mesa_tima.metrics.activity import Activity
from mesa_tima.metrics.names import LAWS
from mesa_tima.metrics.totals import ALL
from mesa_tima.viz import changes, moves, ranking, style
from mesa_tima.viz.basemap import Basemap
from mesa_tima.viz.document import small_png

MAX_PICTURE_KB = 400
# Pillow's default spends its palette on the dark background, and dulls the lights.
QUANTIZER = {"method": Image.Quantize.MAXCOVERAGE, "kmeans": 10_000}
BASELINES = {model.label: model for model in (mt.DensityEPR, mt.SocialEPR, mt.EPR, mt.Gravity)}
VARIANTS = {
    "TIMA (count opportunity)": partial(mt.TIMA, opportunity="count"),
    "TIMA (no return home)": partial(mt.TIMA, return_home=False),
    "TIMA (one set of priors)": partial(mt.TIMA, priors=mt.Priors.constant()),
}
FLOW_SCORES = ("trip_distance_kl", "od_flow_cpc_tract", "visitation_density_mse", "stratified_od_cpc")
CHECKIN_SCORES = ("trip_distance_kl", "od_flow_cpc_tract", "category_mix_kl", *LAWS)

# New York in the TIMA paper's Supplementary Tables 6 and 7, against SafeGraph's week of 10 June 2019.
PAPER_TIMA = dict(zip(FLOW_SCORES, (0.054, 0.289, 0.006, 0.231), strict=True))
PAPER_SEGREGATION = {
    "TIMA": 0.570,
    "d-EPR": 0.530,
    "Social-EPR": 0.546,
    "EPR": 0.529,
    "Gravity": 0.522,
}
# The nearest of Google's kinds of place to each category. It has none for education or health.
GOOGLE_KINDS = {
    "retail": "grocery_and_pharmacy",
    "other": "workplaces",
    "arts": "parks",
    "food": "retail_and_recreation",
    "visits": "away_from_home",
}
CREDIT = "Zones and people: US Census Bureau. Places: © OpenStreetMap contributors, NYC Open Data."


def mean_scores(report: mt.Report, metrics: tuple[str, ...]) -> pd.DataFrame:
    """Write each model's mean scores, in the order of the ranking and with the best in bold."""
    cells = report.table(metrics).map(lambda cell: cell.partition(" ±")[0])
    is_best = ranking.best_models(report.scores).reindex_like(cells).eq(True)
    return cells.mask(is_best, "**" + cells + "**").rename(columns=ranking.TITLES)


def flow_table(fine: mt.Report, coarse: mt.Report) -> str:
    cells = mean_scores(fine, FLOW_SCORES)
    cells.loc["*TIMA in its paper*"] = [f"*{PAPER_TIMA[name]}*" for name in FLOW_SCORES]
    at_ten = mean_scores(coarse, ("od_flow_cpc_tract",)).iloc[:, 0]
    cells.insert(2, "CPC at 10", at_ten)
    # The paper simulates 10 residents a zone.
    cells.iloc[-1, 1:3] = "", cells.iloc[-1, 1]
    return markdown(cells)


def segregation_table(report: mt.Report) -> str:
    ours = ranking.means(report.scores)["experienced_segregation"]
    table = pd.DataFrame({"Here": ours, "In the paper": PAPER_SEGREGATION}).loc[list(PAPER_SEGREGATION)]
    return markdown(table.T.map("{:.3f}".format))


def pandemic_table(reports: dict[str, mt.Report], google_file: Path) -> str:
    google = pd.read_csv(google_file, na_values=".")
    google = google.set_index(pd.to_datetime(google[["year", "month", "day"]])).loc["2020-03-23":"2020-03-29"]
    titles = {name: style.CATEGORY_NAMES.get(name, "All").split(",")[0] for name in GOOGLE_KINDS}
    rows = {}
    for label, report in reports.items():
        before, after = (table.loc[ALL] for table in changes.weeks(report))
        rows[label] = [changes.percent_change(before[name], after[name]) for name in titles]
    rows["Observed"] = [
        style.percent_text(100 * google[f"gps_{kind}"].mean()) for kind in GOOGLE_KINDS.values()
    ]
    return markdown(pd.DataFrame(rows, list(titles.values())).T)


def banner(city: mt.City) -> Figure:
    """The whole city, and beside it the middle of Manhattan with its two shores."""
    model = mt.TIMA(city, rng=0)
    model.run_model()
    activity = Activity.of(model, n_moves=700_000)
    figure = Figure((8, 4.2), dpi=200, facecolor=moves.NIGHT)
    whole, close = Basemap(city), Basemap(city)
    close.west, close.east, close.south, close.north = -74.03, -73.876, 40.665, 40.815
    for basemap, box in ((whole, (0.02, 0.05, 0.5, 0.93)), (close, (0.592, 0, 0.408, 1))):
        axes = figure.add_axes(box)
        moves.draw_moves(axes, basemap, activity, round(box[3] * figure.bbox.height))
        basemap.scale_bar(
            axes, moves.STARLIGHT, 0.72 if basemap is whole else 0.04, 0.03 if basemap is whole else 0.93
        )
    figure.text(0.025, 0.915, "New York in a week", color="white", size=13, weight="bold")
    figure.add_artist(Line2D([0.592, 0.592], [0, 1], color="#2a3550", linewidth=0.8))
    figure.text(0.025, 0.865, "Residents' moves, simulated by TIMA", color=moves.STARLIGHT, size=8)
    keys = {
        f"{name}-income home": Line2D([], [], color=moves.INCOME_LIGHTS[name])
        for name in ("Low", "Medium", "High")
    }
    figure.legend(
        keys.values(), keys, loc="upper left", bbox_to_anchor=(0.016, 0.83), labelcolor=moves.STARLIGHT
    )
    figure.text(0.025, 0.018, CREDIT, color="#8790a3", size=5)
    return figure


def save(figure: Figure, path: Path, **quantizer: object) -> None:
    """With as many colours as the size limit allows."""
    for n_colours in (256, 224, 192, 160, 128, 96, 64, 48, 32):
        if len(content := small_png(figure, n_colours, **quantizer)) < 1000 * MAX_PICTURE_KB:
            path.write_bytes(content)
            return
    raise SystemExit(f"{path} does not fit in {MAX_PICTURE_KB} KB.")


def credited(figure: Figure, source: str) -> Figure:
    figure.supxlabel(
        f"{source}. {CREDIT}",
        x=0.995,
        ha="right",
        size=5.5,
        color=style.MUTED,
    )
    return figure


def only(report: mt.Report, *labels: str) -> mt.Report:
    return replace(report, entries=[entry for entry in report.entries if entry.label in labels])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--docs", type=Path, default=Path(__file__).parents[1] / "docs")
    arguments = parser.parse_args()
    data, page, images = new_york(), arguments.docs / "validation.md", arguments.docs / "images"

    city = mt.City.from_files(data / "zones.parquet", data / "census.csv", data / "pois.csv", name="New York")
    flows, checkins = data / "flows.csv.gz", data / "checkins.csv.gz"
    calibration = mt.calibrate(city, flows, rng=0)
    compare = partial(mt.compare, city, n_seeds=arguments.seeds, scenario=None)
    on_flows = partial(
        compare,
        flows,
        models={"TIMA": mt.TIMA, **VARIANTS, **BASELINES},
        calibration=calibration,
        homes=calibration.held_out_homes,
    )
    fine, coarse = on_flows(residents_per_zone=100), on_flows(residents_per_zone=10)
    people = compare(checkins, models={"TIMA": mt.TIMA, **BASELINES}, scenario="pandemic")
    priors_alone = compare(models="tima", n_seeds=1, scenario=mt.Priors.load("pandemic"))
    pandemics = {"Priors alone": priors_alone, "The scenario": people}
    print(calibration.summary, fine, coarse, people, sep="\n\n")

    blocks = {
        "flows": flow_table(fine, coarse),
        "check-ins": markdown(mean_scores(people, CHECKIN_SCORES)),
        "segregation": segregation_table(people),
        "pandemic": pandemic_table(pandemics, data / "pandemic_change.csv"),
    }
    rewrite_blocks(page, blocks)

    images.mkdir(exist_ok=True)
    geods, foursquare = "Flows: GeoDS Lab (Kang et al. 2020)", "Check-ins: Foursquare (Yang et al. 2015)"
    shown = ("TIMA", "TIMA (calibrated)", *BASELINES)
    pictures = {
        "validation-distances": credited(mt.viz.plot_trip_distances(only(fine, *shown)), geods),
        "validation-density": credited(
            mt.viz.plot_density_maps(only(fine, *set(shown) - {"Social-EPR"})), geods
        ),
        "validation-categories": credited(mt.viz.plot_category_mix(only(people, *shown)), foursquare),
        "validation-laws": credited(mt.viz.plot_mobility_laws(only(people, *shown)), foursquare),
    }
    with matplotlib.rc_context(style.RC):
        save(banner(city), images / "new-york.png", **QUANTIZER)
    for name, figure in pictures.items():
        save(figure, images / f"{name}.png")
    print(f"Wrote {page} and its pictures.")


if __name__ == "__main__":
    main()
