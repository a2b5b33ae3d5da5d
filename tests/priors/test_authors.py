import json

import pandas as pd
import pytest

from mesa_tima import Priors, TimaError
from mesa_tima.cli import main
from mesa_tima.priors import PARAMETERS
from mesa_tima.priors.authors import import_authors_priors
from mesa_tima.vocabulary import PERSONA

CODE = """def policy_function():
    # Shops matter most.
    my_scores = [RETAIL, 0.2, 0.3, 0.4, 0.5, 0.6]
    cbg_preferences = {
        'income': {'Low': 0.7, 'Medium': 1, 'High': 1.3},
        'race': {'White': 0.8, 'Black': 1.2, 'Other': 0.9},
    }
    exploration_probs = [0.9, 0.8, 0.7, 0.6, 0.5, 0.4]
    return {"scores": my_scores, "cbg_preferences": cbg_preferences, "probs": exploration_probs}
"""
TRANSPORT = "Transportation and warehousing and utilities"


def entry(age="18 to 60 years", industry=TRANSPORT, retail="0.9", code=CODE):
    key = ["Female", age, "Black", industry, "High", "Low"]
    return {"agent_type_key": key, "policy_function_code": code.replace("RETAIL", retail)}


def test_import(tmp_path):
    scenario = CODE.replace('"probs"', '"alpha_multiplier": 1.5, "exploration_probs"')
    children = [entry("Under 18 years", TRANSPORT, "0.1"), entry("Under 18 years", "Construction", "0.3")]
    (tmp_path / "a.json").write_text(json.dumps([entry(code=scenario), *children]))
    assert main(["priors", "import", str(tmp_path / "a.json"), "--out", str(tmp_path / "p.csv")]) == 0
    table = Priors.load(tmp_path / "p.csv").table
    alike = table.query("sex == 'female' and race == 'black' and income == 'low' and education == 'high'")
    rows = alike.drop(columns=set(PERSONA) - {"age", "industry"}).set_index(["age", "industry"])
    assert rows.loc["18 to 60", "transport and utilities"].tolist() == [
        *(0.9, 0.2, 0.3, 0.4, 0.5, 0.6, 1.3, 1, 0.7, 0.8, 1.2, 0.9, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 1.5),
        *("imported", "Shops matter most."),
    ]
    assert rows.loc[("under 18", "not employed"), ["interest_retail", "alpha_multiplier"]].tolist() == [
        0.2,
        1,
    ]
    adults = rows.loc["18 to 60", list(PARAMETERS)]
    pd.testing.assert_series_equal(adults.iloc[0], adults[1:].mean(), atol=1e-3, check_names=False)
    assert table["source"].value_counts().to_dict() == {"fitted": 1564, "imported": 2}


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (entry(retail="open('ran', 'w') and 0.5"), "line 3 of its code computes"),
        (entry(code=CODE.replace("# Shops matter most.", "open('ran', 'w')")), "no assignment"),
        (entry(code="open('ran', 'w')\n" + CODE), "not one policy_function"),
        (entry(retail="1.5"), "interest_retail is out of range"),
        (entry(retail="True"), "interest_retail is out of range"),
        (entry(retail="0.1, 0.1"), "six numbers"),
        (entry(retail="("), "line"),
        (entry(code=CODE.replace("'Other'", "'Asian'")), "'Other' is missing"),
        (entry(industry="Piracy"), "'piracy' is not a known industry"),
        (entry("Over 60 years"), "repeated"),
        ({}, "'agent_type_key' is missing"),
    ],
)
def test_a_bad_entry_is_named_and_nothing_is_run(tmp_path, monkeypatch, bad, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.json").write_text(json.dumps([entry("Over 60 years"), bad]))
    with pytest.raises(TimaError, match=f"a.json, entry 2: .*{message}"):
        import_authors_priors("a.json")
    assert not (tmp_path / "ran").exists()
