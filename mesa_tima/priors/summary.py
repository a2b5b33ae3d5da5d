"""A few numbers by which two sets of priors can be compared."""

from typing import Any

import pandas as pd

from mesa_tima.priors import as_priors


def priors_summary(priors: Any) -> pd.Series:
    """Summarise priors by means and population standard deviations over personas, unweighted.

    Args:
        priors: A `Priors`, a table, a path or a shipped name.
    """
    table = as_priors(priors).table
    summary = {
        "exploration_mean": table.filter(regex="^explore_").mean(axis=1).mean(),
        "interest_sd": table.filter(regex="^interest_").std(axis=1, ddof=0).mean(),
    }
    for name in ("income", "race"):
        affinity = table.filter(regex=f"^{name}_").to_numpy(float)
        summary[f"{name}_affinity_mean"] = affinity.mean()
        summary[f"{name}_affinity_sd"] = affinity.mean(axis=1).std()
        summary[f"{name}_affinity_pooled_sd"] = affinity.std()
    return pd.Series(summary, name="priors")
