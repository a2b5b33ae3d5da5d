"""CoPB (Shao et al. 2024): a day as a chain of choices, each by attitude, norms and perceived control."""

from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, create_model

from mesa_tima.city import City
from mesa_tima.clock import DAWN_MINUTE, DAY_MINUTES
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
from mesa_tima.days.planning.profiles import by_evidence, describe, has_job
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath
from mesa_tima.llm import Prompt, Reply
from mesa_tima.priors.personas import combined_codes
from mesa_tima.vocabulary import HOME, PROFILE, WORK

_TEMPERATURE = 1.0
_N_EXAMPLES, _EXAMPLE_STOPS = 8, 6
_MAX_OUTINGS = 16
_MAX_REASON_LETTERS = 200
_JITTER_MINUTES, _MAX_GAP_MINUTES = 10, 60
_USUAL_START_MINUTE = 8 * 60

_CHARACTER = (
    f"{LEGEND}\nFor the city resident described, give the two activities that they like best, and three "
    "fixed habits of theirs, each as an hour of the 24-hour clock and an activity. Answer in compact JSON on "
    'one line: {"likes":["activity","activity"],"habits":[[hour,"activity"],[hour,"activity"],...]}'
)


class _Character(Reply):
    """Attitude and subjective norms."""

    likes: tuple[Activity, Activity]
    habits: Annotated[
        list[tuple[Annotated[int, Field(ge=5, le=23)], Activity]], Field(min_length=3, max_length=3)
    ]


@cache
def _choice_schema(options: tuple[Activity, ...], reason_letters: int) -> Any:
    """Make the schema of a choice: what is feasible, a reason, then the intention, in that order."""
    option: Any = Literal[options]
    fields: dict[str, Any] = {"can": tuple[option, option]}
    if reason_letters:
        fields["why"] = Annotated[str, Field(max_length=reason_letters)]
    fields |= {"do": option, "minutes": Annotated[int, Field(ge=15, le=600)]}
    return create_model("Choice", __base__=Reply, **fields)


@dataclass
class _Chain:
    """Holds one plan while it is being made."""

    heading: str
    works: bool
    n_outings: int
    minute: int
    rng: np.random.Generator
    was_repaired: bool
    stops: Day = field(default_factory=list)

    @property
    def is_unfinished(self) -> bool:
        return self.minute < DAY_MINUTES and sum(intent != HOME for _, intent in self.stops) < self.n_outings

    @property
    def options(self) -> tuple[Activity, ...]:
        """The activities on offer, without home or work for someone who is already there."""
        last = self.stops[-1][1] if self.stops else HOME
        barred = {last} & {HOME, WORK} | (set() if self.works else {WORK})
        return tuple(activity for intent, activity in enumerate(ACTIVITIES) if intent not in barred)

    @property
    def question(self) -> str:
        return f"{self.heading}: {by_the_hour(self.stops) or 'woke at home'}. Now {self.minute // 60}h."

    def follow(self, choice: Any) -> None:
        if choice is None:  # the day ends here
            self.was_repaired, self.minute = True, DAY_MINUTES
            return
        self.stops.append((self.minute, ACTIVITIES.index(choice.do)))
        jitter, gap = self.rng.integers(
            [-_JITTER_MINUTES, 0], [_JITTER_MINUTES, _MAX_GAP_MINUTES], endpoint=True
        )
        self.minute += int(choice.minutes + jitter + gap)


class CoPB(ActivityModel):
    """Asks a language model for a profile's likes and habits, and then for its activities one at a time.

    Args:
        city: A `City`, the path of a saved one, or "example".
        trajectories: The template people's days, or their file.
        reason_letters: The longest reason that the model may give before each choice. 0 asks for none.
        **kwargs: The arguments of `PromptedModel`, such as `llm`.
    """

    label, registered_as = "CoPB", "copb"

    def __init__(
        self, city: City | StrPath, trajectories: Any, *, reason_letters: int = 80, **kwargs: Any
    ) -> None:
        if reason_letters not in range(_MAX_REASON_LETTERS + 1):
            raise TimaError(
                f"reason_letters must be from 0 to {_MAX_REASON_LETTERS}, not {reason_letters!r}."
            )
        self.reason_letters = int(reason_letters)
        super().__init__(city, trajectories, **kwargs)

    def plan(self, profiles: pd.DataFrame) -> Planning:
        """Ask for each profile's habits, then extend all plans by one activity at a time until they end."""
        llm, days = self.llm.at(_TEMPERATURE), real_days(self.trajectories.visits)
        prompts = [Prompt(_CHARACTER, text) for text in describe(profiles)]
        characters = llm.try_ask(prompts, _Character, max_tokens=128, label="Asking for habits")
        chains, instructions = self._start_chains(profiles, characters, days), self._instructions(days)
        while going := [chain for chain in chains if chain.is_unfinished]:
            choices = llm.try_ask(
                [Prompt(instructions, chain.question) for chain in going],
                [_choice_schema(chain.options, self.reason_letters) for chain in going],
                max_tokens=64 + self.reason_letters,
                label="Choosing activities",
            )
            for chain, choice in zip(going, choices, strict=True):
                chain.follow(choice)
        plans = [chain.stops or [(DAWN_MINUTE, HOME)] for chain in chains]
        return self.planning_of(plans, [chain.was_repaired for chain in chains])

    def _start_chains(
        self, profiles: pd.DataFrame, characters: list[_Character | None], days: pd.DataFrame
    ) -> list[_Chain]:
        lengths = [sum(intent != HOME for _, intent in stops) for stops in days["stops"]]
        codes, chains = combined_codes(profiles, PROFILE), []
        for text, code, works, character in zip(
            describe(profiles), codes, has_job(profiles), characters, strict=True
        ):
            about, start_minute = f"{text}.", _USUAL_START_MINUTE
            if character:
                habits = sorted(
                    (60 * hour, ACTIVITIES.index(activity)) for hour, activity in character.habits
                )
                about += f" Likes {', '.join(character.likes)}. Habits: {by_the_hour(habits)}."
                start_minute = habits[0][0]
            for number, (name, _) in enumerate(self.days):
                # Not the run's seed: these numbers reach the prompts, whose replies every run shares.
                rng = np.random.default_rng([code, number])
                n_outings = min(lengths[rng.integers(len(lengths))], _MAX_OUTINGS)
                chains.append(_Chain(f"{about}\n{name}", works, n_outings, start_minute, rng, not character))
        return chains

    def _instructions(self, days: pd.DataFrame) -> str:
        firsts = days.groupby("person").head(1).set_index("person")
        examples = firsts.loc[by_evidence(self.trajectories)[:_N_EXAMPLES]]
        lines = [
            f"{date.day_name()}: {by_the_hour(stops[:_EXAMPLE_STOPS])}."
            for date, stops in zip(examples["date"], examples["stops"], strict=True)
        ]
        reason = ' a short reason ("why"),' if self.reason_letters else ""
        why = '"why":"reason",' if self.reason_letters else ""
        task = (
            "You get a resident, their day so far and the hour. Give the two activities that are most "
            f'feasible for them now ("can"),{reason} the one that they do next ("do") and how long it takes '
            '("minutes"). Answer in compact JSON on one line: '
            f'{{"can":["activity","activity"],{why}"do":"activity","minutes":number}}'
        )
        return "\n".join([LEGEND, "Real days of some city residents:", *lines, task])
