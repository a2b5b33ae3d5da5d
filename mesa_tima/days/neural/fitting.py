"""Runs a network's stages, each until its validation score stops improving, and resumes a killed fit."""

import copy
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from mesa_tima.days.neural.network import DayNetwork, Stage
from mesa_tima.days.neural.sequences import Days
from mesa_tima.days.neural.weights import Weights
from mesa_tima.progress import progress_bar

_VALIDATION_SEED, _SEEDS_A_STAGE = 1, 10**6


@dataclass
class Progress:
    """How far a fit has come.

    Attributes:
        stage: The number of the stage under way.
        epoch: How many of its epochs are done.
        best_epoch: After how many of them its validation score was best.
        best_score: That score.
        diagnostics: The CPU seconds so far, and each finished stage's epochs and score.
    """

    stage: int = 0
    epoch: int = 0
    best_epoch: int = 0
    best_score: float = 0.0
    diagnostics: dict[str, float] = field(default_factory=lambda: {"fit_seconds": 0.0})


def best_device() -> torch.device:
    """Return the GPU if there is one that CUDA or ROCm drives, and otherwise the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's generators within a block, and give the caller's back after it."""
    with torch.random.fork_rng(range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield


def fit(
    network: DayNetwork, training: Days, validation: Days, about: dict[str, Any], checkpoint: Path
) -> Weights:
    """Fit a network on the best device. Each stage ends with the weights of its best validation score.

    Args:
        network: The network, which is changed in place.
        training: The days that it learns from.
        validation: Other people's days.
        about: What is fitted to what, as `Weights.about` holds it.
        checkpoint: The file that holds the fit's state after each epoch. If it exists, the fit goes on from
            there, to the same result.

    Returns:
        The fitted weights.
    """
    device, started_seconds = best_device(), time.process_time()
    stages = network.to(device).stages(training.to(device), validation.to(device))
    progress, best = Progress(), dict[str, Tensor]()
    if checkpoint.exists():
        progress, best = _resume(Weights.read(checkpoint), about, network, stages)
    started_seconds -= progress.diagnostics["fit_seconds"]
    for number, stage in list(enumerate(stages))[progress.stage :]:
        if progress.epoch == 0:
            progress.best_score, best = _score(network, stage), copy.deepcopy(network.state_dict())
        title = f"Fitting {about['model']} ({stage.name})"
        with progress_bar(title, "epoch", stage.n_epochs, progress.epoch) as bar:
            while progress.epoch < min(stage.n_epochs, progress.best_epoch + network.sizes.patience):
                with seeded((number + 1) * _SEEDS_A_STAGE + progress.epoch):
                    network.train()
                    stage.run_epoch(progress.epoch)
                progress.epoch += 1
                if (score := _score(network, stage)) < progress.best_score:
                    progress.best_epoch, progress.best_score = progress.epoch, score
                    best = copy.deepcopy(network.state_dict())
                progress.diagnostics["fit_seconds"] = time.process_time() - started_seconds
                state = _state(network, best, stage)
                Weights.of(state, about | {"progress": asdict(progress)}).write(checkpoint)
                bar.set_postfix(validation=f"{score:.4g}", refresh=False)
                bar.update()
        network.load_state_dict(best)
        ending = {"epochs": progress.epoch, "best_epoch": progress.best_epoch, "loss": progress.best_score}
        ending = {f"{stage.name}_{name}": value for name, value in ending.items()}
        progress = Progress(number + 1, diagnostics=progress.diagnostics | ending)
    return Weights.of(network.state_dict(), about | {"diagnostics": progress.diagnostics})


def _score(network: DayNetwork, stage: Stage) -> float:
    """Validate with the same random numbers every time, so that only the weights differ."""
    with seeded(_VALIDATION_SEED), torch.no_grad():
        network.eval()
        return stage.validate()


def _state(network: DayNetwork, best: dict[str, Tensor], stage: Stage) -> dict[str, Tensor]:
    groups = {"network": network.state_dict(), "best": best}
    for number, optimiser in enumerate(stage.optimisers):
        states = optimiser.state_dict()["state"]
        groups |= {f"optimiser {number}/{parameter}": state for parameter, state in states.items()}
    return {f"{group}/{name}": each for group, tensors in groups.items() for name, each in tensors.items()}


def _resume(
    saved: Weights, about: dict[str, Any], network: DayNetwork, stages: list[Stage]
) -> tuple[Progress, dict[str, Tensor]]:
    """Restore what `_state` stored, and return the progress and the best weights so far."""
    saved.check(about, part="progress")
    progress, groups = Progress(**saved.about["progress"]), dict[str, dict[str, Tensor]]()
    for path, tensor in saved.tensors().items():
        group, _, name = path.rpartition("/")
        groups.setdefault(group, {})[name] = tensor
    network.load_state_dict(groups["network"])
    for number, optimiser in enumerate(stages[progress.stage].optimisers):
        prefix = f"optimiser {number}/"
        states = {int(name.removeprefix(prefix)): groups[name] for name in groups if name.startswith(prefix)}
        optimiser.load_state_dict(optimiser.state_dict() | {"state": states})
    return progress, groups["best"]
