"""Days as tensors, which is all that the networks know of a city and its people."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import one_hot, pad

from mesa_tima.clock import DAY_MINUTES
from mesa_tima.engine.streams import as_uniform, branch
from mesa_tima.vocabulary import HOME, INTENTS

MAX_VISITS = 48
N_INTENTS = len(INTENTS)
N_CLOCK_FEATURES, N_TIME_FEATURES, N_PLACE_FEATURES = 7, 15, 11
_COUNTED_VISITS = 4
# With these, the squashed steps in a city are roughly standard normal, which flows and diffusions start from.
_SHORT_STEP_KM, _LOG_STEP_UNIT = 0.1, 2
_SMALLEST_CHANCE = 1e-7  # which 32 bits still tell from 0 and 1


@dataclass(frozen=True)
class Days:
    """Holds a batch of days. A day's stop 0 is home at midnight, and its visits follow, then padding.

    Attributes:
        minute: The minute of the day of each arrival, by day and stop.
        intent: Its code in `INTENTS`, or -1 if the network gives none.
        xy: Its position, in km east and north of the city's centre.
        n_visits: Each day's number of visits.
        weekday: Its day of the week, from 0 for Monday.
        has_work: Whether its person has a workplace.
        work_xy: The position of that workplace, or else of home.
    """

    minute: Tensor
    intent: Tensor
    xy: Tensor
    n_visits: Tensor
    weekday: Tensor
    has_work: Tensor
    work_xy: Tensor

    @classmethod
    def starting(cls, home_xy: Tensor, work_xy: Tensor, has_work: Tensor, weekday: Tensor) -> Self:
        """Make days that have no visit yet."""
        minute, intent = home_xy.new_zeros(len(home_xy), 1), torch.full_like(weekday, HOME)[:, None]
        return cls(minute, intent, home_xy[:, None], torch.zeros_like(weekday), weekday, has_work, work_xy)

    def __len__(self) -> int:
        return len(self.n_visits)

    def __getitem__(self, rows: Tensor | slice) -> Self:
        taken = type(self)(**{name: values[rows] for name, values in vars(self).items()})
        return taken.with_room(int(taken.n_visits.max()))

    @property
    def rows(self) -> Tensor:
        """The days' numbers, from 0."""
        return torch.arange(len(self), device=self.minute.device)

    @property
    def stop_number(self) -> Tensor:
        """Each stop's number within its day."""
        return torch.arange(self.minute.shape[1], device=self.minute.device).expand_as(self.minute)

    @property
    def is_stop(self) -> Tensor:
        """Which entries are the start or a visit, and not padding."""
        return self.stop_number <= self.n_visits[:, None]

    @property
    def is_visit(self) -> Tensor:
        """Which entries are visits."""
        return self.is_stop & (self.stop_number > 0)

    @property
    def goes_on(self) -> Tensor:
        """Which stops are followed by a visit."""
        return self.stop_number < self.n_visits[:, None]

    def with_room(self, n_visits: int) -> Self:
        """Copy the days, cut or padded to hold `n_visits` visits."""
        more = n_visits + 1 - self.minute.shape[1]
        return replace(
            self,
            minute=pad(self.minute, (0, more)),
            intent=pad(self.intent, (0, more)),
            xy=pad(self.xy, (0, 0, 0, more)),
            n_visits=self.n_visits.clamp(max=n_visits),
        )

    def to(self, device: torch.device, dtype: torch.dtype = torch.float32) -> Self:
        """Move the days to a device, with their real numbers as `dtype`."""
        moved = {name: values.to(device) for name, values in vars(self).items()}
        return type(self)(**moved | {name: moved[name].to(dtype) for name in ("minute", "xy", "work_xy")})

    def sample(self, n_days: int) -> Self:
        """Draw days at random, with replacement."""
        return self[torch.randint(len(self), (n_days,), device=self.minute.device)]

    def batches(self, n_days: int) -> Iterator[Self]:
        """Yield all the days in random batches of at most `n_days`, whose sizes are about equal."""
        order = torch.randperm(len(self), device=self.minute.device)
        return (self[rows] for rows in order.tensor_split(-(-len(self) // n_days)))


class Noise:
    """Gives each day random numbers of its own, so that its batch cannot change it.

    Args:
        keys: The key of each day's stream.
        like: A tensor whose device and type the numbers take.
    """

    def __init__(self, keys: NDArray[np.uint64], like: Tensor) -> None:
        self._keys, self._like = keys.copy(), like

    @classmethod
    def fresh(cls, days: Days) -> Self:
        """Start a stream for each of the days from torch's own generator."""
        return cls(torch.randint(2**62, (len(days),)).numpy().astype(np.uint64), days.minute)

    def uniform(self, rows: Tensor, n_numbers: int) -> Tensor:
        """Draw the next `n_numbers` between 0 and 1 for each of these days."""
        chosen = rows.cpu().numpy()
        children = branch(self._keys[chosen, None], np.arange(n_numbers + 1, dtype=np.uint64))
        self._keys[chosen] = children[:, 0]
        numbers = torch.from_numpy(as_uniform(children[:, 1:])).to(self._like)
        return numbers.clamp(_SMALLEST_CHANCE, 1 - _SMALLEST_CHANCE)

    def normal(self, rows: Tensor, n_numbers: int) -> Tensor:
        """Draw the next `n_numbers` standard normal numbers for each of these days."""
        return torch.special.ndtri(self.uniform(rows, n_numbers))

    def choice(self, rows: Tensor, weights: Tensor) -> Tensor:
        """Draw a column for each of these days, in proportion to its row of `weights`."""
        totals = weights.cumsum(1)
        return (totals < self.uniform(rows, 1) * totals[:, -1:]).sum(1)


def grow(starts: Days, next_visit: Callable[[Days, Tensor], tuple[Tensor, Tensor, Tensor]]) -> Days:
    """Add visits to days until each has passed midnight or has `MAX_VISITS`.

    Args:
        starts: Days of which only the start is used.
        next_visit: Given the unfinished days and their rows, draws each next minute, intent and position.
    """
    days, rows = starts.with_room(0).with_room(MAX_VISITS), starts.rows
    for stop in range(1, MAX_VISITS + 1):
        minute, intent, xy = next_visit(days[rows], rows)
        is_today = minute < DAY_MINUTES
        if not len(rows := rows[is_today]):
            break
        days.minute[rows, stop], days.intent[rows, stop] = minute[is_today], intent[is_today]
        days.xy[rows, stop], days.n_visits[rows] = xy[is_today], stop
    return days[:]


def previous(values: Tensor) -> Tensor:
    """Return, for each stop, the value at the stop before. The first has its own."""
    return torch.cat([values[:, :1], values[:, :-1]], 1)


def following(values: Tensor) -> Tensor:
    """Return, for each stop, the value at the stop after. The last has its own."""
    return torch.cat([values[:, 1:], values[:, -1:]], 1)


def squash(step_km: Tensor) -> Tensor:
    """Put steps' lengths on a log scale and keep their directions, so that a walk shows beside a commute."""
    length = step_km.norm(dim=-1, keepdim=True).clamp(min=1e-6)
    return step_km / length * torch.log1p(length / _SHORT_STEP_KM) / _LOG_STEP_UNIT


def stretch(squashed: Tensor) -> Tensor:
    """Undo `squash`, giving steps in km."""
    length = squashed.norm(dim=-1, keepdim=True).clamp(min=1e-6)
    return squashed / length * torch.expm1(length.clamp(max=6) * _LOG_STEP_UNIT) * _SHORT_STEP_KM


def clock_features(minute: Tensor) -> Tensor:
    """Describe minutes of the day by three harmonics, and the share of the day that has passed."""
    share = minute[..., None] / DAY_MINUTES
    angles = 2 * torch.pi * share * torch.arange(1, 4, device=minute.device)
    return torch.cat([angles.sin(), angles.cos(), 2 * share - 1], -1)


def time_features(days: Days) -> Tensor:
    """Describe each stop's time, from its day so far: the clock, the wait, its number and the kind of day."""
    wait = ((days.minute - previous(days.minute)).clamp(min=0) / DAY_MINUTES) ** (1 / 3)
    kind = torch.stack([days.weekday >= 5, days.has_work], 1)[:, None].expand(-1, wait.shape[1], -1)
    number = one_hot(days.stop_number.clamp(max=_COUNTED_VISITS), _COUNTED_VISITS + 1)
    return torch.cat([clock_features(days.minute), 3 * wait[..., None], kind, number], -1)


def place_features(days: Days, spread_km: float) -> Tensor:
    """Describe each stop's position: in the city, and from home, work and the stop before."""
    to_work = (days.work_xy[:, None] - days.xy) * days.has_work[:, None, None]
    steps = squash(torch.stack([days.xy[:, :1] - days.xy, to_work, previous(days.xy) - days.xy], 2))
    return torch.cat([days.xy / spread_km, steps.flatten(2), steps.norm(dim=-1)], -1)


def mismatch(generated: Days, real: Days) -> float:
    """Return the mean Jensen-Shannon divergence of two sets of days, in nats.

    It is over the visits' hours, intents, waits and step lengths, and the days' numbers of visits.
    """
    divergences = []
    for pair in zip(_bins(generated), _bins(real), strict=True):
        counts = torch.stack([each.long().bincount(minlength=MAX_VISITS + 1) for each in pair])
        shares = counts / counts.sum(1, keepdim=True).clamp(min=1)
        divergences.append(torch.special.entr(shares.mean(0)).sum() - torch.special.entr(shares).sum() / 2)
    return float(torch.stack(divergences).mean())


def _bins(days: Days) -> list[Tensor]:
    wait_minutes = (days.minute - previous(days.minute)).clamp(min=0)
    step_km = (days.xy - previous(days.xy)).norm(dim=-1)
    of_visits = [days.minute / 120, days.intent, wait_minutes.sqrt() / 4, 2 * (2 * step_km).log1p()]
    return [days.n_visits, *(each[days.is_visit] for each in of_visits)]
