"""MoveSim's view of a day: 48 half hours, each in one square cell, with the relations between cells."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from mesa_tima.clock import DAY_MINUTES
from mesa_tima.days.neural.layers import padded
from mesa_tima.days.neural.sequences import N_INTENTS, Days, Noise, following, previous
from mesa_tima.errors import TimaError
from mesa_tima.vocabulary import FIRST_CATEGORY, HOME, WORK

N_SLOTS, HALF_HOUR = 48, 30
STAY = N_INTENTS  # the action of a slot without an arrival. The others are intents.
MAX_CELLS = 2000


class Slots(NamedTuple):
    """A batch of days, in slots.

    Attributes:
        action: By day and slot, the intent of its arrival, or `STAY`.
        cell: By day and slot, the cell at its end.
        home: Each day's home cell.
        work: Its work cell, or else its home cell.
        kind: 0 on a weekday and 1 at the weekend, plus 2 if its person has a workplace.
    """

    action: Tensor
    cell: Tensor
    home: Tensor
    work: Tensor
    kind: Tensor

    def take(self, rows: Tensor) -> Slots:
        """Copy some of the days."""
        return Slots(*(values[rows] for values in self))


class Grid(nn.Module):
    """Turns days into slots and back. Its cells are those in which any of the days has a stop.

    Attributes:
        centres: Each cell's centre, in km.
        distance_km: The distances between cells.
        relations: Three matrices between cells: transitions in the training days, nearness, and how alike
            their mixes of intents are.
        visits: The number of visits by intent and cell.
    """

    centres: Tensor
    distance_km: Tensor
    relations: Tensor
    visits: Tensor
    visited_xy: Tensor
    short_waits: Tensor

    def __init__(self, cell_km: float, training: Days, validation: Days) -> None:
        super().__init__()
        both = training, validation
        xy = torch.cat([days.xy[days.is_stop] for days in both])
        intent = torch.cat([days.intent[days.is_stop] for days in both])
        squares, cell = (xy / cell_km).floor().unique(dim=0, return_inverse=True)
        if (n_cells := len(squares)) > MAX_CELLS:
            raise TimaError(
                f"The trajectories cover {n_cells:,} cells of {cell_km:g} km, and MoveSim's matrices hold at "
                f"most {MAX_CELLS:,}. Use larger cells, as with --set 'network={{cell_km={2 * cell_km:g}}}'."
            )
        self._keep(centres=(squares + 0.5) * cell_km)
        group = intent * n_cells + cell
        visits = group.bincount(minlength=N_INTENTS * n_cells).reshape(N_INTENTS, n_cells)
        distance_km = (self.centres[:, None] - self.centres).norm(dim=-1)
        mix = normalize(visits.T.float())
        stops, slots = self._cells_of_stops(training), _slot_numbers(training)
        pairs = (stops * n_cells + following(stops))[training.goes_on]
        transitions = pairs.bincount(minlength=n_cells**2).reshape(n_cells, n_cells).log1p()
        relations = [transitions, cell_km / (cell_km + distance_km), mix @ mix.T]
        is_soon = (slots - previous(slots) == 1) & training.is_visit & (training.stop_number > 1)
        waits = (training.minute - previous(training.minute))[is_soon]
        self._keep(
            visits=visits,
            distance_km=distance_km,
            relations=torch.stack([normalize(each) for each in relations]),
            visited_xy=xy[group.argsort(stable=True)],
            short_waits=torch.cat([waits, waits.new_tensor([HALF_HOUR])]).sort().values,
        )

    def _keep(self, **tables: Tensor) -> None:
        """Keep tables that follow the module to its device. They are not stored, since the days give them."""
        for name, table in tables.items():
            self.register_buffer(name, table, persistent=False)

    def cells_of(self, xy: Tensor) -> Tensor:
        """Find the nearest cell to each position."""
        nearest = [
            torch.cdist(part, self.centres, compute_mode="donot_use_mm_for_euclid_dist").argmin(1)
            for part in xy.flatten(0, -2).split(4096)
        ]
        return torch.cat(nearest).reshape(xy.shape[:-1])

    def _cells_of_stops(self, days: Days) -> Tensor:
        return padded(self.cells_of(days.xy[days.is_stop]), days.is_stop)

    def to_slots(self, days: Days) -> Slots:
        """Put each visit into its half hour or, if that is taken, into the next free one."""
        day, stop = days.is_visit.nonzero(as_tuple=True)
        action = torch.full((len(days), N_SLOTS), STAY, device=day.device)
        action[day, _slot_numbers(days)[day, stop]] = days.intent[day, stop]
        cells = self._cells_of_stops(days)
        cell = cells.gather(1, (action != STAY).cumsum(1))
        kind = (days.weekday >= 5) + 2 * days.has_work
        return Slots(action, cell, cells[:, 0], self.cells_of(days.work_xy), kind)

    def to_days(self, slots: Slots, starts: Days, noise: Noise) -> Days:
        """Give each arrival a minute, and a point at which the real days have its intent in its cell.

        One in the slot after another follows it by a wait drawn from those of such real visits.
        """
        is_arrival = slots.action != STAY
        days = replace(starts.with_room(0).with_room(N_SLOTS), n_visits=is_arrival.sum(1))[:]
        slot_of_stop = torch.zeros_like(days.intent)
        slot_of_stop[days.is_visit] = is_arrival.nonzero()[:, 1]
        counts = self.visits.flatten()
        firsts = counts.cumsum(0) - counts
        for stop in range(1, days.minute.shape[1]):
            rows = days.rows[days.n_visits >= stop]
            slot, before = slot_of_stop[rows, stop], days.minute[rows, stop - 1]
            when, where = noise.uniform(rows, 2).unbind(1)
            soon = before + self.short_waits[(when * len(self.short_waits)).long()]
            is_soon = (slot - slot_of_stop[rows, stop - 1] == 1) & (stop > 1)
            minute = soon.where(is_soon, (slot + when) * HALF_HOUR)
            days.minute[rows, stop] = minute.maximum(before).clamp(max=DAY_MINUTES - 1)
            days.intent[rows, stop] = intent = slots.action[rows, slot]
            group = intent * len(self.centres) + slots.cell[rows, slot]
            drawn = (firsts[group] + (where * counts[group]).long()).where(intent >= FIRST_CATEGORY, 0)
            xy = days.work_xy[rows].where(intent[:, None] == WORK, self.visited_xy[drawn])
            days.xy[rows, stop] = days.xy[rows, 0].where(intent[:, None] == HOME, xy)
        return days


def _slot_numbers(days: Days) -> Tensor:
    """Give each visit a slot of its own: its half hour, or a later one, or near midnight an earlier one."""
    number = days.stop_number
    lead = (days.minute.long() // HALF_HOUR - number).where(number > 0, -1).cummax(1).values
    return number + lead.minimum(N_SLOTS - 1 - days.n_visits[:, None])
