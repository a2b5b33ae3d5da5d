"""What the three networks have in common: how they generate, and the stages in which they learn."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mesa_tima.days.neural.sequences import Days, Noise, mismatch
from mesa_tima.days.neural.sizes import Sizes
from mesa_tima.errors import TimaError

_LAST_RATE_SHARE = 0.05
_VALIDATION_BATCH_DAYS, _GENERATED_VALIDATION_DAYS = 512, 1024


class Stage(NamedTuple):
    """One stage of a fit.

    Attributes:
        name: Its name in the diagnostics.
        n_epochs: The most epochs that it runs.
        optimisers: All that it uses. With the network's parameters, they are its whole state.
        run_epoch: Learns for one epoch, given its number from 0.
        validate: Scores the network on the validation people. Lower is better.
    """

    name: str
    n_epochs: int
    optimisers: list[torch.optim.Optimizer]
    run_epoch: Callable[[int], None]
    validate: Callable[[], float]


class DayNetwork(nn.Module):
    """Generates days. A subclass gives `loss`, `generate` and `stages`.

    Args:
        sizes: The sizes of the network and its training.
        training: The days that it learns from.
        validation: Other people's days, by which each stage is stopped.
    """

    corners: Tensor

    def __init__(self, sizes: Sizes, training: Days, validation: Days) -> None:
        super().__init__()
        self.sizes = sizes
        xy = torch.cat([days.xy[days.is_stop] for days in (training, validation)])
        self.spread_km = max(float(xy.std(0).norm()), 0.1)
        self.register_buffer("corners", torch.stack([xy.amin(0), xy.amax(0)]), persistent=False)

    def loss(self, days: Days) -> Tensor:
        """Return the loss of predicting each step of these days from those before it, as a mean over days."""
        raise NotImplementedError

    def generate(self, starts: Days, noise: Noise) -> Days:
        """Draw a whole day from each start, with no random numbers but those of `noise`."""
        raise NotImplementedError

    def stages(self, training: Days, validation: Days) -> list[Stage]:
        """List the stages of its fit, in order."""
        raise NotImplementedError

    def supervised_stage(
        self, name: str, optimiser: torch.optim.Optimizer, max_norm: float, training: Days, validation: Days
    ) -> Stage:
        """Make the stage that minimises `loss`, with gradients clipped to `max_norm`."""
        sizes = self.sizes

        def run_epoch(epoch: int) -> None:
            share = 1 - (1 - _LAST_RATE_SHARE) * epoch / max(sizes.n_epochs - 1, 1)
            optimiser.param_groups[0]["lr"] = sizes.learning_rate * share
            for days in training.batches(sizes.batch_days):
                descend(optimiser, self.loss(days), max_norm)

        def validate() -> float:
            batches = validation.batches(_VALIDATION_BATCH_DAYS)
            return sum(float(self.loss(days)) * len(days) for days in batches) / len(validation)

        return Stage(name, sizes.n_epochs, [optimiser], run_epoch, validate)

    def generated_mismatch(self, real: Days) -> float:
        """Generate days for the people of `real`, and return their `mismatch` with the real ones."""
        starts = real.sample(min(4 * len(real), _GENERATED_VALIDATION_DAYS))
        return mismatch(self.generate(starts, Noise.fresh(starts)), real)


def adam(
    parameters: Iterable[nn.Parameter], rate: float, decay: float = 0.0, beta2: float = 0.999
) -> torch.optim.Optimizer:
    """Make an AdamW optimiser with a learning rate, a weight decay and a decay of the squared gradients."""
    return torch.optim.AdamW(parameters, rate, (0.9, beta2), weight_decay=decay, fused=True)


def descend(optimiser: torch.optim.Optimizer, loss: Tensor, max_norm: float = 10.0) -> None:
    """Take one step down a loss, with the gradient clipped to `max_norm`. Both must be finite."""
    optimiser.zero_grad()
    loss.backward()
    norm = nn.utils.clip_grad_norm_(optimiser.param_groups[0]["params"], max_norm)
    if not (loss + norm).isfinite():
        raise TimaError(
            "The network's loss stopped being finite, so the fit was given up. Lower its learning rates, "
            "as with --set 'network={learning_rate=0.0003}'."
        )
    optimiser.step()
