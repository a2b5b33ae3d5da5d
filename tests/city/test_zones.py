import math
import shutil

import numpy as np
import pytest
import shapely
from city_files import IDS, SIDE, SOUTH, WEST, census, places, town, zones

from mesa_tima.city import build
from mesa_tima.errors import TimaError


@pytest.mark.parametrize("name", ["z.gpkg", "z.geojson", "z.shp", "z.parquet", "z.zip"])
def test_any_format_and_coordinate_system(tmp_path, name):
    in_feet, path = zones().to_crs(2229), tmp_path / name
    if name == "z.zip":  # of a folder, as a right click makes it
        in_feet.to_file(tmp_path / "folder")
        shutil.make_archive(tmp_path / "z", "zip", tmp_path, "folder")
    else:
        in_feet.to_parquet(path) if name == "z.parquet" else in_feet.to_file(path)
    city = town(zones=path)
    assert city.zones.crs == "EPSG:4326" and city.pois.zone.tolist() == IDS
    np.testing.assert_allclose(city.zones.longitude, places().longitude, atol=1e-6)


def test_a_missing_coordinate_system_must_be_given(tmp_path):
    zones().to_crs(2229).to_file(tmp_path / "z.shp")
    (tmp_path / "z.prj").unlink()
    with pytest.raises(TimaError, match="Give it with --crs"):
        town(zones=tmp_path / "z.shp")
    with pytest.raises(TimaError, match="not on the Earth"):
        town(zones=tmp_path / "z.shp", crs=4326)
    assert town(zones=tmp_path / "z.shp", crs="EPSG:2229").pois.zone.tolist() == IDS


def test_zones_are_cut_to_the_census_and_sorted():
    city = town(zones=zones([*IDS, "060590000001"])[::-1])
    assert city.fingerprint == town().fingerprint
    assert "Dropped 1 zones that are not in the census, such as 060590000001" in city.summary


def test_invalid_polygons_are_repaired_and_parts_merged():
    layer = zones([*IDS, IDS[3], "060590000001"])
    east, north = WEST + SIDE, SOUTH + SIDE
    layer.loc[0, "geometry"] = shapely.Polygon([(WEST, SOUTH), (east, north), (east, SOUTH), (WEST, north)])
    layer.loc[5, "geometry"] = None
    city = town(zones=layer)
    assert city.zones.is_valid.all()
    np.testing.assert_allclose(city.zones.land_km2 / city.zones.land_km2[1], [0.5, 1, 1, 2], rtol=1e-4)
    for note in ("Repaired 1 invalid", "Merged 2 polygons", "Dropped 1 zones without a polygon"):
        assert note in city.summary


def test_the_home_point_is_the_given_one_or_inside_the_zone():
    layer = zones().assign(
        INTPTLAT=["+34.0010000", None, None, None], INTPTLON=["-118.299", None, None, None]
    )
    layer.loc[1, "geometry"] = layer.geometry[1].difference(layer.geometry[1].buffer(-0.001))
    homes = town(zones=layer).zones
    assert (homes.latitude[0], homes.longitude[0]) == (34.001, -118.299)
    assert shapely.contains_xy(homes.geometry, homes.longitude, homes.latitude).all()


def test_the_opportunity_radius_follows_density():
    chicago_m2 = 588.9e6 / 2183
    assert town(zones=zones().assign(ALAND=chicago_m2)).d_max_km == pytest.approx(1)
    assert town(zones=zones().assign(ALAND=chicago_m2 / 4)).d_max_km == pytest.approx(0.5)
    assert town().d_max_km == 1.5
    ids = list("abcd")  # not block groups, so each of these counts as four of them
    city = town(zones=zones(ids).assign(ALAND=chicago_m2), census=census(id=ids, population=4800))
    assert city.d_max_km == pytest.approx(0.5)
    square_km2 = (SIDE * 111.2) ** 2 * math.cos(math.radians(SOUTH))
    assert town().zones.land_km2[0] == pytest.approx(square_km2, rel=0.005)


def test_bad_zones(tmp_path, monkeypatch):
    census().to_csv(tmp_path / "plain.csv")
    for layer, message in [
        (tmp_path / "none.gpkg", "does not exist"),
        (tmp_path / "plain.csv", "has no geometry"),
        (zones().set_geometry(zones().representative_point()), "zones must be polygons"),
        (zones().drop(columns="GEOID"), "no column geoid"),
    ]:
        with pytest.raises(TimaError, match=message):
            town(zones=layer)
    zones().to_file(tmp_path / "z.gpkg")
    monkeypatch.setattr(build, "MAX_ZONES", 3)
    with pytest.raises(TimaError, match="has 4 rows, and the limit is 3"):
        town(zones=tmp_path / "z.gpkg")


def test_the_real_shapefile_in_feet_gives_the_same_zones(data, nyc):
    layer = data / "formats/nyc_block_groups_epsg2263.zip"
    city = town(zones=layer, census=data / "nyc/census.csv", pois=data / "nyc/pois.csv")
    assert city.pois.equals(nyc.pois) and city.d_max_km == nyc.d_max_km
