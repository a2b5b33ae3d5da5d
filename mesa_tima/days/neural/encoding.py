"""Turns real people's trajectories into the days that a network learns from and is validated on."""

import hashlib

import numpy as np
import pandas as pd
import torch

from mesa_tima.city.points import point_coordinates
from mesa_tima.days.neural.flat_map import flat_km
from mesa_tima.days.neural.sequences import MAX_VISITS, Days
from mesa_tima.errors import TimaError
from mesa_tima.observed.timed.trajectories import Trajectories

MIN_PEOPLE, MIN_DAYS = 10, 50
_VALIDATION_SHARE = 0.15
# So that no keen reporter decides alone when a fit stops.
_VALIDATION_DAYS_EACH = 10


def split_people(trajectories: Trajectories) -> tuple[Trajectories, Trajectories]:
    """Split the people into those to learn from and those to validate on. Too few is an error."""
    n_people, n_days = len(trajectories.people), int(trajectories.people["n_days"].sum())
    if n_people < MIN_PEOPLE or n_days < MIN_DAYS:
        raise TimaError(
            f"{trajectories.name} has {n_days:,} usable days of {n_people:,} people, which is too few for a "
            f"neural model: it needs {MIN_DAYS} days of {MIN_PEOPLE} people, and does well only with "
            "thousands of days. Use timegeo or template instead."
        )
    # Not seed 0, whose first lots a comparison has already taken for its test people.
    return trajectories.split(round(_VALIDATION_SHARE * n_people), seed=1)


def training_and_validation(trajectories: Trajectories) -> tuple[Days, Days]:
    """Return the training people's days, and a few days of each of the validation people."""
    training, validation = split_people(trajectories)
    counts = validation.people["n_days"].to_numpy()
    day_of_person = np.concatenate([np.random.default_rng(0).permutation(count) for count in counts])
    return as_days(training), as_days(validation)[torch.from_numpy(day_of_person < _VALIDATION_DAYS_EACH)]


def days_fingerprint(trajectories: Trajectories) -> str:
    """Hash what a network learns from. Unlike `Trajectories.fingerprint`, it outlasts a change of census."""
    people, axes = trajectories.people, ["latitude", "longitude"]
    tables = [
        trajectories.visits[["person", "date", "minute", "intent", *axes]],
        people[["person", "home_zone"]],
        trajectories.venue_city.pois[axes].reindex(people["work"]),
    ]
    hashes = [pd.util.hash_pandas_object(table, index=False).to_numpy() for table in tables]
    return hashlib.sha256(np.concatenate(hashes).tobytes()).hexdigest()[:32]


def as_days(trajectories: Trajectories) -> Days:
    """Put each person's days, in order, on the flat map. Visits after a day's `MAX_VISITS` are left out."""
    visits, people, city = trajectories.visits, trajectories.people, trajectories.venue_city
    by_day = visits.groupby(["person", "date"], sort=False)
    visits = visits.assign(day=by_day.ngroup(), stop=by_day.cumcount() + 1)
    visits, firsts = visits[visits["stop"] <= MAX_VISITS], visits[visits["stop"] == 1]
    points_xy = flat_km(trajectories.city, *point_coordinates(city))
    home = len(city.pois) + people["home_zone"].cat.codes.to_numpy(np.intp)[firsts["person"]]
    work = people["work"].to_numpy()[firsts["person"]]
    weekday = firsts["date"].dt.day_of_week.to_numpy(np.int64)
    starts = points_xy[home], points_xy[np.where(work >= 0, work, home)], work >= 0, weekday
    days = Days.starting(*map(torch.tensor, starts)).with_room(int(visits["stop"].max()))
    day, stop = (torch.tensor(visits[name].to_numpy()) for name in ("day", "stop"))
    days.minute[day, stop] = torch.tensor(visits["minute"].to_numpy() + 0.5)
    days.intent[day, stop] = torch.tensor(visits["intent"].cat.codes.to_numpy(np.int64))
    days.xy[day, stop] = torch.tensor(flat_km(trajectories.city, visits["latitude"], visits["longitude"]))
    days.n_visits[:] = day.bincount()
    return days.to(torch.device("cpu"))
