"""Time `mesa-tima infer` against a server that answers at once, and measure the error of fitted rows.

python benchmarks/infer.py
"""

import os
import sys
import tempfile
from pathlib import Path

from measuring import MESA_TIMA, city_build, measure, new_york

import mesa_tima as mt
from mesa_tima.priors import PARAMETERS

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from ollama_stub import OllamaStub, replay


def speed(city: Path, server: OllamaStub, folder: Path) -> None:
    command = [*MESA_TIMA, "infer", city, "--llm", "stub", "--host", server.host]
    command += ["--scenario", "pandemic", "--out", folder / "priors.csv", "--overwrite"]
    for budget in ("all", "220"):
        os.environ["MESA_TIMA_CACHE"] = str(folder / budget)
        for cache in ("empty", "full"):
            server.requests.clear()
            cost = measure(*command, "--budget", budget, repeats=1)
            print(f"--budget {budget}, cache {cache}: {len(server.requests):,} calls, {cost}")


def accuracy(city: Path, server: OllamaStub) -> None:
    for scenario in (None, "pandemic"):
        shipped = mt.Priors.load(scenario or "routine").table[list(PARAMETERS)]
        for budget in (20, 40, 100, 220):
            priors = mt.infer(city, "stub", scenario, host=server.host, budget=budget)
            fitted = priors.table.query("source == 'fitted'")
            error = (fitted[shipped.columns] - shipped.loc[fitted.index]).abs().mean(axis=None)
            estimate = priors.metadata["cross_validated_mae"]
            print(f"{priors.name}, budget {budget}: fitted rows {error:.3f}, cross-validated {estimate:.3f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, OllamaStub(replay()) as server:
        city = Path(folder, "nyc")
        city_build(new_york(), city)
        speed(city, server, Path(folder))
        accuracy(city, server)
