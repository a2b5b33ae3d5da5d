"""Names of places that a language model recalls, and the real places that they stand for (GAMS 3.2.2)."""

from collections.abc import Iterable, Sequence
from typing import Annotated

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field
from scipy.spatial import KDTree

from mesa_tima.arrays import Rows
from mesa_tima.city import City
from mesa_tima.city.addresses import Addresses
from mesa_tima.llm import LLM, Prompt, Reply, embed
from mesa_tima.metrics import normalise_name
from mesa_tima.simulation.behaviour import points_xyz_km
from mesa_tima.vocabulary import CATEGORIES

N_NAMES = 5
N_NEARBY = 30  # among which a name that does not exist finds its likeness
INSTRUCTIONS = "Name up to five real places, nearest first, as JSON."
KINDS = {
    "retail": "Shops",
    "other": "Services and offices",
    "education": "Schools",
    "health": "Health and care centres",
    "arts": "Arts and leisure venues",
    "food": "Restaurants, cafes and hotels",
}

type Categories = Sequence[str] | Sequence[int] | np.ndarray | pd.Series


class Names(Reply):
    """Holds the names of places that the model recalls."""

    names: Annotated[list[str], Field(min_length=1, max_length=N_NAMES)]


def recall_prompt(address: str, category: str) -> Prompt:
    """Write the question that asks for places of a category near an address."""
    return Prompt(INSTRUCTIONS, f"{KINDS[category]} near: {address}")


def recall_names(
    llm: LLM,
    city: City,
    addresses: Addresses,
    points: ArrayLike,
    categories: Categories,
    form: str = "hierarchy",
) -> list[list[str]]:
    """Ask a language model for the names of places near some points.

    Args:
        llm: The model.
        city: The city.
        addresses: Its addresses.
        points: Rows of `city.pois`, and after those of `city.zones`.
        categories: For each point, a category's name or code.
        form: How addresses are written: "hierarchy" or "corner".

    Returns:
        Up to five names for each point, real or not. An invalid reply gives none.
    """
    return recall_at(llm, addresses.describe(points, form), categories)


def recall_at(llm: LLM, descriptions: Iterable[str], categories: Categories) -> list[list[str]]:
    """Ask for names as `recall_names` does, near addresses that are already in words."""
    prompts = list(map(recall_prompt, descriptions, _labels(categories), strict=False))
    replies = llm.try_ask(prompts, Names, max_tokens=160, label="Recalling places")
    return [reply.names if reply else [] for reply in replies]


def match_names(
    names: Sequence[Sequence[str]],
    city: City,
    points: ArrayLike,
    categories: Categories,
    embedder: LLM | None = None,
) -> list[list[int]]:
    """Find the real places that recalled names stand for.

    A real name stands for its nearest bearer, and any other for the nearby place whose name is most like it.

    Args:
        names: A list of names for each point.
        city: The city.
        points: Where each list was asked for.
        categories: The category that each was asked for.
        embedder: An embedding model. Without one, spellings are compared.

    Returns:
        For each list, distinct rows of `city.pois` of its category.
    """
    points, labels = np.asarray(points, np.intp), _labels(categories)
    matches: list[list[int]] = [[] for _ in names]
    for category in dict.fromkeys(labels):
        directory = named_places(city, category)
        asked = [
            (i, name)
            for i in np.flatnonzero(labels == category).tolist()
            for name in names[i]
            if name.strip()
        ]
        if asked and len(directory.rows):
            lists, said = map(list, zip(*asked, strict=True))
            for i, place in zip(lists, directory.match(said, points[lists], embedder), strict=True):
                matches[i].append(int(place))
    return [list(dict.fromkeys(places)) for places in matches]


class Directory:
    """Finds the named places of one category, by position or by name. Results are rows of `city.pois`."""

    def __init__(self, city: City, category: str) -> None:
        self.xyz_km = points_xyz_km(city)
        self.names = city.pois.name.to_numpy(object)
        self.rows = np.flatnonzero((city.pois.category == category) & (city.pois.name.fillna("") != ""))
        self._tree = KDTree(self.xyz_km[self.rows])
        plain = pd.Series(map(normalise_name, self.names[self.rows]))
        self._bearers = plain.groupby(plain).indices

    def nearest(self, points: Rows, k: int, within_km: float = np.inf) -> Rows:
        """Find the k places nearest to each point, in order, with -1 once there are no more."""
        found = self._tree.query(self.xyz_km[points], range(1, k + 1), distance_upper_bound=within_km)[1]
        return np.append(self.rows, -1)[found]

    def within(self, point: int, km: float) -> Rows:
        """Find the places within `km` of a point."""
        return self.rows[self._tree.query_ball_point(self.xyz_km[point], km)]

    def namesakes(self, names: Sequence[str], points: Rows) -> Rows:
        """Find the bearer of each name that is nearest to its point, or -1."""
        places = np.full(len(names), -1)
        for i, name in enumerate(map(normalise_name, names)):
            if name in self._bearers:
                rows = self.rows[self._bearers[name]]
                places[i] = rows[np.square(self.xyz_km[rows] - self.xyz_km[points[i]]).sum(1).argmin()]
        return places

    def match(self, names: list[str], points: Rows, embedder: LLM | None) -> Rows:
        """Find each name's nearest bearer, or else the nearby place whose name is most like it."""
        places = self.namesakes(names, points)
        if len(invented := np.flatnonzero(places < 0)):
            nearby = self.nearest(points[invented], min(N_NEARBY, len(self.rows)))
            texts = np.column_stack([np.array(names, object)[invented], self.names[nearby]])
            codes, distinct = pd.factorize(texts.ravel())
            vectors = embed(list(distinct), embedder)
            for i, rows, code in zip(invented, nearby, codes.reshape(texts.shape), strict=True):
                places[i] = rows[(vectors[code[1:]] @ vectors[code[0]]).argmax()]
        return places


def named_places(city: City, category: str) -> Directory:
    """Return the `Directory` of a category, which is built once for each city."""
    return city.cached(("directory", category), lambda: Directory(city, category))


def _labels(categories: Categories) -> np.ndarray:
    """Return categories' names, given names or codes in `CATEGORIES`."""
    given = np.asarray(categories)
    return np.array(CATEGORIES)[given] if given.dtype.kind in "iu" else given
