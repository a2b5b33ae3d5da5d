"""The files of each kind of report, and claiming them. Commands do this before they import anything heavy."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath, claim_output, has_text, resolve_path

PAGE = "report.html"
RUN_FILES = ("scores.csv", "places.csv", "changes.csv")
DAY_FILES = ("scores.csv", "days.png", "epidemic.png", "scores.json")
WHAT_IF_FILES = ("effects.csv", "what-if.json")

_is_day_manifest = has_text('"format": "mesa-tima day comparison"')
_HEADERS = {
    "scores.csv": (("model,seed,", "od_flow_cpc_tract"), ("data,part,model,",)),
    "places.csv": (("poi_id,", ",visits of "), ("poi_id,", ',"visits of ')),
    "changes.csv": (("from_run,to_run,income,measure,",),),
    "effects.csv": (("by,group,name,measure,purpose,unit,",),),
    "what-if.json": (('"format": "mesa-tima what-if"',),),
}


def is_report_file(path: Path) -> bool:
    """Tell whether a report of this or an earlier version wrote an existing file."""
    if path.suffix == ".png":
        manifest = path.with_name("scores.json")
        return manifest.is_file() and _is_day_manifest(manifest)
    if path.name == "scores.json":
        return _is_day_manifest(path)
    spellings = _HEADERS.get(path.name, [['<meta name="generator" content="mesa-tima ']])
    return any(has_text(*texts)(path) for texts in spellings)


@contextmanager
def claim_report(
    path: StrPath, overwrite: bool, names: Iterable[str] = RUN_FILES, inputs: Iterable[Any] = ()
) -> Iterator[list[Path]]:
    """Check that a report can be written, and keep other writers from its files until the block ends.

    Args:
        path: A folder, or a name that ends in .html for the page alone.
        overwrite: Whether an earlier report's files may be replaced. No other file ever is.
        names: The files that this kind of report has besides its page.
        inputs: The paths that the work reads.

    Yields:
        The page's path, and then the other files'.
    """
    target, inputs = resolve_path(path), list(inputs)
    is_page = target.suffix.lower() in (".html", ".htm")
    files = [target] if is_page else [target / name for name in (PAGE, *names)]
    if not (folder := next(folder for folder in files[0].parents if folder.exists())).is_dir():
        raise TimaError(f"{folder} is a file, so it cannot hold the report.")
    with ExitStack() as claims:
        for file in files:
            claims.enter_context(claim_output(file, overwrite, inputs=inputs, is_ours=is_report_file))
        yield files
