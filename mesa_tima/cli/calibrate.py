"""`mesa-tima calibrate`."""

import argparse

from mesa_tima.cli import Commands, add_output
from mesa_tima.cli.evaluate import add_observed, observed_from
from mesa_tima.files.outputs import check_output


def register(commands: Commands) -> None:
    parser = commands.add_parser("calibrate", help="fit corrections to TIMA on observed mobility")
    parser.add_argument("city", metavar="CITY", help="a saved city")
    add_output(parser, "FILE", "the calibration, for `mesa-tima run --calibration`")
    parser.add_argument("--priors", metavar="P", default="routine", help="of the time observed (routine)")
    parser.add_argument("--within", metavar="ID_PREFIX", help="only the zones whose ids begin so")
    parser.add_argument(
        "--held-out", metavar="SHARE", type=float, default=0.2, help="origins only scored (0.2)"
    )
    parser.add_argument(
        "--seed", metavar="N", type=int, default=0, help="of the split and the simulations (0)"
    )
    add_observed(parser, required=True)
    parser.set_defaults(handler=_calibrate)


def _calibrate(arguments: argparse.Namespace) -> None:
    check_output(arguments.out, arguments.overwrite)
    observed = observed_from(arguments)
    assert observed
    from mesa_tima.experiments.calibrating import calibrate

    options = {"held_out": arguments.held_out, "within": arguments.within, "rng": arguments.seed}
    calibration = calibrate(arguments.city, observed, arguments.priors, **options)
    calibration.save(arguments.out, arguments.overwrite)
    print(f"{calibration.summary}\nSaved {arguments.out}.")
