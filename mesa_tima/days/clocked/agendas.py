"""Runs the compiled day loop for a model's residents, and answers its requests for new places."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.days.clocked.allowances import activity_shares, capacities, choices
from mesa_tima.days.clocked.destinations import destinations, supply
from mesa_tima.days.clocked.residents import FOLLOWER_YEARS, arrange_households, fixed_numbers, new_agendas
from mesa_tima.engine.choices import draw_in_pools
from mesa_tima.engine.days.log import NEVER
from mesa_tima.engine.days.loop import ROOM_FOR_STAYS, advance, reconsider
from mesa_tima.engine.days.outings import Memory, list_hosts, offer_new_places
from mesa_tima.engine.days.plans import DRAWING, FROM_HOME, REDRAWING, Diaries, Today
from mesa_tima.engine.masses import Masses, weigh
from mesa_tima.engine.state import FREE, REMOVED, Rules
from mesa_tima.population import Population, day_points
from mesa_tima.scenarios import Conditions
from mesa_tima.simulation.behaviour import Behaviour
from mesa_tima.simulation.crowd import BY_SCENARIO, with_room
from mesa_tima.simulation.stay_log import StayLog
from mesa_tima.vocabulary import CATEGORIES, SCHOOL, VISIT, WORK

# Residents are advanced in blocks whose records stay in the processor's cache.
_BLOCK_ROWS = 1024


class _Sampling(NamedTuple):
    """The pull of every point for one kind of draw, as it is and as the sampler takes it."""

    mass: Floats
    masses: Masses


class Agendas(StayLog):
    """Takes residents through their diaries, and stores their stays.

    A change of behaviour, conditions, closures or statuses takes effect when the residents next move.

    Args:
        city: Where they live.
        population: The residents, with their homes, workplaces and schools.
        diaries: The days that they may live.
        seed: The run's seed.
        n_stays: How many stays of each to make room for.
    """

    def __init__(self, city: City, population: Population, diaries: Diaries, seed: int, n_stays: int) -> None:
        super().__init__(city, population.residents, population.keys, n_stays, population.home)
        n = len(self.population)
        self._people, self._diaries = population, diaries
        self._agendas = new_agendas(city, population, seed)
        self._needs_arranging = True
        self._destinations = destinations(city, population.households)
        self._n_visits, self._pools = np.zeros_like(self.state.known), np.zeros(n, np.intp)
        self._category_closed_by = np.zeros(len(CATEGORIES), np.uint8)
        self._is_idle = np.zeros(n, bool)  # whether their agent skipped its latest step
        self._slot_start = 0
        self._memory = self._gather_memory()
        self._today: Today | None = None
        self._sampling: dict[int, _Sampling] = {}

    @property
    def n_bytes(self) -> int:
        """The memory that its arrays and results hold."""
        return super().n_bytes + self._agendas.nbytes + self._n_visits.nbytes

    # Changes

    def follow(self, behaviour: Behaviour) -> None:
        """Choose places by this behaviour from now on.

        Its `mass` and `affinity_class` are by zone, and its `pool_weight` is a factor on how often each
        category's outings happen.
        """
        self.behaviour = behaviour
        self.state.behaviour[:] = behaviour.group
        zone, affinity = self._destinations.zone, np.array(behaviour.affinity, float, order="C")
        band_factor = np.array(behaviour.band_factor, float)
        # The sampler reads neither the first four, nor `is_open` and `return_home`.
        self._rules = Rules(
            exploration=np.array(behaviour.exploration, float, order="C"),
            known_per_column=behaviour.known_per_column,
            pool_weight=np.ones((1, 1)),
            opportunity=np.ones((1, 1)),
            alpha=behaviour.parameters["alpha"].to_numpy(float, copy=True),
            affinity=affinity / affinity.max(axis=1, keepdims=True),
            affinity_class=np.asarray(behaviour.affinity_class, np.uint8)[zone],
            band_edges_km=np.array(behaviour.band_edges_km, float),
            band_factor=band_factor / band_factor.max(),
            is_open=self.is_open,
            any_closed=False,
            has_memory=True,
            return_home=False,
            must_move=True,
        )
        has_hosts = np.diff(self._destinations.first_host) > 0
        self._mass = supply(self.city).mass * np.broadcast_to(behaviour.mass, len(has_hosts))[zone]
        self._mass[len(self.is_open) : len(self.is_open) + len(has_hosts)] *= has_hosts
        self._today, self._sampling = None, {}

    def set_conditions(self, conditions: Conditions | None) -> None:
        """Follow a scenario's conditions from now on, or none."""
        super().set_conditions(conditions)
        self._today = None

    def set_closed(self, places: Any, reasons: int, is_closed: bool) -> None:
        """Add or lift reasons, such as BY_USER, for rows of `city.pois` to be closed."""
        super().set_closed(places, reasons, is_closed)
        self._today = None

    def set_categories_closed(self, categories: Any, reasons: int, is_closed: bool) -> None:
        """Add or lift reasons for the schools, work sites and outings outside `city.pois` to be closed."""
        is_named = np.isin(CATEGORIES, categories)
        self._category_closed_by[is_named] &= ~np.uint8(reasons)
        self._category_closed_by[is_named] |= np.uint8(reasons * is_closed)
        self._today = None

    def set_status(self, rows: Any, status: int) -> None:
        """Make residents FREE, KEPT_HOME or REMOVED. Another adult takes over a removed one's children."""
        super().set_status(rows, status)
        self._needs_arranging |= status == REMOVED
        self._today = None

    def set_idle(self, is_idle: NDArray[np.bool_]) -> None:
        """Keep exactly these residents at home for having skipped their agents' steps."""
        if (is_idle != self._is_idle).any():
            self._is_idle, self._today = is_idle, None

    def _reconsider(self) -> Today:
        """Work out what is allowed now, and have everyone decide on their next move again."""
        agendas, conditions, status = self._agendas, self.conditions, self.state.status
        if self._needs_arranging:
            arrange_households(agendas, self.city, self._people, status != REMOVED)
            self._needs_arranging = False
        capacity, unlisted_capacity = capacities(
            self.city, self.is_open, self._closed_categories(), conditions
        )
        group, share = activity_shares(self.behaviour, conditions, len(agendas))
        is_held = (status != FREE) | self._is_idle
        agendas["group"], agendas["is_held"] = group, is_held
        agendas["is_held"][agendas["carer"][is_held & agendas["is_follower"]]] = True
        at_points = np.append(capacity, 0)  # NOWHERE admits nobody
        agendas["school_share"] = share[group, SCHOOL] * at_points[agendas["school"]] * ~is_held
        agendas["work_share"] = share[group, WORK] * (at_points[agendas["work"]] > 0)
        # A small child whose household has no adult, as in group quarters, goes nowhere but to day care.
        is_small = self.population["age_years"].to_numpy() < FOLLOWER_YEARS
        agendas["group"][is_small & ~agendas["is_follower"]] = len(share)
        share = np.vstack([share, np.zeros(share.shape[1])])
        agendas["homing_exponent"] = 0
        if conditions is not None:
            alpha = self._rules.alpha[self.state.behaviour]
            agendas["homing_exponent"] = alpha - alpha / conditions.alpha_factor[conditions.group]
            at_home = fixed_numbers(self.state.key, FROM_HOME) < conditions.work_from_home[conditions.group]
            agendas["work_share"][at_home] = 0

        # To outings, a work site is only a spot among its zone's jobs, whatever happens to its staff.
        capacity[day_points(self.city)["role"] == "work"] = 1
        offered, mass = supply(self.city), self._mass_for(DRAWING, capacity)
        points = np.flatnonzero(offered.serves)
        n_choices, replaced_share = choices(offered.is_served(points), mass[points], capacity[points] > 0)
        rules = self._rules
        today = Today(
            share,
            rules.exploration,
            rules.known_per_column,
            capacity,
            unlisted_capacity,
            np.asarray(n_choices, np.int64),
            replaced_share,
        )
        self._sampling = {
            phase: each
            for phase, each in self._sampling.items()
            if np.array_equal(each.mass, self._mass_for(phase, capacity))
        }
        if (agendas["day"] >= 0).any():  # or else nobody has decided anything yet
            reconsider(self._diaries, self._destinations, today, self.log, agendas, self._slot_start)
        self.leave_minute[:] = np.where(agendas["is_follower"] | (status == REMOVED), NEVER, self._slot_start)
        return today

    def _closed_categories(self) -> NDArray[np.bool_]:
        """Tell which categories were closed by name, or place by place outside a scenario."""
        category = self.city.pois["category"].array.codes
        n_places = np.bincount(category, minlength=len(CATEGORIES))
        n_closed = np.bincount(category[self.is_closed_by(255 - BY_SCENARIO)], minlength=len(CATEGORIES))
        return (self._category_closed_by > 0) | (n_closed == n_places) & (n_places > 0)

    def _mass_for(self, phase: int, capacity: NDArray[np.float32]) -> Floats:
        """Return the points' pull on first choices, which ignore old places' closures, or second ones."""
        if phase == REDRAWING:
            return self._mass * (capacity > 0)
        mass, new = self._mass.copy(), supply(self.city).new_places
        mass[new] *= capacity[new] > 0
        return mass

    # Moving

    def open_slot(self, end_minute: int) -> None:
        """Let time pass to `end_minute`. Nobody moves until `advance` is called for them."""
        self._slot_start = self.minute
        self._set_minute(end_minute)

    def advance(self, row: int | None = None) -> None:
        """Make the moves that are due in the open stretch of time, of one resident or of all."""
        if self._today is None:
            self._today = self._reconsider()
        if row is None:
            rows = np.flatnonzero(self.leave_minute < self.minute)
        elif self.leave_minute[row] < self.minute:
            rows = np.array([row])
        else:
            return
        self._advance(self._today, rows)
        self._forget_views()

    def _advance(self, today: Today, queue: Rows) -> None:
        """Alternate the day loop and the sampler, refilling the block from the queue as residents finish."""
        rows, drawn = queue[:0], np.zeros(min(len(queue), _BLOCK_ROWS), np.intp)
        while len(rows) or len(queue):
            n_free = _BLOCK_ROWS - len(rows)
            rows, queue = np.concatenate([rows, queue[:n_free]]), queue[n_free:]
            tables = self._diaries, self._destinations, today, self._memory, self.log, self._agendas
            n_waiting, n_redrawing, is_full = advance(
                *tables, self.leave_minute, rows, drawn, self._slot_start, self.minute
            )
            rows = rows[:n_waiting]
            if is_full:
                self._make_room()
            if is_full or n_redrawing:
                phases = self._agendas["phase"][rows]
                for phase in (DRAWING, REDRAWING):
                    drawn[:n_waiting][phases == phase] = self._draw(today, phase, rows[phases == phase])
            elif n_waiting:
                drawn[:n_waiting] = self._draw(today, DRAWING, rows)

    def _draw(self, today: Today, phase: int, rows: Rows) -> Rows:
        """Draw a place that each resident does not know, from the pool that they asked for."""
        offered = supply(self.city)
        if phase not in self._sampling:
            mass = self._mass_for(phase, today.capacity)
            indexed = mass.copy()
            indexed[offered.new_places] = 0
            self._sampling[phase] = _Sampling(mass, weigh(offered.forest, indexed))
        (mass, masses), pools, drawn = self._sampling[phase], self._pools[rows], np.empty_like(rows)
        draw_in_pools(offered.forest, masses, self._rules, self.state, self._streams, rows, pools, drawn)
        if len(new := offered.new_places):
            requests = rows, pools, self._streams[rows], drawn
            offer_new_places(
                offered.forest, self._rules, self.state, mass, new, offered.pools_of(new), requests
            )
        return drawn

    def _make_room(self) -> None:
        self._make_room_for_stays(ROOM_FOR_STAYS)
        self.state = with_room(self.state, 0, self.state.n_known.max())
        if n_more := self.state.known.shape[1] - self._n_visits.shape[1]:
            self._n_visits = np.pad(self._n_visits, ((0, 0), (0, n_more)))
        self._memory = self._gather_memory()

    def _gather_memory(self) -> Memory:
        state = self.state
        return Memory(
            state.behaviour,
            state.n_known,
            state.known,
            state.action,
            self._n_visits,
            self._pools,
            self._streams,
        )

    # Results

    def _hosts(self, n_stays: Rows, intents: NDArray[np.int8], zones: Rows) -> pd.arrays.IntegerArray:
        is_visit = intents == VISIT
        visits, hosts = np.flatnonzero(is_visit), np.zeros(len(intents), np.int32)
        rows = np.arange(len(n_stays), dtype=np.int32).repeat(n_stays)[visits]
        visited = np.empty(len(visits), np.int32)
        list_hosts(self._destinations, self._agendas, rows, zones[visits].astype(np.int32), visited)
        hosts[visits] = visited
        return pd.arrays.IntegerArray(hosts, ~is_visit)
