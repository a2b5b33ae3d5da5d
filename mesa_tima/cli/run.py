"""`mesa-tima run` and `mesa-tima sweep`."""

import argparse
import sys

from mesa_tima.cli import Commands, add_output, given

LAUNCH_OPTIONS = ("out", "overwrite", "scheduler", "workers")


def register(commands: Commands) -> None:
    run = commands.add_parser("run", help="simulate a city", description="Simulate a city into a run folder.")
    add_run_options(run, "tima (default), gravity, epr, d-epr or social-epr")
    run.add_argument("--steps", metavar="N", type=int, dest="n_steps", help="default: 50, which is a week")
    run.set_defaults(handler=_run)

    sweep = commands.add_parser(
        "sweep",
        help="run a grid of models, parameters and seeds",
        description="Run the grid in a TOML file on Dask, and write one row for each run.",
    )
    sweep.add_argument(
        "grid", metavar="GRID", help="a TOML file: city, models, seeds, observed, [parameters]"
    )
    add_output(sweep, "TABLE", "the .csv or .parquet file to write")
    sweep.set_defaults(handler=_sweep)
    _add_cluster_options(sweep)


def add_run_options(run: argparse.ArgumentParser, models: str) -> None:
    run.add_argument("city", metavar="CITY", help='a saved city, or "example"')
    run.add_argument("--model", default="tima", help=models)
    run.add_argument("--priors", metavar="P", help="routine (default), pandemic or a priors file")
    run.add_argument("--calibration", metavar="F", help="a file from `mesa-tima calibrate`")
    run.add_argument("--residents-per-zone", metavar="N|all", type=count_or_all, help="default: 10")
    run.add_argument("--within", metavar="ID_PREFIX", help="keep the zones whose ids begin so")
    run.add_argument("--seed", metavar="N", type=int, help="default: a fresh one, recorded in run.json")
    add_output(run, "RUN", "the folder to write")
    _add_cluster_options(run)


def _add_cluster_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help="a running Dask scheduler")
    parser.add_argument("--workers", metavar="N", type=int, help="the size of a local Dask cluster")


def count_or_all(text: str) -> int | str:
    return "all" if text.lower() == "all" else int(text)


def _run(arguments: argparse.Namespace) -> None:
    from mesa_tima.experiments.launch import simulate

    settings = given(
        arguments, "priors", "calibration", "residents_per_zone", "within", "n_steps", rng="seed"
    )
    run = simulate(arguments.city, arguments.model, **given(arguments, *LAUNCH_OPTIONS), **settings)
    manifest = run.manifest
    print(
        f"{run.label} on {manifest['city']['name']}: {run.n_residents:,} residents, "
        f"{manifest['settings']['n_steps']:,} steps, seed {run.seed}. Wrote {arguments.out}"
    )


def _sweep(arguments: argparse.Namespace) -> int:
    from mesa_tima.experiments.sweeps import sweep

    table = sweep(arguments.grid, **given(arguments, *LAUNCH_OPTIONS))
    failed = table[table["error"].notna()]
    for row in failed.to_dict("records"):
        settings = [f"{name}={row[name]}" for name in table.loc[:, :"seed"].dropna(axis=1, how="all")]
        print(f"mesa-tima: failed: {', '.join(settings)}: {row['error']}", file=sys.stderr)
    print(f"{len(table) - len(failed):,} of {len(table):,} runs succeeded. Wrote {arguments.out}")
    return int(len(failed) > 0)
