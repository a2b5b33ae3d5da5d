"""A trial of day models: some real people's days, each paired with a generated day of the same person."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from mesa_tima.arrays import Floats
from mesa_tima.errors import TimaError
from mesa_tima.metrics.day_scores import between_halves, day_scores, observed_days
from mesa_tima.metrics.days import DayBins, day_histograms, day_starts, resampled_jsds
from mesa_tima.metrics.epidemic import Infection, Meetings, epidemic_scores
from mesa_tima.metrics.generated_days import Generated
from mesa_tima.metrics.names import DAY_JSDS, OBSERVED
from mesa_tima.observed.timed.trajectories import Trajectories
from mesa_tima.results import DayResults

# A fortnight of each person. A few keen people hold much of any check-in data, and would sway the scores.
MAX_WEEKDAYS, MAX_WEEKEND_DAYS = 10, 4
N_FLOOR_DRAWS = 10
N_RESAMPLES = 200
OTHER_PEOPLE, HALVES, OTHER_EPIDEMIC = "Other real people", "Two halves", "Another epidemic"
FLOORS = (OTHER_PEOPLE, HALVES, OTHER_EPIDEMIC)
_PAIR = ["person", "is_weekend", "nth"]


def numbered_days(visits: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """List each `person` and `date`, with its `nth` place in a shuffle of their weekdays or weekend days."""
    days = visits.loc[day_starts(visits), ["person", "date"]].sample(frac=1, random_state=rng)
    days["is_weekend"] = days["date"].dt.day_of_week >= 5
    return days.assign(nth=days.groupby(["person", "is_weekend"]).cumcount())


def fortnights(visits: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Pick at random up to 10 weekdays and 4 weekend days of each person, as rows of `numbered_days`."""
    days = numbered_days(visits, rng)
    return days[days["nth"] < np.where(days["is_weekend"], MAX_WEEKEND_DAYS, MAX_WEEKDAYS)]


def paired(visits: pd.DataFrame, wanted: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Give each wanted day a different day of the same person and kind, while they last, under its date."""
    pairs = numbered_days(visits, rng).merge(wanted, on=_PAIR, suffixes=("", "_wanted"))
    chosen = visits.merge(pairs[["person", "date", "date_wanted"]])
    chosen["date"] = chosen.pop("date_wanted")
    return chosen.assign(weight=1.0)


def stand_ins(others: pd.DataFrame, wanted: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Give each wanted person the visits of a different other person, with enough days and few to spare.

    Keen people have more visits a day, so anyone with enough days would differ by more than chance.
    """

    def counts(days: pd.DataFrame) -> pd.DataFrame:
        by_kind = days.groupby(["person", "is_weekend"]).size().unstack(fill_value=0)
        return by_kind.reindex(columns=[False, True], fill_value=0)

    needs, offers = counts(wanted), counts(fortnights(others, rng)).sample(frac=1, random_state=rng)
    offered, is_taken, stands_for = offers.to_numpy(), np.zeros(len(offers), bool), {}
    needs = needs.loc[needs.sum(axis=1).nlargest(len(offers)).index]
    for person, needed in zip(needs.index, needs.to_numpy(), strict=True):
        spare = offered - needed
        misfit = np.where(spare < 0, -100 * spare, spare).sum(axis=1)
        is_taken[choice := np.where(is_taken, np.inf, misfit).argmin()] = True
        stands_for[offers.index[choice]] = person
    visits = others[others["person"].isin(stands_for)]
    return visits.assign(person=visits["person"].map(stands_for))


@dataclass(eq=False, repr=False)
class Trial:
    """Scores day models against the test people's days in one file.

    Attributes:
        observed: The file's trajectories.
        test_ids: The ids of the test people.
        bins: The bins of the divergences.
        per_person: Whether five of the divergences are the mean of each person's own.
        infection: The disease of the epidemic test.
        seed: Decides which days are scored and paired.
        scores: The scores, by the label of a model or a noise floor and by repeat.
        histograms: For each label, the `day_histograms` of each repeat.
        courses: For each label, the `epidemic_course` of each repeat.
        resamples: For each label and repeat, the divergences and the contacts in each of 200 resamples of
            the test people, drawn with replacement. Every label is scored on the same resamples.
    """

    observed: Trajectories
    test_ids: Sequence[str]
    bins: DayBins
    per_person: bool
    infection: Infection
    seed: int
    scores: dict[tuple[str, int], pd.Series] = field(default_factory=dict)
    histograms: dict[str, list[dict[str, pd.Series]]] = field(default_factory=lambda: defaultdict(list))
    courses: dict[str, list[pd.DataFrame]] = field(default_factory=lambda: defaultdict(list))
    resamples: dict[str, list[pd.DataFrame]] = field(default_factory=lambda: defaultdict(list))

    def __post_init__(self) -> None:
        everyone, rng = observed_days(self.observed), np.random.default_rng(self.seed)
        is_test = self.observed.people["person"].isin(self.test_ids).to_numpy()[everyone["person"]]
        if not is_test.any():
            raise TimaError(
                f"None of the {len(self.test_ids):,} test people has a usable day in {self.observed.name}."
            )
        self.days = fortnights(everyone[is_test], rng)
        self.real = everyone[is_test].merge(self.days[["person", "date"]])
        self.people = self.real["person"].unique()
        n_people = len(self.people)
        copies = np.random.default_rng(self.seed).multinomial(
            n_people, [1 / n_people] * n_people, N_RESAMPLES
        )
        self._copies = pd.DataFrame(copies, columns=self.people)
        self._real_meetings = Meetings(self.real, self.infection, self.people)
        self.resamples[OBSERVED].append(pd.DataFrame({"contacts": self._contacts(self._real_meetings)}))
        self.histograms[OBSERVED].append(day_histograms(self.real, self.bins))
        for repeat in range(N_FLOOR_DRAWS):
            self._add(OTHER_PEOPLE, repeat, stand_ins(everyone[~is_test], self.days, rng))
            self.scores[OTHER_EPIDEMIC, repeat] = epidemic_scores(
                *map(self._real_course, (repeat + 1, repeat))
            )
        for repeat, scores in enumerate(between_halves(everyone, self.bins, self.seed)):
            self.scores[HALVES, repeat] = scores

    def add(self, label: str, repeat: int, model: DayResults) -> None:
        """Score a finished run of the test people, under a label and the number of its repeat."""
        generated = Generated.of_run(model, self.observed)
        self._add(label, repeat, generated.visits, generated.undefined)
        self.scores[label, repeat]["counted_share"] = generated.counted_share

    def _add(self, label: str, repeat: int, visits: pd.DataFrame, undefined: Sequence[str] = ()) -> None:
        visits = paired(visits, self.days, np.random.default_rng([self.seed, repeat]))
        self.histograms[label].append(day_histograms(visits, self.bins))
        meetings = Meetings(visits, self.infection, self.people)
        self.courses[label].append(course := meetings.course(self.seed + repeat))
        scores = day_scores(visits, self.real, self.bins, self.per_person, undefined)
        scores["paired_share"] = day_starts(visits).sum() / len(self.days)
        errors = epidemic_scores(course, self._real_course(repeat))
        self.scores[label, repeat] = pd.concat([scores, errors * np.nan if visits.empty else errors])
        resampled = resampled_jsds(visits, self.real, self._copies, self.bins, self.per_person)
        resampled["mean_jsd"] = resampled[list(DAY_JSDS)].mean(axis=1, skipna=False)
        self.resamples[label].append(resampled.assign(contacts=self._contacts(meetings)))

    def _contacts(self, meetings: Meetings) -> Floats:
        """Estimate each resample's mean contacts a day, without letting a person meet their own copies."""
        own = meetings.contacts()
        # Whoever is drawn brings their own contacts, and as many again to the people whom they meet.
        return own.mean() + 2 * (self._copies.to_numpy() - 1) @ own / len(own)

    def _real_course(self, repeat: int) -> pd.DataFrame:
        courses = self.courses[OBSERVED]
        courses += [self._real_meetings.course(self.seed + i) for i in range(len(courses), repeat + 1)]
        return courses[repeat]
