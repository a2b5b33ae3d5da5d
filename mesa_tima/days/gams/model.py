"""GAMS as a day model: everything that it asks, it asks once for each profile, before the first step."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima import defaults
from mesa_tima.arrays import Rows
from mesa_tima.city import City
from mesa_tima.city.addresses import FORMS, Addresses, addresses
from mesa_tima.days.gams import extractor
from mesa_tima.days.gams.cascade import Cascade
from mesa_tima.days.gams.planner import Brief, Planner, brief_places
from mesa_tima.days.gams.recall import match_names, named_places, recall_names
from mesa_tima.days.gams.words import labels
from mesa_tima.days.planning.map_lookup import fit_lookup
from mesa_tima.days.planning.placement import Placement
from mesa_tima.days.planning.planned_model import Planning
from mesa_tima.days.planning.profiles import describe, has_job, nearest
from mesa_tima.days.planning.prompted_model import PromptedModel
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath
from mesa_tima.llm import LLM
from mesa_tima.metrics.days import tvr
from mesa_tima.vocabulary import CATEGORIES

TEMPERATURE = 0.7
REFLECTION_ROUNDS = 2
# Of the places of a category nearest to an anchor, the map offers the most visited.
_NEARBY = 20


class GAMS(PromptedModel):
    """Has a language model plan each profile's days, from what it has read of real people's.

    Args:
        city: A `City`, the path of a saved one, or "example".
        trajectories: The template people's days, or their file.
        city_llm: A model from `train`, which recalls places and writes the plans in place of `llm`.
        embedder: An Ollama embedding model for profiles and names. Without one, spellings are compared.
        streets: A map layer of lines with a `name` column. Without it, a zone stands for a street.
        address_form: "hierarchy" (from the borough down to the place), or "corner", which needs `streets`.
        retrieval: Whether the nearest templates are found by "embedding", or ranked by the "llm".
        n_similar: How many templates each profile's pattern is fused from, from 1 to 10.
        mapper: "map" looks places up. With "recall", residents go only to places that the model names.
        choose_homes: Whether the model chooses homes too, as in the paper, although they are known.
        individual: False leaves out the patterns and example days, as the paper's first ablation does.
        collective: False leaves out the reflection on homes and workplaces, as its second does.
        **kwargs: The arguments of `PromptedModel`, such as `llm`.

    Attributes:
        template_notes: What the language model wrote about each template that it read.
        briefs: What it was told of each profile.
        diagnostics: Its calls, tokens and seconds, and the shares of plans that were asked for twice
            (`retried_share`), were still wrong (`repaired_share`), had no sound stop (`empty_share`) or only
            repeat an example (`copied_share`).
    """

    label, registered_as = "GAMS", "gams"

    def __init__(
        self,
        city: City | StrPath,
        trajectories: Any,
        *,
        city_llm: LLM | str | None = None,
        embedder: LLM | str | None = None,
        streets: Any = None,
        address_form: Literal["hierarchy", "corner"] = "hierarchy",
        retrieval: Literal["embedding", "llm"] = "embedding",
        n_similar: int = defaults.N_SIMILAR,
        mapper: Literal["map", "recall"] = "map",
        choose_homes: bool = False,
        individual: bool = True,
        collective: bool = True,
        **kwargs: Any,
    ) -> None:
        for name, value, allowed in (
            ("address_form", address_form, FORMS),
            ("retrieval", retrieval, ("embedding", "llm")),
            ("mapper", mapper, ("map", "recall")),
            ("n_similar", n_similar, range(1, 11)),
            ("choose_homes", choose_homes, (True, False)),
            ("individual", individual, (True, False)),
            ("collective", collective, (True, False)),
        ):
            if value not in allowed:
                raise TimaError(f"{name} must be one of {', '.join(map(str, allowed))}, not {value!r}.")
        if address_form == "corner" and streets is None:
            raise TimaError("Addresses by street corner need the streets. Give them with --streets.")
        self._other_models = city_llm, embedder
        self.streets, self.address_form = streets, address_form
        self.retrieval, self.mapper = retrieval, mapper
        self.choose_homes, self.individual, self.collective = choose_homes, individual, collective
        self.n_similar = int(n_similar)
        super().__init__(city, trajectories, **kwargs)

    def language_models(self) -> list[LLM]:
        """List `llm`, and `city_llm` if there is one."""
        return [self.llm, self.city_llm] if self.city_llm else [self.llm]

    def plan(self, profiles: pd.DataFrame) -> Planning:
        """Ask for each profile's home, workplace and pattern, offer it places, and ask for its plans."""
        self.city_llm, self.embedder = (self.llm.other_model(m) if m else None for m in self._other_models)
        book, lookup = addresses(self.city, self.streets), fit_lookup(self.city, self.trajectories)
        texts, works = describe(profiles), has_job(profiles)
        diagnostics = {"profiles": len(profiles), **lookup.constants}

        home, home_points = self._anchor(book, "home", texts, np.ones(len(texts), bool), self.choose_homes)
        work, work_points = self._anchor(book, "work", texts, works, True)
        anchors = np.column_stack([home_points, np.where(works, work_points, home_points)])
        if self.mapper == "map":
            candidates = self._looked_up(anchors, lookup.mass)
        else:
            candidates, diagnostics["tvr"] = self._recalled(book, anchors)
            is_recalled = np.isin(np.arange(len(lookup.mass)), [row for rows in candidates for row in rows])
            lookup = lookup._replace(mass=lookup.mass * is_recalled)

        similar, patterns = self._patterns(profiles, diagnostics)
        homes, workplaces = (book.describe(points, self.address_form) for points in anchors.T)
        names, categories = labels(self.city), self.city.pois["category"].array.codes
        self.briefs = [
            Brief(
                texts[i],
                f"Home: {homes[i]}. Work: {workplaces[i]}." if works[i] else f"Home: {homes[i]}.",
                brief_places(names, categories, candidates[i], works[i]),
                patterns[i],
                similar[i].tolist(),
            )
            for i in range(len(texts))
        ]
        if not all(brief.places for brief in self.briefs):
            raise TimaError(
                f"No place of {self.city.name} could be offered to a resident. GAMS needs places with names."
            )
        self.planner = Planner((self.city_llm or self.llm).at(TEMPERATURE), self.trajectories)
        stops, shares = self.planner.plan(self.briefs, self.plans_per_profile)
        return Planning(
            stops,
            work,
            mass=lookup.mass,
            alpha=lookup.alpha,
            habit_share=lookup.habit_share,
            diagnostics=diagnostics | shares,
            home=home,
        )

    def _anchor(
        self, book: Addresses, anchor: str, texts: list[str], has_it: NDArray[np.bool_], is_placed: bool
    ) -> tuple[Placement | None, Rows]:
        """Return what draws residents' homes or workplaces, and the point that each profile's plans suppose.

        Plans use the first choice, which no other profile sways, so that they stay cached for any sample.
        """
        cascade = Cascade(self.llm.at(TEMPERATURE), self.city, book, anchor, self.trajectories)
        asked = [text for text, has in zip(texts, has_it, strict=True) if has]
        picks = np.zeros((len(texts), 3), np.intp)
        picks[has_it] = cascade.first_choices(asked)
        points = cascade.points(picks)
        if not is_placed:
            return None, points
        if not self.collective:
            return Placement(cascade.plain, picks), points
        picks[has_it] = cascade.reflected(asked, self.people_by_profile[has_it], REFLECTION_ROUNDS)
        return Placement(cascade.collective, picks, self.people_by_profile * has_it), points

    def _looked_up(self, anchors: Rows, mass: NDArray[np.float64]) -> list[list[int]]:
        best = []
        for category in CATEGORIES:
            nearby = named_places(self.city, category).nearest(anchors.ravel(), _NEARBY)
            most_visited = np.where(nearby >= 0, mass[nearby], 0).argmax(1)
            best.append(nearby[np.arange(len(nearby)), most_visited].reshape(anchors.shape))
        return [rows[rows >= 0].tolist() for rows in np.hstack(best)]

    def _recalled(self, book: Addresses, anchors: Rows) -> tuple[list[list[int]], float]:
        """Return the real places that the model names near each profile's anchors, and its TVR."""
        distinct, which = np.unique(anchors, return_inverse=True)
        points, categories = (
            distinct.repeat(len(CATEGORIES)),
            np.tile(np.arange(len(CATEGORIES)), len(distinct)),
        )
        names = recall_names(
            self.city_llm or self.llm, self.city, book, points, categories, self.address_form
        )
        matches = match_names(names, self.city, points, categories, self.embedder)
        candidates = [
            [
                row
                for category in range(len(CATEGORIES))
                for i in pair
                for row in matches[i * len(CATEGORIES) + category]
            ]
            for pair in which.reshape(anchors.shape)
        ]
        return candidates, tvr([name for some in names for name in some], self.city.pois["name"])

    def _patterns(
        self, profiles: pd.DataFrame, diagnostics: dict[str, float]
    ) -> tuple[Rows, list[extractor.Pattern | None]]:
        """Return each profile's nearest templates and its pattern. Only those templates are read."""
        if not self.individual:
            return np.zeros((len(profiles), 0), np.intp), [None] * len(profiles)
        if self.retrieval == "llm":
            similar = extractor.nearest_by_asking(
                self.llm, profiles, self.trajectories, self.n_similar, self.embedder
            )
        else:
            similar = nearest(profiles, self.trajectories, self.n_similar, self.embedder)
        self.template_notes = extractor.notes(self.llm, self.trajectories, np.unique(similar))
        patterns = extractor.fuse(self.llm, profiles, similar, self.template_notes)
        diagnostics["templates_in_words"] = len(self.template_notes)
        diagnostics["unanswered_patterns"] = (
            len(np.unique(similar)) - len(self.template_notes) + patterns.count(None)
        )
        return similar, patterns
