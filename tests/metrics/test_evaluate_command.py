import json
import subprocess
import sys

import pytest
from observed_files import as_flows, as_panel, as_patterns

import mesa_tima as mt
from mesa_tima.cli import main


@pytest.fixture(scope="module")
def folder(model, other, tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluate")
    model.save(folder / "run")
    for name, make in {"flows": as_flows, "patterns": as_patterns, "panel": as_panel}.items():
        make(other).to_csv(folder / f"{name}.csv", index=False)
    return folder


def test_json_has_nulls_with_reasons_and_mesa_is_not_imported(folder, model):
    code = "import sys; from mesa_tima.cli import main; sys.exit(main() or 'mesa' in sys.modules)"
    command = [sys.executable, "-c", code, "evaluate", "run", "--observed", "flows.csv", "--json"]
    result = json.loads(subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout)
    assert result["od_flow_cpc_tract"] == mt.evaluate(model, folder / "flows.csv")["od_flow_cpc_tract"]
    assert result["poi_proportion_kl"] is None
    assert "no places" in result["absent"]["poi_proportion_kl"]


def test_text_and_options(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    assert (
        main(
            [
                "evaluate",
                "run",
                "--observed",
                "patterns.csv",
                "--panel",
                "panel.csv",
                "--min-coverage",
                ".001",
            ]
        )
        == 0
    )
    out = capsys.readouterr().out
    assert "poi_proportion_kl   " in out
    assert "Absent, because weekly patterns have no persons" in out
    assert "too few devices" in out
    assert main(["evaluate", "run", "--panel", "panel.csv"]) == 1
    assert "--panel needs --observed" in capsys.readouterr().err
