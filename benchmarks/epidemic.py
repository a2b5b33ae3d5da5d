"""Run the epidemic study on Brooklyn, check it, and write the figures and the picture of its README.

python benchmarks/epidemic.py

It takes about 7 CPU minutes and 3 GB, and needs the `starsim` extra.
"""

import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from manual import markdown, rewrite_blocks
from matplotlib.figure import Figure
from measuring import real_city

import mesa_tima as mt
from mesa_tima.viz.document import small_png

STUDY = Path(__file__).parents[1] / "models" / "epidemic"
sys.path.insert(0, str(STUDY))

from in_starsim import in_starsim  # noqa: E402
from mobility import Week  # noqa: E402
from model import NO_MEASURE, Epidemic, arms, effects  # noqa: E402

BROOKLYN, N_SEEDS, N_CHECKED_DAYS = "36047", 3, 110


def curves(epidemic):
    return epidemic.datacollector.get_model_vars_dataframe()[["infectious", "ever_infected"]]


def measure_seed(city, seed):
    """Run every arm at a sample of 10%, and for the first seed Starsim too."""
    figures = {"outcomes": {}, "courses": {}, "descriptions": {}, "contacts": {}, "checks": {}}
    for arm, epidemic in arms(city, BROOKLYN, 0.1, seed):
        figures["outcomes"][seed, arm], figures["courses"][arm, seed] = epidemic.outcomes(), curves(epidemic)
        n_pairs = np.mean([len(pairs.a) for pairs in epidemic.measure_week.contacts])
        figures["contacts"][arm, seed] = 2 * n_pairs / len(epidemic.infector)
        if arm == NO_MEASURE:
            figures["descriptions"][seed] = epidemic.description()
            figures["checks"]["Sample of 10%", seed] = curves(epidemic)[:N_CHECKED_DAYS]
            if seed == 0:
                twin = Epidemic(epidemic.week, n_days=N_CHECKED_DAYS, rng=seed)
                figures["checks"]["Starsim, 10%", seed] = in_starsim(twin, seed)
    return figures


def measure_everyone(city):
    """Run all of Brooklyn with no measure. Its week is made in parts and kept on disk, to save memory."""
    with tempfile.TemporaryDirectory() as folder:
        run = mt.simulate(city, "clocked-tima", out=Path(folder, "week"), within=BROOKLYN, sample=1, rng=0)
        contacts = mt.Contacts(run)
        epidemic = Epidemic(Week(run, [contacts.of_day(day) for day in range(7)]), n_days=N_CHECKED_DAYS)
        epidemic.run_model()
    return {"checks": {("Sample of 100%", 0): curves(epidemic)}}


def with_minus_signs(text):
    return re.sub(r"-(?=\d)", "−", text.replace("-0.0 ", "0.0 "))


def table_of_checks(checks):
    runs = checks.groupby(level=[0, 1], sort=False)
    by_run = pd.DataFrame(
        {
            "Peak, %": 100 * runs["infectious"].max(),
            "Peak day": runs["infectious"].agg(np.argmax) + 1,
            "Attack rate, %": 100 * runs["ever_infected"].last(),
        }
    )

    def spread(values):
        digits = 0 if values.name == "Peak day" else 1
        return " to ".join(dict.fromkeys(f"{value:.{digits}f}" for value in (values.min(), values.max())))

    rows = {
        name: {"Seeds": len(of_check), **of_check.apply(spread)}
        for name, of_check in by_run.groupby(level=0, sort=False)
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def picture(courses, checks):
    figure = Figure(figsize=(9, 3.1), dpi=100, layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    styles = ["-", "--", "--", "--", "--"]
    for axes, runs, n_days in ((left, courses, 200), (right, checks, 100)):
        for (name, of_name), style in zip(runs.groupby(level=0, sort=False), styles, strict=False):
            by_seed = 100 * of_name["infectious"].droplevel(0).unstack(0)[:n_days]
            days = by_seed.index + 1
            [line] = axes.plot(days, by_seed.mean(axis=1), style, label=name.capitalize())
            bounds = by_seed.min(axis=1), by_seed.max(axis=1)
            axes.fill_between(days, *bounds, color=line.get_color(), alpha=0.2, linewidth=0)
        axes.set(xlabel="Day", xlim=(0, n_days))
        axes.legend(frameon=False)
        axes.spines[["top", "right"]].set_visible(False)
    left.set(title="Measures: the mean and range of the seeds", ylabel="Infectious, %", ylim=0)
    right.set(title="Checks, with no measure")
    return small_png(figure, 64)


def write(measured):
    def merged(name):
        return {key: value for figures in measured for key, value in figures.get(name, {}).items()}

    courses, checks = pd.concat(merged("courses")), pd.concat(merged("checks"))
    usual, contacts = pd.DataFrame(merged("descriptions")).mean(axis=1), pd.Series(merged("contacts"))
    table = effects(merged("outcomes")).rename(str.capitalize, axis=1)
    shares = [f"{share:.0f}%" for share in usual.filter(like="infected")]
    daily = contacts.groupby(level=0, sort=False).mean()
    parts = {
        "disease": (
            f"With no measure, R0 is {usual['R0']:.1f} and the generation time is "
            f"{usual['generation time, days']:.1f} days, both measured on the early cases.\n"
            "Of all infections, {} happen at home, {} at school, {} at work and {} in the community.\n"
        ).format(*shares)
        + "A person's contacts a day are: "
        + ", ".join(f"{arm} {count:.1f}" for arm, count in daily.items())
        + ".",
        "effects": "\n\n".join(
            markdown(table.loc[outcome].rename(str.capitalize), outcome.capitalize())
            for outcome in ("peak", "attack rate")
        ),
        "checks": markdown(table_of_checks(checks), ""),
    }
    rewrite_blocks(STUDY / "README.md", {name: with_minus_signs(text) for name, text in parts.items()})
    (STUDY / "brooklyn.png").write_bytes(picture(courses, checks))


if __name__ == "__main__":
    city = real_city()
    write([*(measure_seed(city, seed) for seed in range(N_SEEDS)), measure_everyone(city)])
