"""A day report of the three models that ask a language model, against a loopback server."""

import json

import numpy as np
from ollama_stub import OllamaStub, asked, at_random
from timed_files import toy_checkins

import mesa_tima as mt
from mesa_tima.llm import LLM
from mesa_tima.metrics import Infection


def answer(request):
    """Anything valid, but LLMob's days are full enough to be scored."""
    if asked(request) != "plan":
        return at_random(request)
    purposes = request["format"]["properties"]["plan"]["items"]["prefixItems"][1]["enum"]
    outings = [purpose for purpose in purposes if purpose != "home"]
    return json.dumps({"plan": [[9 + 3 * i, outings[i % len(outings)]] for i in range(4)]})


def test_a_day_report_scores_and_draws_gams_copb_and_llmob(town, tmp_path):
    with OllamaStub(answer) as stub:
        llm = LLM("stub", stub.host, cache=tmp_path / "cache")
        settings = {
            "llm": llm,
            "n_seeds": 1,
            "infection": Infection(transmission=0, n_days=5),
            "n_test": 3,
            "plans_per_profile": 2,
        }
        report = mt.days.compare_days(town, toy_checkins(town), ["gams", "copb", "llmob"], **settings)
    scores = report.table.loc[["GAMS", "CoPB", "LLMob"]]
    assert np.isfinite(scores["mean_jsd"]).all() and scores["mean_jsd"].nunique() == 3
    assert (scores["llm_calls_per_person"] > 0).all()
    html = report.save(tmp_path / "report.html").read_text("utf-8")
    assert all(label in html for label in scores.index)
