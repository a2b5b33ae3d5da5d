"""The five models as plain NumPy, and a test of whether a run's every move was drawn from them.

Nothing here comes from the engine: each move's full distribution is worked out from the visits table.
"""

import numpy as np
from scipy import stats

CATEGORIES = ["retail", "other", "education", "health", "arts", "food"]
SIGNIFICANCE = 1e-4


def haversine_km(latitude, longitude):
    """Between all pairs."""
    north, east = np.radians(np.asarray(latitude)), np.radians(np.asarray(longitude))
    a = np.sin((north[:, None] - north) / 2) ** 2
    a += np.cos(north[:, None]) * np.cos(north) * np.sin((east[:, None] - east) / 2) ** 2
    return 2 * 6371 * np.arcsin(np.sqrt(a))


def normalised(weights):
    total = weights.sum(axis=1, keepdims=True)
    return weights / np.where(total > 0, total, 1)


class Equations:
    """Outcomes are the places, then home."""

    has_memory = return_home = True

    def __init__(self, model, alpha):
        self.pois, zones, self.people = model.city.pois, model.city.zones, model.population
        self.at_place = zones.set_index("zone").loc[self.pois.zone.astype(str)]
        self.km = haversine_km(*(np.r_[self.pois[axis], zones[axis]] for axis in ("latitude", "longitude")))
        self.home = len(self.pois) + self.people.home_zone.cat.codes.to_numpy(int)
        self.alpha = alpha

    def explore_chance(self, n_known):
        return 0.6 * n_known**-0.21

    def new_place(self, km, is_candidate, is_open):
        return normalised(is_candidate * np.maximum(km, 0.01) ** -self.alpha)

    def distribution(self, position, counts, is_open):
        km = self.km[position, : len(self.pois)]
        is_candidate = is_open & ((counts[:, :-1] == 0) | (not self.has_memory))
        explore = np.pad(self.new_place(km, is_candidate, is_open), ((0, 0), (0, 1)))
        back = normalised(counts * np.append(is_open, True) * self.has_memory)
        can_explore, can_return = explore.any(axis=1), back.any(axis=1)
        chance = np.where(can_return, self.explore_chance((counts > 0).sum(axis=1)) * can_explore, 1.0)
        outcome = chance[:, None] * explore + (1 - chance[:, None]) * back
        is_stuck = ~can_explore & ~back[:, :-1].any(axis=1)
        outcome[is_stuck, -1] = 1
        return outcome, is_stuck


class DensityEPR(Equations):
    def new_place(self, km, is_candidate, is_open):
        return super().new_place(km, is_candidate * self.at_place.population.to_numpy(), is_open)


class Gravity(DensityEPR):
    has_memory = return_home = False

    def explore_chance(self, n_known):
        return 1.0


class SocialEPR(Equations):
    def __init__(self, model):
        super().__init__(model, 0)
        self.sigma = np.array([resident.parameters["sigma"] for resident in model.residents])[:, None]
        self.is_own = self.people.income.to_numpy()[:, None] == self.at_place.income.to_numpy()

    def new_place(self, km, is_candidate, is_open):
        own, others = normalised(is_candidate & self.is_own), normalised(is_candidate & ~self.is_own)
        return normalised((1 - self.sigma) * own + self.sigma * others)


class TIMA(Equations):
    def __init__(self, model, table, alpha=2.0, d_max_km=None, opportunity="presence", return_home=True):
        persona = ["sex", "age", "race", "industry", "income", "education"]
        people = model.population[persona].astype(str)
        self.own = people.merge(table.astype(dict.fromkeys(persona, str)), how="left", on=persona)
        super().__init__(model, np.clip(alpha * self.own[["alpha_multiplier"]].to_numpy(), 0.1, 10))
        self.d_max_km = d_max_km or model.city.d_max_km
        self.opportunity, self.return_home = opportunity, return_home
        self.interest = self.own[[f"interest_{name}" for name in CATEGORIES]].to_numpy()
        self.in_category = (self.pois.category.to_numpy()[:, None] == np.array(CATEGORIES)).astype(float)
        self.affinity = np.ones((len(people), len(self.pois)))
        for name in ("income", "race"):
            for value in self.at_place[name].dropna().unique():
                self.affinity[:, self.at_place[name] == value] *= self.own[[f"{name}_{value}"]].to_numpy()

    def explore_chance(self, n_known):
        curve = self.own[[f"explore_{s}" for s in range(0, 30, 5)]].to_numpy()
        return curve[np.arange(len(curve)), np.minimum(n_known // 5, 5)]

    def new_place(self, km, is_candidate, is_open):
        n_near = ((km <= self.d_max_km) & is_open) @ self.in_category
        if self.opportunity == "count":
            opportunity = np.maximum(n_near, 0.1)
        else:
            opportunity = (n_near > 0) | ~n_near.any(axis=1, keepdims=True)
        weight = is_candidate * self.affinity * np.maximum(km, 0.01) ** -self.alpha
        category_total = weight @ self.in_category
        category_chance = normalised(self.interest * opportunity * (category_total > 0))
        per_weight = category_chance / np.where(category_total > 0, category_total, 1)
        return weight * (per_weight @ self.in_category.T)


def p_value(model, equations_at, is_open_at=lambda step: True):
    """How likely so poor a fit is, if every move followed the equations. 0 for an impossible move.

    These views must all agree: how often each place is chosen; where each choice falls in its own
    distribution when outcomes are ordered by distance, and by probability; and three traits of new places:
    log distance, which is the sharpest test of the exponent, and likeness in income and race, of affinity.
    """
    equations_at = equations_at if callable(equations_at) else (lambda step, same=equations_at: same)
    first = equations_at(1)
    n_people, n_places = len(first.people), len(first.pois)
    everyone, rng = np.arange(n_people), np.random.default_rng(0)
    visits = model.visits
    chosen = visits.poi_id.cat.codes.to_numpy(int).reshape(n_people, -1) % (n_places + 1)
    counts = np.zeros((n_people, n_places + 1))
    counts[:, -1] = first.return_home
    position, expected, variance, quantiles = first.home, 0, 0, ([], [])
    trait_sums = np.zeros((3, 2))
    is_alike = [
        np.pad(first.people[name].to_numpy()[:, None] == first.at_place[name].to_numpy(), ((0, 0), (0, 1)))
        for name in ("income", "race")
    ]
    for step, outcome in enumerate(chosen.T, 1):
        is_open = np.broadcast_to(is_open_at(step), n_places)
        chance, is_stuck = equations_at(step).distribution(position, counts, is_open)
        np.testing.assert_allclose(chance.sum(axis=1), 1)
        own_chance = chance[everyone, outcome]
        if not own_chance.all():
            return 0.0
        km = np.column_stack([first.km[position, :n_places], np.full(n_people, -1)])
        for found, order in zip(quantiles, (km, chance), strict=True):
            own = order[everyone, outcome][:, None]
            below, tied = (chance * (order < own)).sum(axis=1), (chance * (order == own)).sum(axis=1)
            found.append(below + rng.random(n_people) * tied)
        expected, variance = expected + chance.sum(axis=0), variance + (chance * (1 - chance)).sum(axis=0)
        is_new = np.pad(counts[:, :-1] == 0, ((0, 0), (0, 1)))
        if_new = normalised(chance * is_new)
        for sums, trait in zip(trait_sums, (np.log(np.maximum(km, 0.01)), *is_alike), strict=True):
            trait = trait - (if_new * trait).sum(axis=1, keepdims=True)
            excess_and_variance = trait[everyone, outcome], (if_new * trait**2).sum(axis=1)
            sums += np.array(excess_and_variance) @ is_new[everyone, outcome]
        counts[everyone, outcome] += ~is_stuck
        position = np.where(outcome < n_places, outcome, first.home)

    p_values = [stats.kstest(np.concatenate(found), "uniform").pvalue for found in quantiles]
    if (is_common := variance > 10).any():
        excess = (np.bincount(chosen.ravel(), minlength=n_places + 1) - expected)[is_common]
        p_values.append(stats.chi2.sf((excess**2 / variance[is_common]).sum(), is_common.sum()))
    p_values += [stats.chi2.sf(excess**2 / spread, 1) for excess, spread in trait_sums if spread > 10]
    return min(p_values)
