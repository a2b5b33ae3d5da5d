"""The control for GAMS: what is left of it without a language model."""

import numpy as np
import pandas as pd

from mesa_tima.days.planning.map_lookup import fit_lookup
from mesa_tima.days.planning.planned_model import PlannedModel, Planning
from mesa_tima.days.planning.plans import outings
from mesa_tima.days.planning.profiles import distinct_profiles, similarities
from mesa_tima.errors import TimaError
from mesa_tima.metrics.trial import fortnights

_MAX_PLANS = 200  # for each profile and kind of day


class NearestTemplate(PlannedModel):
    """Copies the times and intents of the days of the templates whose profile is most like a resident's.

    Places are chosen as in GAMS, and it takes the arguments of `PlannedModel`.
    """

    label, registered_as = "Nearest template", "template"

    def plan(self, profiles: pd.DataFrame) -> Planning:
        """Take the days of the most similar templates as plans, at most a fortnight from any one of them."""
        stops = outings(self.trajectories)
        theirs, profile_of = distinct_profiles(self.trajectories.people)
        days = fortnights(stops.sort_values(["person", "date"]), np.random.default_rng(0))
        days = (
            days.assign(source=profile_of[days["person"]]).groupby(["source", "is_weekend"]).head(_MAX_PLANS)
        )
        cosines, choices = similarities(profiles, theirs, None), []
        for is_weekend in (False, True):
            sources = np.unique(days["source"][days["is_weekend"] == is_weekend])
            if not len(sources):
                kind = "weekend day" if is_weekend else "weekday"
                raise TimaError(f"{self.trajectories.name} has no usable {kind} to copy.")
            source = sources[cosines[:, sources].argmax(axis=1)]
            choices.append(
                pd.DataFrame({"profile": profiles.index, "source": source, "is_weekend": is_weekend})
            )
        copies = (
            pd.concat(choices).merge(days).merge(stops)[["profile", "is_weekend", "plan", "minute", "intent"]]
        )
        lookup = fit_lookup(self.city, self.trajectories)
        return Planning(
            copies,
            mass=lookup.mass,
            alpha=lookup.alpha,
            habit_share=lookup.habit_share,
            diagnostics=lookup.constants,
        )
