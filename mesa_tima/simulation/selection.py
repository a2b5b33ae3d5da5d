"""The ways in which users point at some residents or places."""

from collections.abc import Iterable
from typing import Any

import mesa
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.errors import TimaError

# One agent or id, several of them, a boolean mask over the table's rows, or None for all.
type Selection = mesa.Agent | str | int | Iterable[Any] | None


def selected_rows(
    selection: Selection, ids: pd.Index, agent_class: Any, model: mesa.Model
) -> NDArray[np.intp]:
    """Find the rows of a table that a selection means.

    Args:
        selection: Agents, ids, a mask, or None for all.
        ids: The table's ids, named for the error about an unknown one.
        agent_class: The class of the agents that stand for its rows.
        model: The model to which those agents must belong.
    """
    if selection is None:
        return np.arange(len(ids))
    chosen: Any = selection if pd.api.types.is_list_like(selection) else [selection]
    chosen = np.asarray(chosen if isinstance(chosen, np.ndarray | pd.Series) else list(chosen))
    if chosen.dtype == bool:
        if len(chosen) != len(ids):
            raise TimaError(f"A mask needs one value for each of the {len(ids):,} rows, not {len(chosen):,}.")
        return np.flatnonzero(chosen)
    if len(chosen) and all(isinstance(agent, agent_class) and agent.model is model for agent in chosen):
        return np.array([agent.row for agent in chosen])
    rows = ids.get_indexer(chosen)
    if (rows < 0).any():
        raise TimaError(f"This model has no {ids.name} {chosen.tolist()[rows.argmin()]!r}.")
    return rows
