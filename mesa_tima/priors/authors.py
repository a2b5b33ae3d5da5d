"""Importing `TIMA_behavior_priors.json`, in which the TIMA authors' code keeps priors as Python source.

The source is parsed for its literals, and never run.
"""

import ast
import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath, resolve_path
from mesa_tima.priors import personas
from mesa_tima.priors.columns import PARAMETERS, RANGES
from mesa_tima.priors.fitting import fitted_table
from mesa_tima.priors.table import Priors
from mesa_tima.vocabulary import AGES, INDUSTRIES, LEVELS, NOT_EMPLOYED, PERSONA, RACES

MAX_BYTES = 50_000_000  # all 2,106 types take about 5 MB
# How the authors' label of each industry starts.
INDUSTRY_STARTS = (
    *("agriculture", "construction", "manufacturing", "wholesale", "retail", "transportation", "information"),
    *("finance", "professional", "educational", "arts", "other services", "public administration"),
)


def import_authors_priors(path: StrPath) -> Priors:
    """Read priors from the authors' file, whose types all have a job.

    A child is the mean of the child types that differ only in industry. Personas that the file lacks are
    fitted, and an adult without a job is the mean of their like in the 13 industries.
    """
    path = resolve_path(path)
    types = _read_types(path)
    by_row: dict[int, list[tuple[list[float], str]]] = {}
    for (sex, age, race, industry, *levels), answer in types.items():
        persona = (sex, age, race, NOT_EMPLOYED if age == AGES[0] else industry, *levels)
        by_row.setdefault(personas.row_of(persona), []).append(answer)
    if len(by_row) < 2:
        raise TimaError(f"{path} holds fewer than two personas, so the others cannot be fitted.")
    values = np.array([np.mean([values for values, _ in answers], axis=0) for answers in by_row.values()])
    reasons = [answers[0][1] for answers in by_row.values()]
    table, error = fitted_table(list(by_row), values.round(6), reasons, "imported")

    adults = table[table["age"] != AGES[0]]
    jobless = adults["industry"] == NOT_EMPLOYED
    like = [name for name in PERSONA if name != "industry"]
    means = adults[~jobless].groupby(like, observed=True)[list(PARAMETERS)].mean().round(3)
    table.loc[adults.index[jobless], list(PARAMETERS)] = adults.loc[jobless, like].join(means, like)[
        means.columns
    ]
    provenance = f"Imported from {len(types)} model-labelled types in the TIMA authors' format."
    return Priors(
        table, {"name": path.stem, "provenance": provenance, "cross_validated_mae": round(error, 4)}
    )


def _read_types(path: Path) -> dict[tuple[str, ...], tuple[list[float], str]]:
    if path.stat().st_size > MAX_BYTES:
        raise TimaError(f"{path} is over {MAX_BYTES // 10**6} MB, too large for a priors file.")
    try:
        entries = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise TimaError(f"{path} cannot be read as JSON: {error}") from None
    if not isinstance(entries, list):
        raise TimaError(f"{path} is not the authors' priors file, which is a JSON array.")
    types = {}
    for number, entry in enumerate(entries, 1):
        try:
            persona, source = _persona(entry["agent_type_key"]), entry["policy_function_code"]
            if persona in types:
                raise ValueError("its agent_type_key is repeated")
            types[persona] = _parameters(_returned(source)), " ".join(re.findall(r"#(.*)", source))
        except KeyError as error:
            raise TimaError(f"{path}, entry {number}: {error} is missing.") from None
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError) as error:
            raise TimaError(f"{path}, entry {number}: {error}.") from None
    return types


def _persona(key: Any) -> tuple[str, ...]:
    if not isinstance(key, list) or len(key) != len(PERSONA):
        raise ValueError("agent_type_key must list sex, age, race, industry, education and income")
    sex, age, race, industry, education, income = (str(label).strip().lower() for label in key)
    named = (
        ours for ours, start in zip(INDUSTRIES, INDUSTRY_STARTS, strict=True) if industry.startswith(start)
    )
    persona = sex, age.removesuffix(" years"), race, next(named, industry), income, education
    for (name, values), label in zip(PERSONA.items(), persona, strict=True):
        if label not in values or label == NOT_EMPLOYED:
            raise ValueError(f"{label!r} is not a known {name}")
    return persona


def _returned(source: str) -> dict[str, Any]:
    """Read the dictionary that a function returns, provided that it only assigns literals."""
    names: dict[str, Any] = {}

    def value(node: ast.expr) -> Any:
        if isinstance(node, ast.Name):
            return names[node.id]
        try:
            return ast.literal_eval(node)
        except ValueError:
            raise ValueError(
                f"line {node.lineno} of its code computes a value, and code is never run"
            ) from None

    match ast.parse(source).body:
        case [
            ast.FunctionDef(name="policy_function", body=[*statements, ast.Return(ast.Dict(keys, values))])
        ]:
            pass
        case _:
            raise ValueError("its code is not one policy_function that returns a dictionary")
    for statement in statements:
        match statement:
            case ast.Assign([ast.Name(name)], node) | ast.AnnAssign(ast.Name(name), _, ast.expr() as node):
                names[name] = value(node)
            case ast.Expr(ast.Constant()):  # a docstring
                pass
            case _:
                raise ValueError(
                    f"line {statement.lineno} of its code is no assignment, and code is never run"
                )
    return {value(key): value(node) for key, node in zip(keys, values, strict=True) if key}


def _parameters(policy: dict[str, Any]) -> list[float]:
    exploration = policy["exploration_probs" if "exploration_probs" in policy else "probs"]
    if len(policy["scores"]) != 6 or len(exploration) != 6:
        raise ValueError("scores and probs must each hold six numbers")
    affinities = [
        policy["cbg_preferences"][kind][label.title()]
        for kind, labels in {"income": LEVELS[::-1], "race": RACES}.items()
        for label in labels
    ]
    values = [*policy["scores"], *affinities, *exploration, policy.get("alpha_multiplier", 1.0)]
    for (name, (low, high)), value in zip(RANGES.items(), values, strict=True):
        if type(value) not in (int, float) or not low <= value <= min(high, 1e9):
            raise ValueError(f"{name} is out of range: {value!r:.40}")
    return values
