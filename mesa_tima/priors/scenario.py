"""A situation in words, for which priors can be inferred."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path

from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath
from mesa_tima.priors.table import closed_categories
from mesa_tima.vocabulary import CATEGORIES

SHIPPED = {path.stem: path for path in sorted(Path(__file__).with_name("shipped").glob("*.toml"))}


@dataclass(frozen=True)
class Scenario:
    """`situation` and the `hints`, one per category, are shown to the model. No model can reopen `closed`."""

    situation: str
    hints: Mapping[str, str] = field(default_factory=dict)
    closed: Sequence[str] = ()
    name: str = "scenario"

    def __post_init__(self) -> None:
        where = f"Scenario {self.name!r}"
        if (
            not isinstance(self.situation, str)
            or not self.situation.strip()
            or not isinstance(self.name, str)
        ):
            raise TimaError(f'{where} needs its situation in words: situation = "..."')
        if not isinstance(self.hints, Mapping) or not all(isinstance(h, str) for h in self.hints.values()):
            raise TimaError(
                f'{where} needs its hints as texts under [hints], such as food = "Takeaway only."'
            )
        hints = {category.lower(): hint.strip() for category, hint in self.hints.items()}
        if unknown := hints.keys() - set(CATEGORIES):
            raise TimaError(f"{where} has a hint for {min(unknown)!r}, not one of: {', '.join(CATEGORIES)}.")
        if not isinstance(self.closed, Sequence) or not all(isinstance(name, str) for name in self.closed):
            raise TimaError(f'{where} needs its closures as a list, such as closed = ["education"]')
        object.__setattr__(self, "situation", self.situation.strip())
        object.__setattr__(self, "hints", hints)
        object.__setattr__(self, "closed", closed_categories(self.closed, where))

    @classmethod
    def load(cls, source: StrPath) -> "Scenario":
        """Read a TOML file, or a shipped scenario by its name."""
        path = SHIPPED.get(str(source), Path(source).expanduser())
        try:
            content = tomllib.loads(path.read_text("utf-8-sig"))
        except FileNotFoundError:
            raise TimaError(f"{path} is neither a scenario file nor one of: {', '.join(SHIPPED)}.") from None
        except (OSError, ValueError) as error:
            raise TimaError(f"{path} cannot be read as TOML in UTF-8: {error}") from None
        keys = [key.name for key in fields(cls)]
        if unknown := content.keys() - set(keys):
            raise TimaError(f"{path} has the key {min(unknown)!r}, which is not one of: {', '.join(keys)}.")
        if isinstance(content.get("hints"), dict) and (misplaced := content["hints"].keys() & set(keys)):
            raise TimaError(f"{path} has {min(misplaced)!r} under [hints]. Move it above that line.")
        return cls(**{"name": path.stem, "situation": "", **content})


def as_scenario(scenario: Scenario | StrPath) -> Scenario:
    """A text of several words is the situation itself, unless it ends like a file's name."""
    if isinstance(scenario, Scenario):
        return scenario
    if (
        isinstance(scenario, str)
        and len(scenario.split()) != 1
        and not re.search(r"\.[A-Za-z]{3,4}$", scenario)
    ):
        return Scenario(scenario)
    return Scenario.load(scenario)
