"""MobExtractor (GAMS 3.1): template users' habits in words, and their fusion for a new profile."""

from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from mesa_tima.arrays import Rows
from mesa_tima.city.addresses import addresses
from mesa_tima.clock import DAWN_MINUTE
from mesa_tima.days.gams.words import clock, day_in_words, json_object, place_labels
from mesa_tima.days.planning.plans import outings, since_dawn
from mesa_tima.days.planning.profiles import by_evidence, describe, distinct_profiles, similarities
from mesa_tima.geometry import haversine_km
from mesa_tima.llm import LLM, Narrowed, Prompt, Reply, Sentence
from mesa_tima.observed.timed.trajectories import Trajectories

_SHORTLIST = 10
_FAVOURITES = 4

_COMPRESS = (
    "You study how people move about a city. From one person's record, write one short sentence each: "
    '"habits", where they go at which time of day, and why; "traits", which part of their profile explains '
    "this. Answer in compact JSON."
)
_RECONSTRUCT = (
    "You must rebuild a person's movements from notes, without their record. Write one short sentence each: "
    '"expectation", what kind of day to expect of anyone with such a profile; "schedule", in what order and '
    "at what hours to lay out the stops of that day. Answer in compact JSON."
)
_FUSE = (
    "You predict how a new person moves about a city, from notes on similar people. Write one short sentence "
    'each: "traits", what they share with these people; "description", their usual day in order, with hours; '
    '"habits", the kinds of places that they keep going to. Answer in compact JSON.'
)
_RETRIEVE = (
    'Choose the profiles whose daily life is most like the person\'s. Answer in JSON: "similar", their '
    "numbers, the most similar first."
)


class Compression(Reply):
    """Holds a template's habits, and the traits that explain them."""

    habits: Sentence  # c1
    traits: Sentence  # c2


class Reconstruction(Reply):
    """Holds the rules by which a template's days could be rebuilt."""

    expectation: Sentence  # r1
    schedule: Sentence  # r2


class Pattern(Reply):
    """Holds a profile's pattern, fused from the notes on similar templates."""

    traits: Sentence  # c2, fused
    description: Sentence  # by r1 and r2
    habits: Sentence  # c1, fused


class _Similar(Reply):
    similar: Annotated[list[Annotated[int, Field(ge=1, le=_SHORTLIST)]], Field(min_length=1)]


def records(trajectories: Trajectories, people: Rows) -> list[str]:
    """Describe each of these rows of the templates: profile, neighbourhoods, usual stops and one day."""
    city, stops = trajectories.venue_city, outings(trajectories)
    stops = stops.assign(label=place_labels(city, stops), minute=since_dawn(stops["minute"].to_numpy()))
    area = addresses(city).table["neighbourhood"].to_numpy()
    rows_of, texts = stops.groupby("person").indices, []
    for row, profile in zip(people, describe(trajectories.people.iloc[people]), strict=True):
        home, work = trajectories.people["home_zone"].array.codes[row], trajectories.people["work"].iloc[row]
        heading = f"Profile: {profile}. Lives in {area[len(city.pois) + int(home)]}."
        if work >= 0:
            heading += f" Works in {area[work]}."
        habits = _habits(stops.iloc[rows_of[row]]) if row in rows_of else "Stays at home."
        texts.append(f"{heading}\n{habits}")
    return texts


def _habits(stops: pd.DataFrame) -> str:
    days = stops.groupby("plan")
    before = days[["latitude", "longitude"]].shift()
    step_km = pd.Series(haversine_km(stops["latitude"], stops["longitude"], *before.to_numpy().T)).mean()
    by_label = stops.groupby("label")["minute"].agg(["size", "median"]).nlargest(_FAVOURITES, "size")
    favourites = (f"{label} around {clock(m + DAWN_MINUTE)}" for label, m in by_label["median"].items())
    typical = days.get_group((days.size() - days.size().median()).abs().idxmin())
    apart = f", {step_km:.1f} km apart" if step_km > 0 else ""
    return (
        f"Makes {days.size().median():.0f} stops a day{apart}.\n"
        f"Most often: {', '.join(favourites)}.\n"
        f"One day: {day_in_words(typical['minute'] + DAWN_MINUTE, typical['label'])}."
    )


def notes(llm: LLM, trajectories: Trajectories, people: Rows) -> pd.DataFrame:
    """Ask the model to compress templates' records, and then for the rules that would rebuild them.

    Returns:
        By row in `people`, the `profile` and the fields of `Compression` and `Reconstruction`. A template
        without both valid replies is left out.
    """
    prompts = [Prompt(_COMPRESS, record) for record in records(trajectories, people)]
    replies = llm.try_ask(prompts, Compression, max_tokens=160, label="Compressing templates")
    table = pd.DataFrame({"profile": describe(trajectories.people.iloc[people])}, people).join(
        _table(replies, people), how="inner"
    )
    prompts = [
        Prompt(_RECONSTRUCT, f"Profile: {r.profile}.\nTraits: {r.traits}\nHabits: {r.habits}")
        for r in table.itertuples()
    ]
    rules = llm.try_ask(prompts, Reconstruction, max_tokens=160, label="Reconstructing templates")
    return table.join(_table(rules, table.index), how="inner")


def _table(replies: list[Compression | None] | list[Reconstruction | None], people: pd.Index) -> pd.DataFrame:
    return pd.DataFrame.from_dict(
        {row: dict(r) for row, r in zip(people, replies, strict=True) if r}, "index"
    )


def fuse(llm: LLM, profiles: pd.DataFrame, similar: Rows, notes: pd.DataFrame) -> list[Pattern | None]:
    """Ask for each profile's pattern, from the `notes` on its `similar` templates.

    One reply takes the paper's three steps: fuse c2, describe the day by r1 and r2, and fuse c1.

    Returns:
        The patterns, with None where no reply was valid.
    """
    lines = {r.Index: f"- {r.traits} {r.expectation} {r.schedule} {r.habits}" for r in notes.itertuples()}
    prompts = [
        Prompt(
            _FUSE,
            "\n".join(["Similar people:", *filter(None, map(lines.get, rows)), f"New person: {profile}."]),
        )
        for profile, rows in zip(describe(profiles), similar.tolist(), strict=True)
    ]
    return llm.try_ask(prompts, Pattern, max_tokens=224, label="Fusing patterns")


def nearest_by_asking(
    llm: LLM, profiles: pd.DataFrame, trajectories: Trajectories, k: int, embedder: LLM | None
) -> Rows:
    """Find templates as `profiles.nearest` does, but let the model rank the ten nearest profiles."""
    theirs, profile_of = distinct_profiles(trajectories.people)
    texts, order = describe(theirs), by_evidence(trajectories)
    # In the profiles' own order, so that the list does not give the embedding's answer away.
    shortlists = np.sort(np.argsort(-similarities(profiles, theirs, embedder), kind="stable")[:, :_SHORTLIST])
    prompts = [
        Prompt(
            _RETRIEVE,
            "".join(f"{n}. {texts[i]}\n" for n, i in enumerate(shortlist, 1)) + f"Person: {profile}.",
        )
        for profile, shortlist in zip(describe(profiles), shortlists, strict=True)
    ]
    n_listed = shortlists.shape[1]
    numbers = {"type": "array", "items": {"type": "integer", "minimum": 1, "maximum": n_listed}}
    schema = json_object(similar=numbers | dict.fromkeys(["minItems", "maxItems"], min(k, n_listed)))
    replies = llm.ask(
        prompts, Narrowed(_Similar, schema), max_tokens=16 + 8 * k, label="Finding similar templates"
    )
    seniority = pd.Series(profile_of[order]).groupby(profile_of[order]).cumcount()
    chosen = []
    for shortlist, reply in zip(shortlists, replies, strict=True):
        rank = np.full(len(theirs), _SHORTLIST)
        for place, number in reversed(list(enumerate(n for n in reply.similar if n <= n_listed))):
            rank[shortlist[number - 1]] = min(place, _SHORTLIST - 1)
        # One template of each chosen profile, then a second of each, and so on.
        rank = rank[profile_of[order]]
        chosen.append(order[np.lexsort([rank, seniority, rank == _SHORTLIST])[:k]])
    return np.array(chosen)
