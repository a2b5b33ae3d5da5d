"""Priors on disk: one CSV, under `# key: value` lines that hold the format version and the metadata.

The values are JSON with percent-encoded separators, so each line stays one cell in a spreadsheet. A plain
table without those lines loads too. Closures stand both on the `# closed` line and in the `closed` column, so
that they survive a tool that drops either; if the two disagree, loading fails.
"""

import io
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import pandas as pd

from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath, check_version, claim_output, csv_text, has_text
from mesa_tima.files.tables.decoding import Utf8Stream

VERSION = 1
VERSION_KEY = "mesa-tima priors"
# A spreadsheet may quote the line and pad it with empty cells.
METADATA_LINE = re.compile(r'(?P<quote>"?)# (?P<key>[^:]+): (?P<value>.*)(?P=quote)')
_NOT_CSV = re.compile(r"\.(xls.?|ods|.*parquet|pq|json|gz|bz2|zst|zip)")


def claim_priors_file(
    path: StrPath, overwrite: bool, inputs: Iterable[Any] = ()
) -> AbstractContextManager[Path]:
    """Check and lock the file in which priors will be saved, as `claim_output` does."""
    # Tables are read by their suffix, so CSV under another format's name would not load again.
    if _NOT_CSV.fullmatch(Path(path).suffix.lower()):
        raise TimaError(f"Priors are saved as CSV, so {path} should end in .csv.")
    return claim_output(path, overwrite, inputs=inputs, is_ours=has_text(VERSION_KEY))


def priors_text(table: pd.DataFrame, metadata: Mapping[str, Any]) -> str:
    """Write the text of a priors file."""
    lines = []
    for key, value in {VERSION_KEY: VERSION, **metadata}.items():
        line = f"# {quote(key, safe=' ')}: "
        # Without separators a line stays one cell in any spreadsheet, and no part of it can start a formula.
        line += re.sub(r"[,;|%]", lambda match: quote(match[0]), json.dumps(value, ensure_ascii=False))
        lines.append(line + "\n")
    return "".join(lines) + csv_text(table)


def read_metadata(path: Path) -> dict[str, Any]:
    """Read a priors file's leading `# key: value` lines. A plain table has none."""
    metadata: dict[str, Any] = {}
    if _NOT_CSV.fullmatch(path.suffix.lower()):
        return metadata
    with io.TextIOWrapper(io.BufferedReader(Utf8Stream(path.open("rb"))), "utf-8-sig") as lines:
        for line in lines:
            if "alpha_multiplier" in line.lower() and "#" not in line[:2]:
                break
            if match := METADATA_LINE.fullmatch(re.sub(r'([,;|\t](""|))*\s*$', "", line)):
                value = match["value"].replace('""', '"') if match["quote"] else match["value"]
                try:
                    metadata[unquote(match["key"])] = json.loads(unquote(value))
                except ValueError:
                    metadata[unquote(match["key"])] = value
    check_version(path, metadata.pop(VERSION_KEY, VERSION), VERSION)
    return metadata
