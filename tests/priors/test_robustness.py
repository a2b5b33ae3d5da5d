import json
import math

import pandas as pd
import pytest

from mesa_tima import Priors, TimaError
from mesa_tima.cli import main
from mesa_tima.priors.robustness import robustness


def test_a_study_finds_the_one_parameter_that_varies(server, tmp_path):
    replay = server.answer

    def answer(request):
        reply = json.loads(replay(request))
        reply["explore"][0] -= 20 * request["options"]["seed"]
        return json.dumps(reply)

    server.answer = answer
    varied = ["--temperature", "1", "--seed", "0", "1", "--wording", "resident", "survey"]
    options = ["--llm", "stub", "--host", server.host, "--budget", "10", "--out", str(tmp_path / "study")]
    assert main(["robustness", "example", *varied, *options]) == 0
    runs, spread, parameters = (
        pd.read_csv(tmp_path / "study" / f"{name}.csv", index_col=0)
        for name in ("runs", "spread", "parameters")
    )
    between_runs = parameters["sd_between_runs"]
    assert between_runs.pop("explore_0") == pytest.approx(0.2 / math.sqrt(3))
    assert between_runs.max() < 1e-12
    assert parameters.loc["interest_education", "sd_between_personas"] > 0.1
    # The stub ignores the wording, so only the seed moves the simulated metrics.
    metrics = runs.iloc[:, runs.columns.get_loc("race_affinity_pooled_sd") + 1 :]
    assert metrics.loc[1].equals(metrics.loc[3])
    assert not metrics.loc[1].equals(metrics.loc[2])
    assert spread.loc[metrics.columns, "sd"].max() > 0
    assert Priors.load(tmp_path / "study" / "priors-4.csv").metadata["wording"] == "survey"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "two or more"),
        ({"seeds": [1, 2]}, "temperature 0"),
        ({"wordings": ["survey", "poem"]}, "no wording"),
        ({"llms": ["stub", "absent"]}, "ollama pull absent"),
        ({"temperatures": [0, 1], "observed": "absent.csv"}, "absent.csv"),
    ],
)
def test_a_mistake_shows_before_any_call(example, server, options, message):
    with pytest.raises(TimaError, match=message):
        robustness(example, **{"llms": "stub", **options}, host=server.host)
    assert not server.requests
