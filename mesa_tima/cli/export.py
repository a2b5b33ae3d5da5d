"""`mesa-tima export`: write a run's contacts, trips, flows, presence or plans for other tools."""

from typing import Annotated, Literal

from mesa_tima import defaults
from mesa_tima.cli.options import Name, Output, flag_of, given, option, option_group
from mesa_tima.cli.root import commands
from mesa_tima.errors import TimaError


@option_group("MATSim")
class Matsim:
    """The settings of a MATSim population."""

    mode: Annotated[Name, option(default=defaults.MATSIM_MODE)] = None
    "The mode of every leg that is not walked, such as pt. No choice of mode is modelled."
    walk_km: Annotated[float | None, option(default=defaults.WALK_KM, metavar="KM")] = None
    "Legs shorter than this, in a straight line, are walked."
    crs: Annotated[str | None, option(default="the city's UTM zone", metavar="CODE")] = None
    "The coordinate system of your network, in metres, such as EPSG:25832."


@commands.command
def export(
    run: str,
    what: Literal["contacts", "trips", "od", "presence", "matsim"],
    /,
    *,
    day: Annotated[list[int] | None, option(consume_multiple=1, metavar="DAY")] = None,
    level: Literal["zone", "tract", "place"] | None = None,
    output: Output,
    matsim: Matsim = Matsim(),
) -> None:
    """Write a run's contacts, trips, hourly flows, hourly presence or MATSim plans.

    The ending of --out chooses the format: .csv, .csv.gz or .parquet for a table, and .xml or .xml.gz for
    MATSim.

    Args:
        run: A run's folder. A step model's gives only trips and od.
        what: What to write.
        day: Only these days, counted from 0. By default a table has all, and MATSim's plans are of day 0.
        level: For od and presence, what to count by. The default is zone, and place is for presence alone.
        output: Where to write.
        matsim: The settings of a MATSim population.
    """
    from mesa_tima.experiments.runs import Run
    from mesa_tima.export import write, write_matsim

    settings = given(matsim)
    if what != "matsim" and settings:
        raise TimaError(f"{flag_of(next(iter(settings)))} is only for matsim.")
    if what == "matsim" and level:
        raise TimaError("--level is only for od and presence.")
    if what == "matsim" and day and len(day) > 1:
        raise TimaError("A MATSim population has one day's plans. Give one --day.")
    results = Run.load(run)
    if what == "matsim":
        print(
            write_matsim(
                results, output.out, day=day[0] if day else 0, overwrite=output.overwrite, **settings
            )
        )
    else:
        print(write(results, what, output.out, days=day, level=level, overwrite=output.overwrite))
