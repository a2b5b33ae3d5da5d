"""The neural day models. Making one needs the `train` extra, and importing this module does not."""

import math
import os
from collections.abc import Collection, Mapping
from dataclasses import asdict, replace
from importlib.util import find_spec
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from mesa_tima.arrays import Rows
from mesa_tima.city import City, as_city
from mesa_tima.city.points import point_coordinates
from mesa_tima.days.neural import sizes
from mesa_tima.days.neural.flat_map import flat_km, zones_fingerprint
from mesa_tima.days.neural.replay import Replay
from mesa_tima.days.neural.weights import Weights
from mesa_tima.days.planning.placement import draw_workplaces
from mesa_tima.days.planning.plans import StayLengths
from mesa_tima.days.planning.profiles import has_job
from mesa_tima.engine.streams import as_uniform, branch
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath
from mesa_tima.observed.timed.trajectories import as_trajectories
from mesa_tima.simulation.behaviour import Behaviour
from mesa_tima.simulation.day_model import DAY_MINUTES, DayModel
from mesa_tima.simulation.whole_days import needs_every_step, run_whole_days

_EXTRA = ("torch", "torchdiffeq", "safetensors")
# Branches of a resident's key: whether they have a workplace, and from here on each day's noise.
_HAS_WORK, _FIRST_DAY = np.array([2**44], np.uint64), 2**45
# A small population's days are generated ahead, since a network is slow on small batches.
_DAYS_WORTH_A_BATCH, _MOST_DAYS_AHEAD = 4096, 28


def missing_libraries() -> list[str]:
    """List what the neural models need of the `train` extra and is not installed, without importing it."""
    return [name for name in _EXTRA if find_spec(name) is None]


class NeuralModel(DayModel):
    """Fits a network to real days once, and moves residents through the days that it generates.

    The weights are kept on disk, and can leak the trajectories: share them only as you would share those.

    Args:
        city: A `City`, the path of a saved one, or "example".
        trajectories: Real people's timed days in that city.
        network: "small", "published" for the paper's sizes, which want a GPU, or changes to the small
            sizes, such as `{"n_epochs": 10}`. Their names are in `days/neural/sizes.py`.
        weights: The safetensors file that keeps the fitted weights. It is read if it exists, and otherwise
            written. By default it is in the user's cache.
        **kwargs: The arguments of `DayModel`.
    """

    network_class: ClassVar[str]  # as module:Class, since it needs torch
    presets: ClassVar[Mapping[str, sizes.Sizes]]

    def __init__(
        self,
        city: City | StrPath,
        trajectories: Any,
        *,
        network: str | Mapping[str, Any] = "small",
        weights: Weights | StrPath | None = None,
        **kwargs: Any,
    ) -> None:
        if missing := missing_libraries():
            raise TimaError(
                f'{self.label} needs {", ".join(missing)}. Install the extra: pip install ".[train]"'
            )
        if trajectories is None:
            raise TimaError(
                f"{self.label} is fitted to real days, so it needs trajectories (--trajectories)."
            )
        if not isinstance(weights, Weights | str | os.PathLike | None):
            raise TimaError(f"weights must be the path of a file, not {weights!r:.60}.")
        within = as_city(city, kwargs.get("within"))
        self.trajectories = as_trajectories(trajectories, within)
        if zones_fingerprint(self.trajectories.city) not in map(zones_fingerprint, (within, within.whole)):
            raise TimaError(f"{self.trajectories.name} was read for another city. Read it for this one.")
        self.network, self.weights, self._sizes = network, weights, self._chosen_sizes(network)
        super().__init__(city, **kwargs)

    def _chosen_sizes(self, network: str | Mapping[str, Any]) -> sizes.Sizes:
        if isinstance(network, str) and network in self.presets:
            return self.presets[network]
        if not isinstance(network, Mapping):
            raise TimaError(f'network must be "small", "published" or a table of sizes, not {network!r}.')
        known = {name: size for name, size in asdict(self.presets["small"]).items() if name != "filters"}
        for name, size in network.items():
            if name not in known:
                raise TimaError(f"{self.label} has no size {name!r}. It has: {', '.join(known)}.")
            is_count = isinstance(known[name], int)
            if type(size) not in ((int,) if is_count else (int, float)) or not 0 < size < math.inf:
                kind = "a whole number" if is_count else "a number"
                raise TimaError(f"{self.label}'s {name} must be {kind} above 0, not {size!r}.")
            if name in ("width", "flow_width") and size % sizes.N_HEADS:
                raise TimaError(f"{self.label}'s {name} must be a multiple of {sizes.N_HEADS}, not {size}.")
        return replace(self.presets["small"], **network)

    def behaviour(self) -> Behaviour:
        """Return one without any rule, since the network says where to go."""
        return Behaviour(pd.DataFrame({"alpha": [0.0]}), has_memory=False)

    def begin(self) -> None:
        """Fit or load the network, and give as many workers a workplace as have one in the trajectories."""
        from mesa_tima.days.neural.generator import DayGenerator  # it needs torch

        real, state = self.trajectories, self.diary.state
        self._generator = DayGenerator(self.label, self.network_class, self._sizes, real, self.weights)
        self.weights = self._generator.weights
        self.diagnostics |= self._generator.diagnostics

        n_days = real.people["n_days"].to_numpy()
        share = n_days[real.people["work"] >= 0].sum() / max(n_days[has_job(real.people)].sum(), 1)
        works = has_job(self.population) & (as_uniform(branch(state.key, _HAS_WORK)) < share)
        self.work_rows = np.full(len(works), -1)
        if works.any():
            self.work_rows[works] = draw_workplaces(self.city, real, state.home[works], state.key[works])
        points_xy = flat_km(real.city, *point_coordinates(self.city))
        category = self.city.pois["category"].array.codes
        self._replay = Replay(self.diary, points_xy, category, self.work_rows, StayLengths(real))
        self._generated_days = range(0)

    @property
    def fitted_settings(self) -> dict[str, Any]:
        """The arguments that spare the parts of a split run a fit of their own, wherever they run."""
        return {"weights": self.weights}

    def run_model(self) -> None:
        """Run to the end. Unless something must act or report at every step, whole days are run at once."""
        if needs_every_step(self, NeuralModel):
            super().run_model()
        else:
            run_whole_days(self)

    def move(self) -> None:
        """Let ten minutes pass. At midnight, everyone first gets a new day."""
        day, minute = divmod(self.diary.minute, DAY_MINUTES)
        if minute == 0:
            self.enter_day(day)
            if day not in self._generated_days:
                self._generate_from(day)
            self._replay.begin_day(self._visits, self._generated_days.index(day) * len(self.population))
        super().move()

    def _generate_from(self, first_day: int) -> None:
        state, replay, n_people = self.diary.state, self._replay, len(self.population)
        n_days = min(_DAYS_WORTH_A_BATCH // n_people, _MOST_DAYS_AHEAD, (self.n_days or math.inf) - first_day)
        self._generated_days = range(first_day, first_day + max(int(n_days), 1))
        day = np.repeat(self._generated_days, n_people)
        rows = np.tile(np.arange(n_people), len(self._generated_days))
        home, work = state.home[rows], replay.work_rows[rows]
        self._visits = self._generator.generate(
            replay.points_xy[home],
            replay.points_xy[np.where(work >= 0, work, home)],
            work >= 0,
            self.weekday(day * DAY_MINUTES),
            branch(state.key[rows], (_FIRST_DAY + day).astype(np.uint64)),
        )

    def depart(self, rows: Rows) -> None:
        """Send residents on to their day's next visit, or home."""
        self._replay.depart(rows)


class MoveSim(NeuralModel):
    """Generates half-hourly days on a grid, by self-attention and adversarial training (Feng et al. 2020)."""

    label, registered_as = "MoveSim", "movesim"
    network_class = "mesa_tima.days.neural.movesim:MoveSimNetwork"
    presets: ClassVar = {"small": sizes.MoveSimSizes(), "published": sizes.PUBLISHED_MOVESIM}

    @property
    def honours(self) -> Collection[str]:
        """The effects that it can follow. It goes only where the trajectories do, so not to a new place."""
        return set(super().honours) - {"new_place"}


class ActSTD(NeuralModel):
    """Generates days from a neural-ODE point process, refined by imitation learning (Yuan et al. 2022)."""

    label, registered_as = "ActSTD", "actstd"
    network_class = "mesa_tima.days.neural.actstd:ActSTDNetwork"
    presets: ClassVar = {"small": sizes.ActSTDSizes(), "published": sizes.PUBLISHED_ACTSTD}


class DSTPP(NeuralModel):
    """Generates days by a diffusion over each next wait and place (Yuan et al. 2023)."""

    label, registered_as = "DSTPP", "dstpp"
    network_class = "mesa_tima.days.neural.dstpp:DSTPPNetwork"
    presets: ClassVar = {"small": sizes.DSTPPSizes(), "published": sizes.PUBLISHED_DSTPP}
