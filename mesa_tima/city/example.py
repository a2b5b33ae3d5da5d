"""A synthetic city with the totals of the TIMA paper's Orlando (Table 2), and an invented geography."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike, NDArray

from mesa_tima.arrays import Floats
from mesa_tima.city.build import build_city
from mesa_tima.city.census import RACE, SEX_AGE, SEX_INDUSTRY
from mesa_tima.city.example_lives import invent_ages, invent_households, invent_jobs, invent_schools
from mesa_tima.city.ids import TRACT_DIGITS
from mesa_tima.city.kinds import KIND_DTYPE, default_sizes
from mesa_tima.geometry import EARTH_RADIUS_KM
from mesa_tima.vocabulary import CATEGORIES

PEOPLE, ZONES, PLACES, LAND_KM2 = 386_914, 144, 19_788, 286.3
SEX_PERCENT = (48.4, 51.6)
AGE_PERCENT = (21.3, 62.6, 16.1)
RACE_PERCENT = (63.2, 25.7, 11.0)
INDUSTRY_PERCENT = (0.4, 6.4, 4.2, 2.4, 11.4, 6.4, 2.2, 7.4, 14.7, 17.5, 19.5, 4.7, 2.7)
CATEGORY_PERCENT = (24.8, 38.7, 3.1, 11.2, 4.2, 18.0)

# Open ocean, and a state code that does not exist: nobody can take this for a real place.
LATITUDE, LONGITUDE, STATE = 35.0, -40.0, "99"
ZONES_PER_TRACT = 3
# By industry: the share of men, and the lean towards rich zones.
MALE_SHARE = np.array([0.75, 0.9, 0.7, 0.7, 0.5, 0.72, 0.58, 0.47, 0.56, 0.26, 0.5, 0.46, 0.54])
WEALTH_LEAN = np.array([0, -0.3, -0.1, 0, -0.2, -0.3, 0.4, 0.5, 0.5, 0.1, -0.35, -0.1, 0.1])
# By category: how its places divide between centres, main roads and residential streets.
SITING = (
    (0.45, 0.42, 0.13),
    (0.4, 0.3, 0.3),
    (0.1, 0.15, 0.75),
    (0.45, 0.3, 0.25),
    (0.45, 0.15, 0.4),
    (0.55, 0.37, 0.08),
)
# By category: how its places are named.
NAMES = (
    ("Grocery", "Clothes shop", "Pharmacy", "Hardware shop", "Fuel station"),
    ("Office", "Bank", "Hairdresser", "Place of worship", "Garage"),
    ("School", "College", "Music school"),
    ("Clinic", "Dentist", "Day care"),
    ("Park", "Gym", "Museum", "Theatre"),
    ("Restaurant", "Cafe", "Bar", "Hotel"),
)
# The kinds of the places of each name, and how many of each for one of the rarest.
KINDS_BY_NAME = {
    "Grocery": {"supermarket": 1, "food_shop": 3, "convenience_store": 6},
    "Clothes shop": {"clothes_shop": 30, "department_store": 1},
    "Pharmacy": {"pharmacy": 1},
    "Hardware shop": {"hardware_store": 1},
    "Fuel station": {"fuel_station": 1},
    "Office": {
        "office": 6,
        "professional_practice": 6,
        "contractor": 4,
        "government_office": 1,
        "factory": 1,
    },
    "Bank": {"bank": 1},
    "Hairdresser": {"hairdresser": 1},
    "Place of worship": {"place_of_worship": 1},
    "Garage": {"car_repair": 1},
    "School": {"primary_school": 4, "middle_school": 1, "high_school": 1},
    "College": {"university": 1, "college": 4, "training_school": 95},
    "Music school": {"training_school": 1},
    "Clinic": {"hospital": 1, "clinic": 20, "doctor": 60},
    "Dentist": {"dentist": 1},
    "Day care": {"day_care": 1},
    "Park": {"park": 1},
    "Gym": {"gym": 1},
    "Museum": {"museum": 1, "gallery": 9},
    "Theatre": {"theatre": 1, "cinema": 1, "arts_centre": 8},
    "Restaurant": {"restaurant": 2, "fast_food": 1},
    "Cafe": {"cafe": 1},
    "Bar": {"bar": 1},
    "Hotel": {"hotel": 1},
}
COMPASS = ("East", "North-east", "North", "North-west", "West", "South-west", "South", "South-east")


def example_fields() -> dict[str, Any]:
    """Invent the example, and return it as the fields of a City."""
    rng = np.random.default_rng(7)
    land = _land()
    cells = _cells(land, rng)
    points = shapely.get_coordinates(shapely.point_on_surface(cells))
    ids = [
        f"{STATE}{1 + 2 * (2 * i // ZONES):03}{100 * (1 + i // ZONES_PER_TRACT):06}{1 + i % ZONES_PER_TRACT}"
        for i in range(ZONES)
    ]
    bearing = np.round(np.arctan2(points[:, 1], points[:, 0]) / (np.pi / 4)).astype(int)
    zones = gpd.GeoDataFrame(
        {
            "zone": ids,
            "aland": shapely.area(cells) * 1e6,
            "neighbourhood": np.where(np.hypot(*points.T) < 2, "Downtown", np.take(COMPASS, bearing % 8)),
        },
        geometry=shapely.transform(cells, _degrees),
        crs="EPSG:4326",
    )
    fields = build_city(zones, _census(points, rng).assign(zone=ids), _places(land, points, rng))
    zones = fields["zones"].assign(tract=fields["zones"].zone.str[:TRACT_DIGITS])
    pois, margins = _with_kinds(fields["pois"]), fields["margins"]
    ages = invent_ages(margins)
    return fields | {
        "zones": zones,
        "pois": pois,
        "ages": ages,
        "households": invent_households(zones, margins),
        "jobs": invent_jobs(zones, pois, margins),
        "schools": invent_schools(pois, ages),
        "name": "Example City (synthetic)",
        "synthetic": True,
        "notes": ["Synthetic: its totals are Orlando's in the TIMA paper, and everything else is invented."],
        "sources": (),
        "path": None,
    }


def _with_kinds(pois: pd.DataFrame) -> pd.DataFrame:
    kinds = np.empty(len(pois), object)
    for name, rows in pois.groupby(pois["name"].str.rstrip(" 0123456789")).indices.items():
        numbers = KINDS_BY_NAME[name]
        kinds[rows] = np.resize(np.repeat(list(numbers), list(numbers.values())), len(rows))
    pois = pois.assign(kind=pd.Categorical(kinds, dtype=KIND_DTYPE))
    return pois.assign(size=default_sizes(pois["kind"]))


def _degrees(km: Floats) -> Floats:
    degrees = np.degrees(km / EARTH_RADIUS_KM) / [np.cos(np.radians(LATITUDE)), 1]
    return np.round(degrees + np.array([LONGITUDE, LATITUDE]), 7)


def _land() -> shapely.Geometry:
    """Draw an uneven outline around downtown at (0, 0), with a bay, a river and two lakes. In km."""
    angle = np.linspace(0, 2 * np.pi, 240, endpoint=False)
    waves = ((2, 0.12, 0.6), (3, 0.1, 2.0), (5, 0.06, 1.0), (9, 0.03, 4.0), (17, 0.012, 0.0))
    ripple = 1 + sum(size * np.sin(k * angle + phase) for k, size, phase in waves)

    def blob(x: float, y: float, radius: float, turn: int) -> shapely.Polygon:
        reach = radius * np.roll(ripple, turn)
        return shapely.Polygon(np.column_stack([x + reach * np.cos(angle), y + reach * np.sin(angle)]))

    along = np.linspace(-14, 6, 120)
    river = shapely.LineString(np.column_stack([along, -0.55 * along - 1 + 0.8 * np.sin(0.8 * along)]))
    water = [blob(7.5, -6, 4.6, 70), blob(3.5, 5.2, 0.9, 20), blob(-5, -3.6, 0.7, 140), river.buffer(0.13)]
    pieces = shapely.get_parts(blob(0, 0, 10, 0).difference(shapely.union_all(water)))
    land = shapely.multipolygons(pieces[shapely.area(pieces) > 10])
    return shapely.transform(land, lambda xy: xy * np.sqrt(LAND_KM2 / land.area))


def _on_land(land: shapely.Geometry, candidates: Floats, count: int) -> Floats:
    shapely.prepare(land)
    return candidates[shapely.contains_xy(land, *candidates.T)][:count]


def _cells(land: shapely.Geometry, rng: np.random.Generator) -> NDArray[np.object_]:
    """Zones of about equal population, so small downtown. Neighbours follow each other, to form tracts."""
    angle, radius = rng.uniform(0, 2 * np.pi, 9000), rng.gamma(2, 3.2, 9000)
    homes = _on_land(land, radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]), 5000)

    def seeds(homes: Floats, count: int) -> list[Floats]:
        if count == 1:
            return [homes[np.hypot(*(homes - homes.mean(axis=0)).T).argmin()]]
        homes = homes[np.argsort(homes[:, homes.std(axis=0).argmax()], kind="stable")]
        first = count // 2
        cut = len(homes) * first // count
        return seeds(homes[:cut], first) + seeds(homes[cut:], count - first)

    sites = shapely.multipoints(seeds(homes, ZONES))
    return shapely.intersection(
        shapely.get_parts(shapely.voronoi_polygons(sites, extend_to=land, ordered=True)), land
    )


def _fitted(odds: Floats, row_totals: NDArray[np.number], percent: ArrayLike) -> Floats:
    """Find counts with these odds that have the given row totals and city-wide shares."""
    for _ in range(50):
        odds = odds * np.asarray(percent) / odds.sum(axis=0)
        odds = odds * (row_totals / odds.sum(axis=1))[:, None]
    return odds


def _whole(shares: ArrayLike, total: int) -> NDArray[np.int64]:
    return np.diff(np.round(np.cumsum(shares) / np.asarray(shares).sum() * total), prepend=0).astype(np.int64)


def _census(points: Floats, rng: np.random.Generator) -> pd.DataFrame:
    def near(x: float, y: float, reach_km: float) -> Floats:
        return np.exp(-((points - [x, y]) ** 2).sum(axis=1) / (2 * reach_km**2))

    def noise(spread: float, *shape: int) -> Floats:
        return rng.normal(0, spread, (ZONES, *shape))

    population = _whole(np.exp(noise(0.3)), PEOPLE)
    downtown, west, south = near(0, 0, 1.8), near(-4.5, 0, 2.8), near(-1, -6, 2.6)
    wealth = 2 * near(3.5, 4.5, 3.2) + 0.9 * downtown + near(-5, 8, 2.5) - 1.9 * west - south + noise(0.35)
    race_odds = np.column_stack([0.6 * wealth, 3.5 * west + noise(0.4), 3.2 * south + noise(0.3)])
    age_odds = np.column_stack([-1.2 * downtown - 0.1 * wealth, 0.3 * downtown, 0.25 * wealth]) + noise(
        0.15, 3
    )
    ages = _fitted(np.exp(age_odds), population, AGE_PERCENT)
    men = _fitted(np.exp(noise(0.06, 2)), population, SEX_PERCENT)[:, :1] / population[:, None]
    employed = (0.76 * ages[:, 1] + 0.25 * ages[:, 2]) * (1 + 0.05 * np.tanh(wealth))
    workers = _fitted(np.exp(np.outer(wealth, WEALTH_LEAN) + noise(0.2, 13)), employed, INDUSTRY_PERCENT)
    counts = [ages * men, ages * (1 - men), _fitted(np.exp(race_odds), population, RACE_PERCENT)]
    counts += [workers * MALE_SHARE, workers * (1 - MALE_SHARE)]
    return pd.DataFrame(np.hstack(counts).round(), columns=[*SEX_AGE, *RACE, *SEX_INDUSTRY]).assign(
        population=population,
        median_income=np.round(52_000 * np.exp(0.4 * wealth), -2),
        graduates=np.round(0.69 * population / (1 + np.exp(0.7 - 0.8 * wealth - noise(0.35)))),
    )


def _places(land: shapely.Geometry, homes: Floats, rng: np.random.Generator) -> pd.DataFrame:
    """Places crowd into downtown and lesser centres, line radial roads and a ring road, and dot the rest."""
    angle = (np.arange(9) + rng.uniform(-0.25, 0.25, 9)) * 2 * np.pi / 9
    ring = rng.uniform(3.8, 5.6, (9, 1)) * np.column_stack([np.cos(angle), np.sin(angle)])
    centres = np.vstack([[0, 0], ring, 1.7 * ring[::2]])
    pull = np.concatenate([[9], rng.uniform(0.3, 1.5, len(centres) - 1)])
    starts, ends = np.vstack([0 * ring, ring]), np.vstack([2.1 * ring, np.roll(ring, 1, axis=0)])
    lengths = np.hypot(*(ends - starts).T)
    inland = land.buffer(-0.01)
    tables = []
    for category, count, siting, names in zip(
        CATEGORIES, _whole(CATEGORY_PERCENT, PLACES), SITING, NAMES, strict=True
    ):
        tries = 2 * count
        centre = rng.choice(len(centres), tries, p=pull / pull.sum())
        road = rng.choice(len(starts), tries, p=lengths / lengths.sum())
        sites = [
            centres[centre] + rng.normal(0, 0.28, (tries, 2)) * np.sqrt(pull[centre, None]),
            starts[road] + rng.random((tries, 1)) * (ends - starts)[road] + rng.normal(0, 0.06, (tries, 2)),
            homes[rng.integers(ZONES, size=tries)] + rng.normal(0, 0.7, (tries, 2)),
        ]
        km = np.array(sites)[rng.choice(3, tries, p=siting), np.arange(tries)]
        km = _on_land(inland, km + 0.35 * np.sin(0.8 * km[:, ::-1]), count)  # the wave bends the roads
        table = pd.DataFrame(_degrees(km), columns=["longitude", "latitude"])
        tables.append(table.assign(category=category, name=rng.choice(names, count)))
    places = pd.concat(tables, ignore_index=True)
    numbers = pd.Series(places.index + 1).astype(str)
    return places.assign(poi_id="p" + numbers, name=places.name + " " + numbers)
