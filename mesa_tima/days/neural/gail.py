"""ActSTD's second stage: generative adversarial imitation learning, with proximal policy optimisation."""

import math
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, one_hot

from mesa_tima.days.neural.layers import mlp
from mesa_tima.days.neural.network import Stage, adam, descend
from mesa_tima.days.neural.sequences import (
    N_INTENTS,
    N_PLACE_FEATURES,
    N_TIME_FEATURES,
    Days,
    Noise,
    following,
    place_features,
    time_features,
)

if TYPE_CHECKING:
    from mesa_tima.days.neural.actstd import ActSTDNetwork

DISCOUNT, GAE_DECAY, CLIP, ENTROPY_WEIGHT = 0.98, 0.95, 0.25, 0.01
_WIDTH, _N_FEATURES = 32, N_TIME_FEATURES + N_PLACE_FEATURES + N_INTENTS
_CRITIC_RATE, _DISCRIMINATOR_RATE = 1e-2, 1e-3
_DISCRIMINATOR_STEPS, _ENOUGH_ACCURACY = 5, 0.8


def advantages(rewards: Tensor, values: Tensor, goes_on: Tensor) -> Tensor:
    """Estimate each action's generalised advantage. All arguments are by day and stop."""
    errors = rewards + DISCOUNT * following(values) * goes_on - values
    for stop in reversed(range(errors.shape[1] - 1)):
        errors[:, stop] += DISCOUNT * GAE_DECAY * errors[:, stop + 1] * goes_on[:, stop]
    return errors


def clipped_objective(log_ratio: Tensor, advantage: Tensor) -> Tensor:
    """Return PPO's gain for each action, given the log of its new chance over its old one."""
    ratio = log_ratio.clamp(max=10).exp()
    return torch.minimum(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage)


class Judge(nn.Module):
    """Scores each stop from a GRU over its day so far and, if it `sees_action`, from what follows it."""

    def __init__(self, spread_km: float, sees_action: bool) -> None:
        super().__init__()
        self.spread_km, self.sees_action = spread_km, sees_action
        self.history = nn.GRU(_N_FEATURES, _WIDTH, batch_first=True)
        self.head = mlp(_WIDTH + _N_FEATURES if sees_action else _WIDTH, _WIDTH, 1)

    def forward(self, days: Days) -> Tensor:
        """Return a number by day and stop."""
        parts = [time_features(days), place_features(days, self.spread_km), one_hot(days.intent, N_INTENTS)]
        features = torch.cat(parts, -1)
        known = self.history(features)[0]
        if self.sees_action:
            known = torch.cat([known, following(features) * days.goes_on[..., None]], -1)
        return self.head(known)[..., 0]


class Gail(nn.Module):
    """Holds the discriminator, which tells real actions from generated ones, and PPO's critic."""

    def __init__(self, spread_km: float) -> None:
        super().__init__()
        self.discriminator = Judge(spread_km, sees_action=True)
        self.critic = Judge(spread_km, sees_action=False)

    def stage(
        self, policy: ActSTDNetwork, optimiser: torch.optim.Optimizer, training: Days, validation: Days
    ) -> Stage:
        """Make the stage in which `optimiser` moves the policy towards days that pass for real ones."""
        sizes = policy.sizes
        of_critic = adam(self.critic.parameters(), _CRITIC_RATE)
        of_discriminator = adam(self.discriminator.parameters(), _DISCRIMINATOR_RATE)

        def iterate() -> None:
            real = training.sample(sizes.batch_days)
            with torch.no_grad():
                noise = Noise.fresh(real)
                seeds = policy.draw_seeds(real, noise)
                fake = policy.generate(real, noise, seeds)
            self._learn_to_discriminate(of_discriminator, real, fake)
            with torch.no_grad():
                before, values = policy.log_likelihoods(fake, seeds), self.critic(fake)
                # ln D alone is always negative, which would reward ending the day early.
                rewards = logsigmoid(self.discriminator(fake)) + math.log(2)
                # The bonus for entropy is centred, or it would pay for every visit, by the unit of time.
                surprise = before[fake.goes_on].mean() - before
                rewards += ENTROPY_WEIGHT * surprise.where(fake.goes_on, 0)
                gains = advantages(rewards, values, fake.goes_on)[fake.is_stop]
                returns = gains + values[fake.is_stop]
                gains = (gains - gains.mean()) / (gains.std(correction=0) + 1e-6)
            for _ in range(sizes.n_ppo_epochs):
                log_ratio = (policy.log_likelihoods(fake, seeds) - before)[fake.is_stop]
                descend(optimiser, -clipped_objective(log_ratio, gains).mean())
                descend(of_critic, (self.critic(fake)[fake.is_stop] - returns).square().mean())

        def run_round(_: int) -> None:
            for _ in range(sizes.n_iterations):
                iterate()

        optimisers = [optimiser, of_critic, of_discriminator]
        return Stage(
            "gail", sizes.n_rounds, optimisers, run_round, lambda: policy.generated_mismatch(validation)
        )

    def _learn_to_discriminate(self, optimiser: torch.optim.Optimizer, real: Days, fake: Days) -> None:
        for _ in range(_DISCRIMINATOR_STEPS):
            margins = self.discriminator(real)[real.is_stop], -self.discriminator(fake)[fake.is_stop]
            if min(float((each > 0).float().mean()) for each in margins) > _ENOUGH_ACCURACY:
                return
            descend(optimiser, -(logsigmoid(margins[0]).mean() + logsigmoid(margins[1]).mean()))
