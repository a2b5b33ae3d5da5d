"""How much priors, and what is simulated with them, depend on the model, temperature, wording and seed."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from mesa_tima import defaults
from mesa_tima.city import City
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath, atomic_output, write_csv, write_manifest
from mesa_tima.llm import LLM
from mesa_tima.metrics.scores import evaluate
from mesa_tima.observed import Observed
from mesa_tima.priors.columns import PARAMETERS
from mesa_tima.priors.prompts import WORDINGS
from mesa_tima.priors.summary import priors_summary
from mesa_tima.priors.table import Priors
from mesa_tima.scenarios.inference import infer
from mesa_tima.scenarios.scenario import Scenario
from mesa_tima.steps.tima import TIMA
from mesa_tima.vocabulary import PERSONA

MARKER = "robustness.json"
SETTINGS = ["model", "temperature", "wording", "seed", "check"]


@dataclass(frozen=True)
class Robustness:
    """Holds the results of a robustness study.

    Attributes:
        runs: A row for each inference: its settings, a summary of its priors and its simulated metrics.
        priors: The priors of each.
    """

    runs: pd.DataFrame
    priors: Sequence[Priors]

    @property
    def spread(self) -> pd.DataFrame:
        """The spread over runs of each figure of `runs` (the paper's Tables 9 to 12)."""
        figures = self.runs.drop(columns=SETTINGS)
        return (
            figures.agg(["mean", "std", "min", "max"]).T.rename(columns={"std": "sd"}).rename_axis("figure")
        )

    @property
    def personas(self) -> pd.DataFrame:
        """Each asked persona's mean and SD over runs, by parameter (the paper's Figure 5)."""
        asked = pd.concat(priors.table.query("source == 'asked'") for priors in self.priors)
        values = asked.melt(list(PERSONA), list(PARAMETERS), "parameter")
        groups = values.groupby([*PERSONA, "parameter"], observed=True, sort=False)["value"]
        return groups.agg(mean="mean", sd="std").reset_index()

    @property
    def parameters(self) -> pd.DataFrame:
        """Each parameter's SD between runs, which should be well under its SD between personas."""
        return self.personas.groupby("parameter", sort=False).agg(
            mean=("mean", "mean"),
            sd_between_runs=("sd", lambda sd: np.sqrt((sd**2).mean())),
            sd_between_personas=("mean", "std"),
        )

    def save(self, folder: StrPath, overwrite: bool = False) -> None:
        """Write the tables and each run's priors as CSV files in a folder."""
        with atomic_output(folder, overwrite, MARKER) as draft:
            write_manifest(draft / MARKER, "robustness study", 1, {"runs": len(self.runs)})
            write_csv(self.personas, draft / "personas.csv")
            for name in ("runs", "spread", "parameters"):
                write_csv(getattr(self, name).reset_index(), draft / f"{name}.csv")
            for run, priors in zip(self.runs.index, self.priors, strict=True):
                priors.save(draft / f"priors-{run}.csv")


def robustness(
    city: City | StrPath,
    llms: Sequence[str] = (defaults.LLM,),
    scenario: Scenario | StrPath | None = None,
    *,
    temperatures: Sequence[float] = (defaults.TEMPERATURE,),
    wordings: Sequence[str] = (defaults.WORDING,),
    seeds: Sequence[int] = (defaults.SEED,),
    observed: Observed | StrPath | None = None,
    budget: int | Literal["all"] = defaults.BUDGET,
    within: str | None = None,
    skip_check: bool = False,
    **llm_options: Any,
) -> Robustness:
    """Infer and simulate once for each combination of the settings.

    Every simulation has the same residents and random numbers, so the priors alone make the difference.
    """
    names = [llms] if isinstance(llms, str) else llms
    settings = list(dict.fromkeys(itertools.product(names, temperatures, wordings, seeds)))
    if len(settings) < 2:
        raise TimaError("A study needs two or more models, temperatures, wordings or seeds to compare.")
    if len(set(seeds)) > 1 and not any(temperatures):
        raise TimaError("At temperature 0 every seed gives the same replies. Add a temperature, such as 0.7.")
    if unknown := set(wordings) - WORDINGS.keys():
        raise TimaError(f"There is no wording {min(unknown)!r}. Use one of: {', '.join(WORDINGS)}.")

    def metrics(priors: Priors | str) -> dict[str, float]:
        model = TIMA(city, priors, within=within, rng=0)
        model.run_model()
        return evaluate(model, observed).dropna().to_dict()

    # A mistake in the inputs should show before hours of inference, not after.
    models = [LLM(name, temperature=degree, seed=seed, **llm_options) for name, degree, _, seed in settings]
    if observed is not None:
        metrics("routine")
    for llm in models:
        _ = llm.digest

    tables = [
        infer(city, llm, scenario, budget=budget, within=within, wording=wording, skip_check=skip_check)
        for llm, (_, _, wording, _) in zip(models, settings, strict=True)
    ]
    rows = [
        {key: priors.metadata[key] for key in SETTINGS} | priors_summary(priors).to_dict() | metrics(priors)
        for priors in tables
    ]
    return Robustness(pd.DataFrame(rows, index=pd.RangeIndex(1, len(rows) + 1, name="run")), tables)
