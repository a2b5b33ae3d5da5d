"""The jobs that `corners.py` times. Each group yields names and functions, and uses earlier files."""

import contextlib
import copy
import io
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import mesa
import numpy as np

import mesa_tima as mt
from mesa_tima.cli import main
from mesa_tima.registry import STEP_MODELS, model_class
from mesa_tima.viz import page
from mesa_tima.viz.page.drawing import dots

DAYS = 2
OUT = "--overwrite --out"
ONE_EPOCH = {"n_epochs": 1}


@dataclass
class Case:
    """A city at one size. It is saved as `city` in the working folder, beside `write_inputs`' files."""

    city: mt.City
    files: dict[str, Path]
    sample: float
    n_tracked: int
    host: str

    @property
    def has_incomes(self):
        return self.city.zones["income"].notna().any()

    @property
    def per_zone(self):
        return max(round(self.sample * self.city.zones["population"].sum() / len(self.city.zones)), 1)


class OneByOne(mt.Resident):
    def step(self):
        super().step()


class Anywhere(mt.MobilityModel):
    def choose_places(self, rows):
        return (self.uniform(rows) * len(self.city.pois)).astype(int)


def finished(model_type, *arguments, **settings):
    model = model_type(*arguments, rng=0, **settings)
    model.run_model()
    model.results()
    return model


def command(line):
    def run():
        with contextlib.redirect_stdout(io.StringIO()):
            if main(line.split()):
                sys.exit(f"Failed: {line}")

    return run


def on_saved(function, run, *arguments, **options):
    return lambda: function(mt.Run.load(run), *arguments, **options)


def drawn(plot, source):
    return lambda: plot(source).savefig(io.BytesIO())


def play(model, n_frames, steps_a_frame):
    """Do what the page's server does for each frame, in each of its colourings."""
    for _ in range(n_frames):
        for _ in range(steps_a_frame):
            model.step()
        for colouring in (page.by_category, page.by_density, page.by_income):
            dots(model, colouring(model))


def cities_and_priors(case):
    files = " ".join(f"--{role} {path}" for role, path in case.files.items())
    asking = f"--llm stub --host {case.host} --skip-check"
    yield "`city build`", command(f"city build {files} {OUT} built")
    yield "`city show`", command(f"city show built {OUT} city.png")
    yield "`priors copy`", command(f"priors copy routine {OUT} copy.csv")
    yield "`priors show`", command("priors show copy.csv")
    yield "`priors import`", command(f"priors import authors.json {OUT} imported.csv")
    yield "`infer`", command(f"infer city {asking} {OUT} inferred.csv")
    yield "`robustness`, 2 runs", command(f"robustness city {asking} --temperature 0 1 {OUT} study")
    yield "`draft_scenario`", lambda: mt.draft_scenario(case.city, "A flood", "stub", host=case.host)


def timed_days(case):
    city, clocked, days = case.city, mt.days.ClockedTIMA, {"sample": case.sample, "n_days": DAYS}
    size = f"--sample {case.sample} --days {DAYS}"
    yield "`days run`, which also fits the city", command(f"days run built {size} --seed 0 {OUT} days")
    yield "Python", partial(finished, clocked, city, **days)
    yield "under `pandemic`", partial(finished, clocked, city, **days, scenario="pandemic")
    yield (
        "with residents' own `step`, 10 steps",
        lambda: clocked(city, **days, rng=0, resident_class=OneByOne).run_for(10),
    )
    yield "`batch_run`", lambda: mesa.batch_run(clocked, {"city": city, **days}, display_progress=False)
    yield "`simulate_days`", partial(mt.days.simulate_days, city, out="again", overwrite=True, rng=1, **days)
    yield "24 frames of the page", lambda: play(clocked(city, **days, rng=0), 24, 6)
    model = clocked(city, **days, rng=0)
    model.run_for(66)
    yield "`contacts.now`, 10 steps", lambda: [(model.step(), model.contacts.now()) for _ in range(10)]
    yield "`deepcopy`", partial(copy.deepcopy, model)
    yield "`evaluate` on flows", command("evaluate days --observed flows.csv")
    yield "`days evaluate`", command("days evaluate days --observed checkins.csv")
    yield "`report` of two runs", command(f"report days again {OUT} report")
    yield "`calibrate`", command(f"calibrate city --days --observed flows.csv {OUT} fit.json")
    for name, scenario in {"`pandemic`": "pandemic", "a new shop": "shop.toml"}.items():
        yield (
            f"`what-if`, {name}, 2 seeds",
            command(f"what-if city --scenario {scenario} {size} --seeds 2 {OUT} if"),
        )


def day_exports(case):
    for table in ("trips", "od", "presence", "contacts"):
        yield f"`export {table}`", command(f"export days {table} {OUT} {table}.parquet")
    yield "`export trips`, as CSV", command(f"export days trips {OUT} trips.csv")
    yield "`export matsim`", command(f"export days matsim {OUT} plans.xml.gz")
    for name in ("trips", "od", "presence", "contacts", "to_starsim"):
        yield f"`{name}`", on_saved(getattr(mt.export, name), "days")
    yield from _exports_of_either("days")


def _exports_of_either(run):
    if mt.Run.load(run).population["age"].notna().all():
        yield "`contact_matrix`", on_saved(mt.export.contact_matrix, run)
    for name in ("od_table", "geodataframe", "skmob_table", "trackintel_staypoints", "movingpandas_points"):
        yield f"`{name}`", on_saved(getattr(mt.export, name), run)
    yield "`write_jsonl`", on_saved(mt.export.write_jsonl, run, "visits.jsonl", overwrite=True)


def steps(case):
    city, size = case.city, {"residents_per_zone": case.per_zone}
    run = f"city --residents-per-zone {case.per_zone}"
    yield "`run`", command(f"run {run} --seed 0 {OUT} steps")
    for name in STEP_MODELS:
        if name != "social-epr" or case.has_incomes:
            yield f"Python: `{name}`", partial(finished, model_class(name), city, **size)
    yield "`tima` under `pandemic`", partial(finished, mt.TIMA, city, **size, scenario="pandemic")
    yield "A rule of one's own", partial(finished, Anywhere, city, **size)
    own_step = size | {"n_steps": 2, "resident_class": OneByOne}
    yield "`tima` with residents' own `step`, 2 steps", partial(finished, mt.TIMA, city, **own_step)
    yield "A rule and a `step` of one's own, 2 steps", partial(finished, Anywhere, city, **own_step)
    yield "`batch_run`", lambda: mesa.batch_run(mt.TIMA, {"city": city, **size}, display_progress=False)
    yield "`sweep`, 2 runs, with its workers' start", command(f"sweep grid.toml {OUT} table.csv")
    yield "24 frames of the page", lambda: play(mt.TIMA(city, **size, rng=0), 24, 1)
    yield "`evaluate` on flows", command("evaluate steps --observed flows.csv")
    yield "`evaluate` on check-ins", command("evaluate steps --observed checkins.csv")
    yield "`report`", command(f"report steps {OUT} report")
    yield "`compare`, 1 seed", command(f"compare {run} --observed flows.csv --seeds 1 {OUT} ranked")
    yield "`calibrate`", command(f"calibrate city --observed flows.csv {OUT} fit.json")
    yield "`what-if`, 2 seeds", command(f"what-if {run} --model d-epr --scenario pandemic --seeds 2 {OUT} if")


def step_exports(case):
    for table in ("trips", "od"):
        yield f"`export {table}`", command(f"export steps {table} {OUT} {table}.parquet")
    yield from _exports_of_either("steps")


def paper_days(case):
    """The models that learn from trajectories, for as many residents as there are tracked people."""
    city, tracked = case.city, mt.days.Trajectories.read("checkins.csv", case.city)
    size = {"sample": case.n_tracked / city.zones["population"].sum(), "n_days": DAYS}
    asking = {"llm": "stub", "host": case.host, "max_profiles": 10}
    yield "`Trajectories.read`", partial(mt.days.Trajectories.read, "checkins.csv", city)
    models = {"timegeo": {}, "template": {}, "copb": asking, "llmob": asking}
    for name, options in (models | {"gams": asking | {"streets": "streets.parquet"}}).items():
        yield f"`{name}`", partial(finished, mt.days.day_model(name), city, tracked, **size, **options)
    yield "`days compare`", command(f"days compare city --trajectories checkins.csv {OUT} days-compared")
    yield "`place_questions`", partial(mt.days.place_questions, city, "streets.parquet", 10 * case.n_tracked)


def figures(case):
    """Each figure, drawn as a PNG from a finished result."""
    size = {"residents_per_zone": case.per_zone, "n_seeds": 1, "n_steps": 20}
    compared = mt.compare(case.city, "checkins.csv", models=["tima"], **size)
    shop = mt.what_if(case.city, "shop.toml", sample=case.sample, n_days=DAYS, n_seeds=2)
    days = mt.days.compare_days(case.city, "checkins.csv", ["template"], n_seeds=1)
    for name in mt.viz.__all__:
        if name.startswith("plot_") and (name != "plot_segregation" or case.has_incomes):
            is_what_if = "effect" in name or name in ("plot_overview", "plot_visitors")
            own = {"plot_city": case.city, "plot_days": days, "plot_epidemic": days}
            yield f"`{name}`", drawn(getattr(mt.viz, name), own.get(name, shop if is_what_if else compared))


def scores(case):
    """The functions of `mt.metrics` that no command calls."""
    city, metrics = case.city, mt.metrics
    yield "`comparison`", on_saved(metrics.comparison, "steps", "flows.csv")
    yield "`trip_table`", on_saved(metrics.trip_table, "steps")
    trips = metrics.trip_table("steps")
    incomes = metrics.area_table(city)["median_income"]
    tracked = mt.days.Trajectories.read("checkins.csv", city)
    arguments = {
        "cpc": (trips["weight"], trips["count"]),
        "jsd": (trips["weight"], trips["count"]),
        "trip_distance_kl": (trips, trips),
        "od_flow_cpc_tract": (trips, trips, city),
        "stratified_od_cpc": (trips, trips, city),
        "home_stay_rate": (trips, city),
        "mobility_laws": (trips,),
        "segregation_by_zone": (trips, incomes),
        "experienced_segregation": (trips, incomes),
        "epidemic_course": (tracked.visits,),
    }
    for name, given in arguments.items():
        yield f"`{name}`", partial(getattr(metrics, name), *given)
    names = city.pois["name"].dropna().tolist()
    recalled = [f"{name} shop" for name in np.resize(names or ["Corner"], case.n_tracked)]
    yield "`tvr`", partial(metrics.tvr, recalled, names)
    yield "`fuzzy_tvr`", partial(metrics.fuzzy_tvr, recalled, names)


GROUPS = {
    "Cities and priors": cities_and_priors,
    "TIMA with a clock": timed_days,
    "Exports of timed days": day_exports,
    "Step models": steps,
    "Exports of steps": step_exports,
    "The GAMS paper's models": paper_days,
    "Figures": figures,
    "Scores": scores,
}
