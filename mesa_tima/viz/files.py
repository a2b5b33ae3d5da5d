"""Where a report goes. Commands check this before they import anything heavy."""

from pathlib import Path

from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath, check_output

FILES = ("scores.csv", "places.csv")
DAY_FILES = ("scores.csv", "days.png", "epidemic.png", "scores.json")


def report_files(path: StrPath, overwrite: bool, others: tuple[str, ...] = FILES) -> list[Path]:
    """The page, then the other files, which a path ending in .html goes without."""
    path = Path(path).expanduser()
    is_page = path.suffix.lower() in (".html", ".htm")
    files = [path] if is_page else [path / name for name in ("report.html", *others)]
    if not (folder := next(folder for folder in files[0].absolute().parents if folder.exists())).is_dir():
        raise TimaError(f"{folder} is a file, so it cannot hold the report.")
    for file in files:
        check_output(file, overwrite)
    return files
