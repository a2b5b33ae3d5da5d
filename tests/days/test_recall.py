import json
from dataclasses import replace

import pytest
from grid_town import at_blocks, named_town
from ollama_stub import OllamaStub, question

from mesa_tima.city.addresses import addresses
from mesa_tima.days.gams.recall import match_names, recall_names
from mesa_tima.llm import LLM

NAMES = ["Joe's Pizza", "Golden Dragon", "Joe's Pizza", "Corner Pharmacy", "", "Blue Bottle Coffee"]


@pytest.fixture(scope="module")
def town():
    city = named_town(at_blocks((1, 1), (2, 1), (9, 9), (1, 2), (8, 9), (10, 9)), categories=["food"])
    pois = city.pois.assign(name=NAMES)
    pois.loc[3, "category"] = "retail"
    return replace(city, pois=pois)


def test_a_real_name_is_its_nearest_bearer(town):
    names = [["  JOE'S   pizza", "Joe's Pizza", "Golden Dragon"]] * 2
    assert match_names(names, town, [1, 5], ["food", "food"]) == [[0, 1], [2, 1]]


def test_an_invented_name_becomes_a_real_place_of_its_category(town):
    names = [["Blue Bottle Cafe", "Dragon Palace", " "], ["Joe's Pizza"], ["PS 1"], []]
    assert match_names(names, town, [0] * 4, ["food", "retail", "education", "food"]) == [[5, 1], [3], [], []]


def test_one_call_for_each_distinct_question_and_none_for_an_invalid_reply(town, tmp_path):
    def answer(request):
        return (
            "no idea" if "Schools" in question(request) else json.dumps({"names": [question(request)[-6:]]})
        )

    with OllamaStub(answer) as server:
        llm = LLM("stub", server.host, cache=tmp_path)
        names = recall_names(llm, town, addresses(town), [1, 1, 5], ["food"] * 3)
        assert (names, llm.calls) == ([["Dragon"], ["Dragon"], ["Coffee"]], 2)
        assert recall_names(llm, town, addresses(town), [1], ["education"]) == [[]]
