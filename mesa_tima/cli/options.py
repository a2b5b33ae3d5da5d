"""Groups of options that several commands share.

A field's name is that of the Python argument which it gives. One that is None was not given, and is not
passed on, so that a model's own default holds.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, dataclass_transform

from cyclopts import Group, Parameter

from mesa_tima import defaults
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import claim_output

if TYPE_CHECKING:
    from mesa_tima.llm import LLM
    from mesa_tima.observed import Observed
    from mesa_tima.observed.timed.trajectories import Trajectories


File = Annotated[str | None, Parameter(metavar="FILE")]
Files = Annotated[list[str] | None, Parameter(metavar="FILE")]
Name = Annotated[str | None, Parameter(metavar="NAME")]
Within = Annotated[
    str | None, Parameter(metavar="ID_PREFIX", help="Keep only the zones whose ids begin so, such as 36061.")
]
CityName = Annotated[str, Parameter(help='A saved city, or "example".')]
SEVERAL = Parameter(consume_multiple=1)  # as in --census a.csv b.csv


def option(flag: str | None = None, default: object = None, **settings: Any) -> Parameter:
    """Describe an option whose `flag` is not its field's name, or whose `default` is applied elsewhere."""
    if flag is not None:
        settings["name"] = flag
    if default is not None:
        settings["show_default"] = str(default)
    return Parameter(**settings)


@dataclass_transform(kw_only_default=True, frozen_default=True)
def option_group[T](title: str, rank: int = 1) -> Callable[[type[T]], type[T]]:
    """Make a class a dataclass whose fields are options, listed under `title` in a command's help.

    Groups are listed by `rank`, and then in the order in which they were defined.
    """
    flattened = Parameter(name="*", group=Group.create_ordered(title, sort_key=rank))
    return lambda options: flattened(dataclass(frozen=True, kw_only=True)(options))


def given(*groups: Any, **options: Any) -> dict[str, Any]:
    """Return the fields of `groups`, and the `options`, that the user gave: those that are not None."""
    values = {field.name: getattr(group, field.name) for group in groups for field in fields(group)}
    return {name: value for name, value in (values | options).items() if value is not None}


def flag_of(name: str, value: Any = None) -> str:
    """Spell a setting as an option, for a message."""
    return f"--{'no-' if value is False else ''}{name.replace('_', '-')}"


@option_group("Output", rank=0)
class Output:
    """Where a command writes."""

    out: Annotated[str, Parameter(metavar="PATH")]
    "The file or folder to write."
    overwrite: bool = False
    "Replace an earlier result there. Files that mesa-tima did not write are never replaced."

    def claim(self, marker: str | None = None, **checks: Any) -> AbstractContextManager[Path]:
        """Check and lock the output for a block of work, as `claim_output` does."""
        return claim_output(self.out, self.overwrite, marker, **checks)


@option_group("Dask")
class Cluster:
    """Where the parts of a large job run."""

    scheduler: Annotated[str | None, Parameter(metavar="ADDRESS")] = None
    "A running Dask scheduler."
    workers: int | None = None
    "The size of a local Dask cluster."


@option_group("Observed data")
class ObservedOptions:
    """Real mobility to score against."""

    observed: Files = None
    "Flows, weekly patterns or check-ins: a file or a folder. Repeat it for several weeks."
    panel: Files = None
    "The home panel of weekly patterns."
    min_coverage: Annotated[float | None, Parameter(metavar="SHARE")] = None
    "Leave out home zones with fewer devices per person than this."
    same_tract: bool | None = None
    "Keep a flow table's flows within one tract."
    commutes: Annotated[bool | None, Parameter(negative="--no-commutes")] = None
    "Whether the flows are from home to work, as LODES's columns imply. A day run's commutes are then scored."
    min_match: Annotated[float | None, option(default=defaults.MIN_MATCH, metavar="SHARE")] = None
    "The least share of zone ids that must match the city's."

    def read(self) -> Observed | None:
        """Return the observed data, or None without --observed."""
        options = given(self)
        if options.pop("observed", None) is None:
            if options:
                raise TimaError(f"{flag_of(next(iter(options)))} needs --observed.")
            return None
        from mesa_tima.observed import Observed

        return Observed(self.observed, **options)


@option_group("Ollama server")
class Server:
    """The server on which a language model runs."""

    host: Annotated[str | None, option(default="OLLAMA_HOST, or this machine", metavar="URL")] = None
    "The Ollama server."
    concurrency: Annotated[int | None, option(default=defaults.CONCURRENCY)] = None
    "Requests at a time."
    timeout_s: Annotated[float | None, option("--timeout", defaults.TIMEOUT_S, metavar="SECONDS")] = None
    "How long to wait for a reply."

    def connect(self, name: str | None, **options: Any) -> LLM:
        """Return the language model `name`, or the default one, on this server."""
        from mesa_tima.llm import LLM

        return LLM(name or defaults.LLM, **given(self, **options))


@option_group("Real people's days")
class TrajectoryOptions:
    """Check-ins or stays to learn from."""

    trajectories: File = None
    "Check-ins or stays."
    profiles: File = None
    "Their people's attributes and homes, which are otherwise inferred."
    time_zone: Name = None
    "The city's time zone, such as America/New_York, if the times are in UTC."
    min_visits: Annotated[int | None, option(default="3 check-ins, or any stays")] = None
    "The fewest visits of a usable day."

    def read(self, city: Any, within: str | None = None) -> Trajectories | None:
        """Read the trajectories for a city and print what was dropped. Return None if there are none."""
        options = given(self)
        if (source := options.pop("trajectories", None)) is None:
            if options:
                raise TimaError(f"{flag_of(next(iter(options)))} needs --trajectories.")
            return None
        from mesa_tima.city import as_city
        from mesa_tima.observed.timed.trajectories import Trajectories

        trajectories = Trajectories.read(source, as_city(city, within), **options)
        print(repr(trajectories).strip("<>"), *trajectories.notes, sep="\n  ", flush=True)
        return trajectories


@option_group("Day models that plan with a language model")
class Planning:
    """The settings of GAMS, CoPB and LLMob."""

    llm: Annotated[Name, option(default=defaults.LLM)] = None
    "The Ollama model."
    plans_per_profile: Annotated[int | None, option(default=defaults.PLANS_PER_PROFILE)] = None
    "From 2 to 7."
    max_profiles: int | None = None
    "Ask for only this many of the commonest profiles. Each other follows the most similar."
    align_hours: Annotated[bool | None, Parameter(negative="--no-align-hours")] = None
    "Shift the plans to the hours of the real days, or keep their own times."
    streets: File = None
    "GAMS: a map layer of named streets, for addresses."
    city_llm: Name = None
    'GAMS: a model from "days train", to recall places and write plans.'
    embedder: Name = None
    "GAMS: an Ollama embedding model. Without one, spellings are compared."
    address_form: Literal["hierarchy", "corner"] | None = None
    "GAMS: how addresses are written. The first is the default."
    retrieval: Literal["embedding", "llm"] | None = None
    "GAMS: how templates are found. The first is the default."
    n_similar: Annotated[int | None, option(default=defaults.N_SIMILAR)] = None
    "GAMS: templates for each profile."
    mapper: Literal["map", "recall"] | None = None
    "GAMS: how intents become places. The first is the default."
    choose_homes: bool | None = None
    "GAMS: let the model choose homes too."
    individual: Annotated[bool | None, Parameter(negative="--no-individual")] = None
    "GAMS: use individual knowledge, or leave it out."
    collective: Annotated[bool | None, Parameter(negative="--no-collective")] = None
    "GAMS: use collective knowledge, or leave it out."


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class DayModelOptions:
    """All that a day model may be set up with, besides its size and length."""

    real: TrajectoryOptions = TrajectoryOptions()
    planning: Planning = Planning()
    server: Server = Server()

    def read(self, city: Any, within: str | None = None) -> dict[str, Any]:
        """Return the constructors' arguments: `trajectories` is read, and `llm` is an `LLM`."""
        options = given(self.planning, trajectories=self.real.read(city, within))
        if self.planning.llm or given(self.server):
            options["llm"] = self.server.connect(self.planning.llm)
        return options
