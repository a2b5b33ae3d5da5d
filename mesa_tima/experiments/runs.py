"""Reading a run folder: the results of either kind of model, its residents, and its inputs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, NonNegativeFloat, NonNegativeInt

from mesa_tima.city import City, as_city
from mesa_tima.contacts import Contacts
from mesa_tima.errors import TimaError
from mesa_tima.files.manifests import manifest_kind
from mesa_tima.files.outputs import StrPath, read_manifest, resolve_path
from mesa_tima.files.validation import validated
from mesa_tima.memory import require_memory
from mesa_tima.priors.calibration import Calibration
from mesa_tima.registry import MODELS, model_class
from mesa_tima.results import row_coordinates
from mesa_tima.scenarios import Scenario
from mesa_tima.simulation.saving import (
    CITY,
    DAY_RUN,
    INPUT_FILES,
    MANIFEST,
    RESIDENTS,
    STEP_RUN,
    RunFormat,
    part_name,
)
from mesa_tima.vocabulary import ACTIONS, CATEGORIES, PERSONA, STAY_INTENTS

if TYPE_CHECKING:
    from mesa_tima.simulation.model import CityModel

_MEMORY_BYTES_PER_ROW = 70
# The columns of a day run's residents that format 1 did not have, and which are missing values for it.
_RESIDENTS_SINCE_2 = {"age_years": "Int16", "household": "Int64", "school": "str", "workplace": "str"}


class _CityEntry(BaseModel):
    name: str


class _Settings(BaseModel):
    within: str | None


class _DaySettings(_Settings):
    n_days: NonNegativeFloat
    start_date: date


class _Manifest(BaseModel):
    model: str
    label: str
    seed: NonNegativeInt
    city: _CityEntry
    repeatable: bool = False  # 0.2.0's day runs do not say
    n_parts: NonNegativeInt
    settings: _Settings


class _DayManifest(_Manifest):
    settings: _DaySettings
    fitted: dict[str, Any]
    diagnostics: dict[str, Any]


class Run:
    """A saved run of either kind. `Run.load` gives a `StepRun` or a `DayRun`.

    Attributes:
        path: Its folder.
        manifest: The content of its `run.json`.
        label: The model's name in reports.
        seed: The seed of its random numbers.
    """

    _format: ClassVar[RunFormat]
    _schema: ClassVar[type[_Manifest]]

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = read_manifest(path / MANIFEST, self._format.kind, self._format.version)
        checked = validated(self._schema, self.manifest, f"{path / MANIFEST} is damaged")
        self.label, self.seed, self._n_parts = checked.label, checked.seed, checked.n_parts

    @classmethod
    def load(cls, path: StrPath) -> StepRun | DayRun:
        """Open a run folder. Its tables are read when first used, and its model's code is never imported."""
        folder = resolve_path(path)
        if not (folder / MANIFEST).is_file():
            raise TimaError(f"{path} is not a finished run: it has no {MANIFEST}.")
        run = DayRun(folder) if manifest_kind(folder / MANIFEST) == DAY_RUN.kind else StepRun(folder)
        if not isinstance(run, cls):
            kind = (
                "a day model's run" if isinstance(run, DayRun) else "a step model's run, which has no times"
            )
            raise TimaError(f"{path} is {kind}. `mesa-tima evaluate` and `Run.load` take either kind.")
        return run

    @cached_property
    def city(self) -> City:
        """The city that was simulated, with the new places of the scenario."""
        city = as_city(self.path / CITY, self.manifest["settings"]["within"])
        return city if self.what_if is None else self.what_if.city_with_new_places(city)

    @cached_property
    def what_if(self) -> Scenario | None:
        """The scenario that the model followed, if any."""
        file = self._input_files().get("scenario")
        return None if file is None else Scenario.load(file)

    @cached_property
    def calibration(self) -> Calibration | None:
        """The calibration that the model used, if any."""
        file = self._input_files().get("calibration")
        return None if file is None else Calibration.load(file)

    @cached_property
    def population(self) -> pd.DataFrame:
        """One row for each resident."""
        return self._joined(RESIDENTS)

    @property
    def n_residents(self) -> int:
        """The number of residents, counted without loading them."""
        return self._count(RESIDENTS)

    @property
    def summary(self) -> str:
        """One line with the model, the city, the run's size and its seed."""
        size = f"{self.n_residents:,} residents, {self._length}"
        return f"{self.label} on {self.manifest['city']['name']}: {size}, seed {self.seed}"

    def settings(self) -> dict[str, Any]:
        """Return the model's arguments, besides the city. Inputs are the paths of their copies."""
        return self.manifest["settings"] | self._input_files() | {"rng": self.seed}

    def repeat(self) -> CityModel:
        """Make a new model that, once run, gives the same results."""
        name = self.manifest["model"]
        # Only a shipped name is looked up: anything else would let a file choose what code runs.
        if name not in MODELS:
            raise TimaError(f"{self.path} came from the subclass {name}: rerun that script.")
        if self._is_earlier_format:
            release = self.manifest["mesa_tima"]
            raise TimaError(f"{self.path} was made by mesa-tima {release}, and only that release repeats it.")
        if not self.manifest.get("repeatable"):
            raise TimaError(
                f"{self.path} was steered mid-run, or used data that a run does not keep: rerun that script."
            )
        return model_class(name)(self.path / CITY, **self.settings())

    @property
    def _length(self) -> str:
        raise NotImplementedError

    def _input_files(self) -> dict[str, Path]:
        settings = self.manifest["settings"]
        return {name: self.path / file for name, file in INPUT_FILES.items() if settings.get(name) == file}

    def _whole_table(self, in_pieces: str) -> pd.DataFrame:
        table = self._format.table
        n_rows = self._count(table)
        advice = f"Read them in pieces, with {in_pieces}()."
        require_memory(n_rows * _MEMORY_BYTES_PER_ROW, f"{n_rows:,} {Path(table).stem}", advice)
        return self._joined(table)

    def _joined(self, name: str) -> pd.DataFrame:
        table = pd.concat(self._batches(name), ignore_index=True)
        if table["resident"].is_monotonic_increasing:
            return table
        # Parts go by home zone, and a user's own list of people need not.
        return table.sort_values("resident", kind="stable", ignore_index=True)

    def _count(self, name: str) -> int:
        with self._reporting_damage():
            return sum(pq.read_metadata(file).num_rows for file in self._files(name))

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            raise TimaError(f"The run {self.path} is damaged: {error}") from None

    def _files(self, name: str) -> Iterator[Path]:
        if not self._n_parts:
            yield self.path / name
        for index in range(self._n_parts):
            yield self.path / name / part_name(index)

    def _batches(
        self, name: str, columns: Sequence[str] | None = None, filters: Any = None
    ) -> Iterator[pd.DataFrame]:
        zones = self.city.pois["zone"].cat.categories
        labels = {"home_zone": zones, "zone": zones, "poi_id": self.city.pois["poi_id"]}
        labels |= {"category": CATEGORIES, "action": ACTIONS, "intent": STAY_INTENTS, **PERSONA}
        to_read = None if columns is None or self._is_earlier_format else list(columns)
        for file in self._files(name):
            with self._reporting_damage():
                stored = pq.read_table(file, columns=to_read, filters=filters, partitioning=None)
                table = stored.to_pandas(split_blocks=True, self_destruct=True)
            for column in labels.keys() & table.keys():
                table[column] = table[column].cat.set_categories(labels[column])
            if self._is_earlier_format:
                table = self._upgraded(name, table)
            yield table if columns is None else table[list(columns)]

    @property
    def _is_earlier_format(self) -> bool:
        return self.manifest["version"] < self._format.version

    def _upgraded(self, name: str, table: pd.DataFrame) -> pd.DataFrame:
        """Give a table of an earlier format the columns of today's."""
        return table

    def __repr__(self) -> str:
        city = self.manifest["city"]["name"]
        return f"<{type(self).__name__} of {self.label} on {city}, seed {self.seed}: {self.path}>"


class StepRun(Run):
    """A saved run of a step model. It has the model's `city`, `population` and `visits`."""

    _format, _schema = STEP_RUN, _Manifest

    @cached_property
    def visits(self) -> pd.DataFrame:
        """One row for each resident and step."""
        return self._whole_table("visit_batches")

    def visit_batches(self) -> Iterator[pd.DataFrame]:
        """Yield the visits in pieces of whole home zones, for runs that are too large to load."""
        return self._batches(STEP_RUN.table)

    @property
    def _length(self) -> str:
        return f"{self.manifest['settings']['n_steps']:,} steps"


class DayRun(Run):
    """A saved run of a day model. It has the model's `city`, `population`, `stays` and `diagnostics`."""

    _format, _schema = DAY_RUN, _DayManifest

    @cached_property
    def stays(self) -> pd.DataFrame:
        """One row for each stay, ordered by resident and time."""
        return self._whole_table("stay_batches")

    def stay_batches(
        self, day: int | None = None, columns: Sequence[str] | None = None
    ) -> Iterator[pd.DataFrame]:
        """Yield the stays in pieces of whole home zones, for runs that are too large to load.

        Args:
            day: Only the stays that overlap this day, counted from 0.
            columns: Only these columns.
        """
        if day is None:
            return self._batches(DAY_RUN.table, columns)
        midnight = self.start + pd.Timedelta(days=day)
        overlaps = [("start", "<", midnight + pd.Timedelta(days=1)), ("end", ">", midnight)]
        return self._batches(DAY_RUN.table, columns, overlaps)

    @cached_property
    def contacts(self) -> Contacts:
        """Who met whom. It needs an equally weighted sample."""
        return Contacts(self)

    @property
    def n_stays(self) -> int:
        """The number of stays, counted without loading them."""
        return self._count(DAY_RUN.table)

    @property
    def n_days(self) -> float:
        """The number of days simulated: a fraction, if the model was saved within a day."""
        return self.manifest["settings"]["n_days"]

    @property
    def start(self) -> pd.Timestamp:
        """The first midnight."""
        return pd.Timestamp(self.manifest["settings"]["start_date"])

    @property
    def end(self) -> pd.Timestamp:
        """The time up to which the run was simulated."""
        return self.start + pd.Timedelta(days=self.n_days).round("min")

    @property
    def fitted(self) -> dict[str, Any]:
        """What the model fitted to its trajectories."""
        return self.manifest["fitted"]

    @property
    def diagnostics(self) -> dict[str, Any]:
        """Figures on how the model was made, such as its calls to a language model."""
        return self.manifest["diagnostics"]

    def _upgraded(self, name: str, table: pd.DataFrame) -> pd.DataFrame:
        missing = _RESIDENTS_SINCE_2 if name == RESIDENTS else {"host": "Int32"}
        if name != RESIDENTS:
            table["latitude"], table["longitude"] = np.array(row_coordinates(self.city, table), np.float32)
        return table.assign(**{column: pd.Series(dtype=dtype) for column, dtype in missing.items()})

    @property
    def _length(self) -> str:
        return f"{self.n_stays:,} stays in {self.n_days:,} {'day' if self.n_days == 1 else 'days'}"
