"""A fitted network: found on disk or fitted once, and then asked for days in batches."""

import hashlib
import json
import pkgutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import torch
from numpy.typing import NDArray

from mesa_tima.arrays import Floats, Rows
from mesa_tima.days.neural.encoding import days_fingerprint, training_and_validation
from mesa_tima.days.neural.fitting import best_device, fit, seeded
from mesa_tima.days.neural.flat_map import zones_fingerprint
from mesa_tima.days.neural.network import DayNetwork
from mesa_tima.days.neural.replay import Visits
from mesa_tima.days.neural.sequences import MAX_VISITS, Days, Noise
from mesa_tima.days.neural.sizes import Sizes
from mesa_tima.days.neural.weights import VERSION, Weights
from mesa_tima.errors import TimaError
from mesa_tima.files.paths import StrPath, cache_folder, resolve_path
from mesa_tima.observed.timed.trajectories import Trajectories

_DAYS_AT_ONCE = {"cpu": 1024, "cuda": 16384}


class DayGenerator:
    """Loads a network's weights, or fits and stores them if there are none yet, and generates days.

    Args:
        label: The model's name.
        network_class: Its network, as `module:Class`.
        sizes: The sizes of the network and its training.
        trajectories: The days to fit it to.
        weights: The weights, or the file that keeps them. By default one in the user's cache.

    Attributes:
        weights: The fitted weights.
        network: The network, in 64 bits so that rounding does not tie a day to its batch or its device.
        diagnostics: What the fit took, whenever that was.
    """

    def __init__(
        self,
        label: str,
        network_class: str,
        sizes: Sizes,
        trajectories: Trajectories,
        weights: Weights | StrPath | None,
    ) -> None:
        about = {
            "model": label,
            "city": zones_fingerprint(trajectories.city),
            "trajectories": days_fingerprint(trajectories),
            "sizes": asdict(sizes),
        }
        training, validation = training_and_validation(trajectories)
        with seeded(0):
            network: DayNetwork = pkgutil.resolve_name(network_class)(sizes, training, validation)
        if not isinstance(weights, Weights):
            path = _cached_path(about) if weights is None else resolve_path(weights)
            if not path.exists():
                _fit_once(network, training, validation, about, path)
            weights = Weights.read(path)
        weights.check(about)
        try:
            network.load_state_dict(weights.tensors())
        except RuntimeError:
            raise TimaError(f"{weights.source} is damaged. Remove it to fit again.") from None
        self.weights, self._device = weights, best_device()
        self.network = network.to(self._device, torch.float64).eval()
        self.diagnostics = dict(weights.about["diagnostics"])
        if n_left_out := int(
            (trajectories.visits.groupby(["person", "date"]).cumcount() >= MAX_VISITS).sum()
        ):
            self.diagnostics["visits_left_out"] = n_left_out

    @torch.no_grad()
    def generate(
        self,
        home_xy: Floats,
        work_xy: Floats,
        has_work: NDArray[np.bool_],
        weekday: Rows,
        keys: NDArray[np.uint64],
    ) -> Visits:
        """Generate a day for each row of the arguments, which are those of `Days.starting` and `Noise`."""
        starts = Days.starting(*map(torch.tensor, (home_xy, work_xy, has_work, weekday)))
        parts, n_at_once = [], _DAYS_AT_ONCE[self._device.type]
        for first in range(0, len(starts), n_at_once):
            rows = slice(first, first + n_at_once)
            batch = starts[rows].to(self._device, torch.float64)
            days = self.network.generate(batch, Noise(keys[rows], batch.minute))
            visits = [each[days.is_visit] for each in (days.minute.long(), days.intent, days.xy)]
            parts.append([each.cpu().numpy() for each in (days.n_visits, *visits)])
        return Visits(*map(np.concatenate, zip(*parts, strict=True)))


def _cached_path(about: dict[str, Any]) -> Path:
    name = hashlib.sha256(json.dumps(about).encode()).hexdigest()[:24]
    return cache_folder(f"weights-v{VERSION}") / f"{about['model'].lower()}-{name}.safetensors"


def _fit_once(
    network: DayNetwork, training: Days, validation: Days, about: dict[str, Any], path: Path
) -> None:
    """Fit a network into a file. If another process is doing so, wait for it instead."""
    checkpoint, lock = path.with_name(f"{path.name}.unfinished"), path.with_name(f".{path.name}.lock")
    try:
        with filelock.FileLock(lock):
            if not path.exists():
                fit(network, training, validation, about, checkpoint).write(path)
                checkpoint.unlink(missing_ok=True)
            lock.unlink(missing_ok=True)
    except OSError as error:
        raise TimaError(f"The weights cannot be written to {path}: {error.strerror}.") from None
