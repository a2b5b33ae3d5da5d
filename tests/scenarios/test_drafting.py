import json

import pytest
from ollama_stub import OllamaStub, first_tokens, question
from toy_city import toy_city

import mesa_tima as mt
from mesa_tima.cli import main
from mesa_tima.llm import LLM
from mesa_tima.scenarios import drafting, precedents

SMALL = ["--seeds", "2", "--residents-per-zone", "5", "--days", "1"]


def reader(*like, closed=(), has_cause=False):
    """A model that always names `like`, and finds only floods, hurricanes and deep snow severe."""

    def answer(request):
        text = question(request)
        if "format" in request:
            return json.dumps({"like": like})
        is_yes = any(word in text for word in ("flood", "Hurricane", "Twenty"))
        if "are closed?" in text:
            is_yes = any(f"all the {phrase} are" in text for phrase in closed)
        elif "mention" in text:
            is_yes = has_cause
        return first_tokens(Yes=-0.1, No=-4) if is_yes else first_tokens(Yes=-4, No=-0.1)

    return answer


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setenv("MESA_TIMA_CACHE", str(tmp_path / "cache"))
    with OllamaStub(reader("hurricane", "heavy-rain", "blizzard")) as stub:
        yield stub


def draft(server, words, city="example"):
    return mt.draft_scenario(city, words, "stub", host=server.host)


def test_a_blend_is_a_weighted_mean_with_an_ordinary_day():
    # The strike has outings 0.8, work 0.9, school 0.6 and 0.6 at home; the closure school 0, education 0.25.
    expected = {"outings": 0.9, "work": 0.95, "school": 0.6, "education": 0.75, "work_from_home": 0.3}
    assert drafting.blend({"transit-strike": 0.5, "school-closure": 0.2}) == expected
    assert drafting.blend({"remote-work": 1}) == {"work_from_home": 1}


def test_severity_overrules_a_choice_that_is_too_mild(server):
    found = precedents.find_precedents("A flood.", LLM("stub", server.host), precedents.shipped_examples())
    assert list(found.weights) == ["hurricane", "blizzard", "heavy-rain"]
    assert found.weights["heavy-rain"] < 0.01
    assert found.weights["hurricane"] / found.weights["blizzard"] == pytest.approx(8 / 2)
    assert sum(found.weights.values()) == pytest.approx(1)


def test_a_scenario_without_examples_cannot_be_chosen(server):
    examples = {words: name for words, name in precedents.shipped_examples().items() if name != "hurricane"}
    with pytest.raises(mt.TimaError, match="like"):
        precedents.find_precedents("A flood.", LLM("stub", server.host), examples)
    assert "hurricane" not in json.dumps(server.requests)


def test_words_that_only_close_places_blend_nothing(server):
    server.answer = reader(closed=["shops", "high schools"])
    found = draft(server, "Shops and High Schools close, and parks and trains stay open.")
    assert [(each.category, each.kind) for each in found.closure] == [
        (("retail",), None),
        (None, ("high_school",)),
    ]
    assert not found.change


def test_a_cause_adds_a_blend_and_places_that_the_city_lacks_stay_out(server):
    server.answer = reader("hurricane", "hurricane", "blizzard", closed=["shops", "casinos"], has_cause=True)
    found = draft(server, "A flood shuts all shops and casinos.", toy_city())
    assert [each.category for each in found.closure] == [("retail",)]
    assert found.change[0].school == 0 and found.change[0].outings < 0.3


@pytest.mark.parametrize(
    ("words", "cause"),
    [("A hospital opens.", "nothing to base a draft on"), (" ", "a sentence"), ("Rain. " * 200, "at most")],
    ids=["no precedent", "empty", "long"],
)
def test_no_draft_is_made_up(server, words, cause):
    server.answer = reader(*["ordinary-day"] * 3)
    with pytest.raises(mt.TimaError, match=cause):
        draft(server, words)


def test_the_command_shows_saves_and_runs_a_draft_and_keeps_an_edited_one(server, tmp_path, capsys):
    words, out = 'A flood shuts the "subway"', tmp_path / "flood"
    asking = ["what-if", "example", "--scenario", words, "--llm", "stub", "--host", server.host, *SMALL]
    assert main([*asking, "--out", str(out)]) == 0
    assert "This blends hurricane (80%), blizzard (20%)" in capsys.readouterr().out
    file, effects = out / "scenario.toml", (out / "effects.csv").read_text()
    assert mt.Scenario.load(file) == draft(server, words)

    edited = file.read_text() + "# Checked.\n"
    file.write_text(edited)
    server.requests.clear()
    assert (
        main(["what-if", "example", "--scenario", str(file), *SMALL, "--out", str(out), "--overwrite"]) == 0
    )
    assert (out / "effects.csv").read_text() == effects
    file.rename(tmp_path / "page.toml")
    assert main([*asking, "--out", str(tmp_path / "page.html")]) == 1
    assert (tmp_path / "page.toml").read_text() == edited and not server.requests


def test_what_if_takes_words(server):
    size = {"model": "epr", "n_seeds": 2, "n_steps": 5, "residents_per_zone": 5}
    study = mt.what_if("example", "A flood shuts the subway", llm="stub", host=server.host, **size)
    assert study.scenario.situation == "A flood shuts the subway"
    assert study.headline.at["visits", "percent"] < -50


def test_the_smallest_real_model_chooses_among_the_examples(ollama_host, tmp_path):
    examples = {"Deep snow.": "blizzard", "It rains.": "heavy-rain", "A plain day.": precedents.ORDINARY}
    found = precedents.find_precedents("A flood.", LLM("smollm2-135m", ollama_host, cache=tmp_path), examples)
    assert found.weights.keys() == set(examples.values())
    assert sum(found.weights.values()) == pytest.approx(1)
