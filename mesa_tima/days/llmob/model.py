"""LLMob (Wang et al. 2024): a day from a self-consistent pattern and a motivation recalled from the past."""

from functools import cache
from itertools import islice
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field, create_model

from mesa_tima.city import City
from mesa_tima.days.llmob.histories import LATEST, Dates, date_features, fit_retrieval, summarise
from mesa_tima.days.planning.activity_model import (
    ACTIVITIES,
    LEGEND,
    Activity,
    ActivityModel,
    Day,
    by_the_hour,
    real_days,
)
from mesa_tima.days.planning.planned_model import Planning
from mesa_tima.days.planning.profiles import nearest
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath
from mesa_tima.llm import LLM, Prompt, Reply, Sentence

ROLES = (
    "office worker",
    "student",
    "shop or restaurant worker",
    "teacher",
    "freelancer",
    "nurse",
    "tradesperson",
    "homemaker",
    "retiree",
    "visitor",
)
_TEMPERATURE = 0.6
_DAYS_PER_ROLE, _DAYS_PER_CALL = 3, 12
_MAX_STOPS = 16
_RATED_STOPS = 6

_ROLE = 'From a city resident\'s travel habits, guess their occupation. Answer in compact JSON: "role".'
_PATTERN = (
    "You get a city resident's travel habits and their role. In one short sentence, tell when they go where, "
    'and why. Answer in compact JSON: "routine".'
)
_RATING = (
    "You get numbered days, then a person's routine. Rate each day in turn, from 1 (unlike the routine) to "
    '10 (just like it). Answer in compact JSON on one line, under "ratings".'
)
_MOTIVATION = (
    "You get a city resident's routine and one of their days. In ten words at most, tell what they wanted "
    'from that day. Answer in compact JSON: "motive".'
)
_PLAN = (
    f"{LEGEND}\nPlan a city resident's day from their routine and today's motive. List each stop in order, "
    "as the hour of arrival on the 24-hour clock and an activity. Answer in compact JSON on one line: "
    '{"plan":[[hour,"activity"],[hour,"activity"]]}'
)


class _Role(Reply):
    role: Annotated[str, Field(min_length=1, max_length=30)]


class _Pattern(Reply):
    routine: Sentence


class _Motivation(Reply):
    motive: Sentence


@cache
def _ratings_schema(n_days: int) -> Any:
    ratings = Annotated[list[Annotated[int, Field(ge=1, le=10)]], Field(min_length=n_days, max_length=n_days)]
    return create_model("Ratings", __base__=Reply, ratings=ratings)


@cache
def _plan_schema(options: tuple[Activity, ...], max_stops: int) -> Any:
    option: Any = Literal[options]
    stops = list[tuple[Annotated[int, Field(ge=0, le=23)], option]]
    return create_model(
        "Plan", __base__=Reply, plan=Annotated[stops, Field(min_length=1, max_length=max_stops)]
    )


class _History(NamedTuple):
    """Holds the past of one template."""

    summary: str
    dates: Dates
    days: list[Day]
    rated: list[tuple[Day, float]]  # own days with the weight 1, and other people's with -1


class LLMob(ActivityModel):
    """Lends each profile the past of the most similar template, from which a language model plans its days.

    Args:
        city: A `City`, the path of a saved one, or "example".
        trajectories: The template people's days, or their file.
        n_patterns: The candidate routines, from 1 to 11: one for an inferred role, and the rest for stock
            roles. Each stock role adds three of the template's days, and three of others', to those rated.
        motivation: Whether a day's motive comes from the past day that a "learned" score picks, or from the
            latest ("evolving").
        **kwargs: The arguments of `PromptedModel`, such as `llm`.
    """

    label, registered_as = "LLMob", "llmob"

    def __init__(
        self,
        city: City | StrPath,
        trajectories: Any,
        *,
        n_patterns: int = 11,
        motivation: Literal["learned", "evolving"] = "learned",
        **kwargs: Any,
    ) -> None:
        if n_patterns not in range(1, len(ROLES) + 2):
            raise TimaError(f"n_patterns must be from 1 to {len(ROLES) + 1}, not {n_patterns!r}.")
        if motivation not in ("learned", "evolving"):
            raise TimaError(f'motivation must be "learned" or "evolving", not {motivation!r}.')
        self.n_patterns, self.motivation = int(n_patterns), motivation
        super().__init__(city, trajectories, **kwargs)

    def plan(self, profiles: pd.DataFrame) -> Planning:
        """Find each borrowed template's best routine, then ask for a motive and a plan for each day."""
        llm, days = self.llm.at(_TEMPERATURE), real_days(self.trajectories.visits)
        people, borrowed = np.unique(nearest(profiles, self.trajectories, 1)[:, 0], return_inverse=True)
        histories = [self._history(person, days) for person in people]
        patterns = self._best_patterns(histories, self._candidate_patterns(llm, histories))
        weights = fit_retrieval(days) if self.motivation == "learned" else LATEST
        jobs = [
            (pattern or history.summary, name, _recall(history, name, weights))
            for history, pattern in zip(histories, patterns, strict=True)
            for name, _ in self.days
        ]
        prompts = [
            Prompt(_MOTIVATION, f"Routine: {routine}\nDay: {by_the_hour(recalled)}.")
            for routine, _, recalled in jobs
        ]
        motives = llm.try_ask(prompts, _Motivation, max_tokens=96, label="Inferring motives")
        prompts, schemas = [], []
        for (routine, name, recalled), motive in zip(jobs, motives, strict=True):
            today = f"Motive: {motive.motive}\n" if motive else ""
            prompts.append(
                Prompt(
                    _PLAN,
                    f"Routine: {routine}\n{today}A past day: {by_the_hour(recalled)}.\nPlan their {name}.",
                )
            )
            options = tuple(ACTIVITIES[intent] for intent in sorted({intent for _, intent in recalled}))
            schemas.append(_plan_schema(options, min(len(recalled) + 2, _MAX_STOPS)))
        replies = llm.try_ask(prompts, schemas, max_tokens=256, label="Planning days")

        plans = [
            [(60 * hour + 30, ACTIVITIES.index(activity)) for hour, activity in reply.plan]
            if reply
            else recalled
            for reply, (_, _, recalled) in zip(replies, jobs, strict=True)
        ]
        rows = (borrowed[:, None] * len(self.days) + np.arange(len(self.days))).ravel()
        was_repaired = [
            not (patterns[row // len(self.days)] and motives[row] and replies[row]) for row in rows
        ]
        return self.planning_of([plans[row] for row in rows], was_repaired)

    def _history(self, person: int, days: pd.DataFrame) -> _History:
        visits, is_own, stops = (
            self.trajectories.visits,
            (days["person"] == person).to_numpy(),
            days["stops"].array,
        )
        # Not the run's seed: these days reach the prompts, whose replies every run shares.
        rng = np.random.default_rng(person)
        n_rated = min(_DAYS_PER_ROLE * (self.n_patterns - 1), is_own.sum(), (~is_own).sum())
        rated = [
            (stops[row], weight)
            for rows, weight in ((is_own, 1), (~is_own, -1))
            for row in rng.choice(np.flatnonzero(rows), n_rated, replace=False)
        ]
        summary = summarise(visits.iloc[slice(*visits["person"].searchsorted([person, person + 1]))])
        shuffled = [rated[i] for i in rng.permutation(len(rated))]
        return _History(summary, days["date"].to_numpy()[is_own], list(stops[is_own]), shuffled)

    def _candidate_patterns(self, llm: LLM, histories: list[_History]) -> list[list[str]]:
        prompts = [Prompt(_ROLE, history.summary) for history in histories]
        inferred = llm.try_ask(prompts, _Role, max_tokens=48, label="Inferring roles")
        roles = [[own.role if own else "resident", *ROLES[: self.n_patterns - 1]] for own in inferred]
        prompts = [
            Prompt(_PATTERN, f"{history.summary}\nRole: {role}.")
            for history, theirs in zip(histories, roles, strict=True)
            for role in theirs
        ]
        replies = iter(llm.try_ask(prompts, _Pattern, max_tokens=224, label="Writing patterns"))
        return [[reply.routine for reply in islice(replies, self.n_patterns) if reply] for _ in histories]

    def _best_patterns(self, histories: list[_History], candidates: list[list[str]]) -> list[str | None]:
        """Pick the routine under which a template's own days most outscore other people's."""
        jobs = [
            (i, pattern, history.rated[first : first + _DAYS_PER_CALL])
            for i, history in enumerate(histories)
            for first in range(0, len(history.rated), _DAYS_PER_CALL)
            for pattern in dict.fromkeys(candidates[i])
        ]
        prompts = []
        for _, pattern, rated in jobs:
            lines = [f"{n}. {by_the_hour(day[:_RATED_STOPS])}" for n, (day, _) in enumerate(rated, 1)]
            prompts.append(Prompt(_RATING, "\n".join([*lines, f"Routine: {pattern}"])))
        schemas = [_ratings_schema(len(rated)) for _, _, rated in jobs]
        replies = self.llm.at(0).try_ask(prompts, schemas, max_tokens=128, label="Rating days")
        scores = [dict.fromkeys(patterns, 0.0) for patterns in candidates]
        for (i, pattern, rated), reply in zip(jobs, replies, strict=True):
            scores[i][pattern] += np.dot(reply.ratings, [weight for _, weight in rated]) if reply else -np.inf
        return [max(score, key=score.__getitem__, default=None) for score in scores]


def _recall(history: _History, day_name: str, weights: np.ndarray) -> Day:
    """Pick the past day that scores highest for the first such weekday after the history's end."""
    target = np.busday_offset(history.dates[-1].astype("M8[D]"), 1, "backward", weekmask=day_name[:3])
    return history.days[(date_features(target, history.dates) @ weights).argmax()][:_MAX_STOPS]
