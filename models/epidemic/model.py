"""An SEIR epidemic on a city's contacts, and what closing schools and other measures do to it."""

import argparse

import mesa
import numpy as np
import pandas as pd
from agents import HealthOfficer
from mobility import MEASURES, simulate_week
from scipy import stats

from mesa_tima.contacts import SETTINGS

TRANSMISSION = 0.022
LATENT_DAYS, INFECTIOUS_DAYS = (2, 4), (3, 7)  # the least and the most; all are equally likely
AGE_GROUPS = {"0 to 4": 0, "5 to 17": 5, "18 to 39": 18, "40 to 64": 40, "65 and over": 65}
NO_MEASURE = "no measure"


def dose(minutes, transmission=TRANSMISSION):
    """Return the dose from a day's contact with an infectious person. It infects with chance 1 − e^−dose."""
    return transmission * np.sqrt(minutes / 60)


class Epidemic(mesa.Model):
    """Spreads an infection from person to person. A step is a day, and the week's contacts repeat.

    Each person draws a resistance at the start, and is infected once their doses add up to it. So two
    epidemics with one seed differ only by their contacts.

    Args:
        week: The usual contacts, from `simulate_week`.
        measure_week: The same people's contacts while the measure is on. None means no measure.
        transmission: The dose from an hour's contact.
        n_first_cases: How many random people are infected on the first day. By default 0.05% of them, and at
            least 20, since fewer may die out by chance.
        threshold: The infectious share at which the measure begins.
        measure_days: How long it lasts.
        n_days: The length of the run.
        rng: The seed.
    """

    def __init__(
        self,
        week,
        measure_week=None,
        transmission=TRANSMISSION,
        n_first_cases=None,
        threshold=0.005,
        measure_days=365,
        n_days=365,
        rng=0,
    ):
        super().__init__(rng=rng)
        self.week, self.measure_week, self.transmission = week, measure_week or week, transmission
        self.n_days, self.day = n_days, 0
        self.officer = HealthOfficer(self, threshold, measure_days)

        n_people = len(week.mobility.population)
        self.resistance = self.rng.exponential(size=n_people)
        self.latent_days = self.rng.integers(*LATENT_DAYS, n_people, endpoint=True)
        self.infectious_days = self.rng.integers(*INFECTIOUS_DAYS, n_people, endpoint=True)
        self.infected_day, self.infectious_day, self.recovered_day = np.full((3, n_people), np.inf)
        self.infector, self.setting = np.full((2, n_people), -1)
        self.is_infectious = np.zeros(n_people, bool)
        if n_first_cases is None:
            n_first_cases = max(round(0.0005 * n_people), 20)
        self.first_cases = self.rng.permutation(n_people)[:n_first_cases]
        self.infect(self.first_cases)
        self.datacollector = mesa.DataCollector(
            {
                "infectious": lambda model: model.is_infectious.mean(),
                "ever_infected": lambda model: np.isfinite(model.infected_day).mean(),
                "is_measure_on": lambda model: model.officer.is_measure_on,
            }
        )

    def infect(self, people):
        """Infect these rows of the population today."""
        self.infected_day[people] = self.day
        self.infectious_day[people] = self.day + self.latent_days[people]
        self.recovered_day[people] = self.infectious_day[people] + self.infectious_days[people]

    def spread(self, pairs):
        """Pass the infection along one day's contacts, and note who infected whom, and where."""
        a_is_infectious = self.is_infectious.take(pairs.a)
        met = np.flatnonzero(a_is_infectious != self.is_infectious.take(pairs.b))
        a, b = pairs.a[met], pairs.b[met]
        source, target = np.where(a_is_infectious[met], [a, b], [b, a])
        doses = dose(pairs.minutes[met], self.transmission)
        np.subtract.at(self.resistance, target, doses)

        hits = np.flatnonzero((self.resistance[target] < 0) & np.isinf(self.infected_day[target]))
        # Of several contacts, each is the infector with a chance in proportion to its dose.
        hits = hits[np.argsort(-doses[hits] / self.rng.exponential(size=len(hits)))]
        infected, first = np.unique(target[hits], return_index=True)
        self.infector[infected], self.setting[infected] = source[hits[first]], pairs.setting[met[hits[first]]]
        self.infect(infected)

    def step(self):
        """Let a day pass."""
        self.is_infectious = (self.infectious_day <= self.day) & (self.day < self.recovered_day)
        self.agents.do("step")
        contacts = (self.measure_week if self.officer.is_measure_on else self.week).contacts
        if self.is_infectious.any():
            self.spread(contacts[self.day % len(contacts)])
        self.datacollector.collect(self)
        self.day += 1
        self.running = self.day < self.n_days

    def outcomes(self):
        """Tabulate the peak infectious share and the attack rate, in per cent, by age and by income."""
        population = self.week.mobility.population
        age = np.digitize(population["age_years"], list(AGE_GROUPS.values())) - 1
        groups = {"everyone": np.ones(len(population), bool)}
        groups |= {f"age {label}": age == code for code, label in enumerate(AGE_GROUPS)}
        groups |= {f"{level} income": population["income"] == level for level in ("low", "medium", "high")}
        rows = {label: self._outcome(np.asarray(group)) for label, group in groups.items() if group.any()}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis(index="group", columns="outcome")

    def _outcome(self, group):
        n_begun, n_ended = (
            np.searchsorted(np.sort(days[group]), np.arange(self.day), side="right")
            for days in (self.infectious_day, self.recovered_day)
        )
        return {
            "peak": 100 * (n_begun - n_ended).max() / group.sum(),
            "attack rate": 100 * np.isfinite(self.infected_day[group]).mean(),
        }

    def description(self):
        """Measure R0 and the generation time on the early cases, and where all infections happened."""
        # The first cases are random people, so they and those whom they infect are not yet typical cases.
        generations = [self.first_cases]
        for _ in range(4):
            generations.append(np.flatnonzero(np.isin(self.infector, generations[-1])))
        infectors, infected = np.concatenate(generations[2:4]), np.concatenate(generations[3:5])
        gaps_days = pd.Series(self.infected_day[infected] - self.infected_day[self.infector[infected]])
        settings = pd.Series(pd.Categorical.from_codes(self.setting, SETTINGS))
        shares = settings.value_counts(normalize=True, sort=False)
        return {
            "R0": len(infected) / len(infectors) if len(infectors) else np.nan,
            "generation time, days": gaps_days.mean(),
            "peak day": np.argmax(self.datacollector.model_vars["infectious"]) + 1,
            **{f"infected: {setting}, %": 100 * share for setting, share in shares.items()},
        }


def arms(city="example", within=None, sample=0.1, rng=0):
    """Yield the name and the finished epidemic of each arm: no measure, and then each of `MEASURES`."""
    week = simulate_week(city, None, within, sample, rng)
    for name, scenario in ({NO_MEASURE: None} | MEASURES).items():
        epidemic = Epidemic(week, scenario and simulate_week(city, scenario, within, sample, rng), rng=rng)
        epidemic.run_model()
        yield name, epidemic


def effects(outcomes):
    """Tabulate the outcomes with no measure, and each measure's change to them, with 95% intervals.

    Args:
        outcomes: `Epidemic.outcomes()` by (seed, arm), for two or more seeds.
    """
    table = pd.concat(outcomes, names=["seed", "arm"]).stack().unstack("arm", sort=False)
    # Subtracting within each seed takes out the chance that its arms have in common.
    changes = table.drop(columns=NO_MEASURE).sub(table[NO_MEASURE], axis=0)
    by_seed = table[[NO_MEASURE]].join(changes).groupby(["outcome", "group"], sort=False)
    margin = by_seed.sem() * stats.t.ppf(0.975, by_seed.count() - 1)
    text = by_seed.mean().map("{:.1f}".format) + margin.map(" ± {:.1f}".format)
    return text.loc[["peak", "attack rate"]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("city", nargs="?", default="example")
    parser.add_argument("--within", help="keep only the zones whose ids begin so, such as 36047")
    parser.add_argument("--sample", type=float, default=0.1, help="the share of households (default: 0.1)")
    parser.add_argument("--seeds", type=int, default=3, help="how many seeds, from 2 (default: 3)")
    options = parser.parse_args()
    if options.seeds < 2:
        parser.error("An interval needs two or more seeds.")
    outcomes, descriptions = {}, []
    for seed in range(options.seeds):
        for name, epidemic in arms(options.city, options.within, options.sample, seed):
            outcomes[seed, name] = epidemic.outcomes()
            if name == NO_MEASURE:
                descriptions.append(epidemic.description())
    print(pd.DataFrame(descriptions).mean().to_string(float_format="{:.1f}".format))
    print("\nPer cent of people with no measure, and each measure's change in points, with 95% intervals")
    print(effects(outcomes).to_string())
