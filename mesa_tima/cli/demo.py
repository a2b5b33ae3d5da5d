"""`mesa-tima demo`: the five models on the synthetic example city, with no data, network or LLM."""

from mesa_tima.cli.options import Output
from mesa_tima.cli.report import publish
from mesa_tima.cli.root import commands
from mesa_tima.viz.files import claim_report


@commands.command
def demo(*, out: str = "demo", overwrite: bool = False) -> None:
    """Simulate a synthetic city and write a report.

    Args:
        out: The folder for the report.
        overwrite: Replace an earlier report there.
    """
    with claim_report(out, overwrite):
        print("Simulating a week in a synthetic city with TIMA and its four baselines.")
        print("The first run also compiles the engine, which can take a minute.\n", flush=True)
        from mesa_tima.experiments.comparing import compare

        publish(compare("example", residents_per_zone=30), Output(out=out, overwrite=overwrite))
    print("\nWatch the residents move:  mesa-tima app")
    print("Ask what if:               mesa-tima what-if example --scenario pandemic --out pandemic")
    print('Get a real US city:        mesa-tima city fetch "Orlando, FL" --out orlando')
