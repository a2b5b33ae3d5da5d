"""TrajEnhancer's generation step (GAMS 3.3): a day's plan from profile, pattern, anchors and candidates."""

import functools
import json
import zlib
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from mesa_tima.clock import DAWN_MINUTE, DAY_MINUTES, SLOT_MINUTES
from mesa_tima.days.gams.extractor import Pattern
from mesa_tima.days.gams.words import WORK_LABEL, clock, day_in_words, json_object, place_labels
from mesa_tima.days.planning.plans import outings, plan_days
from mesa_tima.llm import LLM, Narrowed, Prompt, Reply
from mesa_tima.observed.timed.trajectories import Trajectories
from mesa_tima.vocabulary import FIRST_CATEGORY, HOME, INTENTS, WORK

MAX_STOPS = 10
_RETRIES = 1
_EXAMPLES = 2
_INSTRUCTIONS = (
    "Plan the stops that a city resident makes away from home in one day, in order of time. Each is a time "
    "of arrival and one of their places. Answer in compact JSON: "
    '{"stops":[["HH:MM","place"],["HH:MM","place"]]}'
)
_MINUTE_OF = {clock(m): m for m in range(DAWN_MINUTE, DAWN_MINUTE + DAY_MINUTES, SLOT_MINUTES)}

# A day's stops in order: the minute of arrival, which goes on past midnight, and the place's label.
Day = list[tuple[int, str]]


class Brief(NamedTuple):
    """Holds what the planner is told of one profile.

    Attributes:
        profile: The profile in words.
        anchors: Its home and workplace in words.
        places: By the label of each candidate, its intent and its row of `city.pois` (-1 for work).
        pattern: Its fused pattern, if it has one.
        similar: The rows of its nearest templates.
    """

    profile: str
    anchors: str
    places: dict[str, tuple[int, int]]  # by label: the intent, and the row of city.pois or -1
    pattern: Pattern | None
    similar: Sequence[int]  # rows of the templates


class Request(NamedTuple):
    """Holds the prompt for one plan, with the number of stops that it asks for and its example days."""

    brief: Brief
    prompt: Prompt
    n_stops: int
    examples: list[Day]


class Outcome(NamedTuple):
    """Holds a finished plan, whether it was asked for twice, and whether it was still wrong then."""

    day: Day
    was_retried: bool
    was_repaired: bool


class _Plan(Reply):
    stops: Annotated[list[tuple[str, str]], Field(min_length=1)]


class Planner:
    """Asks a language model for days' plans, and checks them.

    Args:
        llm: The model that writes the plans.
        trajectories: The templates, whose days serve as examples.

    Attributes:
        real_days: A row for each of the templates' days, with `person`, `is_weekend` and `n_stops`.
    """

    def __init__(self, llm: LLM, trajectories: Trajectories) -> None:
        self.llm = llm
        stops = outings(trajectories)
        stops = stops.assign(label=place_labels(trajectories.venue_city, stops))
        self.real_days = stops.groupby("plan").agg(
            person=("person", "first"), is_weekend=("is_weekend", "first"), n_stops=("person", "size")
        )
        self._first = np.append(0, self.real_days["n_stops"].cumsum())
        self._stops = list(
            zip(*(stops[name].tolist() for name in ("minute", "intent", "label")), strict=True)
        )
        self._n_visits = np.bincount(stops["intent"], minlength=len(INTENTS))
        self._days_of = self.real_days.groupby(["person", "is_weekend"]).indices

    def real_day(self, number: int, brief: Brief) -> Day:
        """Retell a row of `real_days` with a brief's places: the same label, or one of its category."""
        day: dict[int, str] = {}
        for minute, intent, label in self._stops[self._first[number] : self._first[number + 1]]:
            alike = [name for name, (its_intent, _) in brief.places.items() if its_intent == intent]
            if alike:
                minute = _MINUTE_OF[clock(minute)]
                while minute in day:
                    minute += SLOT_MINUTES
                day[minute] = label if label in alike else alike[zlib.crc32(label.encode()) % len(alike)]
        return [stop for stop in day.items() if stop[0] < DAWN_MINUTE + DAY_MINUTES][:MAX_STOPS]

    def request(self, brief: Brief, day_name: str, is_weekend: bool, n_stops: int | None = None) -> Request:
        """Write the prompt for one of a profile's days.

        Without `n_stops`, the day is as long as a real one: small models do not know when to stop.
        """
        rng = np.random.default_rng(zlib.crc32(f"{brief.profile} {day_name}".encode()))
        theirs = [
            self._days_of.get((row, is_weekend)) for row in rng.permutation(np.array(brief.similar, int))
        ]
        numbers = [rng.choice(days) for days in theirs if days is not None][:_EXAMPLES]
        examples = list(filter(None, (self.real_day(number, brief) for number in numbers)))
        if n_stops is None:
            any_length = self.real_days["n_stops"].iloc[rng.integers(len(self.real_days))]
            n_stops = len(examples[0]) if examples else min(int(any_length), MAX_STOPS)
        by_intent: dict[int, list[str]] = {}
        for label, (intent, _) in brief.places.items():
            by_intent.setdefault(intent, []).append(label)
        lines = [f"Resident: {brief.profile}. {brief.anchors}"]
        if brief.pattern:
            lines.append(
                f"Pattern: {brief.pattern.traits} {brief.pattern.description} {brief.pattern.habits}"
            )
        # Small models favour what they read first, so the templates' commonest intents lead.
        listed = []
        for intent in sorted(by_intent, key=lambda intent: -self._n_visits[intent]):
            names = ", ".join(by_intent[intent])
            listed.append(names if intent == WORK else f"{names} ({INTENTS[intent]})")
        lines.append(f"Places: {'; '.join(listed)}.")
        lines += [
            f"A similar person's day: {day_in_words(*zip(*day, strict=True))}." for day in examples[::-1]
        ]
        lines.append(f"Plan their {day_name}, in {n_stops} stops.")
        return Request(brief, Prompt(_INSTRUCTIONS, "\n".join(lines)), n_stops, examples)

    def ask(self, requests: Sequence[Request]) -> list[Outcome]:
        """Ask for plans. A wrong one is asked for again with its fault, and then its sound stops are kept."""
        prompts, outcomes = [request.prompt for request in requests], {}
        pending = list(range(len(requests)))
        for attempt in range(_RETRIES + 1):
            schemas = [_schema(tuple(requests[i].brief.places), requests[i].n_stops) for i in pending]
            replies = self.llm.try_ask(
                [prompts[i] for i in pending], schemas, max_tokens=512, label="Planning days"
            )
            faulty = []
            for i, reply in zip(pending, replies, strict=True):
                day, fault = _checked(reply, requests[i].brief)
                outcomes[i] = Outcome(day, attempt > 0, bool(fault))
                if fault:
                    faulty.append(i)
                    prompts[i] = prompts[i]._replace(question=f"{prompts[i].question} Take care: {fault}.")
            pending = faulty
        return [outcomes[i] for i in range(len(requests))]

    def plan(self, briefs: list[Brief], n_plans: int) -> tuple[pd.DataFrame, dict[str, float]]:
        """Ask for `n_plans` plans for each brief.

        Returns:
            The table of `Planning.stops`, and the shares of plans that needed help or only repeat an example.
        """
        days = plan_days(n_plans)
        # Calls that run at once are of different profiles, so that each finds its brief already read.
        jobs = sorted(
            np.ndindex(len(briefs), n_plans), key=lambda job: (job[0] // self.llm.concurrency, job[1])
        )
        requests = [self.request(briefs[profile], *days[number]) for profile, number in jobs]
        outcomes = self.ask(requests)
        stops = [
            (
                profile,
                days[number][1],
                number,
                minute % DAY_MINUTES,
                *briefs[profile].places.get(label, (HOME, -1)),
            )
            for (profile, number), outcome in zip(jobs, outcomes, strict=True)
            for minute, label in outcome.day or [(DAWN_MINUTE, "")]
        ]
        return pd.DataFrame(stops, columns=["profile", "is_weekend", "plan", "minute", "intent", "place"]), {
            "plans": len(jobs),
            "retried_share": float(np.mean([outcome.was_retried for outcome in outcomes])),
            "repaired_share": float(np.mean([outcome.was_repaired for outcome in outcomes])),
            "empty_share": float(np.mean([not outcome.day for outcome in outcomes])),
            "copied_share": float(
                np.mean([o.day in r.examples for o, r in zip(outcomes, requests, strict=True)])
            ),
        }


def as_reply(day: Day) -> str:
    """Write a day in the JSON that the model is asked for."""
    stops = [(clock(minute), label) for minute, label in day]
    return json.dumps({"stops": stops}, ensure_ascii=False, separators=(",", ":"))


def brief_places(
    labels: NDArray[np.object_], categories: NDArray[np.integer], rows: Sequence[int], has_job: bool
) -> dict[str, tuple[int, int]]:
    """Make `Brief.places` from candidate `rows` of `city.pois`. Of those with one name, the first is kept."""
    places = {WORK_LABEL: (WORK, -1)} if has_job else {}
    for row in rows:
        places.setdefault(labels[row], (FIRST_CATEGORY + int(categories[row]), int(row)))
    return places


@functools.lru_cache(maxsize=256)
def _schema(labels: tuple[str, ...], n_stops: int) -> Narrowed[_Plan]:
    fields = [{"type": "string", "enum": list(allowed)} for allowed in (_MINUTE_OF, labels)]
    stop = {"type": "array", "prefixItems": fields, "minItems": 2, "maxItems": 2}
    return Narrowed(
        _Plan, json_object(stops={"type": "array", "items": stop, "minItems": n_stops, "maxItems": n_stops})
    )


def _checked(reply: _Plan | None, brief: Brief) -> tuple[Day, str]:
    """Return a reply's sound stops in order of time, and its fault in words, if it has one."""
    if reply is None:
        return [], "answer in the JSON form"
    day = [(_MINUTE_OF[at], to) for at, to in reply.stops if at in _MINUTE_OF and to in brief.places]
    fault = ""
    if len(day) < len(reply.stops):
        fault = "use only their places, and times in whole tens of minutes"
    elif any(later <= earlier for (earlier, _), (later, _) in pairwise(day)):
        fault = "each stop must be later than the one before"
    return sorted(dict(reversed(day)).items()), fault
