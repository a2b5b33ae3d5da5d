"""A run folder: the visits, the residents, and the inputs from which they came."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mesa_tima.city import City, as_city
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath, read_manifest
from mesa_tima.memory import require_memory
from mesa_tima.registry import model_class
from mesa_tima.simulation.saving import CITY, FORMAT_VERSION, INPUT_FILES, MANIFEST, RESIDENTS, STAYS, VISITS
from mesa_tima.vocabulary import ACTIONS, CATEGORIES, PERSONA, STAY_INTENTS

if TYPE_CHECKING:
    from mesa_tima.simulation.step_model import MobilityModel

_HOW_TO_READ = {
    VISITS: "is a step model's run, which has no times. Use `mesa-tima evaluate`, `report` or `Run.load`.",
    STAYS: "is a day model's run. Use `mesa-tima days evaluate`, or `DayRun.load`.",
}


class RunFolder:
    """What the saved runs of step models and day models share."""

    kind: ClassVar[str]
    table: ClassVar[str]  # the file of results

    def __init__(self, path: Path, manifest: dict[str, Any]) -> None:
        self.path, self.manifest = path, manifest
        self.label: str = manifest["label"]
        self.seed: int = manifest["seed"]

    @classmethod
    def load(cls, path: StrPath) -> Self:
        folder = Path(path).expanduser().resolve()
        if not (folder / MANIFEST).is_file():
            raise TimaError(f"{path} is not a finished run: it has no {MANIFEST}.")
        for table, advice in _HOW_TO_READ.items():
            if table != cls.table and (folder / table).exists() and not (folder / cls.table).exists():
                raise TimaError(f"{path} {advice}")
        try:
            return cls(folder, read_manifest(folder / MANIFEST, cls.kind, FORMAT_VERSION))
        except KeyError as error:
            raise TimaError(f"{folder / MANIFEST} is damaged: it has no {error}.") from None

    @cached_property
    def city(self) -> City:
        return as_city(self.path / CITY, self.manifest["settings"]["within"])

    @cached_property
    def population(self) -> pd.DataFrame:
        return pd.concat(self._parts(RESIDENTS), ignore_index=True)

    @property
    def n_residents(self) -> int:
        return self._count(RESIDENTS)

    def _whole_table(self, in_pieces: str) -> pd.DataFrame:
        n_rows, what = self._count(self.table), Path(self.table).stem
        require_memory(n_rows * 70, f"{n_rows:,} {what}", f"Read them in pieces, with {in_pieces}().")
        return pd.concat(self._parts(self.table), ignore_index=True)

    def _count(self, name: str) -> int:
        with self._reporting_damage():
            return sum(pq.read_metadata(file).num_rows for file in self._files(name))

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            raise TimaError(f"The run {self.path} is damaged: {error}") from None

    def _files(self, name: str) -> list[Path]:
        n_parts = self.manifest["n_parts"]
        return [self.path / name / part_name(i) for i in range(n_parts)] if n_parts else [self.path / name]

    def _parts(self, name: str) -> Iterator[pd.DataFrame]:
        zones = self.city.pois["zone"].cat.categories
        labels = {"home_zone": zones, "zone": zones, "poi_id": self.city.pois["poi_id"]}
        labels |= {"category": CATEGORIES, "action": ACTIONS, "intent": STAY_INTENTS, **PERSONA}
        for file in self._files(name):
            with self._reporting_damage():
                table = pq.ParquetFile(file).read().to_pandas(split_blocks=True, self_destruct=True)
            for column in labels.keys() & table.keys():
                table[column] = table[column].cat.set_categories(labels[column])
            yield table

    def __repr__(self) -> str:
        city = self.manifest["city"]["name"]
        return f"<{type(self).__name__} of {self.label} on {city}, seed {self.seed}: {self.path}>"


class Run(RunFolder):
    """A saved run. It has the `city`, `population` and `visits` of the model that made it."""

    kind, table = "run", VISITS

    @cached_property
    def visits(self) -> pd.DataFrame:
        return self._whole_table("visit_batches")

    def visit_batches(self) -> Iterator[pd.DataFrame]:
        """The visits in pieces of whole home zones, for runs that are too large to load."""
        return self._parts(VISITS)

    def repeat(self) -> "MobilityModel":
        """A new model that, once run, makes the same visits."""
        if not self.manifest["repeatable"]:
            raise TimaError(f"{self.path} came from a subclass or was steered mid-run: rerun that script.")
        return model_class(self.manifest["model"])(self.city, **self.settings())

    def settings(self) -> dict[str, Any]:
        """The model's arguments, besides the city."""
        settings = self.manifest["settings"]
        inputs = {name: self.path / file for name, file in INPUT_FILES.items() if settings.get(name)}
        return settings | inputs | {"rng": self.seed}


def part_name(index: int) -> str:
    return f"part-{index:06d}.parquet"
