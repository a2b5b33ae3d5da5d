import json
import re

import numpy as np
import pandas as pd
import pytest
from city_files import IDS, acs, census, places, town, zones

from mesa_tima.errors import TimaError


def test_acs_cells_add_up_to_the_margins():
    city = town(census=acs())
    sex_age, race, industry = (margin[0] for margin in city.margins)
    bands = [[(3, 6), (7, 17), (18, 25)], [(27, 30), (31, 41), (42, 49)]]
    assert sex_age.tolist() == [[sum(range(first, last + 1)) for first, last in sex] for sex in bands]
    assert race.tolist() == [2, 3, 1195]
    assert industry[0].tolist() == [3, 6, 7, 8, 9, 10, 13, 14, 17, 21, 24, 27, 28]
    assert industry[1].tolist() == [30, 33, 34, 35, 36, 37, 40, 41, 44, 48, 51, 54, 55]
    assert city.zones.population.tolist() == [1200, 2400, 3600, 4800]
    dominant = city.zones.loc[0, ["sex", "age", "race", "industry"]].tolist()
    assert dominant == ["female", "over 60", "other", "public administration"]
    assert city.zones.education.tolist() == ["low", "low", "medium", "high"]


def api_json(folder):
    table = acs().astype(str)
    ids = table.pop("GEOID").str
    table = table.assign(state=ids[:2], county=ids[2:5], tract=ids[5:11], **{"block group": ids[11]})
    (folder / "acs.json").write_text(json.dumps([list(table), *table.to_numpy().tolist()]))
    return folder / "acs.json"


def safegraph(folder):
    table = acs().rename(columns=lambda name: re.sub(r"_0*(\d+)E", r"e\1", name))
    table.rename(columns={"GEOID": "census_block_group"}).assign(B01001m1=9).to_csv(
        folder / "b.csv", index=False
    )
    return folder / "b.csv"


def data_census_gov(folder):
    table = acs().astype(str).assign(B19013_001E=["250,000+", "-", "2,500-", "60000"])
    for name in ("B01001", "B02001", "B15003", "B19013", "C24030"):
        part = table.filter(like=name).assign(**{f"{name}_001M": "**"})
        part.insert(0, "GEO_ID", "1500000US" + table.GEOID)
        labels = pd.DataFrame(
            [["Geography"] + ["Estimate!!Total:"] * (part.shape[1] - 1)], columns=part.columns
        )
        pd.concat([labels, part]).to_csv(folder / f"{name}.csv", index=False, encoding="utf-8-sig")
    return sorted(folder.glob("*.csv"))


def workbook_without_zeros(folder):
    acs().astype({"GEOID": int}).rename(columns=str.lower).to_excel(folder / "acs.xlsx", index=False)
    return folder / "acs.xlsx"


def german_with_thousands(folder):
    table = acs().set_index("GEOID").map(lambda count: f"{count:,}".replace(",", "."))
    table.to_csv(folder / "acs.csv", sep=";")
    return folder / "acs.csv"


def long_table(table):
    cells = table.melt("GEOID", var_name="variable", value_name="estimate")
    return cells.assign(
        variable=cells.variable.str.removesuffix("E"), moe=12, NAME="Block Group, Los Angeles"
    )


def tidycensus_long(folder, table=None):
    long_table(acs() if table is None else table).to_csv(folder / "acs.csv")  # R numbers its rows
    return folder / "acs.csv"


def census_reporter(folder, table=None):
    table = (acs() if table is None else table).set_index("GEOID")
    table.index = [f"{150 if len(zone) == 12 else 140}00US{zone}" for zone in table.index]
    table.loc["05000US06037"] = 9_999_999
    table = table.rename(columns=lambda cell: cell[:6] + cell[7:10]).assign(**{"B01001001, Error": 7})
    table.to_csv(folder / "acs.csv", index_label="geoid")
    return folder / "acs.csv"


def nhgis(folder, table=None):
    codes = {"B01001": "ASNQ", "B02001": "ASN2", "B15003": "ASP3", "B19013": "ASQP", "C24030": "AST0"}
    table = (acs() if table is None else table).set_index("GEOID").astype(str)
    table.index = [f"G{zone[:2]}0{zone[2:5]}0{zone[5:]}" for zone in table.index]
    table = table.rename(columns=lambda cell: f"{codes[cell[:6]]}E{cell[7:10]}").assign(ASNQM001="7")
    labels = pd.DataFrame("Estimates: Total", ["GIS Join Match Code"], table.columns)
    pd.concat([labels, table]).to_csv(folder / "nhgis0001_ds267.csv", index_label="GISJOIN")
    listed = (f"Source code: {source}\nNHGIS code:  {code}\n" for source, code in codes.items())
    (folder / "nhgis0001_ds267_codebook.txt").write_text("\n".join(listed))
    return folder / "nhgis0001_ds267.csv"


def one_table_a_tract(folder):
    return [acs()[2:], acs()[:2]]


@pytest.mark.parametrize(
    "write",
    [
        api_json,
        safegraph,
        data_census_gov,
        workbook_without_zeros,
        german_with_thousands,
        one_table_a_tract,
        tidycensus_long,
        census_reporter,
        nhgis,
    ],
)
def test_every_spelling_gives_the_same_city(write, tmp_path):
    assert town(census=write(tmp_path)).fingerprint == town(census=acs()).fingerprint


@pytest.mark.parametrize("write", [tidycensus_long, census_reporter, nhgis])
def test_tracts_in_every_spelling(write, tmp_path):
    tracts = ["06037101110", "06037101120", "06037101130", "06037101140"]
    table = acs().assign(GEOID=tracts)
    expected = town(zones=zones(tracts), census=table)
    assert town(zones=zones(tracts), census=write(tmp_path, table)).fingerprint == expected.fingerprint


def test_nhgis_needs_its_codebook(tmp_path):
    table = nhgis(tmp_path)
    (tmp_path / "nhgis0001_ds267_codebook.txt").unlink()
    with pytest.raises(
        TimaError, match=r"its codebook nhgis0001_ds267_codebook\.txt is not in the same folder"
    ):
        town(census=table)


@pytest.mark.parametrize("name", ["zones.gpkg", "zones.geojson", "zones.shp", "zones.parquet"])
def test_the_population_may_be_a_column_of_the_zones(tmp_path, monkeypatch, name):
    monkeypatch.setenv("HOME", str(tmp_path))
    layer = zones().assign(population=census().population)
    (layer.to_parquet if name.endswith("parquet") else layer.to_file)(tmp_path / name)
    assert town(zones=f"~/{name}", census=f"~/{name}").zones.population.tolist() == [1200, 2400, 300, 0]


def test_a_population_may_be_named_after_its_year():
    layer = zones().assign(POP2020=census().population, m2=1e9)
    assert town(zones=layer, census=layer).fingerprint == town().fingerprint
    with pytest.raises(TimaError, match=r"several years \(pop2020, pop2010\)"):
        town(census=layer.assign(POP2010=5))


def test_another_years_geography_is_refused_but_a_wider_file_is_not():
    ids = [f"06037{1000 + n}001" for n in range(100)]
    redrawn = [zone[:-2] + "11" if n % 4 == 0 else zone for n, zone in enumerate(ids)]

    def build(zone_ids, census_ids):
        return town(zones=zones(zone_ids), census=pd.DataFrame({"id": census_ids, "population": 900}))

    assert len(build(ids, ids[:20]).zones) == len(build(ids[:20], ids).zones) == 20
    for n_zones, n_rows in ((20, 20), (20, 100), (100, 20)):
        with pytest.raises(TimaError, match=r"Only 15 of 20 ids \(75%\) match"):
            build(ids[:n_zones], redrawn[:n_rows])
    assert "Check the years" in build(ids, [redrawn[0], *ids[1:]]).summary
    other_county = [zone.replace("06037", "06059") for zone in ids]
    assert "years" not in build(ids[:20], [*ids[:10], "Total"]).summary
    assert len(build(ids[:20] + other_county[:20], [*ids, "060710001001"]).zones) == 20


def test_other_races_may_be_implied():
    city = town(census=census(white=[700, 400, 100, 0], black=[200, 2000, 50, 0]))
    assert city.margins.race[:, 2].tolist() == [300, 0, 150, 0]


@pytest.mark.parametrize(
    ("columns", "lower_years", "n_sexes"),
    [
        (["age_0_15", "age_16_59", "age_60_plus"], [0, 16, 60], 1),
        (["Aged 4 years and under", "Aged 5 to 64 years", "Aged 65 years and over"], [0, 5, 65], 1),
        (["under_18", "18-64", "over_64"], [0, 18, 65], 1),
        (["0-20", "20-40", "40-100"], [0, 20, 40], 1),
        ([f"{sex}_{band}" for sex in ("male", "female") for band in ("0_4", "5_9", "10+")], [0, 5, 10], 2),
        ([f"{sex}{years}" for sex in "MF" for years in range(91)], list(range(91)), 2),
    ],
)
def test_age_bands_as_any_census_names_them(tmp_path, columns, lower_years, n_sexes):
    counts = pd.DataFrame(np.outer([3, 4, 5, 6], 101 + np.arange(len(columns))), IDS, columns)
    counts.iloc[:, ::-1].assign(age_70_plus=1).to_csv(tmp_path / "ages.csv", index_label="id")
    city = town(census=tmp_path / "ages.csv")
    assert city.ages.lower_years.tolist() == lower_years
    np.testing.assert_equal(city.ages.counts, counts.to_numpy().reshape(4, n_sexes, -1))
    assert city.zones.population.tolist() == counts.sum(axis=1).tolist() and city.margins.sex_age is None


def test_the_acs_has_23_bands_and_a_few_ages_on_the_side_are_not_a_table():
    ages = town(census=acs()).ages
    assert ages.lower_years[[0, 4, 15, 22]].tolist() == [0, 18, 60, 85]
    assert ages.counts[0].tolist() == [list(range(3, 26)), list(range(27, 50))]
    city = town(census=census(age_0_4=5, age_65_plus=9))
    assert city.ages is None and "do not cover every age" in city.summary


def test_an_id_and_a_population_are_enough_and_nothing_is_invented():
    city = town()
    assert city.margins == (None, None, None)
    assert city.zones[["income", "education", "race", "sex", "age", "industry"]].isna().all(axis=None)
    for absent in ("sex and age", "race", "industry", "income", "education"):
        assert f"no table of {absent}" in city.summary


def test_a_plain_table_of_another_country():
    codes = ["E01", "E02", "E03", "E04"]
    city = town(
        zones=zones(codes, 0, 51).rename(columns={"GEOID": "LSOA21CD"}),
        census=census(lsoa21cd=codes, white=[1, 5, 1, 9], black=[2, 1, 1, 0], other=[0, 1, 7, 0]).drop(
            columns="id"
        ),
        pois=places(west=0, south=51),
    )
    assert city.zones.tract.tolist() == codes
    assert city.zones.race.tolist()[:3] == ["black", "white", "other"] and pd.isna(city.zones.race[3])


def test_a_missing_income_takes_its_level_from_the_tract_or_the_nearest_zones():
    city = town(census=census(population=10, median_income=[10, 20, 90, None]))
    assert city.zones.income.tolist() == ["low", "medium", "high", "high"]
    assert city.zones.income_imputed.tolist() == [False, False, False, True]
    assert np.isnan(city.zones.median_income[3]) and "1 from their tract" in city.summary

    ids = list("abcdefghijklm")
    incomes = [None, *[90] * 3, *[50] * 4, *[10] * 5]
    city = town(zones=zones(ids), census=pd.DataFrame({"id": ids, "population": 9, "income": incomes}))
    assert city.zones.income[0] == "high" and "1 from the nearest" in city.summary


def test_a_zone_without_industry_figures_is_not_a_zone_without_workers():
    city = town(census=[acs().filter(regex="GEOID|^B"), acs().filter(regex="GEOID|^C")[1:]])
    assert np.isnan(city.margins.sex_industry).all(axis=(1, 2)).tolist() == [True, False, False, False]
    assert pd.isna(city.zones.industry[0]) and city.describe()["industry"].sum() == pytest.approx(100)
    assert "1 inhabited zones lack figures of industry" in city.summary


def test_ids_get_back_the_zero_that_both_files_lost():
    numbers = [int(zone) for zone in IDS]
    assert town(zones=zones(numbers), census=census(id=numbers)).fingerprint == town().fingerprint
    assert town(zones=zones(numbers)).fingerprint == town().fingerprint


def test_tracts_are_not_taken_for_block_groups_without_a_zero():
    tracts = ["40131050101", "40131050102", "40131050103", "40131050104"]
    city = town(zones=zones(tracts, -95.6, 36.3), census=census(id=tracts), pois=places(4, -95.6, 36.3))
    assert city.zones.zone.tolist() == city.zones.tract.tolist() == tracts


def test_other_areas_of_a_national_file_are_left_out():
    ids = [f"1500000US{zone}" for zone in IDS] + [f"1400000US{IDS[0][1:]}", f"9500000US{IDS[1]}"]
    city = town(census=pd.DataFrame({"GEO_ID": ids, "B01003_E001": [1200, 2400, 300, 0, 7, 8]}))
    assert city.fingerprint == town().fingerprint and "Dropped 2 rows" in city.summary


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (census(population=[1, -5, 1, 1]), "column population, row 2: '-5' is negative"),
        (census(white=60.5, black=20.25, other_race=19.25), "percentages.*table of race is 300, .* 3,900"),
        (census(white=60, black=20, other_race=20), "percentages"),
        (census(white=0.6, black=0.2), "percentages.*white and black"),
        (census(graduates=45.5), "percentages.*graduates"),
        (census(white="60%", black="20%"), "row 1: '60%' is a percentage"),
        (census(age_0_15=0.2, age_16_plus=0.8), "percentages.*table of age"),
        (census(age_0_4=1, age_5_9=1, age_15_64=1, age_65_plus=1), "none that begins at 10"),
        (long_table(acs()).assign(variable="medinc"), r"no variable that is read \(medinc"),
        (census(population=0), "counts nobody"),
        (census().drop(columns="population"), "no column population"),
        (census().rename(columns={"id": "code"}), "no column geoid"),
        (census(id=list("abcd")), "No id of the zones table .* is in the census"),
        (census(id="6.0371E+10"), "row 1: '6.0371E\\+10' is an id that a spreadsheet has rounded"),
        (census(id=[IDS[0], *IDS[:3]]), "row 2: '060371011101' is there twice"),
        (acs().drop(columns="B01001_030E"), "no column B01001_030E"),
        ([census(), census(population=5)], "gives population of zone 060371011101 as 5"),
        ([census(), census(id=[zone[:11] for zone in IDS])], "12 digits, and a tract's 11"),
    ],
)
def test_bad_census(table, message):
    with pytest.raises(TimaError, match=message):
        town(census=table)


def test_real_exports_of_another_vintage(data):
    exports = sorted((data / "formats").glob("ACSDT5Y2020*.csv"))
    with pytest.raises(TimaError, match=r"\(87%\) match .* another year's geography"):
        town(zones=data / "nyc/zones.parquet", census=exports, pois=data / "nyc/pois.csv")
