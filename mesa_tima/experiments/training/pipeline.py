"""Training a city model: fine-tuning on the city's places, then iterated DPO on its people's days."""

import hashlib
import json
from functools import partial
from typing import Any

import pandas as pd

from mesa_tima import defaults
from mesa_tima.city import City, as_city
from mesa_tima.days.gams.recall import recall_at, recall_prompt
from mesa_tima.errors import TimaError
from mesa_tima.experiments.comparing_days import n_test_people
from mesa_tima.experiments.training.base import (
    fetch_base,
    require_extra,
    require_room,
    weights_digest,
)
from mesa_tima.experiments.training.deployment import Deployment, unload
from mesa_tima.experiments.training.jobs import Example, chat
from mesa_tima.experiments.training.preferences import Preferences
from mesa_tima.experiments.training.questions import place_questions, score_recall
from mesa_tima.experiments.training.results import Training
from mesa_tima.experiments.training.stages import BASE, PLACES, ROUND, Stages
from mesa_tima.files.outputs import StrPath
from mesa_tima.files.tables import Source
from mesa_tima.llm import DEFAULT_MODEL, LLM, as_llm
from mesa_tima.observed.timed.trajectories import Trajectories, as_trajectories

N_PROBES = 4
DPO_RATE_SHARE = 0.2  # of fine-tuning's learning rate


def train(
    city: City | StrPath,
    streets: Source,
    trajectories: Trajectories | Source | None = None,
    *,
    name: str,
    out: StrPath,
    base: StrPath = defaults.BASE_MODEL,
    llm: LLM | str = DEFAULT_MODEL,
    host: str | None = None,
    within: str | None = None,
    n_questions: int = defaults.N_QUESTIONS,
    n_rounds: int = defaults.N_ROUNDS,
    n_pairs: int = defaults.N_PAIRS,
    n_train: int = defaults.N_TRAIN_PEOPLE,
    n_validation: int = defaults.N_VALIDATION_PEOPLE,
    n_test: int | None = None,
    learning_rate: float = defaults.LEARNING_RATE,
    seed: int = defaults.SEED,
    threads: int | None = None,
    overwrite: bool = False,
) -> Training:
    """Train a model for GAMS's `city_llm`, and put it on the Ollama server as `name`.

    Args:
        city: A `City`, or the path of a saved one.
        streets: Named street lines, from which places get their addresses.
        trajectories: Real people's days, for DPO. Without them, only the places are learnt.
        name: The trained model's name on the server.
        out: The folder of the stages. The same call carries on from those that are finished.
        base: A model on Hugging Face, or a folder.
        llm: The Ollama model that writes GAMS's patterns and judges days.
        host: The server of both models.
        within: Learn only the places of the zones whose ids begin so. People come from the whole city.
        n_questions: The number of questions about places to train on.
        n_rounds: The number of rounds of DPO.
        n_pairs: The real days drawn for each round. Each makes a pair if the model's day passes the judge.
        n_train: The number of people whose days are learnt.
        n_validation: The number of people on whom the best round is chosen.
        n_test: The number of people left out. By default, as many as `compare_days` tests with this `seed`.
        learning_rate: Of fine-tuning. DPO takes a fifth of it.
        seed: Decides the questions, the people and the order of training.
        threads: For training and for the deployed model. By default, all cores.
        overwrite: Replace another model called `name`, and stages that were made with other settings.

    Returns:
        What was measured at each stage.
    """
    require_extra()
    sizes = {"n_pairs": n_pairs, "n_train": n_train, "n_validation": n_validation, "n_test": n_test or 0}
    counts = sizes | {"n_questions": n_questions, "n_rounds": n_rounds, "seed": seed}
    for option, count in (counts | {"threads": 1 if threads is None else threads}).items():
        least = 0 if option in ("n_test", "n_rounds", "seed") else 1
        if not isinstance(count, int) or count < least:
            raise TimaError(f"{option} must be a whole number from {least}, not {count!r}.")
    if not 0 < learning_rate <= 0.01:
        raise TimaError(f"The learning rate must be above 0 and at most 0.01, not {learning_rate}.")
    llm = as_llm(llm, host)
    stages = Stages(out, Deployment(name, llm), overwrite, threads)

    city, part = as_city(city), as_city(city, within)
    questions = place_questions(part, streets, n_questions, seed)
    test, examples = questions[questions["is_test"]], _examples(questions)
    lesson = {"examples": examples[:n_questions], "learning_rate": learning_rate, "seed": seed}
    preferences, of_rounds = None, {}
    if trajectories is not None and n_rounds:
        data = as_trajectories(trajectories, city)
        sizes["n_test"] = n_test_people(n_test, data)
        preferences = Preferences(data, streets, llm, n_train, n_validation, sizes["n_test"], seed)
        of_rounds = {"trajectories": data.fingerprint, "llm": llm.digest, **sizes}
        stages.judge = llm
        unload(llm)  # so that its memory counts as free
    folder = fetch_base(str(base))
    require_room(folder, preferences is not None)
    settings = {"base": weights_digest(folder), "n_questions": n_questions, "learning_rate": learning_rate}
    settings |= {
        "seed": seed,
        "places and streets": hashlib.sha256(json.dumps(examples).encode()).hexdigest()[:32],
    }
    of_rounds |= settings

    def recall(model: LLM) -> dict[str, float]:
        return score_recall(part, test, recall_at(model, test["address"], test["category"]))

    def prefer(preferences: Preferences, before: str, number: int) -> dict[str, Any]:
        return lesson | {
            "examples": preferences.pairs(stages.model(before), n_pairs, number),
            "start_from": str(stages.adapter(before)),
            "learning_rate": DPO_RATE_SHARE * learning_rate,
        }

    probes = [example["prompt"] for example in examples[-N_PROBES:]]
    with stages.opened(folder, probes, {ROUND: of_rounds, PLACES: settings}):
        done, best = [BASE, PLACES], PLACES
        for stage, fields in zip(done, ({}, lesson), strict=True):
            stages.train(stage, settings, fields.copy)
            stages.score(stage, "recall", recall)
        if preferences:
            stages.note(f"{ROUND}-0", of_rounds)
            stages.score(f"{ROUND}-0", "days", preferences.scores, of=PLACES)
            for number in range(1, n_rounds + 1):
                stage = f"{ROUND}-{number}"
                stages.train(stage, of_rounds, partial(prefer, preferences, done[-1], number))
                stages.score(stage, "recall", recall)
                stages.score(stage, "days", preferences.scores)
                done.append(stage)
        rounds = stages.table("days", [f"{ROUND}-0", *done[2:]] if preferences else [])
        if preferences:
            best = done[1 + rounds["mean_jsd"].fillna(float("inf")).argmin()]
        stages.keep(best)
        floor = pd.Series(preferences.floor if preferences else {}, dtype=float)
        recalls, logs = stages.table("recall", done), stages.table("log", done)
        training = Training(city, name, best, recalls, rounds, floor, logs)
        training.save(stages.folder)
    return training


def _examples(questions: pd.DataFrame) -> list[Example]:
    prompts = map(recall_prompt, questions["address"], questions["category"], strict=False)
    return [
        {
            "prompt": chat(system=prompt.instructions, user=prompt.question),
            "completion": chat(assistant=json.dumps({"names": names}, ensure_ascii=False)),
        }
        for prompt, names in zip(prompts, questions["names"], strict=True)
    ]
