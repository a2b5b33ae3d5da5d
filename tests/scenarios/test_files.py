import pytest

from mesa_tima import CATEGORIES, Priors, Scenario, TimaError
from mesa_tima.priors.prompts import instructions
from mesa_tima.scenarios.scenario import SHIPPED, as_scenario, is_sentence


@pytest.mark.parametrize("name", ["pandemic", "heat-wave", "transit-strike"])
def test_shipped_scenarios_reach_the_prompt_whole_and_name_no_virus(name):
    scenario = as_scenario(name)
    prompt = instructions(scenario, "observer")
    assert name in SHIPPED
    assert all(text in prompt for text in [scenario.situation, *(scenario.hints[c] for c in CATEGORIES)])
    assert not any(word in prompt.lower() for word in ("covid", "corona", "sars"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_windows_saves_it(tmp_path, encoding):
    path = tmp_path / "my flood.toml"
    path.write_bytes(
        'situation = "Flood"\r\nclosed = ["Food", "retail"]\r\n[hints]\r\nArts = "Café"'.encode(encoding)
    )
    assert as_scenario(str(path)) == Scenario("Flood", {"arts": "Café"}, ("retail", "food"), "my flood")


def test_a_sentence_is_a_scenario_but_a_mistyped_name_is_not():
    assert is_sentence("Fuel costs $9/gallon. " * 30)
    with pytest.raises(TimaError, match="cannot follow words"):
        as_scenario("A flood shuts the subway")
    for mistake in ("pandemik", "my flood.toml", "my scenarios/flood.tml"):
        with pytest.raises(TimaError, match="heat-wave"):
            as_scenario(mistake)


def test_a_saved_scenario_loads_whole_with_its_own_priors(tmp_path):
    scenario = Scenario(
        'Quotes " and\nlines',
        {"food": "Café"},
        ["arts"],
        change=[
            {"Food": "50%", "start": "2024-01-03", "end": 5, "area": 36061, "age": ["Under 18", "65+"]},
            {"priors": Priors.constant(alpha_multiplier=2), "income": "low"},
        ],
        closure={"kind": "Supermarket", "capacity": 0.2},
        new_place={"kind": "hospital", "latitude": 40.7, "longitude": -74, "id": 12},
    )
    scenario.save(tmp_path / "s.toml")
    loaded = Scenario.load(tmp_path / "s.toml")
    assert loaded.to_toml() == scenario.to_toml() and loaded.change[0] == scenario.change[0]
    assert set(loaded.change[1].priors.table.alpha_multiplier) == {2}
    assert loaded.describe()[1] == (
        "For residents of age under 18 or 65+ in zones beginning 36061 from 2024-01-03 until day 5: "
        "food 50% of the usual."
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("situation = Flood", "line 1"),
        ('name = "x"', "needs its situation"),
        ("food = 0.5", r"under a line \[\[change"),
        ("version = 2", "Upgrade"),
        ("[[change]]\nfod = 0.5", "change 1: the key 'fod' .* Did you mean 'food'"),
        ("[[change]]\nfood = 0.5\n[[change]]\nfood = 50", "change 2, food: 50 is not a share from 0 to 3"),
        ("[[change]]\nfood = nan", "not a share"),
        ("[[change]]\nwork_from_home = 1.5", "from 0 to 1"),
        ('[[change]]\nincome = "low"', "changes nothing"),
        ('[[change]]\nfood = 0\nincome = "rich"', "income: 'rich' is not one of: low"),
        ('[[change]]\nfood = 0\nage = "old"', "not an age group"),
        ("[[change]]\nfood = 0\narea = []", "list is empty"),
        ('[[change]]\nfood = 0\nstart = "1/2/2024"', "neither a date"),
        ('[[change]]\npriors = "lost.csv"', "neither a priors file"),
        ("[[closure]]\ncapacity = 0.5", "say which places"),
        ('[[closure]]\nkind = "supermarkt"', "supermarket"),
        ('[[new_place]]\nkind = "hospital"', "latitude: Field required"),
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
