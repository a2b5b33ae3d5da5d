"""Questions and answers about a city's places, to learn from and to be tested on (GAMS 3.2.2)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from mesa_tima import defaults
from mesa_tima.arrays import Rows
from mesa_tima.city import City, as_city
from mesa_tima.city.addresses import FORMS, Addresses, addresses
from mesa_tima.city.streets import Streets, nearest_rows, read_streets
from mesa_tima.days.gams.recall import N_NAMES, named_places
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath
from mesa_tima.files.tables import Source
from mesa_tima.metrics import normalise_name, tvr
from mesa_tima.progress import progress_bar
from mesa_tima.vocabulary import CATEGORIES

MAX_QUESTIONS = 1_000_000
RADIUS_KM = 3.0  # the paper's
NEARBY_KM = 1.0
ROUTES_PER_ORIGIN = 8  # one search of the network serves them all
WAYPOINTS_PER_ROUTE = 4
MAX_TEST_QUESTIONS = 400
MIN_PLACES = 20


def place_questions(
    city: City | StrPath, streets: Source, n_questions: int = defaults.N_QUESTIONS, seed: int = 0
) -> pd.DataFrame:
    """Make questions about the places along shortest routes, and a few more that are held out.

    Args:
        city: A `City`, or the path of a saved one.
        streets: Named street lines.
        n_questions: How many to train on. A question recurs where many routes pass.
        seed: Decides the routes and the questions.

    Returns:
        A table of `point`, `category`, `form`, `address`, `names` (the answer) and `is_test`. No test address
        is among the others.
    """
    city = as_city(city)
    if not 1 <= n_questions <= MAX_QUESTIONS:
        raise TimaError(f"The number of questions must be from 1 to {MAX_QUESTIONS:,}, not {n_questions}.")
    if (n_named := (city.pois.name.fillna("") != "").sum()) < MIN_PLACES:
        raise TimaError(f"{city.name} has {n_named} places with a name, and training needs {MIN_PLACES}.")
    rng = np.random.default_rng(seed)
    book, walker = addresses(city, streets), _Walker(city, read_streets(city, streets))

    n_points = len(book.table)
    n_test = int(np.clip(n_questions // 25, 4, MAX_TEST_QUESTIONS))
    held_out = rng.choice(n_points, min(n_test, n_points // 10), replace=False)
    test_addresses = {address for form in FORMS for address in book.describe(held_out, form)}
    test = _ask(book, rng.choice(held_out, 10 * n_test), rng).drop_duplicates(["address", "category"])

    parts, n_missing = [], n_questions
    with progress_bar("Walking routes", "question", n_questions) as bar:
        while n_missing > 0:
            asked = _ask(book, walker.waypoints(min(n_missing + 200, 2_000), rng), rng)
            parts.append(asked[~asked.address.isin(test_addresses)].head(n_missing))
            if parts[-1].empty:
                raise TimaError(
                    f"The routes along {walker.streets.name} pass too few addresses. Check that the streets "
                    "cover the city and join up."
                )
            n_missing -= len(parts[-1])
            bar.update(len(parts[-1]))
    return pd.concat(
        [pd.concat(parts).assign(is_test=False), test.head(n_test).assign(is_test=True)], ignore_index=True
    )


class _Walker:
    """Walks between places that are drawn by their zones' populations."""

    def __init__(self, city: City, streets: Streets) -> None:
        self.streets, self.network = streets, streets.network
        self.node = nearest_rows(self.network.nodes_m, streets.points_m)
        self.points_at = pd.Series(self.node).groupby(self.node).indices
        zone = city.pois.zone.cat.codes.to_numpy()
        self.weights = city.zones.population.to_numpy()[zone] / np.bincount(zone)[zone]
        if not self.weights.any():
            raise TimaError(f"No place of {city.name} lies in a zone with residents.")
        self.island = connected_components(self.network.lengths_m)[1][self.node[: len(zone)]]

    def waypoints(self, n: int, rng: np.random.Generator) -> Rows:
        """Draw at least `n` of the places and homes that the routes pass."""
        found: list[int] = []
        while len(found) < n:
            origin = rng.choice(len(self.weights), p=self.weights / self.weights.sum())
            reachable = self.weights * (self.island == self.island[origin])
            destinations = rng.choice(len(reachable), ROUTES_PER_ORIGIN, p=reachable / reachable.sum())
            for route in self.network.routes(self.node[origin], self.node[destinations]):
                passed = np.concatenate([self.points_at[node] for node in route if node in self.points_at])
                found.extend(rng.permutation(passed)[:WAYPOINTS_PER_ROUTE])
        return np.array(found)


def _ask(book: Addresses, points: Rows, rng: np.random.Generator) -> pd.DataFrame:
    """Make a question at each point, of any category and form. Those that have no answer are left out."""
    categories, forms = rng.choice(CATEGORIES, len(points)), rng.choice(FORMS, len(points))
    address, names = np.empty(len(points), object), np.empty(len(points), object)
    for form in FORMS:
        address[forms == form] = book.describe(points[forms == form], form)
    for category in CATEGORIES:
        directory, rows = named_places(book.city, category), np.flatnonzero(categories == category)
        # Spare ones make up for the point itself and for a chain's branches.
        for row, near in zip(rows, directory.nearest(points[rows], 4 * N_NAMES, RADIUS_KM), strict=True):
            names[row] = list(dict.fromkeys(directory.names[near[(near >= 0) & (near != points[row])]]))
    asked = pd.DataFrame({"point": points, "category": categories, "form": forms, "address": address})
    asked["names"] = [found[:N_NAMES] for found in names]
    return asked[names.astype(bool)]


def score_recall(city: City, questions: pd.DataFrame, replies: Sequence[Sequence[str]]) -> dict[str, float]:
    """Score the names that a model gave in reply to `place_questions`.

    Returns:
        `tvr`, the share of names that are real, which one real name given everywhere would satisfy; `nearby`,
        the share that a place of the category bears within 1 km; and `correct`, the share of the true names
        that were given. The `_by_chance` scores deal each reply to the other questions of its category, so
        only a model that reads the address beats them.
    """
    said = [name for reply in replies for name in reply]
    # Rows: the question's own reply, and the others'. Columns: nearby of said, correct of true.
    counts = np.zeros((2, 4))
    for category, rows in questions.groupby("category").indices.items():
        directory = named_places(city, category)
        given = [[normalise_name(name) for name in replies[row]] for row in rows]
        for i, question in enumerate(questions.iloc[rows].itertuples()):
            near = set(map(normalise_name, directory.names[directory.within(question.point, NEARBY_KM)]))
            true = set(map(normalise_name, question.names))
            hits = np.array(
                [(sum(name in near for name in g), len(g), len(true & set(g)), len(true)) for g in given]
            )
            counts += hits[i], (hits.sum(0) - hits[i]) / max(len(rows) - 1, 1)
    with np.errstate(invalid="ignore"):
        shares = counts[:, ::2] / counts[:, 1::2]
    return {
        "tvr": tvr(said, city.whole.pois.name),
        "names": len(said),
        "distinct_names": len(set(map(normalise_name, said))),
        "answered": float(np.mean([bool(reply) for reply in replies])),
        **dict(
            zip(("nearby", "nearby_by_chance", "correct", "correct_by_chance"), shares.T.flat, strict=True)
        ),
    }
