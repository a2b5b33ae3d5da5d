"""MoveSim's generator: self-attention over a day's slots, and gates from the relations between cells."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from mesa_tima.days.neural.grid import N_SLOTS, STAY, Grid, Slots
from mesa_tima.days.neural.layers import attend, mlp, padded
from mesa_tima.days.neural.sequences import N_INTENTS, Noise
from mesa_tima.days.neural.sizes import N_HEADS, MoveSimSizes
from mesa_tima.vocabulary import FIRST_CATEGORY, HOME, WORK

_TIME_WIDTH, _COUNTED_VISITS, _COUNTED_SLOTS = 16, 6, 12
_HEADS_BY_LAYER = (N_HEADS, 1)
_IMPOSSIBLE = -1e9


class SlotGenerator(nn.Module):
    """Decides for each half hour whether a person arrives somewhere, with what intent, and in which cell."""

    def __init__(self, sizes: MoveSimSizes, grid: Grid) -> None:
        super().__init__()
        width, n_cells = sizes.width, len(grid.centres)
        self.cell_embedding = nn.Embedding(n_cells, sizes.place_width)
        # Of the slot, the kind of day, the latest intent, the slots since it, and the visits so far.
        n_values = (N_SLOTS, 4, N_INTENTS + 1, _COUNTED_SLOTS + 1, _COUNTED_VISITS + 1)
        self.time_embeddings = nn.ModuleList(nn.Embedding(each, _TIME_WIDTH) for each in n_values)
        self.input = nn.Linear(sizes.place_width + _TIME_WIDTH, width)
        self.projections = nn.ModuleList(nn.Linear(width, 3 * width) for _ in _HEADS_BY_LAYER)
        self.mixers = nn.ModuleList(nn.Linear(width, width) for _ in _HEADS_BY_LAYER)
        self.action_head = mlp(width, width, N_INTENTS + 1)
        self.intent_embedding = nn.Embedding(N_INTENTS, width)
        self.cell_head = nn.Linear(width, n_cells)
        self.gates = nn.ModuleList(mlp(n_cells, width, n_cells) for _ in grid.relations)
        self.distance_decay = mlp(width, width, 3)
        with torch.no_grad():
            self.cell_embedding.weight *= 0.02
            for embedding in (*self.time_embeddings.parameters(), self.intent_embedding.weight):
                embedding *= 0.3
            self.cell_head.weight *= 0.1
            self.cell_head.bias.fill_(2)  # so that the ReLU after it lets every cell learn
            self.action_head.get_parameter("2.bias")[STAY] = 4

    def log_likelihoods(self, slots: Slots, grid: Grid) -> Tensor:
        """Return the log chance of each slot's action and cell, given the slots before it."""
        before = torch.cat([slots.home[:, None], slots.cell[:, :-1]], 1)
        hidden = self._embed(before, _situations(slots))
        for project, mix, n_heads in zip(self.projections, self.mixers, _HEADS_BY_LAYER, strict=True):
            query, key, value = project(hidden).relu().chunk(3, -1)
            hidden = hidden + mix(attend(query, key, value, n_heads))
        actions = self._action_logits(hidden, slots.kind[:, None], grid).log_softmax(-1)
        is_free = (slots.action >= FIRST_CATEGORY) & (slots.action != STAY)
        day, (cells, inverse) = is_free.nonzero()[:, 0], before[is_free].unique(return_inverse=True)
        anchors = torch.stack([before[is_free], slots.home[day], slots.work[day]], 1)
        gains = self._gains(grid.relations[:, cells])[inverse]
        logits = self._cell_logits(hidden[is_free], slots.action[is_free], anchors, gains, grid)
        of_cells = logits.log_softmax(-1).gather(1, slots.cell[is_free][:, None])[:, 0]
        return actions.gather(2, slots.action[..., None])[..., 0] + padded(of_cells, is_free)

    def complete(self, slots: Slots, n_given: Tensor, grid: Grid, noise: Noise) -> Slots:
        """Keep each day's first `n_given` slots, and draw the rest."""
        rows = torch.arange(len(n_given), device=n_given.device)
        slots, gains, cell = slots.take(rows), self._gains(grid.relations), slots.home
        # Each layer's keys and values so far, so that a slot costs no more than its own attention.
        memory = gains.new_zeros(len(self.mixers), 2, len(rows), N_SLOTS, self.input.out_features)
        for slot in range(N_SLOTS):
            so_far = slots._replace(action=slots.action[:, : slot + 1])
            hidden = self._embed(cell[:, None], [each[:, -1:] for each in _situations(so_far)])
            layers = zip(self.projections, self.mixers, _HEADS_BY_LAYER, memory, strict=True)
            for project, mix, n_heads, (keys, values) in layers:
                query, keys[:, slot, None], values[:, slot, None] = project(hidden).relu().chunk(3, -1)
                seen = keys[:, : slot + 1], values[:, : slot + 1]
                hidden = hidden + mix(attend(query, *seen, n_heads, is_causal=False))
            hidden, is_drawn = hidden[:, 0], slot >= n_given
            action = noise.choice(rows, self._action_logits(hidden, slots.kind, grid).softmax(-1))
            free = rows[is_drawn & (action >= FIRST_CATEGORY) & (action != STAY)]
            anchors = torch.stack([cell, slots.home, slots.work], 1)[free]
            logits = self._cell_logits(hidden[free], action[free], anchors, gains[cell[free]], grid)
            cell = slots.home.where(action == HOME, slots.work.where(action == WORK, cell))
            cell[free] = noise.choice(free, logits.softmax(-1))
            slots.action[:, slot] = action.where(is_drawn, slots.action[:, slot])
            slots.cell[:, slot] = cell = cell.where(is_drawn, slots.cell[:, slot])
        return slots

    def _embed(self, cell: Tensor, situations: list[Tensor]) -> Tensor:
        pairs = zip(self.time_embeddings, situations, strict=True)
        time = torch.stack([embed(values) for embed, values in pairs]).sum(0)
        return self.input(torch.cat([self.cell_embedding(cell), time], -1))

    def _action_logits(self, hidden: Tensor, kind: Tensor, grid: Grid) -> Tensor:
        is_seen = pad(grid.visits.any(1), (0, 1), value=True)
        can_do = (kind[..., None] >= 2) | (torch.arange(N_INTENTS + 1, device=kind.device) != WORK)
        return self.action_head(hidden).where(is_seen & can_do, _IMPOSSIBLE)

    def _gains(self, relations: Tensor) -> Tensor:
        """Return 1 plus the sum of the gates, given rows of each relation matrix."""
        gates = [normalize(gate(rows).sigmoid()) for gate, rows in zip(self.gates, relations, strict=True)]
        return 1 + torch.stack(gates).sum(0)

    def _cell_logits(
        self, hidden: Tensor, intent: Tensor, anchors: Tensor, gains: Tensor, grid: Grid
    ) -> Tensor:
        """Score every cell for each arrival. `anchors` holds its cell before, its home's and its work's."""
        hidden, visits = hidden + self.intent_embedding(intent), grid.visits[intent]
        # A few thousand days cannot teach the gates the map, so distance and popularity also count directly.
        remoteness = (2 * grid.distance_km[anchors]).log1p()
        direct = visits.to(hidden).log1p() / 2 - (self.distance_decay(hidden)[:, None] @ remoteness)[:, 0]
        return (self.cell_head(hidden).relu() * gains + direct).where(visits > 0, _IMPOSSIBLE)


def _situations(slots: Slots) -> list[Tensor]:
    """Describe each slot by what is known as it begins, in the order of the time embeddings."""
    earlier = pad(slots.action[:, :-1], (1, 0), value=STAY)
    slot = torch.arange(earlier.shape[1], device=earlier.device).expand_as(earlier)
    latest = (slot * (earlier != STAY)).cummax(1).values
    n_visits = (earlier != STAY).cumsum(1).clamp(max=_COUNTED_VISITS)
    since = (slot - latest).clamp(max=_COUNTED_SLOTS)
    return [slot, slots.kind[:, None].expand_as(slot), earlier.gather(1, latest), since, n_visits]
