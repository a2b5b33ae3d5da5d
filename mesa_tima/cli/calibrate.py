"""`mesa-tima calibrate`."""

from mesa_tima import defaults
from mesa_tima.cli.options import CityName, ObservedOptions, Output, Within
from mesa_tima.cli.root import commands
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import has_text


@commands.command
def calibrate(
    city: CityName,
    /,
    *,
    output: Output,
    observed: ObservedOptions = ObservedOptions(),
    days: bool = False,
    priors: str = defaults.PRIORS,
    within: Within = None,
    held_out: float = defaults.HELD_OUT,
    seed: int = defaults.SEED,
) -> None:
    """Fit corrections to TIMA on observed mobility, for "run --calibration".

    Args:
        city: A saved city.
        output: The calibration's file.
        observed: The mobility to fit.
        days: Fit TIMA with a clock, for "days run" and "what-if".
        priors: The priors of the time that was observed.
        within: Keep only the zones whose ids begin so.
        held_out: The share of origins that are only scored, and not fitted.
        seed: The seed of the split and the simulations.
    """
    inputs = [observed.observed, observed.panel, priors]
    with output.claim(inputs=inputs, is_ours=has_text('"format": "mesa-tima calibration"')):
        if (records := observed.read()) is None:
            raise TimaError("A calibration needs observed mobility. Give it with --observed.")
        from mesa_tima.experiments import calibrating

        calibration = calibrating.calibrate(
            city, records, priors, days=days, held_out=held_out, within=within, rng=seed
        )
        calibration.save(output.out, output.overwrite)
    print(f"{calibration.summary}\nSaved {output.out}.")
