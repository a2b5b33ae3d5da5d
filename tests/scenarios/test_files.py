import pytest

from mesa_tima import CATEGORIES, Scenario, TimaError
from mesa_tima.priors.prompts import instructions
from mesa_tima.scenarios.scenario import SHIPPED, as_scenario


@pytest.mark.parametrize("name", ["pandemic", "heat-wave", "transit-strike"])
def test_shipped_scenarios_reach_the_prompt_whole_and_name_no_virus(name):
    scenario = as_scenario(name)
    prompt = instructions(scenario, "observer")
    assert name in SHIPPED
    assert all(text in prompt for text in [scenario.situation, *(scenario.hints[c] for c in CATEGORIES)])
    assert not any(word in prompt.lower() for word in ("covid", "corona", "sars"))


def test_a_file_as_windows_saves_it(tmp_path):
    path = tmp_path / "my flood.toml"
    path.write_bytes(
        'situation = "Flood"\r\nclosed = ["Food", "retail"]\r\n[hints]\r\nArts = "Wet"'.encode("utf-8-sig")
    )
    assert as_scenario(str(path)) == Scenario("Flood", {"arts": "Wet"}, ("retail", "food"), "my flood")


def test_a_sentence_is_a_scenario_but_a_mistyped_name_is_not():
    assert as_scenario("Fuel costs $9/gallon. " * 30).situation.startswith("Fuel")
    for mistake in ("pandemik", "my flood.toml", "my scenarios/flood.tml"):
        with pytest.raises(TimaError, match="heat-wave"):
            as_scenario(mistake)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("situation = Flood", "line 1"),
        ('closed = ["food"]', "needs its situation"),
        ('situation = "x"\nclose = ["food"]', "key 'close'"),
        ('situation = "x"\nclosed = ["schools"]', "closes 'schools'"),
        ('situation = "x"\nclosed = true', "as a list"),
        ('situation = "x"\n[hints]\nshops = "y"', "hint for 'shops'"),
        ('situation = "x"\n[hints]\nfood = 3', "as texts"),
        ('situation = "x"\n[hints]\nclosed = ["food"]', "Move it above"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(TimaError, match=message):
        Scenario.load(tmp_path / "s.toml")
