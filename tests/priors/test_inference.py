import json
import re

import numpy as np
import pytest
from ollama_stub import persona_in, question

import mesa_tima as mt
from mesa_tima.cli import main
from mesa_tima.llm import LLM
from mesa_tima.population import persona_counts
from mesa_tima.priors import PARAMETERS, direct, personas
from mesa_tima.vocabulary import PERSONA

COLUMNS = list(PARAMETERS)


def infer(city, server, scenario=None, **options):
    return mt.infer(city, "stub", scenario, host=server.host, **options)


@pytest.mark.parametrize(("scenario", "calls"), [(None, 220), ("pandemic", 230)])
def test_the_default_budget_reproduces_a_replayed_table(nyc, server, scenario, calls):
    priors = infer(nyc, server, scenario)
    errors = (priors.table[COLUMNS] - mt.Priors.load(scenario or "routine").table[COLUMNS]).abs()
    asked = priors.table["source"] == "asked"
    assert (len(server.requests), asked.sum()) == (calls, 220)
    assert errors[asked].max(axis=None) == 0
    assert errors[~asked].mean(axis=None) <= 0.025
    assert priors.metadata["cross_validated_mae"] == pytest.approx(errors[~asked].mean(axis=None), rel=0.2)
    assert priors.table["reason"].tolist() == list(
        np.where(asked, "I am " + priors.table["age"].astype(str) + ".", "")
    )


def test_all_asks_each_persona_of_the_area_and_fits_the_absent(example, server):
    zone = example.zones.loc[example.pois["zone"].cat.codes.mode()[0], "zone"]
    priors = infer(example, server, budget="all", within=zone)
    counts = persona_counts(example).query("home_zone == @zone")
    residents = set(counts[list(PERSONA)].itertuples(index=False, name=None))
    asked = {persona_in(request): question(request) for request in server.requests}
    assert asked.keys() == residents | {personas.labels(row) for row in direct.CHECKED}
    assert (priors.table["source"] == "asked").sum() == len(asked) == len(server.requests)
    assert (priors.table[COLUMNS] - mt.Priors.load("routine").table[COLUMNS]).abs().mean(axis=None) < 0.04
    # Eq. 6: the home context is the mix of places in the home zone.
    food = (example.pois.query("zone == @zone")["category"] == "food").mean()
    assert all(f" {food:.0%} food" in asked[persona] for persona in residents)


def test_a_census_of_populations_alone_allows_every_persona(example):
    census = example.zones[["zone", "population"]]
    pois = example.pois.drop(columns="zone")
    city = mt.City.from_files(zones=example.zones[["zone", "geometry"]], census=census, pois=pois)
    assert len(direct.home_mixes(city)) == 1566


def test_a_larger_budget_asks_only_the_new_personas(example, server):
    infer(example, server, budget=20)
    infer(example, server, budget=30)
    assert len(server.requests) == 30


def test_no_model_reopens_a_closed_category(example, server):
    priors = infer(example, server, mt.Scenario("A flood.", closed=["retail"]), budget=12)
    assert priors.closed == ("retail",)
    assert priors.table["interest_retail"].max() == 0
    model = mt.TIMA(example, priors, n_steps=10, rng=0)
    model.run_model()
    assert set(model.visits["category"].dropna()) == set(mt.CATEGORIES) - {"retail"}


@pytest.mark.parametrize("nonsense", ["constant", "random", "faint"])
def test_the_check_stops_a_weak_model_unless_skipped(example, server, nonsense, tmp_path, caplog):
    replay, random = server.answer, np.random.default_rng(0)

    def answer(request):
        reply = json.loads(replay(request))
        for key, true in reply["interest"].items():
            reply["interest"][key] = {
                "constant": 50,
                "random": int(random.integers(100)),
                "faint": true // 10,
            }[nonsense]
        return json.dumps(reply)

    server.answer = answer
    with pytest.raises(mt.TimaError, match=r"cannot tell personas apart.*--skip-check"):
        infer(example, server, "pandemic")
    assert len(server.requests) == 10
    infer(example, server, "pandemic", budget=12, skip_check=True).save(tmp_path / "p.csv")
    assert mt.Priors.load(tmp_path / "p.csv").metadata["check"] == "skipped"
    assert "unchecked" in caplog.text


def test_the_check_passes_a_model_that_is_noisy_but_sensible(example, server):
    replay, random = server.answer, np.random.default_rng(0)

    def answer(request):
        reply = json.loads(replay(request)) | {"race": {"white": 100, "black": 100, "other": 100}}
        noisy = {key: 1.3 * true + random.normal(-15, 15) for key, true in reply["interest"].items()}
        return json.dumps(reply | {"interest": {key: int(np.clip(v, 0, 100)) for key, v in noisy.items()}})

    server.answer = answer
    assert infer(example, server, budget=10).metadata["check"].startswith("passed")


def test_the_command_records_its_settings_and_repeats_without_a_server(server, tmp_path, capsys):
    def run(name):
        options = ["--scenario", "A flood, at night.", "--budget", "15", "--temperature", "0.5"]
        return main(
            [
                "infer",
                "example",
                "--llm",
                "stub",
                "--host",
                server.host,
                *options,
                "--out",
                str(tmp_path / name),
            ]
        )

    assert run("first.csv") == 0
    assert re.search(r"cross_validated_mae.*15 asked.*25 calls", capsys.readouterr().out, re.DOTALL)
    expected = {"model": "stub", "digest": "digest-1", "prompt_version": 1, "temperature": 0.5}
    assert (
        mt.Priors.load(tmp_path / "first.csv").metadata.items()
        >= (expected | {"scenario": "A flood, at night."}).items()
    )
    server.server_close()
    assert (run("again.csv"), run("again.csv")) == (0, 1)
    assert (tmp_path / "again.csv").read_bytes() == (tmp_path / "first.csv").read_bytes()


def test_a_value_out_of_range_leaves_no_file(server, tmp_path, capsys):
    replay = server.answer
    server.answer = lambda request: re.sub(r'"white": \d+', '"white": 20', replay(request))
    assert (
        main(["infer", "example", "--llm", "stub", "--host", server.host, "--out", str(tmp_path / "p.csv")])
        == 1
    )
    assert "race.white" in capsys.readouterr().err
    assert not (tmp_path / "p.csv").exists()


@pytest.mark.parametrize(
    "options",
    [
        {"budget": 0},
        {"budget": "many"},
        {"wording": "x"},
        {"within": "x"},
        {"temperature": -1},
    ],
    ids=str,
)
def test_bad_options_cost_no_call(example, server, options):
    with pytest.raises(mt.TimaError):
        infer(example, server, **options)
    assert not server.requests


def test_the_smallest_real_model_writes_valid_priors(example, ollama_host, tmp_path):
    llm = LLM("smollm2-135m", ollama_host, cache=tmp_path)
    table = mt.infer(example, llm, "pandemic", budget=2, skip_check=True).table
    assert (table["source"] == "asked").sum() == 2
