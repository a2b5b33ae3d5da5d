"""Profiles (sex, age, industry, income and education): in words, and which templates are most like them."""

import zlib

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.arrays import Floats, Rows
from mesa_tima.llm import LLM, embed
from mesa_tima.observed.timed.trajectories import Trajectories
from mesa_tima.priors.personas import combined_codes
from mesa_tima.vocabulary import AGES, NOT_EMPLOYED, PROFILE

# More days than this make a template no more trustworthy.
_ENOUGH_DAYS = 10


def distinct_profiles(people: pd.DataFrame) -> tuple[pd.DataFrame, Rows]:
    """List the profiles that occur, in the order of their codes, and each person's row among them."""
    _, first, row = np.unique(combined_codes(people, PROFILE), return_index=True, return_inverse=True)
    return people[list(PROFILE)].iloc[first].reset_index(drop=True), row


def has_job(profiles: pd.DataFrame) -> NDArray[np.bool_]:
    """Tell which rows are of workers. An adult whose industry is unknown counts as one."""
    return ((profiles["industry"] != NOT_EMPLOYED) & (profiles["age"] != AGES[0])).to_numpy()


def describe(profiles: pd.DataFrame) -> list[str]:
    """Put each row's profile into words, leaving out what is unknown."""
    phrases = ("{}", "aged {}", "works in {}", "{} income", "{} education")
    texts = []
    for values in zip(*(profiles[name].tolist() for name in PROFILE), strict=True):
        known = [phrase.format(v) for phrase, v in zip(phrases, values, strict=True) if isinstance(v, str)]
        texts.append(", ".join(known).replace(f"works in {NOT_EMPLOYED}", "has no job") or "a resident")
    return texts


def similarities(profiles: pd.DataFrame, others: pd.DataFrame, embedder: LLM | None) -> NDArray[np.float32]:
    """Compute the cosine between each profile and each other, rounded to tie alike on every machine."""
    return (embed(describe(profiles), embedder) @ embed(describe(others), embedder).T).round(4)


def commonest_profiles(profiles: pd.DataFrame, n_people: Floats, limit: int) -> tuple[Rows, Rows]:
    """Pick the profiles that get plans of their own, and the one of them that each profile follows.

    Args:
        profiles: Distinct profiles.
        n_people: How many people have each.
        limit: How many to pick, at least 2.

    Returns:
        The rows of the commonest profiles, in order, and for every profile the position among them of the
        most similar. Those with a job follow one with a job, and those without follow one without.
    """
    works = has_job(profiles)
    by_size = np.argsort(-n_people, kind="stable")
    is_later_of_its_kind = pd.Series(works[by_size]).duplicated().to_numpy()
    picked = np.sort(by_size[np.argsort(is_later_of_its_kind, kind="stable")][:limit])
    cosines = similarities(profiles, profiles.iloc[picked], None)
    followed = np.where(works[:, None] == works[picked], cosines, -np.inf).argmax(axis=1)
    followed[picked] = np.arange(len(picked))
    return picked, followed


def by_evidence(trajectories: Trajectories) -> Rows:
    """Order the rows of the people by their number of days, up to ten, and then arbitrarily."""
    people = trajectories.people
    tie_breaker = [zlib.crc32(person.encode()) for person in people["person"].tolist()]
    return np.lexsort([tie_breaker, -people["n_days"].clip(upper=_ENOUGH_DAYS)])


def nearest(profiles: pd.DataFrame, trajectories: Trajectories, k: int, embedder: LLM | None = None) -> Rows:
    """Find the templates whose profiles are most similar to each profile.

    Args:
        profiles: Distinct profiles.
        trajectories: The templates.
        k: The most to find.
        embedder: An embedding model. Without one, spellings are compared.

    Returns:
        For each profile, rows of `trajectories.people`, the most similar first.
    """
    order = by_evidence(trajectories)
    theirs, row = distinct_profiles(trajectories.people)
    cosines = similarities(profiles, theirs, embedder)
    return np.array([order[np.argsort(-cosine[row[order]], kind="stable")[:k]] for cosine in cosines])
