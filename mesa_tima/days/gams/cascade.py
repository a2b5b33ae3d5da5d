"""The anchor extractor (GAMS 3.2.1): a borough, a neighbourhood and a street for each profile, in turn."""

import numpy as np
import pandas as pd

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.city.addresses import Addresses
from mesa_tima.days.gams.words import json_object
from mesa_tima.days.planning.placement import LEVELS, Regions, anchor_regions, template_zones
from mesa_tima.errors import TimaError
from mesa_tima.llm import LLM, Narrowed, Prompt, Reply
from mesa_tima.observed.timed.trajectories import Trajectories

_OPTIONS = 12
_NAMED_IN_FEEDBACK = 3
_CROWDED = 1.25
_VERBS = {"home": "live", "work": "work"}


class _Choice(Reply):
    reason: str
    choice: str


class Cascade:
    """Asks a language model where people of each profile live, or where they work.

    Args:
        llm: The model.
        city: The city.
        addresses: Its addresses.
        anchor: "home" or "work".
        trajectories: The templates.

    Attributes:
        plain: The regions, weighed by the city's population or places.
        collective: The same, weighed by where the templates live or work.
    """

    def __init__(
        self, llm: LLM, city: City, addresses: Addresses, anchor: str, trajectories: Trajectories
    ) -> None:
        self.llm, self.anchor = llm, anchor
        self.plain = anchor_regions(city, addresses, anchor, None)
        self.collective: Regions = anchor_regions(city, addresses, anchor, trajectories)
        if anchor == "home":
            people = city.zones.assign(zone=city.zones.index, weight=city.zones["population"])
        else:
            people = trajectories.people.assign(zone=template_zones(city, trajectories, anchor), weight=1)
            people = people[people["zone"] >= 0]
        areas = addresses.table.iloc[len(city.pois) + people["zone"].to_numpy()].set_axis(people.index)
        people = people[["income", "education", "weight"]].join(areas)
        self._summaries = [_summaries(people, list(LEVELS[: i + 1])) for i in range(len(LEVELS) - 1)] + [{}]

    def first_choices(self, profiles: list[str]) -> Rows:
        """Ask for each profile's region (rows) at each level (columns), whoever else is simulated."""
        return self.reflected(profiles, np.ones(len(profiles)), n_rounds=0)

    def reflected(self, profiles: list[str], people: Floats, n_rounds: int) -> Rows:
        """Ask as `first_choices` does, then tell those in a crowded region so and ask them again.

        Args:
            profiles: The profiles in words.
            people: How many have each.
            n_rounds: How often to ask again, for the borough and for the neighbourhood.
        """
        picks = np.zeros((len(profiles), len(LEVELS)), np.intp)
        for level in range(len(LEVELS)):
            parents = picks[:, level - 1] if level else np.zeros(len(profiles), np.intp)
            picks[:, level] = self._ask(level, parents, profiles)
            # A profile is more people than any street holds.
            for number in range(n_rounds if level < len(LEVELS) - 1 else 0):
                self._reflect(level, picks[:, level], profiles, people, number + 1)
        return picks

    def _reflect(self, level: int, pick: Rows, profiles: list[str], people: Floats, number: int) -> None:
        regions = self.collective
        parent, share, name = regions.parent[level], regions.share[level], regions.name[level]
        demand = np.bincount(pick, people, len(share))
        crowding = regions.crowding(level, demand)
        rows = np.flatnonzero((crowding[pick] > _CROWDED) & (people > 0))
        questions = []
        for row in rows:
            options = self._options(level, parent[pick[row]])
            lacking = options[np.argsort((crowding[options] - 1) * share[options], kind="stable")][
                :_NAMED_IN_FEEDBACK
            ]
            short = (
                ", ".join(name[region] for region in np.sort(lacking) if crowding[region] < 1) or "the others"
            )
            questions.append(
                f"{profiles[row]}.\nReview {number}: compared with real people, too few were placed in "
                f"{short}, and too many in {name[pick[row]]}. Choose again"
            )
        for row, region in zip(rows, self._ask(level, parent[pick[rows]], questions), strict=True):
            # A move stands only if it leaves the two regions more even than they were.
            if (demand[region] + people[row]) / share[region] < demand[pick[row]] / share[pick[row]]:
                demand[[pick[row], region]] += [-people[row], people[row]]
                pick[row] = region

    def _options(self, level: int, parent: int) -> Rows:
        children = np.flatnonzero(self.plain.parent[level] == parent)
        return np.sort(children[np.argsort(-self.plain.share[level][children], kind="stable")[:_OPTIONS]])

    def _path(self, level: int, region: int) -> tuple[str, ...]:
        if level < 0:
            return ()
        return (*self._path(level - 1, self.plain.parent[level][region]), self.plain.name[level][region])

    def _ask(self, level: int, parents: Rows, questions: list[str]) -> Rows:
        chosen = np.zeros(len(parents), np.intp)
        asked, prompts, schemas, offered = [], [], [], []
        for parent in np.unique(parents):  # together, so that the server reads each list once
            options, rows = self._options(level, parent), np.flatnonzero(parents == parent)
            chosen[rows] = options[0]
            if len(options) == 1:
                continue
            by_name = {self.plain.name[level][region]: region for region in options}
            within = " of " + ", ".join(self._path(level - 1, parent)[::-1]) if level else ""
            instructions = "\n".join(
                [
                    f"In which {LEVELS[level]}{within} is the person most likely to {_VERBS[self.anchor]}?",
                    *(
                        f"- {name}{self._summaries[level].get(self._path(level, i), '')}"
                        for name, i in by_name.items()
                    ),
                    'Answer in compact JSON: {"reason":"in three words","choice":"its name"}',
                ]
            )
            fields = {
                "reason": {"type": "string", "maxLength": 40},
                "choice": {"type": "string", "enum": list(by_name)},
            }
            asked += rows.tolist()
            prompts += [Prompt(instructions, f"Person: {questions[row]}.") for row in rows]
            schemas += [Narrowed(_Choice, json_object(**fields))] * len(rows)
            offered += [by_name] * len(rows)
        replies = self.llm.ask(
            prompts, schemas, max_tokens=128, label=f"Choosing a {LEVELS[level]} for {self.anchor}"
        )
        for row, by_name, reply in zip(asked, offered, replies, strict=True):
            if reply.choice not in by_name:
                raise TimaError(
                    f"{self.llm.name} chose {reply.choice[:60]!r}, which was not offered. Its server ignores "
                    "schemas: use a newer Ollama, or a model that does not think aloud."
                )
            chosen[row] = by_name[reply.choice]
        return chosen

    def points(self, picks: Rows) -> Rows:
        """Find the point in the middle of each picked street's list."""
        edges = np.append(self.plain.first[-1], len(self.plain.points))
        return self.plain.points[(edges[picks[:, -1]] + edges[picks[:, -1] + 1]) // 2]


def _summaries(people: pd.DataFrame, levels: list[str]) -> dict[tuple[str, ...], str]:
    """Describe the commonest levels of income and education among each region's people."""
    summaries: dict[tuple[str, ...], str] = {}
    for name in ("income", "education"):
        weights = people.groupby([*levels, name])["weight"].sum().sort_values(kind="stable")
        for region, level in {key[:-1]: key[-1] for key in weights.index}.items():
            summaries[region] = (
                f"{summaries[region]}, {level} {name}" if region in summaries else f": {level} {name}"
            )
    return summaries
