"""TIMA and its four baselines, moving the same residents among the same places."""

import argparse

import mesa
import pandas as pd

import mesa_tima as mt

MODELS = (mt.TIMA, mt.Gravity, mt.EPR, mt.DensityEPR, mt.SocialEPR)


class FiveModels(mesa.Model):
    """Holds the five models in `models`, by label, and steps them together."""

    def __init__(self, city="example", residents_per_zone=10, n_steps=50, rng=0):
        super().__init__(rng=rng)
        # One seed gives all five the same residents.
        self.models = {
            model.label: model(city, residents_per_zone=residents_per_zone, n_steps=n_steps, rng=rng)
            for model in MODELS
        }

    def step(self):
        """Step each model once."""
        for model in self.models.values():
            model.step()
        self.running = all(model.running for model in self.models.values())

    def scores(self, observed=None):
        """Score the models, with a row for each metric that can be computed and a column for each model."""
        columns = {label: mt.evaluate(model, observed) for label, model in self.models.items()}
        return pd.DataFrame(columns).dropna(how="all")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("city", nargs="?", default="example")
    parser.add_argument("--observed", help="flows or visits to score the models against")
    arguments = parser.parse_args()
    study = FiveModels(arguments.city)
    study.run_model()
    print(study.scores(arguments.observed).to_string(float_format="{:.3f}".format))
