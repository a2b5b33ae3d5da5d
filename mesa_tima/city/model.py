"""The City: everything that a model knows about where its residents live."""

import functools
import hashlib
import os
import pickle
import threading
import weakref
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from mesa_tima.city import saving
from mesa_tima.city.added_places import checked_places
from mesa_tima.city.build import build_city
from mesa_tima.city.counts import Ages, Margins
from mesa_tima.city.description import describe_inputs, shares_table
from mesa_tima.city.example import example_fields
from mesa_tima.city.ids import match_ids
from mesa_tima.defaults import ACS_YEAR
from mesa_tima.errors import TimaError
from mesa_tima.files.loaded import load_once
from mesa_tima.files.outputs import atomic_output
from mesa_tima.files.paths import StrPath, resolve_path
from mesa_tima.files.tables import Source

# Mesa's batch_run pickles its parameters for every run. Unpickling finds the city that this process has
# already, with all that is cached on it.
_living: weakref.WeakValueDictionary[Hashable, City] = weakref.WeakValueDictionary()
_last_unpickled: deque[City] = deque(maxlen=4)


@dataclass(frozen=True, eq=False, repr=False)
class City:
    """A city's zones, people and places. Models share a city, so never change its tables.

    Make one with `from_files`, `fetch`, `load` or `example`.

    Attributes:
        zones: A row for each zone, sorted by id, with its outline, population and census levels.
        margins: Each zone's counts by sex and age group, race and industry.
        pois: A row for each place, with its id, name, category, kind, size, zone and coordinates.
        d_max_km: The radius within which TIMA counts a zone's opportunities.
        name: The name in summaries and reports.
        synthetic: Whether the city is invented.
        notes: What the build read, dropped and imputed.
        sources: The content, source and licence of each download.
        path: The folder that it was loaded from, or None.
        ages: Each zone's people in the census's own age bands, or None.
        households: A row for each zone with its households by size and type, or None.
        jobs: A row for each zone with its jobs, by industry if that is known, or None.
        schools: A row for each school with its pupils by age, or None.
        fingerprint: A hash of the content, by which runs and calibrations know their city.
        fingerprint_version: 1 if that hash leaves out what 0.2.0 lacked, so that its calibrations apply.
    """

    zones: gpd.GeoDataFrame
    margins: Margins
    pois: pd.DataFrame
    d_max_km: float
    name: str = "city"
    synthetic: bool = False
    notes: Sequence[str] = ()
    sources: Sequence[dict[str, str]] = ()
    path: Path | None = None
    ages: Ages | None = None
    households: pd.DataFrame | None = None
    jobs: pd.DataFrame | None = None
    schools: pd.DataFrame | None = None
    fingerprint: str = field(default="", init=False)
    fingerprint_version: int = field(default=saving.FORMAT_VERSION, init=False)
    _part_of: tuple[City, str] | None = field(default=None, init=False)  # and the prefix of its ids
    _added_to: tuple[City, pd.DataFrame] | None = field(default=None, init=False)  # and the added places
    _memo: dict[Hashable, Any] = field(default_factory=dict, init=False)
    _lock: threading.RLock = field(default_factory=threading.RLock, init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "fingerprint", _fingerprint(vars(self), saving.FORMAT_VERSION))
        _living[self._identity] = self

    @classmethod
    def from_files(
        cls,
        zones: Source,
        census: Source | Sequence[Source],
        pois: Source,
        *,
        households: Source | Sequence[Source] | None = None,
        jobs: Source | None = None,
        schools: Source | None = None,
        crs: Any = None,
        categories: Source | None = None,
        name: str = "city",
    ) -> City:
        """Build a city from files or data frames. `print(city.summary)` says what was dropped or imputed.

        Args:
            zones: Polygons with ids, in any map format.
            census: One or more tables of people by zone.
            pois: Places, with their coordinates and kinds.
            households: One or more tables of households by zone or tract. By default, any in the census.
            jobs: Jobs by zone, tract or block, with or without sectors.
            schools: Schools, with their coordinates and enrolment.
            crs: The coordinate system of whichever file states none, such as "EPSG:2263".
            categories: A table of `value` and `category` that overrides the shipped mappings.
            name: The name in summaries and reports.
        """
        fields = build_city(
            zones,
            census,
            pois,
            households=households,
            jobs=jobs,
            schools=schools,
            crs=crs,
            categories=categories,
        )
        return cls(**fields, name=name)

    @classmethod
    def fetch(
        cls, place: str | Sequence[str], year: int = ACS_YEAR, *, categories: Source | None = None
    ) -> City:
        """Download a US city or county. This needs the `fetch` extra.

        Args:
            place: Such as "Orlando, FL" or "Cook County, IL". Several make one city.
            year: The last year of the five-year ACS, which also picks the boundaries. SafeGraph's visits
                are in the block groups of 2010, so ask for 2019 to use them.
            categories: A table of `value` and `category` that overrides the shipped mappings.
        """
        try:
            from mesa_tima.city.fetch import fetch_fields  # its packages are optional
        except ModuleNotFoundError as error:
            raise TimaError(f"Fetching a city needs {error.name}: pip install '.[fetch]'") from None
        return cls(**fetch_fields([place] if isinstance(place, str) else place, year, categories))

    @classmethod
    def example(cls) -> City:
        """Return a synthetic city with the totals of the TIMA paper's Orlando. It is the same every time."""
        return _example()

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        """Write the city to a folder. `overwrite` replaces a city saved there, and leaves other files."""
        with atomic_output(path, overwrite, saving.MANIFEST) as folder:
            saving.write_city(self._fields, folder)

    @classmethod
    def load(cls, path: StrPath) -> City:
        """Read the city that was saved in a folder."""
        return _restore(saving.read_city(path))

    def cached[T](self, key: Hashable, build: Callable[[], T]) -> T:
        """Return `build()`, which is called only once for this city and key in this process."""
        if key not in self._memo:
            with self._lock:
                if key not in self._memo:
                    self._memo[key] = build()
        return self._memo[key]

    def within(self, id_prefix: str) -> City:
        """Cut out the zones whose ids begin with `id_prefix`, with their places, jobs and schools.

        The levels of income and education, and `d_max_km`, stay those of the whole city.
        """
        return self.cached(("within", str(id_prefix)), lambda: self._part(str(id_prefix)))

    def _part(self, id_prefix: str) -> City:
        inside = self.zones.zone.str.startswith(id_prefix).to_numpy()
        if inside.all():
            return self
        if self._added_to:
            base, added = self._added_to
            return base.within(id_prefix).with_places(added[inside[added.zone.cat.codes]])
        zones = self.zones[inside].reset_index(drop=True)
        if zones.empty:
            first, last = self.zones.zone.iloc[[0, -1]]
            raise TimaError(f"No zone's id begins with {id_prefix!r}. They run from {first} to {last}.")

        def located(table: pd.DataFrame) -> pd.DataFrame:
            table = table[inside[table.zone.cat.codes]].reset_index(drop=True)
            return table.assign(zone=table.zone.cat.set_categories(pd.Index(zones.zone.array)))

        def by_zone(table: pd.DataFrame | None) -> pd.DataFrame | None:
            return None if table is None else table[inside].reset_index(drop=True)

        pois = located(self.pois)
        if pois.empty or not zones.population.any():
            lacking = "places" if pois.empty else "residents"
            raise TimaError(f"The zones whose ids begin with {id_prefix!r} have no {lacking}.")
        fields = self._fields | {
            "zones": zones,
            "pois": pois,
            "margins": Margins(*(None if margin is None else margin[inside] for margin in self.margins)),
            "ages": self.ages and self.ages._replace(counts=self.ages.counts[inside]),
            "households": by_zone(self.households),
            "jobs": by_zone(self.jobs),
            "schools": None if self.schools is None else located(self.schools),
            "name": f"{self.name}, zones {id_prefix}…",
            "notes": [f"Part of {self.name}, whose levels and opportunity radius it keeps."],
            "path": None,
        }
        fingerprint = _fingerprint(fields, self.fingerprint_version)
        return _restore(fields | {"fingerprint": fingerprint, "_part_of": (self, id_prefix)})

    def with_places(self, places: pd.DataFrame) -> City:
        """Return this city with more places, after its own in `pois`. Equal tables give the same object.

        Args:
            places: The columns `poi_id`, `category`, `kind`, `size`, `latitude` and `longitude`, and
                optionally `name`. Each place must lie in a zone and have an id that is not taken.
        """
        if not len(places):
            return self
        added = checked_places(places, self.pois, self.zones)
        if self._added_to:
            return self.base.with_places(pd.concat([self._added_to[1], added]))

        def build() -> City:
            city = replace(self, pois=pd.concat([self.pois, added], ignore_index=True), path=None)
            object.__setattr__(city, "_added_to", (self, added))
            return city

        return self.cached(("with places", _hashed_rows(added)), build)

    @property
    def base(self) -> City:
        """The city without the places that `with_places` added, or this city."""
        return self._added_to[0] if self._added_to else self

    @property
    def whole(self) -> City:
        """The city as it was before `within` and `with_places`, or this city."""
        origin = self._part_of or self._added_to
        return origin[0].whole if origin else self

    def match_zone_ids(self, ids: Iterable[Any]) -> pd.Series:
        """Spell zone or tract ids as this city does. An id from elsewhere is tidied, not dropped."""
        return match_ids(ids, pd.concat([self.zones.zone, self.zones.tract]))

    @property
    def summary(self) -> str:
        """The city's size, which inputs it has, and what its build read, dropped and imputed."""
        population = self.zones.population
        credits = [f"{s['content']}: {s['source']} ({s['licence']})." for s in self.sources]
        return "\n  ".join(
            [
                f"{self.name}: {population.sum():,} people in {len(population):,} zones "
                f"({(population == 0).sum():,} uninhabited), {len(self.pois):,} places, "
                f"opportunity radius {self.d_max_km:.3f} km",
                *describe_inputs(self.zones, self.ages, self.households, self.jobs, self.schools),
                *self.notes,
                *credits,
            ]
        )

    def describe(self) -> pd.Series:
        """Return the rows of the TIMA paper's Table 2, by section. Shares are percentages, NaN if unknown."""
        return shares_table(self.zones, self.pois, self.margins, self.ages).rename(self.name)

    def __repr__(self) -> str:
        return f"<City {self.summary.splitlines()[0]}>"

    def __deepcopy__(self, memo: Any) -> City:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        if self._part_of:
            return City.within, self._part_of
        if self._added_to:
            return City.with_places, self._added_to
        return _unpickle, (self._identity, self.cached("pickled", lambda: pickle.dumps(self._fields)))

    @property
    def _fields(self) -> dict[str, Any]:
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return public | {"fingerprint_version": self.fingerprint_version}

    @property
    def _identity(self) -> Hashable:
        return self.fingerprint, self.name, self.synthetic, self.path


def _hashed_rows(table: pd.DataFrame) -> bytes:
    return pd.util.hash_pandas_object(table, index=False, categorize=False).to_numpy().tobytes()


def _fingerprint(fields: dict[str, Any], version: int) -> str:
    zones, pois = fields["zones"], fields["pois"]
    if version == 1:
        pois = pois.drop(columns=["kind", "size"])
    digest = hashlib.sha256(repr(round(fields["d_max_km"], 9)).encode())
    digest.update(_hashed_rows(zones.drop(columns="geometry")) + _hashed_rows(pois))
    for numbers in (shapely.get_coordinates(zones.geometry.array), *fields["margins"]):
        digest.update(b"-" if numbers is None else numbers.tobytes())
    if version > 1:
        for numbers in fields["ages"] or ():
            digest.update(np.asarray(numbers, float).tobytes())
        for table in (fields[name] for name in saving.OPTIONAL_TABLES):
            digest.update(b"-" if table is None else repr(list(table)).encode() + _hashed_rows(table))
    return digest.hexdigest()[:32]


def _restore(fields: dict[str, Any]) -> City:
    """Make a city from its fields and their fingerprint, without hashing them again."""
    city = object.__new__(City)
    vars(city).update(fields, _memo={}, _lock=threading.RLock())
    _living[city._identity] = city
    return city


def _unpickle(identity: Hashable, fields: bytes) -> City:
    city = _living.get(identity) or _restore(pickle.loads(fields))
    if city not in _last_unpickled:
        _last_unpickled.append(city)
    return city


@functools.cache
def _example() -> City:
    # Its zones, census and places are those of 0.2.0, so calibrations from then still apply.
    fields = example_fields()
    return _restore(fields | {"fingerprint": _fingerprint(fields, 1), "fingerprint_version": 1})


def as_city(city: City | StrPath, within: str | None = None) -> City:
    """Return the city that a user named. A folder is read only once, until it changes.

    Args:
        city: A City, the folder of a saved one, or "example".
        within: If given, keep only the zones whose ids begin so.
    """
    if within is not None:
        return as_city(city).within(within)
    if isinstance(city, City):
        return city
    if not isinstance(city, str | os.PathLike):
        raise TimaError(f"The city must be a City or the path of a saved one, not {type(city).__name__}.")
    folder = resolve_path(city)
    if not (manifest := folder / saving.MANIFEST).is_file():
        return City.example() if str(city) == "example" else City.load(city)
    return load_once("city", [manifest, *sorted(folder.glob("*.parquet"))], lambda: City.load(folder))
