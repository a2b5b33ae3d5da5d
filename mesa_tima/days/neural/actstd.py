"""ActSTD (Yuan et al. 2022): a neural ODE gives each activity's intensity, and a flow gives its place."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torchdiffeq import odeint

from mesa_tima.clock import DAY_MINUTES
from mesa_tima.days.neural.flow import Flow
from mesa_tima.days.neural.gail import Gail
from mesa_tima.days.neural.layers import CausalTransformer, mlp, padded
from mesa_tima.days.neural.network import DayNetwork, Stage, adam
from mesa_tima.days.neural.sequences import (
    N_CLOCK_FEATURES,
    N_INTENTS,
    N_PLACE_FEATURES,
    N_TIME_FEATURES,
    Days,
    Noise,
    clock_features,
    following,
    grow,
    place_features,
    squash,
    stretch,
    time_features,
)
from mesa_tima.days.neural.sizes import ActSTDSizes
from mesa_tima.vocabulary import FIRST_CATEGORY, HOME, WORK

_EMBEDDING = 8
_N_FEATURES = N_TIME_FEATURES + N_PLACE_FEATURES + 3 * _EMBEDDING
_N_SPANS = 32
# Of each intent. Check-ins come in bursts, which the source's 20 a day in all cannot follow.
_MAX_RATE_A_MINUTE, _MIN_RATE_A_MINUTE, _RATE_OFFSET = 0.125, 1e-9, 5.0
# A density has no maximum on the few exact points of venues, so they are blurred in training.
_BLUR_KM = 0.05


class ActSTDNetwork(DayNetwork):
    """Draws a day's visits from a point process, whose state jumps at each visit and drifts between them.

    The ODE's time is the square root of the share of a day waited. Intensities are constant within 32 equal
    spans of that time, so that their integral is exact, and a wait is drawn by inverting it.
    """

    sizes: ActSTDSizes
    edge_minutes: Tensor

    def __init__(self, sizes: ActSTDSizes, training: Days, validation: Days) -> None:
        super().__init__(sizes, training, validation)
        width, flow_width = sizes.width, sizes.flow_width
        self.intent_embedding = nn.Embedding(N_INTENTS, _EMBEDDING)
        self.weekday_embedding = nn.Embedding(7, _EMBEDDING)
        self.hour_embedding = nn.Embedding(24, _EMBEDDING)
        for embedding in (self.weekday_embedding, self.hour_embedding):
            nn.init.normal_(embedding.weight, std=0.1)
        self.first_state = nn.Linear(width, width)
        nn.init.normal_(self.first_state.weight, std=0.01)
        self.drift = mlp(width, width, width, activation=nn.Softplus)
        self.jump = nn.GRUCell(_N_FEATURES, width)
        self.rate_of_state = nn.Linear(width, width)
        self.rate_of_clock = nn.Linear(N_CLOCK_FEATURES, width)
        self.rate_head = nn.Linear(width, N_INTENTS)
        self.stop_embedding = nn.Linear(_N_FEATURES, flow_width)
        self.attention = CausalTransformer(flow_width, n_layers=2)
        n_conditions = width + flow_width + N_CLOCK_FEATURES + 1 + _EMBEDDING
        self.conditioning = mlp(n_conditions, 2 * flow_width, flow_width)
        self.flow = Flow(flow_width, flow_width, sizes.n_flow_steps)
        edges = DAY_MINUTES * torch.linspace(0, 1, _N_SPANS + 1) ** 2
        self.register_buffer("edge_minutes", edges, persistent=False)
        self.gail = Gail(self.spread_km)

    def loss(self, days: Days) -> Tensor:
        """Return the negative log likelihood of the days, as a mean over them."""
        blurred = replace(days, xy=days.xy + _BLUR_KM * torch.randn_like(days.xy))
        return -self.log_likelihoods(blurred, self.draw_seeds(days, Noise.fresh(days))).sum() / len(days)

    def draw_seeds(self, days: Days, noise: Noise) -> Tensor:
        """Draw the Gaussian noise from which each day's first state is made."""
        return noise.normal(days.rows, self.sizes.width)

    def log_likelihoods(self, days: Days, seeds: Tensor) -> Tensor:
        """Return, by day and stop, the log density of what follows it: a visit, or the end of the day."""
        is_stop, features = days.is_stop, self._features(days)
        wait = (following(days.minute).where(days.goes_on, DAY_MINUTES) - days.minute).clamp(min=0)
        paths = self._paths(days, features, wait, seeds)
        now, wait, goes_on = days.minute[is_stop], wait[is_stop], days.goes_on[is_stop]
        intent = following(days.intent)[is_stop]
        rates = self._rates(paths, now, days.has_work[:, None].expand_as(is_stop)[is_stop])
        waited = (wait[:, None] - self.edge_minutes[:-1]).clamp(min=0).minimum(self.edge_minutes.diff())
        span = torch.bucketize(wait, self.edge_minutes[1:-1], right=True)
        log_rate = rates[torch.arange(len(span), device=span.device), span, intent].log()
        result = log_rate * goes_on - (rates.sum(2) * waited).sum(1)

        is_free = goes_on & (intent >= FIRST_CATEGORY)  # home and work are where they are
        history = self.attention(self.stop_embedding(features[is_stop]), is_stop)
        conditions = self._conditions(*(each[is_free] for each in (paths, history, now, wait, intent)))
        steps = squash(following(days.xy) - days.xy)[is_stop][is_free]
        return padded(result + padded(self.flow.log_density(steps, conditions), is_free), is_stop)

    def generate(self, starts: Days, noise: Noise, seeds: Tensor | None = None) -> Days:
        """Draw a whole day from each start, and from its row of `seeds` if those are given."""
        states = self.first_state(self.draw_seeds(starts, noise) if seeds is None else seeds)

        def next_visit(days: Days, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            features, now = self._features(days), days.minute[:, -1]
            paths = self._path(self.jump(features[:, -1], states[rows]))
            wait, intent = self._draw_wait(self._rates(paths, now, days.has_work), rows, noise)
            states[rows] = _state_after(paths, wait)
            history = self.attention(self.stop_embedding(features.flatten(0, 1)), days.is_stop)
            latest = history.unflatten(0, (len(days), -1))[:, -1]
            step = self.flow.sample(noise.normal(rows, 2), self._conditions(paths, latest, now, wait, intent))
            xy = (days.xy[:, -1] + stretch(step)).clamp(*self.corners)
            xy = days.work_xy.where(intent[:, None] == WORK, xy)
            return now + wait, intent, days.xy[:, 0].where(intent[:, None] == HOME, xy)

        return grow(starts, next_visit)

    def _draw_wait(self, rates: Tensor, rows: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
        """Draw the minutes until the next visit, at most a day, and its intent."""
        totals, each = rates.sum(2), torch.arange(len(rows), device=rows.device)
        integral = (totals * self.edge_minutes.diff()).cumsum(1)
        needed = -noise.uniform(rows, 1)[:, 0].log()
        span = (integral[:, :-1] < needed[:, None]).sum(1)
        wait = self.edge_minutes[span + 1] - (integral[each, span] - needed) / totals[each, span]
        return wait.clamp(0, DAY_MINUTES), noise.choice(rows, rates[each, span])

    def _features(self, days: Days) -> Tensor:
        embeddings = [
            self.intent_embedding(days.intent),
            self.weekday_embedding(days.weekday[:, None].expand_as(days.intent)),
            self.hour_embedding(days.minute.long() // 60),
        ]
        return torch.cat([time_features(days), place_features(days, self.spread_km), *embeddings], -1)

    def _path(self, state: Tensor) -> Tensor:
        """Solve the ODE from each state over a whole day's wait. The result is by row, step and feature."""
        times = torch.linspace(0, 1, self.sizes.n_ode_steps + 1).to(state)
        return odeint(lambda _, now: 4 * self.drift(now).tanh(), state, times, method="midpoint").movedim(
            0, 1
        )

    def _paths(self, days: Days, features: Tensor, wait: Tensor, seeds: Tensor) -> Tensor:
        """Return the state's path from each stop, in the order of the true entries of `days.is_stop`."""
        order = days.n_visits.argsort(descending=True, stable=True)
        is_stop, state, paths = days.is_stop[order], self.first_state(seeds)[order], []
        columns = zip(is_stop.sum(0).tolist(), features[order].unbind(1), wait[order].unbind(1), strict=True)
        for n_days, stop_features, stop_wait in columns:
            paths.append(self._path(self.jump(stop_features[:n_days], state[:n_days])))
            state = _state_after(paths[-1], stop_wait[:n_days])
        position = padded(torch.arange(int(is_stop.sum()), device=order.device), is_stop.T).T
        return torch.cat(paths)[position[order.argsort()][days.is_stop]]

    def _rates(self, paths: Tensor, now: Tensor, has_work: Tensor) -> Tensor:
        """Return the intensities a minute, by row, span of the wait and intent."""
        middles = (self.edge_minutes[:-1] + self.edge_minutes[1:]) / 2
        hidden = _interpolation(middles, paths.shape[1]) @ self.rate_of_state(paths)
        hidden = hidden + self.rate_of_clock(clock_features(now[:, None] + middles))
        rates = _MAX_RATE_A_MINUTE * (self.rate_head(hidden.relu_()) - _RATE_OFFSET).sigmoid()
        is_possible = has_work[:, None] | (torch.arange(N_INTENTS, device=now.device) != WORK)
        return rates * is_possible[:, None] + _MIN_RATE_A_MINUTE

    def _conditions(
        self, paths: Tensor, history: Tensor, now: Tensor, wait: Tensor, intent: Tensor
    ) -> Tensor:
        """Sum up what the flow knows of a visit: the state then, the stops before, its time and intent."""
        timing = [clock_features(now + wait), torch.log1p(wait[:, None]) / 2 - 2]
        known = [_state_after(paths, wait), history, *timing, self.intent_embedding(intent)]
        return self.conditioning(torch.cat(known, 1))

    def stages(self, training: Days, validation: Days) -> list[Stage]:
        """List its stages: likelihood, and then GAIL."""
        policy = [each for name, each in self.named_parameters() if not name.startswith("gail.")]
        optimiser = adam(policy, self.sizes.learning_rate, decay=1e-5)
        return [
            self.supervised_stage("likelihood", optimiser, 10.0, training, validation),
            self.gail.stage(self, adam(policy, self.sizes.policy_rate), training, validation),
        ]


def _interpolation(wait_minutes: Tensor, n_nodes: int) -> Tensor:
    """Return the weight of each of a path's nodes in the state after each wait."""
    position = (wait_minutes / DAY_MINUTES).sqrt()[:, None] * (n_nodes - 1)
    return (1 - (position - torch.arange(n_nodes, device=position.device)).abs()).clamp(min=0)


def _state_after(paths: Tensor, wait_minutes: Tensor) -> Tensor:
    return (_interpolation(wait_minutes, paths.shape[1])[..., None] * paths).sum(1)
