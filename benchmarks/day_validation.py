"""Rewrite the section on timed days in docs/validation.md, for New York, Buffalo and Leeds.

python benchmarks/day_validation.py
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from manual import DOCS, markdown, rewrite_blocks
from measuring import CITIES, new_york, real_city
from people import commute_scores, fit_scores

import mesa_tima as mt
from mesa_tima.viz import style
from mesa_tima.viz.document import small_png

SAMPLES = {"nyc": 0.01, "buffalo": 0.05, "leeds": 0.05}
HOURS = np.arange(24) + 0.5
# Tuesday to Friday. Everyone is at home when Monday begins.
WEEKDAYS = range(1, 5)
# Manhattan's avenues run this far east of north, and 60th Street passes this point.
GRID_DEGREES, SIXTIETH_STREET = 29, (40.7648, -73.9725)


def finished(city, **settings):
    """Run a week."""
    model = mt.days.ClockedTIMA(city, rng=0, **settings)
    model.run_model()
    return model


def people_by_hour(model, is_counted, hours=HOURS):
    """Return the mean number of people who are in some of the stays, at hours of a weekday."""
    stays = model.stays[is_counted]
    start, end = (
        ((stays[name] - model.start) / pd.Timedelta(hours=1)).to_numpy() for name in ("start", "end")
    )
    times = 24 * np.array(WEEKDAYS)[:, None] + hours
    people = [stays["weight"].to_numpy() @ ((start <= time) & (time < end)) for time in times.ravel()]
    return np.reshape(people, times.shape).mean(axis=0)


def share_by_hour(model, is_member, intent, hours=HOURS):
    """Return the share of some residents who have an intent, at hours of a weekday."""
    members = model.population[is_member]
    is_counted = model.stays["resident"].isin(members["resident"]) & (model.stays["intent"] == intent)
    return people_by_hour(model, is_counted, hours) / members["weight"].sum()


def surveyed_at_home(data):
    """Return the shares of adults at home by weekday hour, from the time-use survey's own files."""
    people = pd.read_parquet(data / "surveys" / "atus_persons.parquet")
    people = people.query("year == 2019 and age >= 18 and day_of_week not in ['Saturday', 'Sunday']")
    at_home = pd.read_parquet(data / "surveys" / "atus_activities.parquet").query("place == 'home'")
    minutes = (HOURS * 60 - 240) % 1440 + 240
    shares = {}
    for name, group in (("workers", people[people.worker]), ("other adults", people[~people.worker])):
        rows = at_home.merge(group[["person_id", "weight"]])
        is_then = (rows[["start_minute"]].to_numpy() <= minutes) & (minutes < rows[["end_minute"]].to_numpy())
        shares[name] = rows["weight"].to_numpy() @ is_then / group["weight"].sum()
    return shares


def simulated_hours(model):
    """Return the shares of workers and other adults at home, and of pupils at school, by weekday hour."""
    age, is_worker = model.population["age_years"], model.population["workplace"].notna()
    return {
        "workers": share_by_hour(model, (age >= 18) & is_worker, "home"),
        "other adults": share_by_hour(model, (age >= 18) & ~is_worker, "home"),
        "pupils": share_by_hour(model, age.between(6, 17), "school"),
    }


def weekday_trips(model):
    """Return a person's trips on a weekday."""
    so_far = model.datacollector.get_model_vars_dataframe()["trips_per_person"].to_numpy()
    return (so_far[144 * WEEKDAYS.stop - 1] - so_far[144 * WEEKDAYS.start - 1]) / len(WEEKDAYS)


def manhattan(model, data):
    """Return the simulated and the surveyed people below 60th Street, in millions by weekday hour."""
    zones, angle = model.city.zones, np.radians(GRID_DEGREES)
    north = zones["latitude"] - SIXTIETH_STREET[0]
    east = (zones["longitude"] - SIXTIETH_STREET[1]) * np.cos(np.radians(SIXTIETH_STREET[0]))
    is_below = zones["zone"].str.startswith("36061") & (north * np.cos(angle) + east * np.sin(angle) < 0)
    tracts = zones["tract"][is_below].unique()
    is_there = zones["tract"].isin(tracts).to_numpy()[model.stays["zone"].cat.codes]
    surveyed = pd.read_parquet(data / "nyc" / "presence.parquet").query("tract in @tracts")
    return people_by_hour(model, is_there) / 1e6, surveyed.groupby("hour")["people"].sum().to_numpy() / 1e6


def rise(people):
    """Return the growth from 02:00–05:00 to 11:00–15:00."""
    return people[11:15].mean() - people[2:5].mean()


def flow_scores(city, flows):
    """Score a week's flows between tracts, plain and then calibrated on other origins than are scored."""
    with tempfile.TemporaryDirectory() as scratch:
        run = mt.days.simulate_days(city, out=Path(scratch) / "run", residents_per_zone=100, rng=0)
        plain = mt.evaluate(run, flows)["od_flow_cpc_tract"]
    calibrated = mt.calibrate(city, flows, days=True, rng=0).scores.loc["od_flow_cpc_tract", "calibrated"]
    return {"Phone flows, CPC": f"{plain:.3f}", "Phone flows, CPC calibrated": f"{calibrated:.3f}"}


def draw(hours, surveyed, downtown):
    """Draw the three cities' hours beside the surveys'."""
    figure = style.new_figure(4.4)
    panels = figure.subplots(2, 2, sharex=True).ravel()
    lines = style.line_styles(CITIES.values()) | {"Surveyed": {"color": "black", "linestyle": ":"}}
    for axes, group in zip(panels, ("workers", "other adults", "pupils"), strict=False):
        curves = {CITIES[name]: shares[group] for name, shares in hours.items()}
        for label, shares in (curves | ({"Surveyed": surveyed[group]} if group in surveyed else {})).items():
            axes.plot(HOURS, 100 * shares, **lines[label] | {"marker": None})
        axes.set(ylim=(0, 100), ylabel="%")
    for label, people in zip(("New York", "Surveyed"), downtown, strict=True):
        panels[3].plot(HOURS, people - people[2:5].mean(), **lines[label] | {"marker": None})
    panels[3].set_ylabel("Millions more than at night")
    for axes in panels[2:]:
        axes.set(xlim=(0, 24), xticks=range(0, 25, 4), xlabel="Hour of a weekday")
    titles = (
        "Workers at home",
        "Other adults at home",
        "Ages 6 to 17 at school",
        "Manhattan below 60th Street",
    )
    style.title_panels(panels, titles)
    style.add_line_legend(figure, {label: line | {"marker": None} for label, line in lines.items()})
    return figure


def main():
    """Measure, and rewrite the table and the picture."""
    data = new_york().parent
    surveyed, hours, table = surveyed_at_home(data), {}, {}
    for name, title in CITIES.items():
        city = real_city(name)
        model = finished(city, sample=SAMPLES[name])
        hours[name] = simulated_hours(model)
        size = {"residents_per_zone": 300} if name == "nyc" else {"sample": 0.5}
        bare = replace(city, jobs=None, schools=None)
        table[title] = column = {
            f"Share at home by hour, mean error: {group}": f"{np.abs(hours[name][group] - shares).mean():.3f}"
            for group, shares in surveyed.items()
        } | {
            "Ages 6 to 17 at school at 10:30": f"{hours[name]['pupils'][10]:.0%}",
            "Trips a person on a weekday": f"{weekday_trips(model):.2f}",
            "People misplaced by age": f"{fit_scores(city, sample=0.1)['ages, city %']:.1f}%",
            "Commutes, CPC with jobs": f"{commute_scores(city, data / name, **size)['CPC']:.2f}",
            "Commutes, CPC from places alone": f"{commute_scores(bare, data / name, **size)['CPC']:.2f}",
        }
        if (flows := data / name / "flows.csv.gz").exists():
            column |= flow_scores(city, flows)
        if name == "nyc":
            downtown = manhattan(model, data)
            column["Rise from night to midday below 60th Street, millions"] = f"{rise(downtown[0]):.2f}"
            column["The same in the travel survey, with suburban commuters"] = f"{rise(downtown[1]):.2f}"
            column["Correlation of those two over the hours"] = f"{np.corrcoef(*downtown)[0, 1]:.2f}"
        print(title, column, flush=True)

    rewrite_blocks("validation.md", {"timed days": markdown(pd.DataFrame(table), "Measure")})
    with matplotlib.rc_context(style.RC):
        (DOCS / "images" / "validation-hours.png").write_bytes(small_png(draw(hours, surveyed, downtown), 48))


if __name__ == "__main__":
    main()
