"""`mesa-tima demo`: the five models on the synthetic example city, with no data, network or LLM."""

import argparse

from mesa_tima.cli import Commands, add_output
from mesa_tima.cli.report import publish
from mesa_tima.viz.files import report_files


def register(commands: Commands) -> None:
    parser = commands.add_parser("demo", help="simulate a synthetic city and write a report")
    add_output(parser, "DIR", "folder for the report (default: demo)", default="demo")
    parser.set_defaults(handler=_demo)


def _demo(arguments: argparse.Namespace) -> None:
    report_files(arguments.out, arguments.overwrite)
    print("Simulating a week in a synthetic city with TIMA and its four baselines.")
    print("The first run also compiles the engine, which can take a minute.\n", flush=True)
    from mesa_tima.city import City
    from mesa_tima.experiments.comparing import compare

    publish(compare(City.example(), residents_per_zone=30), arguments)
    print("\nWatch the residents move:  mesa-tima app")
    print('Get a real US city:        mesa-tima city fetch "Orlando, FL" --out orlando')
