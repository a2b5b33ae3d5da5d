"""`mesa-tima days compare`: fit the day models on some people, and rank them on the days of others."""

from typing import Annotated, Literal

from mesa_tima import defaults
from mesa_tima.cli.options import SEVERAL, CityName, DayModelOptions, File, Output, given
from mesa_tima.cli.report import publish
from mesa_tima.cli.root import days
from mesa_tima.errors import TimaError
from mesa_tima.viz.files import DAY_FILES, claim_report


@days.command
def compare(
    city: CityName,
    /,
    *,
    models: Annotated[list[str] | None, SEVERAL] = None,
    test_users: int | None = None,
    templates: int | None = None,
    ablations: bool = False,
    check: File = None,
    seed: int = defaults.SEED,
    seeds: int = defaults.N_SEEDS,
    per_person: bool = False,
    seir: bool = False,
    contact: Literal["place", "cell"] | None = None,
    day_options: DayModelOptions = DayModelOptions(),
    output: Output,
) -> None:
    """Rank the day models on real people's days, in a report.

    Args:
        city: A saved city, or "example".
        models: Some of tima, timegeo, template, gams, copb, llmob, movesim, actstd, dstpp and module:Class.
            By default the first three, or with --llm the first six.
        test_users: People to score on. By default 300, or half of them if that is fewer.
        templates: People to fit on. By default, the rest.
        ablations: Add a table of GAMS's ablations.
        check: Later days of the same people, to score the same models against.
        seed: The seed of the split, and the first of the runs.
        seeds: Runs of each model.
        per_person: Average each person's own Distance, Radius, SI, SD and STVD, instead of pooling.
        seir: Give the infection an incubation of 5.2 days.
        contact: The same place and day (the default), or the same 1 km cell and hour.
        day_options: What the day models need.
        output: A folder for the report, or a name ending in .html for the page alone.
    """
    real = day_options.real
    if real.trajectories is None:
        raise TimaError("A comparison needs real people's days. Give them with --trajectories.")
    with claim_report(output.out, output.overwrite, DAY_FILES, [real.trajectories, real.profiles, check]):
        from mesa_tima.experiments.comparing_days import compare_days
        from mesa_tima.metrics.epidemic import COVID_19_INCUBATION, Infection
        from mesa_tima.observed.timed.trajectories import Trajectories

        settings = day_options.read(city) | given(n_test=test_users, n_templates=templates, n_seeds=seeds)
        settings |= given(ablations=ablations, seed=seed, per_person=per_person)
        if models:
            settings["models"] = " ".join(models).replace(",", " ").split()
        if check:
            reading = given(time_zone=real.time_zone, min_visits=real.min_visits)
            settings["check"] = Trajectories.read(check, city, **reading)
        infection = Infection(incubation=COVID_19_INCUBATION if seir else None, **given(contact=contact))
        publish(compare_days(city, infection=infection, **settings), output)
