"""The three kinds of effect that a scenario lists, and the checks on their values."""

import datetime
import difflib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field

from mesa_tima.city.categorise import find_kinds
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import resolve_path
from mesa_tima.priors import Priors, as_priors
from mesa_tima.priors.table import SHIPPED as SHIPPED_PRIORS
from mesa_tima.vocabulary import CATEGORIES, LEVELS, PERSONA

# What a model may or may not be able to do, in the words of the error if it cannot.
EFFECTS = {
    "share": "drop a share of outings, work or school",
    "visit": "change visits to other homes, apart from the rest of `outings`",
    "more": "add activities (a share above 100%)",
    "work_from_home": "let people work from home",
    "nearer_home": "keep people nearer home",
    "priors": "follow other priors",
    "closure": "close places",
    "capacity": "limit a place's capacity",
    "new_place": "open a new place",
}
OUTINGS = (*CATEGORIES, "visit")
ACTIVITIES = ("work", "school", *OUTINGS)
MAX_SHARE, OLDEST_YEARS = 3.0, 150


def unknown_word(word: str, known: Iterable[str]) -> str:
    """Say that a word is not among those known, and which of them was probably meant."""
    known = list(known)
    nearest = difflib.get_close_matches(word, known, 1)
    guess = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"{word!r} is not one of: {', '.join(known)}.{guess}"


def age_range_years(words: str) -> tuple[int, int]:
    """Read "6 to 17", "under 5", "over 70" or "65+" as the youngest and the oldest age that they include."""
    if (found := re.fullmatch(r"(\d+) ?(?:to|-|–) ?(\d+)", words)) and int(found[1]) <= int(found[2]):
        return int(found[1]), int(found[2])
    if found := re.fullmatch(r"under (\d+)", words):
        return 0, int(found[1]) - 1
    if found := re.fullmatch(r"over (\d+)", words):
        return int(found[1]) + 1, OLDEST_YEARS
    if found := re.fullmatch(r"(\d+) ?\+", words):
        return int(found[1]), OLDEST_YEARS
    raise ValueError(f'{words!r} is not an age group such as "under 18", "6 to 11", "over 60" or "65+".')


def _texts(value: Any) -> Any:
    values = value if isinstance(value, list | tuple) else [value]
    if not values:
        raise ValueError("the list is empty, so it would match nothing.")
    return [str(each).strip() if type(each) in (str, int) else each for each in values]


def _lower_case(words: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(word.lower() for word in words)


def _among(known: tuple[str, ...]) -> AfterValidator:
    def check(words: tuple[str, ...]) -> tuple[str, ...]:
        for word in words:
            if word not in known:
                raise ValueError(unknown_word(word, known))
        return words

    return AfterValidator(check)


def _share_up_to(most: float) -> BeforeValidator:
    def read(value: Any) -> float:
        share = value
        if isinstance(value, str) and (found := re.fullmatch(r"\s*(\d+\.?\d*)\s*%\s*", value)):
            share = float(found[1]) / 100
        if isinstance(share, bool) or not isinstance(share, int | float) or not 0 <= share <= most:
            raise ValueError(f'{value!r} is not a share from 0 to {most:g}. Write a half as 0.5 or "50%".')
        return float(share)

    return BeforeValidator(read)


def _day(value: Any) -> datetime.date | int:
    if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", value):
        return datetime.date.fromisoformat(value)
    if type(value) is datetime.date or (type(value) is int and value >= 1):
        return value
    raise ValueError(f"'{value}' is neither a date such as 2024-01-31 nor a day of the run, counted from 1.")


Texts = Annotated[tuple[str, ...], BeforeValidator(_texts)]
Words = Annotated[Texts, AfterValidator(_lower_case)]
Share = Annotated[float, _share_up_to(MAX_SHARE)]
Fraction = Annotated[float, _share_up_to(1)]
Day = Annotated[datetime.date | int, BeforeValidator(_day)]


class Effect(pydantic.BaseModel, frozen=True, extra="forbid", arbitrary_types_allowed=True):
    """Holds what every effect may have.

    Attributes:
        start: Its first day: a date, or a day of the run counted from 1. By default the run's first.
        end: Its last day, likewise.
        reason: Why it is expected, in words.
    """

    start: Day | None = None
    end: Day | None = None
    reason: str = ""

    @classmethod
    def read(cls, entry: Any, where: str, folder: Path = Path()) -> Self:
        """Check a table of a scenario file.

        Args:
            entry: The table, or an effect that is already made.
            where: How to name it in an error.
            folder: Where files that it names are looked for.
        """
        if isinstance(entry, cls):
            return entry
        if not isinstance(entry, Mapping):
            raise TimaError(f"{where} must be a table of keys and values, not {entry!r}.")
        values = {str(key).lower().replace("-", "_"): value for key, value in entry.items()}
        for key in values:
            if key not in cls.model_fields:
                raise TimaError(f"{where}: the key {unknown_word(key, cls.model_fields)}")
        try:
            return cls.model_validate(values, context=folder)
        except pydantic.ValidationError as errors:
            error = errors.errors()[0]
            key = f", {error['loc'][0]}" if error["loc"] else ""
            raise TimaError(f"{where}{key}: {error['msg'].removeprefix('Value error, ')}") from None

    @property
    def needs(self) -> set[str]:
        """The keys of `EFFECTS` that a model must honour to follow this."""
        raise NotImplementedError

    def _when(self) -> str:
        first, last = (f"day {day}" if isinstance(day, int) else day for day in (self.start, self.end))
        if first and first == last:
            return f" on {first}"
        return (f" from {first}" if first else "") + (f" until {last}" if last else "")


def _in_area(area: tuple[str, ...] | None) -> str:
    return f" in zones beginning {' or '.join(area)}" if area else ""


class Change(Effect, frozen=True):
    """Changes what people do. Shares of changes that apply together are multiplied.

    Attributes:
        outings: The share of outings that still happen, for each kind of outing that is not named itself.
        retail: The share of this kind of outing; likewise the other categories, `visit`, `work` and `school`.
        work_from_home: The share of the jobs that could be done at home which now are.
        nearer_home: A factor on the distance exponent. Above 1, new places are chosen nearer.
        priors: Other priors: a shipped name, or a table.
        area: Only for those who live in zones whose ids begin with one of these.
        age: Only for these age groups; likewise `income` and `industry`.
    """

    area: Texts | None = None
    age: Words | None = None
    income: Annotated[Words, _among(LEVELS)] | None = None
    industry: Annotated[Words, _among(PERSONA["industry"])] | None = None
    outings: Share | None = None
    retail: Share | None = None
    other: Share | None = None
    education: Share | None = None
    health: Share | None = None
    arts: Share | None = None
    food: Share | None = None
    visit: Share | None = None
    work: Share | None = None
    school: Share | None = None
    work_from_home: Fraction = 0.0
    nearer_home: float = Field(1.0, ge=0.2, le=5, strict=True)
    priors: Any = None

    @pydantic.field_validator("age")
    @classmethod
    def _check_ages(cls, groups: tuple[str, ...] | None) -> tuple[str, ...] | None:
        for words in groups or ():
            age_range_years(words)
        return groups

    @pydantic.field_validator("priors")
    @classmethod
    def _load_priors(cls, priors: Any, info: pydantic.ValidationInfo) -> Priors | str | None:
        if isinstance(priors, str | Path):
            if priors in SHIPPED_PRIORS:
                return str(priors)
            priors = resolve_path(priors, info.context)
        try:
            return None if priors is None else as_priors(priors)
        except (TimaError, TypeError) as error:
            raise ValueError(str(error)) from None

    @pydantic.model_validator(mode="after")
    def _check_that_it_says_something(self) -> Self:
        if not self.model_fields_set & {"outings", *ACTIVITIES, "work_from_home", "nearer_home", "priors"}:
            raise ValueError("it changes nothing. Give it a share, such as food = 0.5.")
        return self

    @property
    def shares(self) -> dict[str, float]:
        """The share that still happens of each activity that this changes."""
        shares = {} if self.outings is None else dict.fromkeys(OUTINGS, self.outings)
        return shares | {name: share for name in ACTIVITIES if (share := getattr(self, name)) is not None}

    @property
    def needs(self) -> set[str]:
        """The keys of `EFFECTS` that a model must honour to follow this."""
        is_needed = {
            "share": any(share < 1 for share in self.shares.values()),
            "more": any(share > 1 for share in self.shares.values()),
            "visit": self.visit is not None,
            "work_from_home": self.work_from_home > 0,
            "nearer_home": self.nearer_home != 1,
            "priors": self.priors is not None,
        }
        return {name for name in is_needed if is_needed[name]}

    def __str__(self) -> str:
        named = {name: share for name in ACTIVITIES if (share := getattr(self, name)) is not None}
        parts = [f"{'visits to homes' if name == 'visit' else name} {named[name]:.0%}" for name in named]
        if self.outings is not None:
            which = "all remaining" if named.keys() & set(OUTINGS) else "all"
            parts.append(f"{which} outings {self.outings:.0%}")
        if parts:
            parts[-1] += " of the usual"
        if self.work_from_home:
            parts.append(f"{self.work_from_home:.0%} of those who can work from home do so")
        if self.nearer_home != 1:
            parts.append(f"distance exponent × {self.nearer_home:g}")
        if self.priors is not None:
            parts.append(f"the {getattr(self.priors, 'name', self.priors)} priors")
        groups = {"age": self.age, "income": self.income, "industry": self.industry}
        who = " and ".join(f"{name} {' or '.join(values)}" for name, values in groups.items() if values)
        who = f"residents of {who}" if who else "everyone"
        return f"For {who}{_in_area(self.area)}{self._when()}: {', '.join(parts)}."


class Closure(Effect, frozen=True):
    """Closes the places that meet every condition given, or limits how many they admit.

    Attributes:
        category: Only places of these categories; likewise `kind` and `id`.
        area: Only places in zones whose ids begin with one of these.
        capacity: The share of its usual visits that each still admits. 0 closes it.
    """

    category: Annotated[Words, _among(CATEGORIES)] | None = None
    kind: Texts | None = None
    id: Texts | None = None
    area: Texts | None = None
    capacity: Fraction = 0.0

    @pydantic.field_validator("kind")
    @classmethod
    def _spell_kinds(cls, kinds: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return kinds and tuple(dict.fromkeys(found for kind in kinds for found in _kinds(kind)))

    @pydantic.model_validator(mode="after")
    def _check_that_it_names_places(self) -> Self:
        if not (self.category or self.kind or self.id or self.area):
            raise ValueError("say which places, by category, kind, id or area.")
        return self

    @property
    def needs(self) -> set[str]:
        """The keys of `EFFECTS` that a model must honour to follow this."""
        return {"capacity" if self.capacity else "closure"}

    def __str__(self) -> str:
        conditions = {"category": self.category, "kind": self.kind, "id": self.id}
        which = " and ".join(f"{name} {' or '.join(values)}" for name, values in conditions.items() if values)
        what = f"admit {self.capacity:.0%} of their usual visits" if self.capacity else "are closed"
        return f"Places{f' of {which}' if which else ''}{_in_area(self.area)} {what}{self._when()}."


class NewPlace(Effect, frozen=True):
    """Opens a place.

    Attributes:
        kind: What it is, such as "supermarket".
        latitude: Where it is, in degrees, with `longitude`.
        size: Its pull on outings, on the scale of `city.pois["size"]`. By default that of its kind.
        id: Its `poi_id`. By default "new-1" for the scenario's first, and so on.
    """

    kind: str
    latitude: float = Field(ge=-90, le=90)
    longitude: float = Field(ge=-180, le=180)
    size: float | None = Field(None, gt=0, le=1000)
    id: str | None = Field(None, coerce_numbers_to_str=True)

    @pydantic.field_validator("kind")
    @classmethod
    def _spell_kind(cls, kind: str) -> str:
        found = _kinds(kind)
        if len(found) > 1:
            raise ValueError(f"{kind!r} may mean {' or '.join(found)}. Choose one.")
        return found[0]

    @property
    def needs(self) -> set[str]:
        """The keys of `EFFECTS` that a model must honour to follow this."""
        return {"new_place", "closure"} if self.start or self.end else {"new_place"}

    def __str__(self) -> str:
        size = "" if self.size is None else f" of size {self.size:g}"
        kind = self.kind.replace("_", " ")
        return f"A new {kind}{size} is open at {self.latitude:.4f}, {self.longitude:.4f}{self._when()}."


def _kinds(words: str) -> tuple[str, ...]:
    try:
        return find_kinds(words)
    except TimaError as error:
        raise ValueError(str(error)) from None
