"""`mesa-tima days run`, and the options by which any command sets up a day model."""

import argparse
from collections.abc import Mapping
from typing import Any

from mesa_tima.cli import SERVER_OPTIONS, Commands, add_server_options, given, named_llm
from mesa_tima.cli.run import LAUNCH_OPTIONS, add_run_options
from mesa_tima.errors import TimaError

_READING = ("profiles", "time_zone", "min_visits")
_GAMS = (
    *("streets", "city_llm", "embedder", "address_form", "retrieval", "n_similar", "mapper"),
    *("choose_homes", "individual", "collective", "plans_per_profile", "align_hours"),
)
_RUN = ("priors", "calibration", "residents_per_zone", "within", "n_days", "start_date")


def register(commands: Commands) -> None:
    run = commands.add_parser(
        "run", help="simulate timed days", description="Simulate a city's timed days into a run folder."
    )
    add_run_options(run, "tima (default), timegeo, gams, copb, llmob or template")
    run.add_argument("--days", metavar="N", type=int, dest="n_days", help="default: 7")
    run.add_argument("--start-date", metavar="DATE", help="default: 2024-01-01, a Monday")
    add_model_options(run)
    run.set_defaults(handler=_run)


def add_trajectory_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("real people's days").add_argument
    add("--trajectories", metavar="F", help="check-ins or stays")
    add("--profiles", metavar="F", help="their people's attributes and homes (default: inferred)")
    add("--time-zone", metavar="NAME", help="the city's, such as America/New_York, if times are in UTC")
    add("--min-visits", metavar="N", type=int, help="of a usable day (default: 3 check-ins, or any stays)")


def add_model_options(parser: argparse.ArgumentParser) -> None:
    add_trajectory_options(parser)
    add = parser.add_argument_group("language model").add_argument
    add("--llm", metavar="NAME", help="the Ollama model (default: as for `infer`)")
    add_server_options(add)
    add("--plans-per-profile", metavar="N", type=int, help="from 2 to 7")
    off: dict[str, Any] = {"action": "store_false", "default": None}
    add("--no-align-hours", dest="align_hours", help="keep the plans' own times", **off)

    add = parser.add_argument_group("GAMS").add_argument
    add("--streets", metavar="F", help="a map layer of named streets, for addresses")
    add("--city-llm", metavar="NAME", help="a model from `days train`, to recall places and write plans")
    add("--embedder", metavar="NAME", help="an Ollama embedding model (default: compare spellings)")
    add("--address-form", choices=["hierarchy", "corner"], help="default: hierarchy")
    add("--retrieval", choices=["embedding", "llm"], help="how templates are found (default: embedding)")
    add("--n-similar", metavar="K", type=int, help="templates for each profile (default: 3)")
    add("--mapper", choices=["map", "recall"], help="how intents become places (default: map)")
    add("--choose-homes", action="store_true", default=None, help="let the model choose homes too")
    add("--no-individual", dest="individual", help="leave out individual knowledge", **off)
    add("--no-collective", dest="collective", help="leave out collective knowledge", **off)


def trajectories_from(arguments: argparse.Namespace) -> Any:
    """The `Trajectories` that the options name, read for `arguments.city`; or None."""
    from mesa_tima.city import as_city
    from mesa_tima.observed.timed.trajectories import Trajectories

    options = given(arguments, *_READING)
    if arguments.trajectories is None:
        if options:
            raise TimaError(f"{_flag(next(iter(options)))} needs --trajectories.")
        return None
    city = as_city(arguments.city, getattr(arguments, "within", None))
    return Trajectories.read(arguments.trajectories, city, **options)


def print_trajectories(trajectories: Any) -> None:
    if trajectories is not None:
        print(repr(trajectories).strip("<>"), *trajectories.notes, sep="\n  ", flush=True)


def model_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The constructors' arguments that the user gave: `trajectories` is read, and `llm` is an `LLM`."""
    options = given(arguments, *_GAMS)
    if (trajectories := trajectories_from(arguments)) is not None:
        options["trajectories"] = trajectories
    if arguments.llm or given(arguments, **SERVER_OPTIONS):
        options["llm"] = named_llm(arguments)
    return options


def _flag(name: str, value: Any = None) -> str:
    return f"--{'no-' if value is False else ''}{name.replace('_', '-')}"


def _run(arguments: argparse.Namespace) -> None:
    from mesa_tima.files.outputs import check_output

    check_output(arguments.out, arguments.overwrite, "run.json")
    from mesa_tima.experiments.day_runs import simulate_days
    from mesa_tima.registry import day_model
    from mesa_tima.simulation.settings import setting_names

    taken = setting_names(day_model(arguments.model))
    for name, value in given(arguments, *_RUN, *_GAMS, "llm", *SERVER_OPTIONS.values()).items():
        if ("llm" if name in SERVER_OPTIONS.values() else name) not in taken:
            raise TimaError(f"--model {arguments.model} takes no {_flag(name, value)}.")
    settings = model_options(arguments)
    print_trajectories(settings.get("trajectories"))
    settings |= given(arguments, *_RUN, *LAUNCH_OPTIONS, rng="seed")
    run = simulate_days(arguments.city, arguments.model, **settings)
    _print_numbers("Fitted", run.manifest["fitted"])
    _print_numbers("Diagnostics", run.diagnostics)
    print(
        f"{run.label} on {run.manifest['city']['name']}: {run.n_residents:,} residents, "
        f"{run.n_stays:,} stays in {run.n_days:,} day{'s' * (run.n_days != 1)}, seed {run.seed}. "
        f"Wrote {arguments.out}"
    )


def _print_numbers(title: str, values: Mapping[str, Any]) -> None:
    numbers = {name: value for name, value in values.items() if isinstance(value, int | float)}
    if numbers:
        print(title, *(f"{name:<24}{round(value, 3):,}" for name, value in numbers.items()), sep="\n  ")
