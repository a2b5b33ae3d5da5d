"""TrajEnhancer's data (GAMS 3.3 and A.7): real days to prefer to a model's own, and its days' scores."""

from functools import cached_property
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from mesa_tima.days.gams.model import GAMS, TEMPERATURE
from mesa_tima.days.gams.planner import Brief, Day, Planner, Request, as_reply
from mesa_tima.days.gams.words import day_in_words
from mesa_tima.days.planning.plans import plan_days
from mesa_tima.days.planning.profiles import distinct_profiles
from mesa_tima.errors import TimaError
from mesa_tima.experiments.comparing_days import N_SIMULATED_DAYS
from mesa_tima.experiments.training.jobs import Example, chat
from mesa_tima.files.tables import Source
from mesa_tima.llm import LLM, Prompt, Reply
from mesa_tima.metrics.days import DEFAULT_BINS
from mesa_tima.metrics.epidemic import COVID_19
from mesa_tima.metrics.names import DAY_JSDS
from mesa_tima.metrics.trial import OTHER_PEOPLE, Trial
from mesa_tima.observed.timed.trajectories import Trajectories

MIN_TRAINING_PEOPLE = 10
PASS_MARK = 5
N_SEEDS = 5
DAY_SCORES = [*DAY_JSDS, "mean_jsd"]
_JUDGE = (
    "You check the days that a simulator plans for a city's residents. Score the day from 0, nonsense, to "
    '10, wholly believable for this resident. Answer in JSON: "score".'
)


class Verdict(Reply):
    """Holds the judge's mark for a day."""

    score: Annotated[int, Field(ge=0, le=10)]


class Preferences:
    """Makes DPO's pairs of days from the `training` people, and scores each round on the `validation` people.

    The training people are also GAMS's templates. The test people are dropped, and nothing reads their days.
    """

    def __init__(
        self,
        data: Trajectories,
        streets: Source,
        llm: LLM,
        n_train: int,
        n_validation: int,
        n_test: int,
        seed: int,
    ) -> None:
        if min(n_train, len(data.people) - n_validation - n_test) < MIN_TRAINING_PEOPLE:
            raise TimaError(
                f"Too few trajectories: {data.name} has {len(data.people):,} people with a usable day. "
                f"Training needs {MIN_TRAINING_PEOPLE} (--train-users), besides {n_validation:,} for "
                f"validation (--validation-users) and {n_test:,} for testing (--test-users)."
            )
        self.streets, self.llm, self.seed = streets, llm, seed
        self._briefs: list[Brief] = []
        others = data.split(n_test, seed)[0] if n_test else data
        self.training, self.validation = others.split(n_validation, seed)
        if n_train < len(self.training.people):
            self.training = self.training.split(n_train, seed)[1]
        if not (self.training.visits["place"] >= 0).any():
            raise TimaError(f"The training people of {data.name} never leave home.")
        self._trial = Trial(
            others, self.validation.people["person"].tolist(), DEFAULT_BINS, False, COVID_19, seed
        )

    def scores(self, model: LLM) -> dict[str, float]:
        """Compute the JSDs of the validation people's days as a model plans them, averaged over seeds."""
        for repeat in range(N_SEEDS):
            # GAMS would otherwise move the hours onto the data's, and hide how well the model knows them.
            run = self._gams(model, self.validation, rng=self.seed + repeat, align_hours=False)
            run.run_model()
            self._trial.add("round", repeat, run)
        table = self._table("round")
        shares = {name: run.diagnostics[name] for name in ("repaired_share", "copied_share")}
        return {**table.mean(skipna=False), "mean_jsd_sd": table["mean_jsd"].std(), **shares}

    @cached_property
    def floor(self) -> dict[str, float]:
        """What other real people's days score."""
        return self._table(OTHER_PEOPLE).mean().to_dict()

    def pairs(self, model: LLM, n_days: int, number: int) -> list[Example]:
        """Pair real days with the model's for the same prompts, keeping those where it passes the judge.

        Args:
            model: The model of the round before.
            n_days: How many real days to draw.
            number: The round's, from 1.
        """
        # The briefs are the same in every round, whichever model plans from them.
        self._briefs = self._briefs or self._gams(model, self.training, plans_per_profile=2).briefs
        planner = Planner(model.at(TEMPERATURE), self.training)
        rng = np.random.default_rng([self.seed, number])
        profile_of, days = distinct_profiles(self.training.people)[1], planner.real_days
        # Everyone's first day, then their second, and so on: a few keen people hold many of the days.
        days = days.sample(frac=1, random_state=rng)
        turn = days.groupby("person").cumcount().sort_values(kind="stable")
        requests, real = [], []
        for row, person, is_weekend, _ in days.loc[turn.index[:n_days]].itertuples():
            brief = self._briefs[profile_of[person]]
            if day := planner.real_day(row, brief):
                # The preferred day must not be among the prompt's examples.
                brief = brief._replace(similar=[other for other in brief.similar if other != person])
                name = str(rng.choice(np.array([name for name, kind in plan_days(7) if kind == is_weekend])))
                requests.append(planner.request(brief, name, is_weekend, len(day)))
                real.append(day)
        rivals = [
            (request, day, outcome.day)
            for request, day, outcome in zip(requests, real, planner.ask(requests), strict=True)
            if outcome.day and outcome.day != day
        ]
        marks = self._judged([(request, own) for request, _, own in rivals])
        pairs = [
            {
                "prompt": chat(system=request.prompt.instructions, user=request.prompt.question),
                "chosen": chat(assistant=as_reply(day)),
                "rejected": chat(assistant=as_reply(own)),
            }
            for (request, day, own), mark in zip(rivals, marks, strict=True)
            if mark > PASS_MARK
        ]
        if not pairs:
            raise TimaError(
                f"The judge, {self.llm.name}, scored none of the model's {len(rivals):,} days above "
                f"{PASS_MARK}, so round {number} has nothing to learn from. Raise --pairs, or choose a "
                "larger --base or --llm."
            )
        return pairs

    def _judged(self, days: list[tuple[Request, Day]]) -> list[int]:
        prompts = [
            Prompt(
                _JUDGE, f"Resident: {request.brief.profile}.\nDay: {day_in_words(*zip(*day, strict=True))}."
            )
            for request, day in days
        ]
        verdicts = self.llm.try_ask(prompts, Verdict, max_tokens=24, label="Judging days")
        return [verdict.score if verdict else 0 for verdict in verdicts]

    def _gams(self, model: LLM, people: Trajectories, **options: Any) -> GAMS:
        options |= {"llm": self.llm, "city_llm": model, "streets": self.streets, "n_days": N_SIMULATED_DAYS}
        return GAMS(self.training.venue_city, self.training, people=people.people, **options)

    def _table(self, label: str) -> pd.DataFrame:
        return pd.DataFrame(each for key, each in self._trial.scores.items() if key[0] == label)[DAY_SCORES]
