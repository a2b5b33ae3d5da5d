"""New York's real events, and how much of each activity went on in them. A share of 1 is an ordinary day."""

import functools

import numpy as np
import pandas as pd
from measuring import new_york

FOLDER = new_york().parent / "events"
SERIES = {
    "retail_and_recreation": "leisure",
    "grocery_and_pharmacy": "grocery",
    "parks": "parks",
    "workplaces": "work",
    "residential": "home",
}
# Millions of inhabitants, by county.
NEW_YORK = ((36005, 1.43), (36047, 2.59), (36061, 1.63), (36081, 2.29), (36085, 0.47))
BUFFALO = ((36029, 0.92),)
GOOGLE_BEGINS, LOCKDOWN_BEGINS, LOCKDOWN_SETTLES = "2020-02-15", "2020-03-09", "2020-04-08"
HEAVY_RAIN_IN, HOT_F = 1.0, 93
WEEK = pd.Timedelta(days=7)

LASTING = {"pandemic": ("2020-03-23", "2020-03-27"), "reopening": ("2020-07-20", "2020-10-30")}
DATED = {
    # Storms that stopped the subway above ground. Snow days are the others for which the schools closed.
    "blizzard": "2010-12-27 2015-01-27 2016-01-23 2017-03-14",
    "snow-day": "2009-03-02 2010-02-10 2010-02-26 2011-01-27 2014-01-03 2017-02-09 2020-12-17",
    "hurricane": "2011-08-28 2012-10-29 2012-10-30",
    "tropical-storm": "2020-07-10 2020-08-04",
    "public-holiday": "2020-02-17 2020-05-25 2020-07-03 2020-09-07 2021-01-18",
    "christmas": "2020-11-26 2020-12-25 2021-01-01",
}
HOLIDAYS = ("public-holiday", "christmas")
# Neither ordinary nor an instance of a kind: lesser holidays, and the days around larger ones.
UNUSUAL = "2020-07-04 2020-10-12 2020-11-11 2020-11-25 2020-11-27 2020-12-18 2020-12-24 2020-12-31"
STORMS_IN_GOOGLE = ("2020-08-04", "2020-12-17")


@functools.cache
def read(name):
    return pd.read_csv(FOLDER / f"{name}.csv.gz", parse_dates=["date"], index_col="date")


@functools.cache
def google(counties=NEW_YORK):
    """Each day against Google's baseline, the same weekday in January 2020. Counties weigh by population."""
    table = read("google_county_daily")
    weight = table["fips"].map(dict(counties)).fillna(0)
    shares = 1 + table[list(SERIES)].rename(columns=SERIES) / 100
    sums, weights = (each.mul(weight, axis=0).groupby("date").sum() for each in (shares, shares.notna()))
    return sums / weights


@functools.cache
def special_days():
    return pd.DatetimeIndex(" ".join([*DATED.values(), UNUSUAL]).split())


def days_of(kind):
    """All the instances of a kind of event."""
    if kind in DATED:
        return pd.DatetimeIndex(DATED[kind].split())
    if kind in LASTING:
        return pd.bdate_range(*LASTING[kind]).difference(special_days())
    weather = read("weather_daily").loc[LOCKDOWN_SETTLES : google().index[-1]]
    is_kind = {"heavy-rain": weather["rain_in"] >= HEAVY_RAIN_IN, "heat-wave": weather["tmax_f"] >= HOT_F}
    return weather.index[is_kind[kind]].difference(special_days())


def ordinary_day_before(day):
    weather = read("weather_daily")
    day -= WEEK
    while day in special_days() or weather.at[day, "rain_in"] >= 0.25 or weather.at[day, "tmax_f"] >= HOT_F:
        day -= WEEK
    return day


def short_event(day):
    """One day against the same weekday before it. The ratio takes out the pandemic's own level."""
    day = pd.Timestamp(day)
    if day >= pd.Timestamp(LOCKDOWN_BEGINS):
        return google().loc[day] / google().loc[ordinary_day_before(day)]
    if day >= pd.Timestamp(GOOGLE_BEGINS):
        return google().loc[day]
    # Some weeks of the taxi records are incomplete, hence the median.
    taxis = read("yellow_taxi_daily")["total"]
    share = taxis[day] / np.median([taxis[day - n * WEEK] for n in (1, 2, 3)])
    return share ** storm_exponents()


@functools.cache
def storm_exponents():
    """How each series moves with leisure in a storm, on a log scale. Taxi trips stand for leisure."""
    logs = np.log(pd.DataFrame([short_event(day) for day in STORMS_IN_GOOGLE]).drop(columns="home"))
    return (logs["leisure"] @ logs / (logs["leisure"] @ logs["leisure"])).reindex(SERIES.values())


def measured(kind, days, counties=NEW_YORK):
    """The mean shares on some days of a kind of event."""
    if kind in LASTING:
        # Over weeks, parks follow the season more than the event.
        return google(counties).loc[days].mean().drop("parks").reindex(SERIES.values())
    return pd.DataFrame([short_event(day) for day in days]).mean()


def targets(kind, days, counties=NEW_YORK):
    """The shares that a simulation of those days should show, by our purposes."""
    shares = measured(kind, days, counties)
    work = shares["work"]
    if kind in HOLIDAYS:
        # Those whom a holiday frees were mostly at home already in 2020, so the ratio understates it, and the
        # level overstates it. Their mean gives Martin Luther King Day 2021 what Presidents' Day 2020 had.
        work = (work + google().loc[days, "work"].mean()) / 2
    return pd.Series(
        {
            "work": work,
            "food": shares["leisure"],
            "retail": shares[["leisure", "grocery"]].mean(),
            "arts": shares[["leisure", "parks"]].mean(),
            "home": shares["home"],
        }
    )
