"""The control for GAMS: what is left of it without a language model."""

import numpy as np
import pandas as pd

from mesa_tima.days.planning.map_lookup import fit_lookup
from mesa_tima.days.planning.planned_model import PlannedModel, Planning
from mesa_tima.days.planning.plans import outings
from mesa_tima.days.planning.profiles import nearest
from mesa_tima.errors import TimaError


class NearestTemplate(PlannedModel):
    """Residents copy the times and intents of the most similar template. Places are mapped as in GAMS."""

    label, registered_as = "Nearest template", "template"

    def plan(self, profiles: pd.DataFrame) -> Planning:
        """Take the days of each profile's most similar template as its plans."""
        stops = outings(self.trajectories)[["person", "is_weekend", "plan", "minute", "intent"]]
        ranking = nearest(profiles, self.trajectories, len(self.trajectories.people))
        copies = []
        for is_weekend in (False, True):
            days = stops[stops["is_weekend"] == is_weekend]
            if days.empty:
                kind = "weekend day" if is_weekend else "weekday"
                raise TimaError(f"{self.trajectories.name} has no usable {kind} to copy.")
            person = ranking[np.arange(len(ranking)), np.isin(ranking, days["person"]).argmax(1)]
            copies.append(pd.DataFrame({"profile": profiles.index, "person": person}).merge(days))
        lookup = fit_lookup(self.city, self.trajectories)
        return Planning(
            pd.concat(copies, ignore_index=True),
            mass=lookup.mass,
            alpha=lookup.alpha,
            habit_share=lookup.habit_share,
            diagnostics=lookup.constants,
        )
