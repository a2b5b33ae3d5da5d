"""The agent who orders the lockdown."""

import math

import mesa

CLOSED_IN_LOCKDOWN = ("arts", "food", "education")


class HealthOfficer(mesa.Agent):
    """Orders one lockdown, when the infectious share first passes `threshold`."""

    def __init__(self, model, threshold, duration_steps, stay_home_share):
        super().__init__(model)
        self.threshold, self.duration_steps, self.stay_home_share = threshold, duration_steps, stay_home_share
        self.start_step = math.nan
        self.in_lockdown = False
        self.rota = self.rng.random(len(model.mobility.population))

    def step(self):
        """Begin, enforce or lift the lockdown."""
        epidemic, mobility = self.model, self.model.mobility
        if math.isnan(self.start_step) and epidemic.share(epidemic.infectious) > self.threshold:
            self.start_step = epidemic.steps
        self.in_lockdown = epidemic.steps < self.start_step + self.duration_steps
        mobility.release()
        if self.in_lockdown:
            mobility.close(category=CLOSED_IN_LOCKDOWN)
            # Residents take turns. A coin toss each would be one toss for all the people they stand for.
            self.rota = (self.rota + self.stay_home_share) % 1
            mobility.keep_home(self.rota < self.stay_home_share)
        else:
            mobility.reopen()
