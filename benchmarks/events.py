"""Fit the shipped scenarios to New York's real events, and show how well they match.

python benchmarks/events.py NEW_YORK BUFFALO [--write]

The cities are saved ones, built with all their files. --write puts the fitted shares into the shipped files.
"""

import argparse
import dataclasses
import functools
import re

import pandas as pd
from measured_events import BUFFALO, DATED, FOLDER, LASTING, days_of, measured, targets

import mesa_tima as mt
from mesa_tima.metrics.totals import measure_totals
from mesa_tima.scenarios import SHIPPED

KINDS = (*LASTING, *DATED, "heavy-rain", "heat-wave")
# Each fitted key of a file's first change, and the purpose that it is fitted by.
FITTED = {"outings": "food", "retail": "retail", "arts": "arts", "work": "work"}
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


def main(new_york, buffalo, should_write):
    columns = ["work", "food", "retail", "arts", "home", "trips", "km"]
    rows = {}
    for kind in KINDS:
        scenario = fit(new_york, kind, days_of(kind))
        if should_write:
            write(kind, scenario)
        rows[kind, f"{len(days_of(kind))} days"] = targets(kind, days_of(kind))
        rows[kind, "simulated"] = simulated(new_york, scenario=kind).iloc[0][columns]
    for name in sorted(SHIPPED.keys() - set(KINDS)):
        rows[name, "simulated"] = simulated(new_york, scenario=name).iloc[0][columns]
    show("New York", rows)

    days = days_of("pandemic")
    google = {"New York": measured("pandemic", days), "Buffalo": measured("pandemic", days, BUFFALO)}
    show("The pandemic by Google", google)
    show("Buffalo, simulated", simulated(buffalo, scenario="pandemic")[columns].T)
    show("The pandemic by income", simulated(new_york, "income", scenario="pandemic")[columns].T)
    show("Subway entries by income", {"April 2020": subway_by_income()})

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
    parser.add_argument("new_york", type=mt.City.load)
    parser.add_argument("buffalo", type=mt.City.load)
    parser.add_argument("--write", action="store_true", dest="should_write")
    main(**vars(parser.parse_args()))
