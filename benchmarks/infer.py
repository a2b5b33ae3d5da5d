"""Time `mesa-tima infer` against a server that answers at once, and measure the error of fitted rows.

python benchmarks/infer.py CITY
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mesa_tima as mt
from mesa_tima.priors import PARAMETERS

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from ollama_stub import OllamaStub, replay


def seconds(*command: object) -> float:
    start = time.perf_counter()
    subprocess.run([str(word) for word in command], check=True, capture_output=True)
    return time.perf_counter() - start


def speed(city: str, server: OllamaStub, folder: Path) -> None:
    command = [
        Path(sys.executable).with_name("mesa-tima"),
        "infer",
        city,
        "--llm",
        "stub",
        "--host",
        server.host,
    ]
    command += ["--scenario", "pandemic", "--out", folder / "priors.csv", "--overwrite"]
    unit_s = 3 * min(seconds(sys.executable, "-c", "import mesa_geo") for _ in range(3))
    print(f"One unit: {unit_s:.1f} s")
    for budget in ("all", "220"):
        os.environ["MESA_TIMA_CACHE"] = str(folder / budget)
        for cache in ("empty", "full"):
            server.requests.clear()
            taken_s = seconds(*command, "--budget", budget)
            calls = len(server.requests)
            print(f"--budget {budget}, cache {cache}: {calls:,} calls, {taken_s / unit_s:.2f} units")


def accuracy(city: str, server: OllamaStub) -> None:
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
        speed(sys.argv[1], server, Path(folder))
        accuracy(sys.argv[1], server)
