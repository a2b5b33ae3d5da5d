"""Write into docs/infer.md the error of the fitted rows, with a server that replays the shipped priors.

python benchmarks/infer.py
"""

import os
import tempfile

import pandas as pd
from corner_inputs import instant_server
from manual import markdown, rewrite_blocks
from measuring import real_city

import mesa_tima as mt
from mesa_tima.priors import PARAMETERS


def error(city, scenario, budget, host):
    shipped = mt.Priors.load(scenario or "routine").table[list(PARAMETERS)]
    fitted = mt.infer(city, "stub", scenario, host=host, budget=budget).table.query("source == 'fitted'")
    return f"{(fitted[shipped.columns] - shipped.loc[fitted.index]).abs().mean(axis=None):.3f}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache, instant_server() as server:
        os.environ["MESA_TIMA_CACHE"] = cache
        city, scenarios = real_city(), {"Routine": None, "Pandemic": "pandemic"}
        errors = {
            budget: {name: error(city, each, budget, server.host) for name, each in scenarios.items()}
            for budget in (20, 40, 100, 220)
        }
    rewrite_blocks("infer.md", {"budget": markdown(pd.DataFrame(errors), "Budget")})
