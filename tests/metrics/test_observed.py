import json
import pickle

import numpy as np
import pandas as pd
import pytest
from observed_files import as_checkins, as_flows, as_panel, as_patterns, finished, place_visits

import mesa_tima as mt
from mesa_tima.metrics import HEADLINE, as_observed, comparison

WEEKS = "2019-06-10T00:00:00-04:00", "2019-06-17T00:00:00-04:00"


def saved(table, path, **options):
    table.to_csv(path, index=False, **options)
    return path


def assert_same(scores, expected):
    pd.testing.assert_series_equal(scores, expected, rtol=1e-6, atol=1e-9)


@pytest.fixture(scope="module")
def patterns(other):
    return as_patterns(other)


@pytest.fixture(scope="module")
def panel(other):
    return as_panel(other)


@pytest.fixture(scope="module")
def flows(other):
    return as_flows(other)


def test_weeks_are_averaged_each_with_its_own_panel(example):
    a, b, c = example.zones.zone[:3]
    people = example.zones.population.to_numpy()
    cells = [{a: 4, b: 8, c: 4, "CA:1": 9}, {a: 6, b: 5}]
    patterns = pd.DataFrame({"date_range_start": WEEKS, "visitor_home_cbgs": map(json.dumps, cells)})
    panel = pd.DataFrame(
        {
            "date_range_start": ["2019-06-10"] * 3 + ["17/06/2019"] * 3,
            "census_block_group": [a, b, c] * 2,
            "number_devices_residing": [100, 200, 0, 50, 0, 10],
        }
    )
    records = as_observed(mt.Observed(patterns.assign(placekey=example.pois.poi_id[0]), panel=panel), example)
    (tally,) = records.tallies
    assert tally.home.tolist() == [0, 1]
    assert tally.weight == pytest.approx([people[0] * (4 / 100 + 6 / 50) / 2, people[1] * 8 / 200])
    assert records.notes == [
        "Left out visitor counts from homes outside the city: 1.",
        "Left out visitor counts from zones with no residents or too few devices: 2.",
        "Averaged 2 weeks.",
    ]


def test_weeks_may_be_files_in_a_folder_or_rows_of_one(model, other, patterns, panel, tmp_path):
    expected = mt.evaluate(model, mt.Observed(patterns, panel=panel))
    twice = as_patterns(other, 2), as_panel(other, 2)
    for i, table in enumerate([patterns, twice[0], panel, twice[1]]):
        saved(table.rename(columns=str.upper), tmp_path / f"{i}.csv.gz")
    assert_same(mt.evaluate(model, tmp_path), expected)
    dated = [
        pd.concat(table.assign(date_range_start=week) for table, week in zip(tables, WEEKS, strict=True))
        for tables in zip((patterns, panel), twice, strict=True)
    ]
    scores = mt.evaluate(model, mt.Observed([dated[0], dated[0][:7]], panel=dated[1]))
    assert_same(scores, expected)
    assert "Left out rows that repeat a place and week: 7." in scores.attrs["notes"]
    with pytest.raises(mt.TimaError, match="has the week of 2019-06-17, but the panel has only 2019-06-10"):
        mt.evaluate(model, mt.Observed(dated[0], panel=dated[1][: len(panel)]))
    with pytest.raises(mt.TimaError, match="cannot be paired"):
        mt.evaluate(model, mt.Observed(patterns, panel=dated[1]))


def test_the_coverage_threshold_leaves_zones_out_on_both_sides(model):
    coverage = 4 / model.city.zones.population
    observed = mt.Observed(as_patterns(model), panel=as_panel(model), min_coverage=coverage.median())
    assert (as_observed(observed, model.city).homes == (coverage >= coverage.median())).all()
    assert mt.evaluate(model, observed)["od_flow_cpc_tract"] == pytest.approx(1)
    with pytest.raises(mt.TimaError, match="No inhabited zone has devices"):
        mt.evaluate(model, mt.Observed(as_patterns(model), panel=as_panel(model), min_coverage=1))


def test_patterns_may_bring_their_own_places(model, patterns, panel):
    places = model.city.pois.set_index("poi_id").loc[patterns.placekey].reset_index()
    naics = dict(zip(mt.CATEGORIES, [445110, 812111, 611110, 621111, 713940, 722511], strict=True))
    advan = patterns.assign(
        # The city's own ids, but of other places.
        placekey=np.roll(places.poi_id, len(places) // 2),
        naics_code=places.category.map(naics),
        **places[["latitude", "longitude"]],
    )
    moved = model.city.pois.set_index("poi_id").loc[advan.placekey].reset_index()
    advan["placekey"] = advan.placekey.where(
        (moved.latitude - places.latitude).abs() > 0.01, "x" + places.poi_id
    )
    advan.loc[len(advan)] = ["far", "060750101001", "{}", 722511, 37.8, -122.4]
    scores, expected = (mt.evaluate(model, mt.Observed(table, panel=panel)) for table in (advan, patterns))
    assert_same(scores[list(HEADLINE)], expected[list(HEADLINE)])
    assert scores.attrs["notes"] == ["Left out rows at places outside the city: 1."]
    scores = mt.evaluate(model, advan.drop(columns="naics_code").assign(placekey="y" + advan.placekey))
    assert scores.attrs["absent"]["poi_proportion_kl"] == "the observed places have no categories"


def test_cells_may_be_parsed_wrapped_or_blank(model, patterns):
    few = patterns[:300]
    parsed = few.assign(visitor_home_cbgs=few.visitor_home_cbgs.map(json.loads))
    assert_same(mt.evaluate(model, parsed), mt.evaluate(model, few))
    wrapped = few.assign(visitor_home_cbgs=few.visitor_home_cbgs.map(json.dumps))
    blank = patterns[300:304].assign(visitor_home_cbgs=["NA", "null", "", "{}"])
    assert_same(mt.evaluate(model, pd.concat([wrapped, blank])), mt.evaluate(model, few))


@pytest.mark.parametrize(
    "cell", ['{"990010001001": 4', "[4]", '{"990010001001": "x"}', '{"990010001001": -4}', "7"]
)
def test_a_broken_cell_is_named_by_row(example, patterns, tmp_path, cell):
    broken = patterns.copy()
    broken.loc[[3, 40], "visitor_home_cbgs"] = [None, cell]
    broken.loc[5, ["placekey", "poi_cbg"]] = ["elsewhere", "060750101001"]
    with pytest.raises(mt.TimaError, match=r"week\.csv, column visitor_home_cbgs, row 42: .* is not JSON"):
        as_observed(saved(broken, tmp_path / "week.csv"), example)


def test_ids_of_another_geography_give_the_match_rate(example, flows, patterns):
    tracts = flows.origin.unique()
    split = {tract: tract[:-1] + "1" for tract in tracts[:6]}
    with pytest.raises(mt.TimaError, match=r"Only 87\.5% of the zone ids .*\(42 of 48\).*2010 and 2020"):
        as_observed(flows.replace(split), example)
    assert as_observed(mt.Observed(flows.replace(split), min_match=0.8), example).homes.sum() == 42 * 3
    with pytest.raises(mt.TimaError, match=r"Only 0\.0% of the zone ids"):
        as_observed(flows.replace("^99", "17", regex=True), example)
    with pytest.raises(mt.TimaError, match=r"Only 66\.7% of the zone ids"):
        as_observed(patterns.replace({"visitor_home_cbgs": r'3":'}, '7":', regex=True), example)
    with pytest.raises(mt.TimaError, match=r"Only 0\.0% of the place ids"):
        as_observed(patterns.assign(placekey="zzz-" + patterns.placekey), example)


def test_flows_beyond_the_city_are_dropped_and_counted(model, flows):
    # Other counties, and the rest of the city's own.
    afar = [f"{county}{9000 + i}00" for county in ("17031", "99001") for i in range(200)]
    wider = pd.concat([flows, pd.DataFrame({"origin": flows.origin[0], "destination": afar, "flow": 5})])
    scores = mt.evaluate(model, wider)
    assert_same(scores, mt.evaluate(model, flows))
    assert "Left out rows of flows with an end outside the city: 400." in scores.attrs["notes"]


def test_the_wider_city_is_no_mismatch_for_a_part(example, flows, patterns):
    part = finished(mt.TIMA(example, within="99001000", residents_per_zone=2, rng=0))
    inside = flows.origin.str.startswith("99001000") & flows.destination.str.startswith("99001000")
    few = pd.concat([flows[inside][:4], flows[~inside]])
    assert_same(mt.evaluate(part, few), mt.evaluate(part, flows[inside][:4]))
    assert 0 < mt.evaluate(part, patterns.drop(columns="poi_cbg"))["od_flow_cpc_tract"] < 1


def test_a_city_of_tracts_takes_flows_of_tracts_and_finer_data(example):
    tracts = example.zones.dissolve("tract", aggfunc={"population": "sum"}).rename_axis("zone").reset_index()
    census = tracts[["zone", "population"]].rename(columns={"population": "B01003_001E"})
    city = mt.City.from_files(tracts[["zone", "geometry"]], census, example.pois.drop(columns="zone"))
    model = finished(mt.TIMA(city, residents_per_zone=3, rng=0))
    flows, patterns = as_flows(model), as_patterns(model)
    block_groups = flows.assign(origin=flows.origin + "2", destination=flows.destination + "1")
    by_block_group = patterns.replace({"visitor_home_cbgs": '":'}, '1":', regex=True)
    for observed in (flows, block_groups, mt.Observed(by_block_group, panel=as_panel(model))):
        scores = mt.evaluate(model, observed)
        assert scores[["od_flow_cpc_tract", "trip_distance_kl"]].tolist() == pytest.approx([1, 0], abs=1e-9)
        assert "median income" in scores.attrs["absent"]["experienced_segregation"]
        assert "no labels" in scores.attrs["absent"]["stratified_od_cpc"]


def test_a_home_is_where_someone_checks_in_at_a_residence(model):
    checkins, zones = as_checkins(model), model.city.zones
    homes = model.population[:40].merge(zones, left_on="home_zone", right_on="zone")
    at_home = homes[["latitude", "longitude"]].assign(user=homes.resident, category="Home (private)")
    at_friends = at_home.assign(latitude=zones.latitude[99], longitude=zones.longitude[99])
    result = comparison(model, pd.concat([checkins, at_home, at_friends, at_home]))
    assert result.scores[["od_flow_cpc_tract", "category_mix_kl"]].tolist() == pytest.approx([1, 0], abs=1e-9)
    assert result.observed.arrivals["all"].sum() == len(place_visits(model))
    assert result.scores.attrs["notes"][:2] == [
        "Left out check-ins at home or at another residence: 120.",
        "Homes in the city are known for 40 of 576 people.",
    ]


def test_a_file_is_read_once_until_it_changes(example, flows, tmp_path):
    path = saved(flows, tmp_path / "flows.csv")
    records = as_observed(path, example)
    assert as_observed(str(path), example) is records
    assert as_observed(pickle.loads(pickle.dumps(mt.Observed(path))), example) is records
    assert as_observed(mt.Observed(path, same_tract=True), example) is not records
    assert as_observed(saved(flows[:200], path), example).homes.sum() < records.homes.sum()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda flows: flows.assign(flow=flows.flow.mask(flows.index == 2)),
            "column flow, row 4: an empty cell",
        ),
        (lambda flows: flows.assign(flow=-flows.flow), "column flow, row 2: .* from 0 up"),
        (lambda flows: flows.assign(origin=flows.origin.mask(flows.index == 1)), "column origin, row 3"),
        (lambda flows: flows.assign(origin="9.9001E+10"), "column origin, row 2: .* rounded"),
        (lambda flows: flows.drop(columns="flow"), "has no column flow"),
        (lambda flows: flows.drop(columns="origin"), "no known kind of observed data"),
        (lambda flows: flows.assign(origin=flows.destination), "no flow between two tracts"),
        (lambda flows: flows[:0], "has no rows"),
    ],
)
def test_bad_flows_are_refused(example, flows, tmp_path, change, message):
    with pytest.raises(mt.TimaError, match=message):
        as_observed(saved(change(flows), tmp_path / "flows.csv"), example)


def test_options_that_do_not_fit_the_data_are_refused(example, flows, patterns, panel):
    cases = {
        "share from 0 to 1": lambda: mt.Observed(patterns, panel=panel, min_coverage=5),
        "min_coverage needs both": lambda: mt.Observed(patterns, min_coverage=0.05),
        "panel goes with weekly patterns": lambda: mt.Observed(flows, panel=panel),
        "flows and patterns": lambda: [flows, patterns],
        "only a home panel": lambda: panel,
        "does not exist": lambda: "no such file.csv",
    }
    for message, make in cases.items():
        with pytest.raises(mt.TimaError, match=message):
            as_observed(make(), example)


def test_new_yorks_flows_and_check_ins(nyc, data):
    model = finished(mt.TIMA(nyc, residents_per_zone=2, rng=0))
    scores = mt.evaluate(model, data / "nyc" / "flows.csv.gz")
    assert 0.1 < scores["od_flow_cpc_tract"] < 0.3
    assert scores["trip_distance_kl"] < 0.03
    scores = mt.evaluate(model, data / "nyc" / "checkins.csv.gz")
    assert scores[["trip_distance_kl", "category_mix_kl", "returner_mae"]].notna().all()


@pytest.mark.parametrize("form", ["frame", "bare frame", "csv", "bare csv", "parquet", "totals"])
def test_a_matrix_of_flows_scores_as_the_long_table_does(model, other, tmp_path, form):
    flows = as_flows(other)
    flows = flows[flows.origin.isin(flows.origin.unique()[1::2])].assign(flow=lambda f: f.flow.round(3))
    matrix = flows.pivot_table("flow", "origin", "destination", "sum", margins=form == "totals")
    if "bare" in form:
        matrix = matrix.rename_axis(index=None, columns=None).fillna(0)
    if form == "parquet":
        matrix.to_parquet(matrix := tmp_path / "matrix.parquet")
    elif "frame" not in form:
        matrix.to_csv(matrix := tmp_path / "matrix.csv")
    pd.testing.assert_series_equal(mt.evaluate(model, matrix), mt.evaluate(model, flows))
