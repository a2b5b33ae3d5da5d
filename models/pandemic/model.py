"""The same residents in two worlds: one stays routine, and the other meets a pandemic."""

import argparse

import mesa
import pandas as pd

import mesa_tima as mt

WEEK_STEPS = 50


class Counterfactual(mesa.Model):
    """The worlds share a seed, so they are identical for `routine_steps`. Then both run for a week."""

    def __init__(self, city="example", priors="pandemic", routine_steps=0, residents_per_zone=10, rng=0):
        super().__init__(rng=rng)
        self.priors, self.routine_steps = priors, routine_steps
        settings = {"residents_per_zone": residents_per_zone, "n_steps": routine_steps + WEEK_STEPS}
        self.worlds = {
            name: mt.TIMA(city, "routine", **settings, rng=rng) for name in ("routine", "pandemic")
        }

    def step(self):
        """Step both worlds once."""
        if self.steps == self.routine_steps + 1:
            self.worlds["pandemic"].set_priors(self.priors)
        for world in self.worlds.values():
            world.step()
        self.running = self.worlds["routine"].running

    def changes(self):
        """Tabulate the average person's week after the worlds part, and the change in per cent."""
        table = pd.DataFrame({name: self._week(world) for name, world in self.worlds.items()})
        return table.assign(change_percent=100 * (table["pandemic"] / table["routine"] - 1))

    def _week(self, world):
        visits = world.visits[world.visits["step"] > self.routine_steps]
        share = visits["weight"] / world.population["weight"].sum()
        by_category = share.groupby(visits["category"], observed=False).sum()
        return {
            **{f"visits: {category}": count for category, count in by_category.items()},
            "new places": share[visits["action"] == "explore"].sum(),
            "steps at home": share[visits["action"] == "home"].sum(),
            "km travelled": (share * visits["distance_km"]).sum(),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("city", nargs="?", default="example")
    parser.add_argument("--priors", default="pandemic", help="the priors of another scenario")
    parser.add_argument("--routine-steps", type=int, default=0, help="steps before the worlds part")
    study = Counterfactual(**vars(parser.parse_args()))
    study.run_model()
    print(study.changes().to_string(float_format="{:.1f}".format))
