"""The City, and its folder on disk."""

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
from typing import Any, NamedTuple, TypeVar

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from mesa_tima.city.ids import match_ids
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath, atomic_output, read_manifest, write_manifest
from mesa_tima.files.tables import Source
from mesa_tima.vocabulary import AGES, CATEGORIES, INDUSTRIES, PERSONA, RACES, SEXES

MANIFEST = "city.json"
FORMAT_VERSION = 1
ACS_YEAR = 2024
_SAVED_FIELDS = ("name", "synthetic", "d_max_km", "fingerprint", "notes", "sources")
_MARGIN_SHAPES = {"sex_age": (2, 3), "race": (3,), "sex_industry": (2, 13)}

T = TypeVar("T")

# Mesa's batch_run pickles its parameters for every run. Unpickling finds the city that this process has
# already, with all that is cached on it.
_living: "weakref.WeakValueDictionary[Hashable, City]" = weakref.WeakValueDictionary()
_last_unpickled: "deque[City]" = deque(maxlen=4)


class Margins(NamedTuple):
    """Census counts by zone, with axes in the order of `vocabulary`. None where the table is absent.

    A zone without figures has zeros, but NaN in `sex_industry`, where zero means that nobody works.
    """

    sex_age: NDArray[np.float64] | None
    race: NDArray[np.float64] | None
    sex_industry: NDArray[np.float64] | None


@dataclass(frozen=True, eq=False, repr=False)
class City:
    """Zones, their census margins and their places. Models share a city, so never change its tables."""

    zones: gpd.GeoDataFrame
    margins: Margins
    pois: pd.DataFrame
    d_max_km: float
    name: str = "city"
    synthetic: bool = False
    notes: Sequence[str] = ()  # what the build read, dropped and imputed
    sources: Sequence[dict[str, str]] = ()  # of downloaded data: its content, source and licence
    path: Path | None = None
    fingerprint: str = field(default="", init=False)
    _part_of: "tuple[City, str] | None" = field(default=None, init=False)
    _memo: dict[Hashable, Any] = field(default_factory=dict, init=False)
    _lock: threading.RLock = field(default_factory=threading.RLock, init=False)

    def __post_init__(self) -> None:
        digest = hashlib.sha256(repr(round(self.d_max_km, 9)).encode())
        for table in (self.zones.drop(columns="geometry"), self.pois):
            digest.update(
                pd.util.hash_pandas_object(table, index=False, categorize=False).to_numpy().tobytes()
            )
        for numbers in (shapely.get_coordinates(self.zones.geometry.array), *self.margins):
            digest.update(b"-" if numbers is None else numbers.tobytes())
        object.__setattr__(self, "fingerprint", digest.hexdigest()[:32])
        _living[self._identity] = self

    @classmethod
    def from_files(
        cls,
        zones: Source,
        census: Source | Sequence[Source],
        pois: Source,
        *,
        crs: Any = None,
        categories: Source | None = None,
        name: str = "city",
    ) -> "City":
        """Build a city from files or data frames; `print(city.summary)` says what was dropped or imputed.

        `census` may be several tables. `crs` is the coordinate system of whatever states none.
        `categories` is a table of `value` and `category` that overrides the shipped mappings.
        """
        from mesa_tima.city.build import build_city

        return cls(**build_city(zones, census, pois, crs, categories), name=name)

    @classmethod
    def fetch(
        cls, place: str | Sequence[str], year: int = ACS_YEAR, *, categories: Source | None = None
    ) -> "City":
        """Download a US city or county, such as "Orlando, FL", or several. Needs the `fetch` extra."""
        from mesa_tima.city.fetch import fetch_city

        return fetch_city([place] if isinstance(place, str) else place, year, categories)

    @classmethod
    def example(cls) -> "City":
        """A synthetic city with the totals of the TIMA paper's Orlando. It is the same every time."""
        from mesa_tima.city.example import example_city

        return example_city()

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        with atomic_output(path, overwrite, MANIFEST) as folder:
            self.zones.to_parquet(folder / "zones.parquet")
            self.pois.to_parquet(folder / "pois.parquet")
            margins = {
                f"{name}_{cell}": counts
                for name, margin in self.margins._asdict().items()
                if margin is not None
                for cell, counts in enumerate(margin.reshape(len(margin), -1).T)
            }
            pd.DataFrame({"zone": self.zones.zone, **margins}).to_parquet(folder / "margins.parquet")
            saved = {name: getattr(self, name) for name in _SAVED_FIELDS}
            write_manifest(folder / MANIFEST, "city", FORMAT_VERSION, saved)

    @classmethod
    def load(cls, path: StrPath) -> "City":
        folder = Path(path).expanduser().resolve()
        if not (folder / MANIFEST).is_file():
            raise TimaError(
                f"{path} is not a saved city. Make one with `mesa-tima city build` or `city fetch`."
            )
        manifest = read_manifest(folder / MANIFEST, "city", FORMAT_VERSION)
        try:
            state = {name: manifest[name] for name in _SAVED_FIELDS}
            zones = gpd.read_parquet(folder / "zones.parquet")
            zones = zones.astype({name: pd.CategoricalDtype(values) for name, values in PERSONA.items()})
            pois = pd.read_parquet(folder / "pois.parquet")
            pois["zone"] = pois.zone.cat.set_categories(pd.Index(zones.zone.array))
            pois["category"] = pois.category.cat.set_categories(CATEGORIES)
            counts = pd.read_parquet(folder / "margins.parquet")
            margins = {
                name: np.ascontiguousarray(cells).reshape(len(zones), *shape) if cells.size else None
                for name, shape in _MARGIN_SHAPES.items()
                for cells in [counts.filter(like=name)]
            }
        except (OSError, ValueError, KeyError, AttributeError) as error:
            raise TimaError(f"The saved city {path} is damaged ({error}). Build it again.") from None
        return _restore(
            {**state, "zones": zones, "pois": pois, "margins": Margins(**margins), "path": folder}
        )

    def cached(self, key: Hashable, build: Callable[[], T]) -> T:
        """What `build()` returns, made once for this city in this process."""
        if key not in self._memo:
            with self._lock:
                if key not in self._memo:
                    self._memo[key] = build()
        return self._memo[key]

    def within(self, id_prefix: str) -> "City":
        """The zones whose ids begin so, and their places. Levels and `d_max_km` stay the whole city's."""
        return self.cached(("within", str(id_prefix)), lambda: self._part(str(id_prefix)))

    def _part(self, id_prefix: str) -> "City":
        inside = self.zones.zone.str.startswith(id_prefix).to_numpy()
        if inside.all():
            return self
        zones = self.zones[inside].reset_index(drop=True)
        pois = self.pois[inside[self.pois.zone.cat.codes]].reset_index(drop=True)
        if zones.empty:
            first, last = self.zones.zone.iloc[[0, -1]]
            raise TimaError(f"No zone's id begins with {id_prefix!r}. They run from {first} to {last}.")
        if pois.empty or not zones.population.any():
            lacking = "places" if pois.empty else "residents"
            raise TimaError(f"The zones whose ids begin with {id_prefix!r} have no {lacking}.")
        part = replace(
            self,
            zones=zones,
            pois=pois.assign(zone=pois.zone.cat.set_categories(pd.Index(zones.zone.array))),
            margins=Margins(*(None if margin is None else margin[inside] for margin in self.margins)),
            name=f"{self.name}, zones {id_prefix}…",
            notes=[f"Part of {self.name}, whose levels and opportunity radius it keeps."],
            path=None,
        )
        object.__setattr__(part, "_part_of", (self, id_prefix))
        return part

    @property
    def whole(self) -> "City":
        """The city that `within` cut this one from, or itself."""
        return self._part_of[0].whole if self._part_of else self

    def match_zone_ids(self, ids: Iterable[Any]) -> pd.Series:
        """Users' zone or tract ids as this city spells them. An id from elsewhere is tidied, not dropped."""
        return match_ids(ids, pd.concat([self.zones.zone, self.zones.tract]))

    @property
    def summary(self) -> str:
        """The city's size, and what its build read, dropped and imputed."""
        population = self.zones.population
        credits = [f"{s['content']}: {s['source']} ({s['licence']})." for s in self.sources]
        return "\n  ".join(
            [
                f"{self.name}: {population.sum():,} people in {len(population):,} zones "
                f"({(population == 0).sum():,} uninhabited), {len(self.pois):,} places, "
                f"opportunity radius {self.d_max_km:.3f} km",
                *self.notes,
                *credits,
            ]
        )

    def describe(self) -> pd.Series:
        """The rows of the TIMA paper's Table 2, by section. Shares are percentages, and NaN if unknown."""

        def shares(counts: Any, labels: Sequence[str], axes: tuple[int, ...] = (0,)) -> pd.Series:
            totals = np.full(len(labels), np.nan) if counts is None else np.nansum(counts, axes)
            return pd.Series(100 * totals / (totals.sum() or np.nan), labels)

        sizes = {
            "population": self.zones.population.sum(),
            "zones": len(self.zones),
            "places": len(self.pois),
            "land area (km²)": self.zones.land_km2.sum(),
        }
        sections = {
            "size": pd.Series(sizes),
            "industry": shares(self.margins.sex_industry, INDUSTRIES, (0, 1)),
            "places": shares(self.pois.category.value_counts(sort=False).to_numpy()[None], CATEGORIES),
            "sex": shares(self.margins.sex_age, SEXES, (0, 2)),
            "age": shares(self.margins.sex_age, AGES, (0, 1)),
            "race": shares(self.margins.race, RACES),
        }
        return pd.concat(sections, names=["section", "row"]).rename(self.name)

    def __repr__(self) -> str:
        return f"<City {self.summary.splitlines()[0]}>"

    def __deepcopy__(self, memo: Any) -> "City":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        if self._part_of:
            return City.within, self._part_of
        state = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return _unpickle, (self._identity, self.cached("pickled", lambda: pickle.dumps(state)))

    @property
    def _identity(self) -> Hashable:
        return self.fingerprint, self.name, self.synthetic, self.path


def _restore(state: dict[str, Any]) -> City:
    """A city from its fields, without hashing them again."""
    city = object.__new__(City)
    vars(city).update(state, _part_of=None, _memo={}, _lock=threading.RLock())
    _living[city._identity] = city
    return city


def _unpickle(identity: Hashable, state: bytes) -> City:
    city = _living.get(identity) or _restore(pickle.loads(state))
    if city not in _last_unpickled:
        _last_unpickled.append(city)
    return city


def as_city(city: City | StrPath, within: str | None = None) -> City:
    """A city, a saved one, or the example for "example". A folder is read once, until it changes."""
    if within is not None:
        return as_city(city).within(within)
    if isinstance(city, City):
        return city
    if not isinstance(city, str | os.PathLike):
        raise TimaError(f"The city must be a City or the path of a saved one, not {type(city).__name__}.")
    folder = Path(city).expanduser().resolve()
    if not (folder / MANIFEST).is_file():
        return City.example() if str(city) == "example" else City.load(city)
    files = sorted((file.stat().st_ino, file.stat().st_mtime_ns) for file in folder.glob("*.parquet"))
    return _load_version(folder, (*files, (folder / MANIFEST).read_bytes()))


@functools.lru_cache(maxsize=4)
def _load_version(folder: Path, version: Hashable) -> City:
    return City.load(folder)
