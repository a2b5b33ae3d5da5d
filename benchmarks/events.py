"""Fit the shipped scenarios to New York's real events, and show how well they match.

python benchmarks/events.py [--write]

It writes the tables of docs/events.md. --write puts the fitted shares into the shipped files.
"""

import argparse
import dataclasses
import functools
import re

import pandas as pd
from manual import markdown, rewrite_blocks
from measured_events import BUFFALO, DATED, FOLDER, LASTING, days_of, measured, targets
from measuring import real_city

import mesa_tima as mt
from mesa_tima.metrics.totals import measure_totals
from mesa_tima.scenarios import SHIPPED

KINDS = (*LASTING, *DATED, "heavy-rain", "heat-wave")
# Each fitted key of a file's first change, and the purpose that it is fitted by.
FITTED = {"outings": "food", "retail": "retail", "arts": "arts", "work": "work"}
SHOWN = {"work": "Work", "food": "Food", "retail": "Retail", "home": "Time at home"}
WEEKDAYS = {"start_date": "2020-03-23", "n_days": 5, "rng": 0}
N_RESIDENTS, N_ROUNDS = 25_000, 2


def new_model(city, **settings):
    sample = N_RESIDENTS / city.zones["population"].sum()
    return mt.days.ClockedTIMA(city, sample=sample, **WEEKDAYS, **settings)


def rates(model, by):
    model.run_model()
    table = measure_totals(model).rates(by).rename(columns={"home_hours": "home"})
    return table.rename(columns=lambda name: name.removeprefix("visits_"))


@functools.cache
def ordinary(city, by):
    return rates(new_model(city), by)


def simulated(city, by="all", **settings):
    """The shares of an ordinary week's activities that go on, by group."""
    return rates(new_model(city, **settings), by) / ordinary(city, by)


def fit(city, kind, days):
    """Scale the shares of a shipped scenario's first change until a simulation matches those days."""
    scenario, wanted = mt.Scenario.load(kind), targets(kind, days)
    shares = {key: min(wanted[purpose], 1.0) for key, purpose in FITTED.items()}
    for round_number in range(N_ROUNDS + 1):
        first = scenario.change[0].model_copy(update={key: round(float(x), 2) for key, x in shares.items()})
        scenario = dataclasses.replace(scenario, change=(first, *scenario.change[1:]))
        if round_number < N_ROUNDS:
            found = simulated(city, scenario=scenario).iloc[0]
            shares = {key: min(getattr(first, key) * wanted[p] / found[p], 1.0) for key, p in FITTED.items()}
    return scenario


def write(kind, scenario):
    text = SHIPPED[kind].read_text("utf-8")
    for key in FITTED:
        share = getattr(scenario.change[0], key)
        text = re.sub(rf"^{key} = [\d.]+$", f"{key} = {share}", text, count=1, flags=re.MULTILINE)
    SHIPPED[kind].write_text(text, "utf-8")


def show(title, rows):
    table = 100 * (pd.DataFrame(rows).T - 1)
    print(f"\n{title}, change in %\n{table.to_string(float_format='{:+.0f}'.format, na_rep='')}", flush=True)


def subway_by_income():
    """April 2020 against February, by the fifth of the stations' nearby income."""
    stations = pd.read_csv(FOLDER / "subway_stations.csv.gz")
    months = pd.read_csv(FOLDER / "subway_station_monthly_2020.csv.gz").merge(stations, on="complex_id")
    entries = months.pivot_table("entries", "income_quintile", "month", aggfunc="sum")
    return (entries["2020-04"] / entries["2020-02"]).rename(lambda fifth: f"fifth {fifth:.0f}")


def percent(share):
    return "none" if pd.isna(share) else f"{round(100 * (share - 1)):+}".replace("-", "−").replace("+0", "0")


def beside(real, made):
    return {title: f"{percent(real.get(name))} / {percent(made[name])}" for name, title in SHOWN.items()}


def by_income(city):
    low, high = (
        simulated(city, "income", scenario="pandemic").loc[level].map(percent) for level in ("low", "high")
    )
    poorest, *_, richest = subway_by_income().map(percent)
    return (
        f"Between zones of low and high income, work changes by {low.work}% and {high.work}%, "
        f"time at home by {low.home}% and {high.home}%,\nand all trips by {low.trips}% and {high.trips}%. "
        f"Subway entries changed by {poorest}% in the poorest fifth and {richest}% in the richest."
    )


def main(new_york, buffalo, should_write):
    columns = ["work", "food", "retail", "arts", "home", "trips", "km"]
    rows = {}
    for kind in KINDS:
        days = days_of(kind)
        if should_write:
            write(kind, fit(new_york, kind, days))
        made = simulated(new_york, scenario=kind).iloc[0]
        rows[f"`{kind}`"] = {"Days of data": len(days)} | beside(targets(kind, days), made)
    days, made = days_of("pandemic"), simulated(buffalo, scenario="pandemic").iloc[0]
    rows["`pandemic` in Buffalo"] = {"Days of data": len(days)} | beside(
        measured("pandemic", days, BUFFALO), made
    )
    rewrite_blocks(
        "events.md", {"fits": markdown(pd.DataFrame(rows).T, "Name"), "income": by_income(new_york)}
    )
    unfitted = sorted(SHIPPED.keys() - set(KINDS))
    show("Not fitted", {name: simulated(new_york, scenario=name).iloc[0][columns] for name in unfitted})

    switched = new_model(new_york)
    while switched.steps < 2 * 144:
        switched.step()
    switched.set_priors("pandemic")
    closures = {"category": ["food", "arts", "education"]}
    checks = {
        "pandemic priors": simulated(new_york, priors="pandemic").iloc[0],
        "the same from day 3": (rates(switched, "day") / ordinary(new_york, "day")).iloc[2:].mean(),
        "food, arts, education closed": simulated(new_york, scenario=mt.Scenario(closure=closures)).iloc[0],
    }
    show("Without a fitted scenario", {name: row[[*columns, "health"]] for name, row in checks.items()})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", dest="should_write")
    main(real_city(), real_city("buffalo"), parser.parse_args().should_write)
