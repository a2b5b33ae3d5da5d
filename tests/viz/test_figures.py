import itertools
import subprocess
import sys

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from matplotlib.colors import to_hex
from observed_files import as_checkins, as_patterns
from toy_city import finished, toy_city

import mesa_tima as mt
from mesa_tima.geometry import haversine_km
from mesa_tima.viz import maps

PLOTS = [draw.__name__ for draw in mt.Report.figures]


@pytest.fixture(scope="module")
def report(runs):
    return mt.report(runs)


def legend_labels(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


@pytest.mark.parametrize("name", PLOTS)
def test_every_figure_of_a_synthetic_city_says_so(report, name):
    assert "Synthetic" in getattr(mt.viz, name)(report).get_supxlabel()


def test_the_distance_curve_is_the_share_of_visits_within_each_distance(runs, town):
    visits = runs[0].visits.dropna()
    home, place = town.zones.iloc[visits["home_zone"].cat.codes], town.pois.iloc[visits["poi_id"].cat.codes]
    km = haversine_km(
        *(table[axis].to_numpy() for table in (home, place) for axis in ("latitude", "longitude"))
    )
    density, within = (axes.lines[0] for axes in mt.viz.plot_trip_distances(runs[0]).axes)
    expected = [np.average(km < edge, weights=visits["weight"]) for edge in within.get_xdata()]
    np.testing.assert_allclose(within.get_ydata(), expected, atol=1e-6)
    assert np.nansum(density.get_ydata()) * within.get_xdata()[1] == pytest.approx(expected[-1])


def test_the_bars_are_each_categorys_share_and_its_change(report, runs):
    totals = [run.visits.groupby("category", observed=False)["weight"].sum() for run in runs]
    heights = [bar.get_height() for bar in mt.viz.plot_category_mix(report).axes[0].patches]
    np.testing.assert_allclose(heights, np.concatenate([total / total.sum() for total in totals]))
    labels = [text.get_text() for text in mt.viz.plot_change_by_category(report).axes[0].texts]
    percents = [float(label.replace("−", "-").removesuffix("%")) for label in labels]
    np.testing.assert_allclose(percents, 100 * (totals[1] / totals[0] - 1), atol=0.5)


def test_the_breaks_are_the_best_of_all_five_class_splits():
    densities = pd.DataFrame(np.random.default_rng(0).lognormal(size=(9, 2)))
    logs = np.sort(np.log(densities.to_numpy().ravel()))
    best = min(
        itertools.combinations(range(1, len(logs)), 4),
        key=lambda cuts: sum(part.var() * len(part) for part in np.split(logs, cuts)),
    )
    np.testing.assert_allclose(np.log(maps.density_breaks(densities)), logs[np.array(best) - 1])


def test_a_denser_zone_never_has_a_lighter_colour_on_any_map(report, runs, town):
    figure, palette = mt.viz.plot_density_maps(report), list(maps.DENSITY_CLASSES.values())
    owner, drawn = maps.Basemap(town).owner, []
    for axes, run in zip(figure.axes, runs, strict=True):
        visits = run.visits.dropna().groupby("zone", observed=False)["weight"].sum().to_numpy()
        density = (visits / visits.sum() / town.zones["land_km2"].to_numpy())[owner]
        colours = map(to_hex, axes.collections[0].get_facecolor())
        drawn += [
            (value, palette.index(colour)) for value, colour in zip(density, colours, strict=True) if value
        ]
    classes = [number for _, number in sorted(drawn)]
    assert classes == sorted(classes) and set(classes) == set(range(5))


def test_the_change_map_is_blue_where_visits_fall_and_red_where_they_rise(report, runs, town):
    before, after = (run.visits.dropna().groupby("zone", observed=False)["weight"].sum() for run in runs)
    ratio = (after / before).to_numpy()[maps.Basemap(town).owner]
    red, _, blue, _ = mt.viz.plot_change_maps(report).axes[0].collections[0].get_facecolor().T
    assert set(blue[ratio < 0.8] > red[ratio < 0.8]) == set(red[ratio > 1.2] > blue[ratio > 1.2]) == {True}


def test_only_what_was_observed_is_drawn_as_observed(runs, gravity_flows):
    patterns, checkins = as_patterns(runs[1]), as_checkins(runs[1])
    # These check-ins tell of no homes, and so of no distances from home.
    kinds = ((gravity_flows, True, False), (patterns, True, True), (checkins, False, True))
    for observed, has_homes, has_places in kinds:
        report = mt.report(runs[0], observed=observed)
        assert legend_labels(mt.viz.plot_trip_distances(report)) == ["Observed"] * has_homes + ["TIMA"]
        for plot in (mt.viz.plot_category_mix, mt.viz.plot_mobility_laws):
            assert ("Observed" in legend_labels(plot(report))) == has_places


def test_a_label_is_not_read_as_mathematics(runs, tmp_path):
    figure = mt.viz.plot_trip_distances({r"_$\fee$": runs[0]})
    figure.savefig(tmp_path / "figure.pdf")
    assert legend_labels(figure) == [r"_$\fee$"]


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
def test_one_step_among_two_places_still_gives_a_report(tmp_path):
    city = toy_city([(-73.99, 40.71), (-73.99, 40.71)], categories=["food"])
    tiny = [finished(model(city, residents_per_zone=1, n_steps=1, rng=0)) for model in (mt.TIMA, mt.Gravity)]
    page = mt.report(tiny).save(tmp_path).read_text("utf-8")
    assert "no figure" in page and ">nan" not in page and "ynthetic city" not in page


@pytest.mark.parametrize("name", ["plot_moves", "plot_density_maps", "plot_change_maps"])
def test_a_scale_bar_is_as_long_as_it_says_and_titles_are_whole(report, name):
    figure = getattr(mt.viz, name)(report)
    figure.draw_without_rendering()
    axes = figure.axes[0]
    ends = axes.lines[0].get_xydata()
    assert ((ends >= 0) & (ends <= 1)).all()
    longitudes = (axes.transAxes + axes.transData.inverted()).transform(ends)[:, 0]
    latitude = np.mean(axes.get_ylim())
    km = haversine_km(latitude, longitudes[0], latitude, longitudes[1])
    assert km == pytest.approx(float(axes.texts[0].get_text().removesuffix(" km")), rel=0.01)
    assert all(panel.get_tightbbox().y1 <= figure.bbox.y1 for panel in figure.axes)


def test_a_city_across_the_date_line_is_drawn_in_one_piece():
    boxes = [shapely.box(179.96, -17, 180, -16.96), shapely.box(-180, -17, -179.96, -16.96)]
    places = {"longitude": [179.97, 179.99, -179.99, -179.97], "latitude": [-16.99, -16.97] * 2}
    city = mt.City.from_files(
        zones=gpd.GeoDataFrame({"id": ["west", "east"]}, geometry=boxes, crs=4326),
        census=pd.DataFrame({"id": ["west", "east"], "population": 500}),
        pois=pd.DataFrame({"poi_id": list("abcd"), "category": "food", **places}),
    )
    made = mt.report(finished(mt.TIMA(city, n_steps=10, rng=0)))
    axes = mt.viz.plot_moves(made).axes[0]
    assert np.ptp(axes.get_xlim()) == pytest.approx(0.08)
    glow = axes.images[0].get_array()[:, :, 3]
    assert glow[:, glow.shape[1] // 2].max() > 0.1  # trips cross the line
    dots = mt.viz.plot_city(city).axes[3].collections[1].get_offsets()
    assert np.ptp(dots[:, 0]) == pytest.approx(0.06)
    assert mt.viz.plot_trip_distances(made).axes[1].lines[0].get_ydata()[-1] > 0.5


def test_a_figure_of_change_needs_two_runs(runs):
    with pytest.raises(mt.TimaError, match="exactly two runs"):
        mt.viz.plot_change_maps(runs[0])


def test_the_package_imports_nothing_until_a_figure_is_asked_for():
    code = "import sys, mesa_tima.viz.files; assert not {'matplotlib', 'pandas'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)
