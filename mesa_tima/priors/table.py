"""The `Priors` table: checked, looked up by persona, loaded and saved."""

import copy
import logging
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath, atomic_output, resolve_path
from mesa_tima.files.tables import Table, read_table
from mesa_tima.priors import personas as persona_grid
from mesa_tima.priors.columns import AFFINITY, EXPLORATION, INTEREST, PARAMETERS, RANGES
from mesa_tima.priors.files import claim_priors_file, priors_text, read_metadata
from mesa_tima.vocabulary import CATEGORIES, PERSONA

SHIPPED = ("routine", "pandemic")
_SHIPPED_FOLDER = Path(__file__).resolve().with_name("shipped")


class Priors:
    """TIMA's parameters for each of the 1,566 personas.

    `table` may be edited in place: it is checked again when it is next used. Closed categories stand in its
    `closed` column, so that they stay with the rows through pandas or a spreadsheet.
    """

    def __init__(self, table: pd.DataFrame | StrPath, metadata: Mapping[str, Any] | None = None) -> None:
        self.metadata = dict(metadata or {})
        self.table = _checked(read_table(table), self.metadata.pop("closed", None))
        self._checked_table = self.table.copy()

    @classmethod
    def load(cls, source: StrPath) -> Priors:
        """Read a saved table, or a shipped one by its name: "routine" or "pandemic"."""
        if source in SHIPPED:
            return copy.deepcopy(_shipped(source))
        path = resolve_path(source)
        if not path.is_file():
            raise TimaError(f"{path} is neither a priors file nor one of: {', '.join(SHIPPED)}.")
        try:
            metadata = read_metadata(path)
        except UnicodeError as error:
            raise TimaError(f"{path} cannot be read as text: {error}") from None
        priors = cls(path, {"name": path.stem, **metadata})
        # An edited copy of a shipped table must not pass for that table.
        is_shipped_file = path.parent == _SHIPPED_FOLDER
        if (
            priors.name in SHIPPED
            and not is_shipped_file
            and not priors._has_values_of(_shipped(priors.name))
        ):
            priors.metadata["name"] = path.stem
        if priors.metadata.get("check") == "skipped":
            logging.getLogger(__name__).warning("%s comes from an unchecked model and may be nonsense.", path)
        return priors

    @classmethod
    def constant(
        cls,
        interest: Mapping[str, float] | None = None,
        exploration: Sequence[float] | None = None,
        income_affinity: Mapping[str, float] | None = None,
        race_affinity: Mapping[str, float] | None = None,
        alpha_multiplier: float = 1.0,
        closed: Iterable[str] = (),
    ) -> Priors:
        """Make priors that are the same for everyone, for ablations.

        An affinity left out is neutral, and a category left out of `interest` holds no interest. Without
        `interest` or `exploration`, everyone has those of the average routine persona.
        """
        values = _shipped("routine")._average().to_dict()
        values |= dict.fromkeys(AFFINITY, 1.0) | {"alpha_multiplier": alpha_multiplier}
        if interest is not None:
            values |= dict.fromkeys(INTEREST, 0.0)
        if exploration is not None:
            if np.shape(exploration) != (len(EXPLORATION),):
                raise TimaError("exploration needs six probabilities: for 0, 5, ... 25 known places.")
            values |= dict(zip(EXPLORATION, exploration, strict=True))
        for prefix, given in {"interest": interest, "income": income_affinity, "race": race_affinity}.items():
            keys = CATEGORIES if prefix == "interest" else PERSONA[prefix]
            for key, value in (given or {}).items():
                if key not in keys:
                    raise TimaError(f"There is no {prefix} {key!r}. Use one of: {', '.join(keys)}.")
                values[f"{prefix}_{key}"] = value
        return cls(persona_grid.all_personas().assign(**values), {"name": "constant", "closed": closed})

    @property
    def name(self) -> str:
        """What reports and the page call these priors."""
        return str(self.metadata.get("name", "custom"))

    @property
    def closed(self) -> tuple[str, ...]:
        """The categories where nobody can go, whether to explore or to return."""
        table = self._current()
        return tuple(table["closed"].iloc[0].split()) if "closed" in table else ()

    @property
    def summary(self) -> str:
        """Where the priors came from, and their average next to that of the routine table."""
        table = self._current()
        facts = {key: value for key, value in self.metadata.items() if value is not None}
        facts["closed"] = ", ".join(self.closed) or "nothing"
        if "source" in table:
            facts["personas"] = ", ".join(f"{n:,} {how}" for how, n in table["source"].value_counts().items())
        lines = [textwrap.shorten(f"{key}: {value}", 400, placeholder=" ...") for key, value in facts.items()]
        means = pd.DataFrame({"average": self._average(), "routine": _shipped("routine")._average()})
        return "\n".join([*lines, "", means.to_string(float_format="{:.3f}".format)])

    def for_personas(self, personas: pd.DataFrame) -> pd.DataFrame:
        """Look up the parameters of each row's persona. A missing attribute is averaged over."""
        values = self._averages()[persona_grid.attribute_codes(personas)]
        if np.isnan(values[:, 0]).any():
            raise TimaError("There are no priors for a child with a job: children are 'not employed'.")
        return pd.DataFrame(values, index=personas.index, columns=list(PARAMETERS))

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        """Write the priors as CSV, which a spreadsheet can edit and `load` reads."""
        metadata = self.metadata | ({"closed": " ".join(self.closed)} if self.closed else {})
        with claim_priors_file(path, overwrite), atomic_output(path, overwrite) as draft:
            draft.write_text(priors_text(self._current(), metadata), "utf-8")

    def _has_values_of(self, other: Priors) -> bool:
        columns = list(PARAMETERS)
        return self.closed == other.closed and self._current()[columns].equals(other._current()[columns])

    def _current(self) -> pd.DataFrame:
        if not self.table.equals(self._checked_table):
            return _checked(read_table(self.table), None)
        return self._checked_table

    def _averages(self) -> np.ndarray:
        return persona_grid.with_averages(self._current()[list(PARAMETERS)].to_numpy())

    def _average(self) -> pd.Series:
        """Compute the parameters of someone about whom nothing is known."""
        return pd.Series(self._averages()[(-1,) * len(PERSONA)], PARAMETERS)

    def __repr__(self) -> str:
        return f"Priors({self.name!r}{f', closed={self.closed}' if self.closed else ''})"


def as_priors(priors: Priors | pd.DataFrame | StrPath) -> Priors:
    """Return `Priors` as they are, or make them from a table, a path or a shipped name."""
    if isinstance(priors, Priors):
        return priors
    return Priors(priors) if isinstance(priors, pd.DataFrame) else Priors.load(priors)


def closed_categories(names: str | Iterable[str], where: str) -> tuple[str, ...]:
    """Read category names from a list or a text, and put them in their usual order."""
    words = set(re.findall(r"\w+", (names if isinstance(names, str) else " ".join(names)).lower()))
    if unknown := words - set(CATEGORIES):
        raise TimaError(f"{where} closes {min(unknown)!r}, which is not one of: {', '.join(CATEGORIES)}.")
    return tuple(category for category in CATEGORIES if category in words)


@cache
def _shipped(name: str) -> Priors:
    return Priors.load(_SHIPPED_FOLDER / f"{name}.csv")


def _checked(table: Table, declared_closed: str | Iterable[str] | None) -> pd.DataFrame:
    """Put a table's rows in the order of `all_personas`, or raise an error that names the first bad cell."""
    order = np.argsort(_persona_rows(table))
    columns: dict[str, Any] = {name: _parameter(table, name)[order] for name in PARAMETERS}
    if closed := _closed(table, declared_closed):
        columns["closed"] = " ".join(closed)
    for name in ("source", "reason"):
        if table.find(name):
            # Saving puts an apostrophe before text that a spreadsheet would run.
            notes = table.text(name).fillna("").str.replace(r"^'(?=[-=+@])", "", regex=True)
            columns[name] = notes.to_numpy()[order]
    return pd.concat([persona_grid.all_personas(), pd.DataFrame(columns)], axis=1)


def _persona_rows(table: Table) -> np.ndarray:
    codes = []
    for name, values in PERSONA.items():
        column = table.require(name)
        codes.append(pd.Index(values).get_indexer(table.text(column).str.lower()))
        table.refuse(column, codes[-1] < 0, f"is not one of: {', '.join(values)}")
    rows = persona_grid.ROW_OF[tuple(codes)]
    table.refuse(table.require("industry"), rows < 0, "is impossible: under 18, everyone is 'not employed'")
    for position in np.flatnonzero(pd.Index(rows).duplicated()):
        raise table.error(
            "sex", int(position), f"the persona {persona_grid.labels(rows[position])} is repeated"
        )
    missing = np.setdiff1d(np.arange(len(persona_grid.CODES)), rows)
    if len(missing):
        raise TimaError(
            f"{table.name} is missing {len(missing):,} of the {len(persona_grid.CODES):,} personas, such as "
            f"{persona_grid.labels(missing[0])}. Priors need a row for each."
        )
    return rows


def _parameter(table: Table, name: str) -> np.ndarray:
    column = table.require(name)
    values = table.numbers(column)
    low, high = RANGES[name]
    allowed = "a positive number" if name == "alpha_multiplier" else f"from {low:g} to {high:g}"
    table.refuse(column, ~((values >= low) & (values <= high)), f"is out of range: it must be {allowed}")
    return values


def _closed(table: Table, declared: str | Iterable[str] | None) -> tuple[str, ...]:
    """Read the closures of the `closed` column and of the metadata, which must agree if both are there."""
    closed = None if declared is None else closed_categories(declared, table.name)
    if table.find("closed"):
        for position, cell in table.text("closed").fillna("").drop_duplicates().items():
            in_row = closed_categories(cell, table.name)
            if closed not in (None, in_row):
                message = f"{cell!r} differs from {' '.join(closed)!r}. Closures are the same on every row"
                raise table.error("closed", position, f"{message}, and on the '# closed' line")
            closed = in_row
    return closed or ()
