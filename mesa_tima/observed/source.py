"""Where observed data is and how to read it. What has been read is remembered."""

import os
import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from mesa_tima.city import City, as_city
from mesa_tima.defaults import MIN_MATCH
from mesa_tima.errors import TimaError
from mesa_tima.files.loaded import load_once
from mesa_tima.files.outputs import StrPath
from mesa_tima.files.paths import resolve_path
from mesa_tima.files.tables import Source, column_key, table_columns
from mesa_tima.files.tables.points import POINT_COLUMNS
from mesa_tima.observed.flow_tables import DESTINATION, ORIGIN, is_matrix, read_flows
from mesa_tima.observed.individuals import PERSON, read_individuals
from mesa_tima.observed.matching import PLACE_ID
from mesa_tima.observed.patterns import DEVICES, VISITORS, read_patterns
from mesa_tima.observed.records import Records
from mesa_tima.observed.timed.checkins import START
from mesa_tima.observed.timed.trajectories import Trajectories

Sources = Source | Sequence[Source]
_KINDS: dict[str, list[tuple[str, ...]]] = {
    "patterns": [(VISITORS,)],
    "panel": [(DEVICES,)],
    "check-ins": [PERSON, (*PLACE_ID, *POINT_COLUMNS)],
    "flows": [ORIGIN, DESTINATION],
}


class Observed:
    """Observed mobility. Its kind is told from its columns, and it is read when first used with a city.

    Args:
        source: A file, a data frame, a folder, or a list of them.
        panel: The home panel of weekly patterns.
        min_coverage: The least share of a zone's people that must be in that panel.
        same_tract: Whether to keep a flow table's flows within one tract.
        min_match: The least share of zone ids that must be the city's.
        commutes: Whether a flow table's flows are from home to work. By default they are if a column's
            name says so, such as `w_geocode`, `work_tract`, `jobs` or `commuters`.
    """

    def __init__(
        self,
        source: Sources,
        *,
        panel: Sources | None = None,
        min_coverage: float = 0.0,
        same_tract: bool = False,
        min_match: float = MIN_MATCH,
        commutes: bool | None = None,
    ) -> None:
        for option, share in {"min_coverage": min_coverage, "min_match": min_match}.items():
            if not 0 <= share <= 1:
                raise TimaError(f"{option} must be a share from 0 to 1, such as 0.05, not {share!r}.")
        self.sources, self.panels = _listed(source), [] if panel is None else _listed(panel)
        self.min_coverage, self.same_tract, self.min_match = min_coverage, same_tract, min_match
        self.commutes = commutes
        first = self.sources[0]
        self.name = "the observed table" if isinstance(first, pd.DataFrame) else first.name
        self.name += f" and {len(self.sources) - 1} more" if len(self.sources) > 1 else ""
        self._identity = uuid.uuid4()

    def __repr__(self) -> str:
        return f"Observed({self.name})"

    @property
    def timed_source(self) -> pd.DataFrame | Path | None:
        """The source, if it is one table of people's check-ins or stays with their times."""
        source, *others = self.sources
        if others or _kind(source) != "check-ins":
            return None
        return source if set(map(column_key, table_columns(source))) & set(map(column_key, START)) else None

    def records(self, city: City) -> Records:
        """Return the data matched with a city, reading it only if this process has not done so yet."""

        def read() -> Records:
            return replace(self._read(city), source=self, fingerprint=city.fingerprint)

        paths = [source for source in self.sources + self.panels if isinstance(source, Path)]
        has_frames = len(paths) < len(self.sources + self.panels)
        options = len(self.panels), self.min_coverage, self.same_tract, self.min_match, self.commutes
        return load_once(("observed", city.fingerprint, has_frames and self._identity, options), paths, read)

    def _read(self, city: City) -> Records:
        kinds = [_kind(source) for source in self.sources]
        panels = self.panels + [
            source for source, kind in zip(self.sources, kinds, strict=True) if kind == "panel"
        ]
        sources = [source for source, kind in zip(self.sources, kinds, strict=True) if kind != "panel"]
        if len(found := set(kinds) - {"panel"}) != 1:
            held = " and ".join(sorted(found)) or "only a home panel"
            raise TimaError(f"{self.name} must hold one kind of observed data, and holds {held}.")
        if self.commutes and found != {"flows"}:
            raise TimaError(f"Commutes must be a table of flows, and {self.name} holds {found.pop()}.")
        if found == {"patterns"} and (panels or not self.min_coverage):
            return read_patterns(sources, panels, self.name, city, self.min_coverage, self.min_match)
        if panels or self.min_coverage:
            raise TimaError("A panel goes with weekly patterns, and min_coverage needs both.")
        if found == {"flows"}:
            return read_flows(sources, self.name, city, self.same_tract, self.min_match, self.commutes)
        return read_individuals(sources, self.name, city, self.min_match)


ObservedLike = Observed | Records | Trajectories | Sources


def as_observed(observed: ObservedLike, city: City | StrPath) -> Records:
    """Read observed data and match it with a city. A file is read once in a process, until it changes."""
    city = as_city(city)
    if isinstance(observed, Records):
        # Records bring their own table of places, so a scenario's new places do not outdate them.
        if observed.fingerprint in (city.fingerprint, city.base.fingerprint):
            return observed
        if observed.source is None:
            raise TimaError(f"This part of {observed.name} was chosen for another city than {city.name}.")
        return as_observed(observed.source, city)
    if isinstance(observed, Trajectories):
        observed = observed.as_checkins()
    source = observed if isinstance(observed, Observed) else Observed(observed)
    return source.records(city)


def _listed(sources: Any) -> list[pd.DataFrame | Path]:
    if isinstance(sources, pd.DataFrame):
        return [sources.copy()]
    if isinstance(sources, list | tuple) and sources:
        return [each for source in sources for each in _listed(source)]
    if not isinstance(sources, str | os.PathLike):
        raise TimaError(f"Observed data must be a path, a data frame or a list of them, not {sources!r:.60}.")
    path = resolve_path(sources)
    if not path.exists():
        raise TimaError(f"{sources} does not exist.")
    files = sorted(file for file in path.rglob("[!._]*") if file.is_file()) if path.is_dir() else []
    return [path] if all(file.suffix == ".parquet" for file in files) else list(files)


def _kind(source: Source) -> str:
    columns = table_columns(source)
    present = set(map(column_key, columns))
    for kind, needs in _KINDS.items():
        if all(present.intersection(map(column_key, aliases)) for aliases in needs):
            return kind
    if is_matrix(source):
        return "flows"
    raise TimaError(
        f"{'The table' if isinstance(source, pd.DataFrame) else source} is no known kind of observed data. "
        "Flows have the columns origin, destination and flow, or are a matrix with ids along both sides; "
        f"weekly patterns have {VISITORS}; check-ins have user, with poi_id or latitude and longitude. "
        f"Found: {', '.join(columns[:12])}."
    )
