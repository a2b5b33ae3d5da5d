"""The `Scenario`, and its TOML file."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomli_w

from mesa_tima.arrays import Rows
from mesa_tima.city import City
from mesa_tima.city.kinds import KINDS
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath, atomic_output, check_version, has_text, resolve_path
from mesa_tima.files.tables.decoding import Utf8Stream
from mesa_tima.priors import Priors
from mesa_tima.priors.situation import Situation
from mesa_tima.priors.table import closed_categories
from mesa_tima.scenarios.effects import Change, Closure, Effect, NewPlace, unknown_word
from mesa_tima.vocabulary import CATEGORIES

FORMAT_VERSION = 1
SHIPPED = {path.stem: path for path in sorted(Path(__file__).with_name("shipped").glob("*.toml"))}
is_scenario_file = has_text(f"version = {FORMAT_VERSION}\nname = ")
_EFFECT_CLASSES: dict[str, type[Effect]] = {"change": Change, "closure": Closure, "new_place": NewPlace}


@dataclass(frozen=True)
class Scenario(Situation):
    """Says what changes in a city, for whom, where and when. Any model takes one as `scenario`.

    Args:
        situation: What is happening, in words. Only a language model reads it.
        hints: A sentence on each of some categories, for a language model too.
        closed: Categories of places that are closed throughout.
        name: What reports call it.
        basis: What its figures rest on.
        change: Changes in what people do, each a dict with the keys of `Change`.
        closure: Closures and limits on capacity, each a dict with the keys of `Closure`.
        new_place: Places that open, each a dict with the keys of `NewPlace`.
    """

    name: str = "scenario"
    _: KW_ONLY
    basis: str = ""
    change: Sequence[Any] = ()
    closure: Sequence[Any] = ()
    new_place: Sequence[Any] = ()

    def __post_init__(self) -> None:
        for name, value in _checked(vars(self), f"Scenario {self.name!r}", Path()).items():
            object.__setattr__(self, name, value)

    @classmethod
    def load(cls, source: StrPath) -> Scenario:
        """Read a TOML file, or a shipped scenario by its name."""
        path = SHIPPED.get(str(source).lower(), resolve_path(source))
        try:
            with Utf8Stream(path.open("rb")) as stream:
                content = tomllib.loads(stream.readall().decode("utf-8-sig"))
        except FileNotFoundError:
            raise TimaError(f"{path} is neither a scenario file nor one of: {', '.join(SHIPPED)}.") from None
        except (OSError, ValueError) as error:
            raise TimaError(f"{path} cannot be read as TOML: {error}") from None
        content = {key.lower().replace("-", "_"): value for key, value in content.items()}
        check_version(path, content.pop("version", 1), FORMAT_VERSION)
        keys = [key.name for key in fields(cls)]
        for key in content:
            if key in Change.model_fields:
                raise TimaError(f"{path} has {key!r} at its top. Put it under a line [[change]].")
            if key not in keys:
                raise TimaError(f"{path}: the key {unknown_word(key, keys)}")
        if isinstance(content.get("hints"), dict) and (misplaced := content["hints"].keys() & set(keys)):
            raise TimaError(f"{path} has {min(misplaced)!r} under [hints]. Move it above that line.")
        return cls(**_checked({"name": path.stem, **content}, str(path), path.parent))

    def to_toml(self, stem: str = "scenario") -> str:
        """Write the text of its file. Priors that are not shipped are named `<stem>-priors-N.csv`."""
        words = {"name": self.name, "situation": self.situation, "basis": self.basis, "closed": self.closed}
        top = {"version": FORMAT_VERSION, **words, "hints": self.hints}
        tables = [tomli_w.dumps({key: value for key, value in top.items() if value})]
        for key in _EFFECT_CLASSES:
            for number, effect in enumerate(getattr(self, key), 1):
                given = {name: value for name, value in effect if name in effect.model_fields_set}
                if isinstance(given.get("priors"), Priors):
                    given["priors"] = _priors_file(stem, number)
                entries = {name: _alone_or_list(value) for name, value in given.items() if value is not None}
                tables.append(f"[[{key}]]\n{tomli_w.dumps(entries)}")
        return "\n".join(tables)

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        """Write it as a TOML file. Priors that are not shipped go into files in the same folder."""
        path = resolve_path(path)
        with atomic_output(path, overwrite, is_ours=is_scenario_file) as draft:
            draft.write_text(self.to_toml(path.stem), "utf-8")
            for number, change in enumerate(self.change, 1):
                if isinstance(change.priors, Priors):
                    change.priors.save(path.with_name(_priors_file(path.stem, number)), overwrite)

    @property
    def effects(self) -> dict[str, Effect]:
        """Every effect, by a label such as "change 2". The `closed` categories count as a closure."""
        effects: dict[str, Effect] = {"closed": Closure(category=tuple(self.closed))} if self.closed else {}
        for key in _EFFECT_CLASSES:
            effects |= {f"{key} {number}": effect for number, effect in enumerate(getattr(self, key), 1)}
        return effects

    def describe(self) -> list[str]:
        """Put each effect into a sentence, followed by its reason if it has one."""
        return [f"{effect} {effect.reason}".strip() for effect in self.effects.values()]

    @property
    def new_place_ids(self) -> list[str]:
        """The `poi_id` of each new place."""
        return [place.id or f"new-{number}" for number, place in enumerate(self.new_place, 1)]

    def city_with_new_places(self, city: City) -> City:
        """Return the city with the new places at the end of its `pois`, or as it is if there are none."""
        if not self.new_place:
            return city
        usual = KINDS.loc[[place.kind for place in self.new_place]]
        table = pd.DataFrame([dict(place) for place in self.new_place])
        table = table[["kind", "latitude", "longitude"]].assign(
            poi_id=self.new_place_ids,
            category=usual["category"].to_numpy(),
            size=np.where(table["size"].isna(), usual["size"], table["size"]).astype(float),
        )
        if not table["size"].all():
            kind = table["kind"][table["size"].argmin()]
            raise TimaError(f"Scenario {self.name!r}: outings do not usually go to a {kind}. Give it a size.")
        try:
            return city.base.with_places(table)
        except TimaError as error:
            raise TimaError(f"Scenario {self.name!r}, new_place: {error}") from None

    def named_place_rows(self, city: City) -> Rows:
        """Find the rows in `city.pois` of the new places, and of those that a closure names by id."""
        ids = [*self.new_place_ids, *(name for closure in self.closure for name in closure.id or ())]
        return np.flatnonzero(city.pois["poi_id"].isin(ids))

    def __str__(self) -> str:
        return self.name


def _priors_file(stem: str, change_number: int) -> str:
    return f"{stem}-priors-{change_number}.csv"


def _alone_or_list(value: Any) -> Any:
    return value[0] if isinstance(value, tuple) and len(value) == 1 else value


def _checked(given: Mapping[str, Any], where: str, folder: Path) -> dict[str, Any]:
    """Check a scenario's fields, and return them in their tidy form."""
    checked: dict[str, Any] = {}
    for key in ("name", "situation", "basis"):
        if not isinstance(words := given.get(key, ""), str):
            raise TimaError(f'{where} needs its {key} in words: {key} = "..."')
        checked[key] = words.strip()
    hints = given.get("hints", {})
    if not isinstance(hints, Mapping) or not all(isinstance(hint, str) for hint in hints.values()):
        raise TimaError(f'{where} needs its hints as texts under [hints], such as food = "Takeaway only."')
    checked["hints"] = {category.lower(): hint.strip() for category, hint in hints.items()}
    if unknown := checked["hints"].keys() - set(CATEGORIES):
        raise TimaError(f"{where} has a hint for {min(unknown)!r}, not one of: {', '.join(CATEGORIES)}.")
    closed = given.get("closed", ())
    if not isinstance(closed, Sequence) or not all(isinstance(name, str) for name in closed):
        raise TimaError(f'{where} needs its closures as a list, such as closed = ["education"]')
    checked["closed"] = closed_categories(closed, where)
    for key, effect_class in _EFFECT_CLASSES.items():
        entries = given.get(key, ())
        numbered = enumerate(entries if isinstance(entries, list | tuple) else [entries], 1)
        checked[key] = tuple(effect_class.read(each, f"{where}, {key} {n}", folder) for n, each in numbered)
    if not any(checked[key] for key in ("situation", "closed", *_EFFECT_CLASSES)):
        raise TimaError(f"{where} needs its situation in words, or an effect such as a [[change]].")
    return checked


def is_sentence(text: str) -> bool:
    """Tell a situation in words from a scenario's name or path: it has several words and no file's ending."""
    has_ending = re.search(r"\.[A-Za-z]{3,4}$", text)
    return len(text.split()) != 1 and not has_ending and not os.path.isfile(text)  # noqa: PTH113


def as_scenario(scenario: Scenario | StrPath) -> Scenario:
    """Return a `Scenario` as it is, or load one from its path or shipped name."""
    if isinstance(scenario, Scenario):
        return scenario
    if not isinstance(scenario, str | os.PathLike):
        raise TimaError(f"A scenario is a Scenario, a path or a shipped name, not {type(scenario).__name__}.")
    if isinstance(scenario, str) and is_sentence(scenario):
        raise TimaError(
            "A model needs a scenario's effects, and cannot follow words. "
            '`mesa-tima what-if CITY --scenario "..."` drafts a file of effects from them.'
        )
    return Scenario.load(scenario)
