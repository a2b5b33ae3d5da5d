"""The folder of a training run: a subfolder for each finished stage, so that a killed run carries on."""

import logging
import math
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd

from mesa_tima.errors import TimaError
from mesa_tima.experiments.training.deployment import Deployment, unload
from mesa_tima.experiments.training.jobs import Job, Messages, run_job
from mesa_tima.files.outputs import (
    StrPath,
    atomic_output,
    check_output,
    claim_output,
    read_manifest,
    remove_output,
    replacing_file,
    resolve_path,
    write_manifest,
)
from mesa_tima.llm import LLM

logger = logging.getLogger(__name__)

MARKER, STAGE = "training.json", "stage.json"
FORMAT_VERSION = 1
BASE, PLACES, ROUND = "base", "places", "round"

Settings = Mapping[str, Any]


class Stages:
    """Trains, deploys and remembers stages: `base`, `places`, then `round-1` and so on.

    `round-0` has no weights. It holds the scores of the days that `places` plans.
    """

    def __init__(self, out: StrPath, target: Deployment, overwrite: bool, threads: int | None) -> None:
        self.folder, self.target = resolve_path(out), target
        self.overwrite, self.threads = overwrite, threads
        check_output(out, True, MARKER)  # a folder of stages is carried on with, whatever `overwrite` says
        self.manifest = _read(self.folder / MARKER) or {"id": secrets.token_hex(4), "digests": []}
        self.judge: LLM | None = None  # another model that the server may hold while a stage is trained
        self._deployed: dict[str, Deployment] = {}
        self._require_free_name()

    @contextmanager
    def opened(self, base: Path, probes: list[Messages], settings: Mapping[str, Settings]) -> Iterator[None]:
        """Lock the folder, clear what a killed run left, and at the end take the stages off the server.

        Args:
            base: The folder of the model that training starts from.
            probes: Prompts on which each deployed model is compared with the trained one.
            settings: What decides the weights, for `PLACES` and for each `ROUND`.
        """
        self.base, self.probes = base, probes
        with claim_output(self.folder, True, MARKER):
            if not (self.folder / MARKER).exists():
                _write(self.folder / MARKER, self.manifest)
            for draft in sorted(self.folder.rglob(".*.draft"), reverse=True):
                shutil.rmtree(draft)
            for folder in list(self._stale(settings)):
                remove_output(folder, STAGE)
            try:
                yield
            finally:
                with suppress(TimaError):  # the server's failure is being reported already
                    for name in self.target.llm.server.digests():
                        if name.startswith(self._served_name("")):
                            Deployment(name, self.target.llm).delete()

    def train(self, stage: str, settings: Settings, lesson: Callable[[], dict[str, Any]]) -> None:
        """Train a stage, unless it is done. `lesson` gives the fields of its `Job`: none for the base."""
        if self._record(stage):
            return
        fields = lesson()
        n_examples = len(fields.get("examples", ()))
        logger.info(
            "%s: %s", stage, f"training on {n_examples:,} examples" if fields else "trying the export"
        )
        with self._workspace() as workspace:
            with atomic_output(self.folder / stage, marker=STAGE) as draft:
                result = self._run(workspace, draft if fields else "", **fields)
                _write(
                    draft / STAGE, {"settings": settings, "log": {"examples": n_examples, **result["log"]}}
                )
            self._deploy(stage, workspace, result)

    def note(self, stage: str, settings: Settings) -> None:
        """Record a stage that has scores but no weights of its own."""
        if not self._record(stage):
            _write(self.folder / stage / STAGE, {"settings": settings})

    def score(
        self, stage: str, section: str, measure: Callable[[LLM], Mapping[str, float]], of: str = ""
    ) -> None:
        """Store what `measure` says of a stage's model, or of the stage `of`, unless that is done."""
        if section not in self._record(stage):
            logger.info("%s: scoring its %s", stage, section)
            scores = measure(self.model(of or stage))
            self._update(
                stage, {section: {k: None if math.isnan(v) else float(v) for k, v in scores.items()}}
            )

    def table(self, section: str, stages: list[str]) -> pd.DataFrame:
        """Gather one section of the stages' records, a row for each stage."""
        return pd.DataFrame([self._record(stage)[section] for stage in stages], stages, dtype=float)

    def adapter(self, stage: str) -> Path:
        """Find the folder of a stage's LoRA weights."""
        if not (self.folder / stage / "adapter_model.safetensors").is_file():  # or peft would seek a pickle
            raise TimaError(f"{self.folder / stage} has lost its weights. Delete it to train it again.")
        return self.folder / stage

    def model(self, stage: str) -> LLM:
        """Put a stage's model on the server if it is not there yet, and check it against the trained one."""
        if stage not in self._deployed:
            with self._workspace() as workspace:
                self._deploy(
                    stage, workspace, self._run(workspace, "" if stage == BASE else self.adapter(stage))
                )
        return self._deployed[stage].llm

    def keep(self, stage: str) -> None:
        """Give this stage's model the name that the user asked for."""
        if self._record(stage).get("digest", "") != self.target.current_digest():
            model = self.model(stage)
            self._require_free_name()
            # Noted first, so that a run killed in between still knows the model as its own.
            self.manifest["digests"].append(model.digest)
            _write(self.folder / MARKER, self.manifest)
            self.target.copy_from(model)
        _write(self.folder / MARKER, self.manifest | {"name": self.target.name, "best": stage})

    def _require_free_name(self) -> None:
        if self.target.current_digest() not in (None, *self.manifest["digests"]) and not self.overwrite:
            raise TimaError(
                f"The server already has a model {self.target.name}. Choose another --name, or replace it "
                "with --overwrite."
            )

    def _stale(self, settings: Mapping[str, Settings]) -> Iterator[Path]:
        """Find the saved stages that were made with other settings, which only `overwrite` may replace."""
        for path in sorted(self.folder.glob(f"[!.]*/{STAGE}")):
            saved, wanted = _read(path)["settings"], settings[ROUND if ROUND in path.parent.name else PLACES]
            if changed := [name for name in wanted if saved.get(name) != wanted[name]]:
                if not self.overwrite:
                    raise TimaError(
                        f"{path.parent} was made with other settings ({', '.join(changed)}). Choose another "
                        "--out, or train it again with --overwrite."
                    )
                yield path.parent

    def _run(self, workspace: Path, adapter: StrPath, **fields: Any) -> dict[str, Any]:
        job = Job(str(self.base), str(workspace / "merged"), self.probes, str(adapter), **fields)
        for llm in filter(None, [self.judge, *(model.llm for model in self._deployed.values())]):
            unload(llm)
        return run_job(job, workspace, self.threads)

    def _deploy(self, stage: str, workspace: Path, result: Mapping[str, Any]) -> None:
        model = Deployment(self._served_name(stage), self.target.llm)
        model.create(workspace / "merged", result["template"], result["stop"], self.threads)
        log = self._record(stage)["log"] | {"probability_gap": model.check(result["probes"])}
        self._update(stage, {"log": log, "digest": model.llm.digest})
        self._deployed[stage] = model

    def _served_name(self, stage: str) -> str:
        return f"mesa-tima-training-{self.manifest['id']}:{stage}"

    def _record(self, stage: str) -> dict[str, Any]:
        return _read(self.folder / stage / STAGE)

    def _update(self, stage: str, content: Mapping[str, Any]) -> None:
        _write(self.folder / stage / STAGE, {**self._record(stage), **content})

    @contextmanager
    def _workspace(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(".draft", ".", self.folder) as workspace:
            yield Path(workspace)


def _read(path: Path) -> dict[str, Any]:
    return read_manifest(path, path.stem, FORMAT_VERSION) if path.exists() else {}


def _write(path: Path, content: Mapping[str, Any]) -> None:
    with replacing_file(path) as draft:
        write_manifest(draft, path.stem, FORMAT_VERSION, content)
