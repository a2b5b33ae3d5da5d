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


def one_table_a_tract(folder):
    return [acs()[2:], acs()[:2]]


@pytest.mark.parametrize(
    "write",
    [api_json, safegraph, data_census_gov, workbook_without_zeros, german_with_thousands, one_table_a_tract],
)
def test_every_spelling_gives_the_same_city(write, tmp_path):
    assert town(census=write(tmp_path)).fingerprint == town(census=acs()).fingerprint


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
