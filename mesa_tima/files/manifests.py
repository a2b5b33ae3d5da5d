"""The JSON file by which a stored result states its format, its version and the files that belong to it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from mesa_tima.errors import TimaError
from mesa_tima.files.paths import StrPath, resolve_path

_CITY_FILES = ("city.json", "zones.parquet", "pois.parquet", "margins.parquet")


class _Manifest(dict[str, Any]):
    """Reports a missing entry as damage to its file."""

    path: StrPath

    def __missing__(self, key: str) -> NoReturn:
        raise TimaError(f"{self.path} is damaged: it has no {key!r}.")


def write_manifest(path: Path, kind: str, version: int, content: Mapping[str, Any]) -> None:
    """Write `content` as JSON that states its format (`kind`) and the version of that format."""
    path.write_text(manifest_text({"format": f"mesa-tima {kind}", "version": version, **content}), "utf-8")


def manifest_text(manifest: Mapping[str, Any]) -> str:
    """Return a manifest as strict JSON."""
    return json.dumps(manifest, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def read_manifest(path: StrPath, kind: str, version: int) -> dict[str, Any]:
    """Read what `write_manifest` wrote, refusing other formats and versions after `version`.

    Looking up an entry that the result lacks raises a `TimaError` that names the file.
    """
    try:
        content = json.loads(resolve_path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise TimaError(f"{path} cannot be read as a saved {kind}: {error}") from None
    if not isinstance(content, dict) or content.get("format") != f"mesa-tima {kind}":
        raise TimaError(f"{path} is not a saved {kind}.")
    if content.get("is_being_replaced"):
        raise TimaError(
            f"{path} is of a {kind} whose writing was cut short. Write it again with --overwrite."
        )
    check_version(path, content.get("version"), version)
    manifest = _Manifest(content)
    manifest.path = path
    return manifest


def check_version(path: StrPath, found: Any, newest: int) -> None:
    """Refuse a file whose format version, `found`, is not between 1 and `newest`."""
    if not isinstance(found, int) or found < 1:
        raise TimaError(f"{path} is damaged: its format version is {found!r}.")
    if found > newest:
        raise TimaError(
            f"{path} has format version {found}, and this mesa-tima reads up to {newest}. Upgrade mesa-tima."
        )


def manifest_kind(path: Path) -> str | None:
    """Return the format that a file states, such as "city", or None if it is no manifest of ours."""
    try:
        with path.open("rb") as file:
            if b"mesa-tima" not in file.read(4096):  # someone else's file may be huge
                return None
        stated = json.loads(path.read_bytes())["format"]
    except OSError, ValueError, KeyError, TypeError:
        return None
    return stated.removeprefix("mesa-tima ") if str(stated).startswith("mesa-tima ") else None


def own_files(manifest_path: Path) -> list[Path]:
    """List the files that were written with a manifest, in its folder and below, and then the manifest.

    Whatever is reached through a link belongs to someone else, and is left out.
    """
    if (kind := manifest_kind(manifest_path)) is None:
        return []
    folder, manifest = manifest_path.parent, json.loads(manifest_path.read_bytes())
    names = manifest.get("files")
    if not isinstance(names, list):
        names = _unlisted_files(folder, kind, manifest)
    files = [folder / str(name) for name in names if name != manifest_path.name]
    return [file for file in (*files, manifest_path) if file.is_file() and file.resolve() == file]


def _unlisted_files(folder: Path, kind: str, manifest: dict[str, Any]) -> list[str]:
    """Name the files of a folder from 0.2.0, whose manifests had no list of them."""
    patterns: list[str] = []
    if kind == "city":
        patterns += _CITY_FILES
    elif kind == "robustness study":
        patterns += ["personas.csv", "runs.csv", "spread.csv", "parameters.csv"]
        patterns += [f"priors-{run}.csv" for run in range(1, manifest.get("runs", 0) + 1)]
    elif kind == "stage":
        patterns += ["adapter_config.json", "adapter_model.safetensors", "README.md"]
    elif kind in ("run", "day run"):
        patterns += [f"city/{name}" for name in _CITY_FILES]
        for table in ("residents.parquet", "visits.parquet" if kind == "run" else "stays.parquet"):
            patterns += [table, f"{table}/part-{'[0-9]' * 6}.parquet"]
        inputs = {"priors": "priors.csv", "calibration": "calibration.json"}
        patterns += [file for name, file in inputs.items() if manifest.get("settings", {}).get(name)]
    return [file.relative_to(folder).as_posix() for pattern in patterns for file in folder.glob(pattern)]
