"""Rewrite the tables, verdicts and pictures of docs/validation.md from the real New York data.

python benchmarks/validation.py [--seeds 5] [--docs docs]
"""

import argparse
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import matplotlib
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from measuring import new_york
from PIL import Image

import mesa_tima as mt
from mesa_tima.metrics.activity import Activity
from mesa_tima.metrics.names import HEADLINE, LAWS
from mesa_tima.metrics.totals import ALL
from mesa_tima.viz import changes, moves, ranking, style
from mesa_tima.viz.basemap import Basemap
from mesa_tima.viz.document import small_png
from mesa_tima.viz.reports import RIVAL

MAX_PICTURE_KB = 400
# Pillow's default spends its palette on the dark background, and dulls the lights.
QUANTIZER = {"method": Image.Quantize.MAXCOVERAGE, "kmeans": 10_000}
BASELINES = {model.label: model for model in (mt.DensityEPR, mt.SocialEPR, mt.EPR, mt.Gravity)}
VARIANTS = {
    "TIMA (count opportunity)": partial(mt.TIMA, opportunity="count"),
    "TIMA (no return home)": partial(mt.TIMA, return_home=False),
    "TIMA (one set of priors)": partial(mt.TIMA, priors=mt.Priors.constant()),
}
MODELS = {"TIMA": mt.TIMA, **VARIANTS, **BASELINES}

# New York in the TIMA paper's Supplementary Tables 6 and 7, against SafeGraph's week of 10 June 2019.
PAPER = pd.DataFrame(
    {"TIMA": [0.054, 0.289, 0.006, 0.181, 0.231], "Gravity": [0.432, 0.246, 0.006, 0.763, 0.202]},
    [
        "trip_distance_kl",
        "od_flow_cpc_tract",
        "visitation_density_mse",
        "poi_proportion_kl",
        "stratified_od_cpc",
    ],
).T
PAPER_SEGREGATION = {
    "Observed": 0.584,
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
GOOGLE_WEEKS = {"23–29 March": ("2020-03-23", "2020-03-29"), "6–12 April": ("2020-04-06", "2020-04-12")}
CREDIT = "Zones and people: US Census Bureau. Places: © OpenStreetMap contributors, NYC Open Data."


def markdown(table: pd.DataFrame, corner: str = "Model") -> str:
    rows = [[corner, *table.columns], ["---", *["--:"] * table.shape[1]], *table.fillna("").itertuples()]
    return "\n".join(f"| {' | '.join(str(cell).replace('<', '&lt;') for cell in row)} |" for row in rows)


def score_table(report: mt.Report, metrics: tuple[str, ...], with_paper: bool = False) -> str:
    cells = report.table(metrics)
    is_best = ranking.best_models(report.scores).reindex_like(cells).eq(True)
    cells = cells.mask(is_best, "**" + cells + "**")
    if metrics == HEADLINE:
        cells.index = [f"{rank}. {label}" for label, rank in report.ranking["rank"].items()]
    if with_paper:
        paper = PAPER.map("*{:.3f}*".format).rename(index="*{}, in the paper†*".format)
        cells = pd.concat([cells, paper.reindex(columns=cells.columns)])
    arrows = {name: " ↑" if name in ranking.HIGHER_IS_BETTER else " ↓" for name in ranking.FIT}
    return markdown(cells.rename(columns=lambda name: ranking.TITLES[name] + arrows.get(name, "")))


def verdicts(report: mt.Report) -> str:
    return "\n".join(f"- {verdict}" for verdict in report.verdicts)


def segregation_table(report: mt.Report) -> str:
    ours = report.table(["experienced_segregation"])["experienced_segregation"]
    paper = pd.Series(PAPER_SEGREGATION).map("*{:.3f}*".format)
    labels = [*ours.index, "Observed"]
    return markdown(pd.DataFrame({"Here": ours, "In the paper†": paper}).loc[labels])


def pandemic_table(report: mt.Report, google_file: Path) -> str:
    google = pd.read_csv(google_file, na_values=".")
    google = google.set_index(pd.to_datetime(google[["year", "month", "day"]]))
    before, after = (table.loc[ALL] for table in changes.weeks(report))
    rows = {}
    for name, title in (style.CATEGORY_NAMES | {"visits": "All visits"}).items():
        row = rows[title] = {
            "Share, routine": f"{before[name] / before['visits']:.0%}",
            "Share, pandemic": f"{after[name] / after['visits']:.0%}",
            "TIMA's change in visits": changes.percent_change(before[name], after[name]),
        }
        if kind := GOOGLE_KINDS.get(name):
            row["Google's nearest kind"] = kind.replace("_", " ")
            for week, (first, last) in GOOGLE_WEEKS.items():
                row[f"Observed, {week}"] = changes.percent_change(
                    1, 1 + google.loc[first:last, f"gps_{kind}"].mean()
                )
    return markdown(pd.DataFrame(rows).T, "Category")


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
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--docs", type=Path, default=Path(__file__).parents[1] / "docs")
    arguments = parser.parse_args()
    data, page, images = new_york(), arguments.docs / "validation.md", arguments.docs / "images"

    city = mt.City.from_files(data / "zones.parquet", data / "census.csv", data / "pois.csv", name="New York")
    flows, checkins = data / "flows.csv.gz", data / "checkins.csv.gz"
    calibration = mt.calibrate(city, flows, rng=0)
    compare = partial(mt.compare, city, models=MODELS, n_seeds=arguments.seeds, scenario=None)
    unseen_homes = calibration.held_out_homes
    fine = compare(flows, calibration=calibration, residents_per_zone=100, homes=unseen_homes)
    coarse = compare(flows, calibration=calibration, scenario="pandemic")
    people = compare(checkins)

    n_tracts = city.zones.loc[city.zones["zone"].isin(unseen_homes), "tract"].nunique()
    blocks = {
        "setup": f"Each cell is the mean ± standard deviation over {arguments.seeds} seeds. All models "
        f"are scored on the same {n_tracts} origin tracts ({len(unseen_homes):,} zones), which the "
        "calibration did not fit.",
        "flows": score_table(fine, HEADLINE),
        "flows verdicts": verdicts(fine),
        "flows at ten": score_table(coarse, HEADLINE, with_paper=True),
        "flows at ten verdicts": verdicts(only(coarse, "TIMA", RIVAL)),
        "check-ins": score_table(people, HEADLINE, with_paper=True),
        "laws": score_table(
            people, (*LAWS, "resident_radius_of_gyration_median_km", "resident_returner_k_star")
        ),
        "check-ins verdicts": verdicts(people),
        "segregation": segregation_table(coarse),
        "pandemic": pandemic_table(coarse, data / "pandemic_change.csv"),
    }
    text = page.read_text("utf-8")
    for name, content in blocks.items():
        opening = f"<!-- {name} -->\n"
        text, n_found = re.subn(
            f"{opening}.*?<!-- end -->", f"{opening}\n{content}\n\n<!-- end -->", text, flags=re.S
        )
        if n_found != 1:
            raise SystemExit(f"{page} must have one block named {name!r}.")
    page.write_text(text, "utf-8")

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
        "validation-pandemic": credited(mt.viz.plot_change_by_income(coarse), "Both runs are simulated"),
    }
    with matplotlib.rc_context(style.RC):
        save(banner(city), images / "new-york.png", **QUANTIZER)
    for name, figure in pictures.items():
        save(figure, images / f"{name}.png")
    print(fine, coarse, people, f"Wrote {page} and its pictures.", sep="\n\n")


if __name__ == "__main__":
    main()
