"""Write the pages of docs/reference that list the commands and the public names.

The site's build fills each `:::` line from the docstring that it names.
"""

import importlib
from pathlib import Path

from mesa_tima.cli import load_commands

FOLDER = Path(__file__).parents[1] / "docs" / "reference"
MODEL_PACKAGES = ("mesa_tima.steps", "mesa_tima.simulation", "mesa_tima.days")


def public_names(package: str) -> dict[str, str]:
    """Find the module that defines each function and class that a package offers."""
    face = importlib.import_module(package)
    found = {name: getattr(face, name) for name in face.__all__}
    return {
        name: f"{value.__module__}.{name}"
        for name, value in found.items()
        if callable(value) and value.__module__.startswith("mesa_tima.")
    }


def entries(prefix: str, paths: dict[str, str]) -> str:
    """Write the line for each name, under the heading by which users know it."""
    return "".join(
        f"::: {path}\n    options: {{heading: {prefix}{name}, toc_label: {name}}}\n\n"
        for name, path in paths.items()
    )


def pages() -> dict[str, str]:
    """Write the text of each generated page, by its file's name."""
    top, days = public_names("mesa_tima"), public_names("mesa_tima.days")
    names = {f"mt.{name}": path for name, path in top.items()} | {f"mt.days.{n}": p for n, p in days.items()}
    agents = {name: names.pop(name) for name in ("mt.Resident", "mt.Place")}
    models = {name: names.pop(name) for name, path in list(names.items()) if path.startswith(MODEL_PACKAGES)}
    shared = {
        "CityModel": "mesa_tima.simulation.model.CityModel",
        "TimaRule": "mesa_tima.simulation.tima_rule.TimaRule",
        "PlannedModel": "mesa_tima.days.planning.planned_model.PlannedModel",
        "PromptedModel": "mesa_tima.days.planning.prompted_model.PromptedModel",
        "Diary": "mesa_tima.simulation.diary.Diary",
    }
    metrics = "::: mesa_tima.metrics.scores\n    options: {members: false, heading: Definitions}\n\n"
    metrics += entries("mt.metrics.", public_names("mesa_tima.metrics"))
    return {
        "commands.md": load_commands().generate_docs(),
        "api.md": "# Cities, runs and experiments\n\n" + entries("", names),
        "models.md": f"# Models\n\n## Models\n\n{entries('', models)}"
        f"## What they share\n\n{entries('', shared)}## Agents\n\n{entries('', agents)}",
        "metrics.md": f"# Metrics\n\n{metrics}",
        "export.md": "# Exports\n\n" + entries("mt.export.", public_names("mesa_tima.export")),
        "figures.md": "# Figures\n\n" + entries("mt.viz.", public_names("mesa_tima.viz")),
        "page.md": "# The live page\n\n" + entries("", public_names("mesa_tima.viz.page")),
        "llm.md": "# Language models\n\n" + entries("", public_names("mesa_tima.llm")),
    }


if __name__ == "__main__":
    for file, text in pages().items():
        (FOLDER / file).write_text(text.strip() + "\n", "utf-8")
