"""MoveSim (Feng et al. 2020): a generator of half-hourly days, and its convolutional discriminator."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from mesa_tima.days.neural.grid import N_SLOTS, STAY, Grid, Slots
from mesa_tima.days.neural.network import DayNetwork, Stage, adam, descend
from mesa_tima.days.neural.sequences import N_INTENTS, Days, Noise
from mesa_tima.days.neural.sizes import MoveSimSizes
from mesa_tima.days.neural.slot_generator import SlotGenerator

_DISTANCE_PENALTY, _ROLLOUT_UPDATE, _DISCRIMINATOR_EPOCHS = 1.5, 0.2, 2
_DAYS_AT_ONCE = 4096


class Discriminator(nn.Module):
    """Tells real days from others, by convolutions over slots, a maximum over time and a highway layer."""

    def __init__(self, sizes: MoveSimSizes, n_cells: int) -> None:
        super().__init__()
        width, n_filters = sizes.discriminator_width, sum(count for _, count in sizes.filters)
        self.cell_embedding = nn.Embedding(n_cells, width)
        self.action_embedding = nn.Embedding(N_INTENTS + 1, width)
        self.convolutions = nn.ModuleList(nn.Conv1d(width, count, length) for length, count in sizes.filters)
        self.highway = nn.Linear(n_filters, 2 * n_filters)
        self.head = nn.Sequential(nn.Dropout(0.6), nn.Linear(n_filters, 1))
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -0.05, 0.05)

    def forward(self, slots: Slots) -> Tensor:
        """Return the log odds that each day is real."""
        embedded = (self.cell_embedding(slots.cell) + self.action_embedding(slots.action)).transpose(1, 2)
        found = torch.cat([each(embedded).max(2).values for each in self.convolutions], 1).relu()
        gate, changed = self.highway(found).chunk(2, 1)
        return self.head(found.lerp(changed.relu(), gate.sigmoid()))[:, 0]

    def loss(self, real: Slots, fake: Slots) -> Tensor:
        """Return the cross-entropy of telling these days apart."""
        return -(logsigmoid(self(real)).mean() + logsigmoid(-self(fake)).mean()) / 2


class MoveSimNetwork(DayNetwork):
    """Holds MoveSim's generator, the slower copy of it that makes roll-outs, and its discriminator."""

    sizes: MoveSimSizes

    def __init__(self, sizes: MoveSimSizes, training: Days, validation: Days) -> None:
        super().__init__(sizes, training, validation)
        self.grid = Grid(sizes.cell_km, training, validation)
        self.generator = SlotGenerator(sizes, self.grid)
        self.rollout = copy.deepcopy(self.generator)
        self.discriminator = Discriminator(sizes, len(self.grid.centres))

    def loss(self, days: Days) -> Tensor:
        """Return the negative log likelihood of the days' slots, as a mean over days."""
        return -self.generator.log_likelihoods(self.grid.to_slots(days), self.grid).sum() / len(days)

    def generate(self, starts: Days, noise: Noise) -> Days:
        """Draw a whole day from each start."""
        return self.grid.to_days(self._draw_slots(starts, noise), starts, noise)

    def _draw_slots(self, starts: Days, noise: Noise) -> Slots:
        empty = self.grid.to_slots(starts.with_room(0))
        return self.generator.complete(empty, torch.zeros_like(empty.home), self.grid, noise)

    def stages(self, training: Days, validation: Days) -> list[Stage]:
        """List its stages: the discriminator's pretraining, the generator's, and policy gradients."""
        optimiser = adam(self.generator.parameters(), self.sizes.learning_rate)
        return [
            self._discriminator_stage(training, validation),
            self.supervised_stage("likelihood", optimiser, 10.0, training, validation),
            self._adversarial_stage(training, validation),
        ]

    def _discriminator_stage(self, training: Days, validation: Days) -> Stage:
        optimiser = adam(self.discriminator.parameters(), self.sizes.pretraining_rate)

        def loss(days: Days) -> Tensor:
            real = self.grid.to_slots(days)
            return self.discriminator.loss(real, self.corrupted(real))

        def run_epoch(_: int) -> None:
            for days in training.batches(self.sizes.batch_days):
                descend(optimiser, loss(days))

        n_epochs = self.sizes.n_discriminator_epochs
        return Stage("discriminator", n_epochs, [optimiser], run_epoch, lambda: float(loss(validation)))

    def corrupted(self, real: Slots) -> Slots:
        """Spoil each day: half have their slots shuffled, and half have one stay moved to a distant cell."""
        order = torch.rand_like(real.cell, dtype=torch.float32).argsort(1)
        stay = (real.action != STAY).cumsum(1)
        picked = order[:, :1]
        distant = torch.multinomial(self.grid.distance_km[real.cell.gather(1, picked)[:, 0]] + 1e-6, 1)
        moved = distant.where(stay == stay.gather(1, picked), real.cell)
        is_shuffled = torch.rand_like(picked, dtype=torch.float32) < 0.5
        return real._replace(
            action=real.action.gather(1, order).where(is_shuffled, real.action),
            cell=real.cell.gather(1, order).where(is_shuffled, moved),
        )

    def _adversarial_stage(self, training: Days, validation: Days) -> Stage:
        sizes = self.sizes
        of_generator = adam(self.generator.parameters(), sizes.policy_rate)
        of_discriminator = adam(self.discriminator.parameters(), sizes.discriminator_rate)

        def run_round(number: int) -> None:
            if number == 0:
                self.rollout.load_state_dict(self.generator.state_dict())
            for _ in range(sizes.n_refreshes):
                self._refresh_discriminator(of_discriminator, training.sample(sizes.n_fakes))
            self.reinforce(of_generator, training.sample(sizes.batch_days))
            with torch.no_grad():
                for slow, fast in zip(self.rollout.parameters(), self.generator.parameters(), strict=True):
                    slow.lerp_(fast, _ROLLOUT_UPDATE)

        optimisers = [of_generator, of_discriminator]
        return Stage(
            "policy", sizes.n_rounds, optimisers, run_round, lambda: self.generated_mismatch(validation)
        )

    def _refresh_discriminator(self, optimiser: torch.optim.Optimizer, days: Days) -> None:
        with torch.no_grad():
            real, fake = self.grid.to_slots(days), self._draw_slots(days, Noise.fresh(days))
        for _ in range(_DISCRIMINATOR_EPOCHS):
            for rows in torch.randperm(len(days), device=real.home.device).split(self.sizes.batch_days):
                descend(optimiser, self.discriminator.loss(real.take(rows), fake.take(rows)))

    def reinforce(self, optimiser: torch.optim.Optimizer, starts: Days) -> None:
        """Generate a day from each start, and make each slot likelier as far as its reward beats the mean."""
        with torch.no_grad():
            slots = self._draw_slots(starts, Noise.fresh(starts))
            rewards = self._rewards(slots, starts)
        gains = (rewards - rewards.mean(0)) * self.generator.log_likelihoods(slots, self.grid)
        descend(optimiser, -gains.sum() / len(starts))

    def _rewards(self, slots: Slots, starts: Days) -> Tensor:
        """Return, by day and slot, how real the day looks when completed from there, less its long steps."""
        stride, n_rollouts = self.sizes.rollout_slots, self.sizes.n_rollouts
        ends = torch.arange(stride, N_SLOTS + stride, stride, device=slots.home.device)
        cases = torch.cartesian_prod(starts.rows, ends).repeat_interleave(n_rollouts, 0)
        log_chances = []
        self.discriminator.eval()
        for rows, n_given in (part.unbind(1) for part in cases.split(_DAYS_AT_ONCE)):
            whole = self.rollout.complete(slots.take(rows), n_given, self.grid, Noise.fresh(starts[rows]))
            log_chances.append(logsigmoid(self.discriminator(whole)))
        self.discriminator.train()
        realness = torch.cat(log_chances).reshape(len(starts), len(ends), n_rollouts).mean(2).exp()
        steps = self.grid.distance_km[slots.cell[:, :-1], slots.cell[:, 1:]] / self.spread_km
        penalty = _DISTANCE_PENALTY * steps.square().mean(1, keepdim=True)
        return realness.repeat_interleave(stride, 1)[:, :N_SLOTS] - penalty
