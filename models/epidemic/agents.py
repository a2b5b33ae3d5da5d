"""The agent who orders the measure. The residents are the mobility model's, and their health is in arrays."""

import math

import mesa


class HealthOfficer(mesa.Agent):
    """Orders the measure once, for `duration_days`, when the infectious share reaches `threshold`."""

    def __init__(self, model, threshold, duration_days):
        super().__init__(model)
        self.threshold, self.duration_days = threshold, duration_days
        self.start_day = math.inf
        self.is_measure_on = False

    def step(self):
        """Begin or lift the measure."""
        day = self.model.day
        if day < self.start_day and self.model.is_infectious.mean() >= self.threshold:
            self.start_day = day
        self.is_measure_on = self.start_day <= day < self.start_day + self.duration_days
