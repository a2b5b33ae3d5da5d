"""The same residents in two worlds: one stays routine, and the other meets a pandemic."""

import argparse

import mesa
import pandas as pd

import mesa_tima as mt

WEEK_STEPS = 50


class Counterfactual(mesa.Model):
    """Steps two copies of TIMA that share a seed, and changes one of them.

    Args:
        city: A `City`, the path of a saved one, or "example".
        priors: Priors that the changed world follows. Alone, they are the TIMA paper's experiment.
        routine_steps: How long the worlds stay identical. Then both run for a week.
        residents_per_zone: The size of the sample.
        rng: The seed.
        scenario: The changed world's scenario. It is "pandemic" unless `priors` are given.
    """

    def __init__(
        self, city="example", priors=None, routine_steps=0, residents_per_zone=10, rng=0, scenario=None
    ):
        super().__init__(rng=rng)
        if scenario is None and priors is None:
            scenario = "pandemic"
        self.what_if, self.priors, self.routine_steps = scenario, priors, routine_steps
        settings = {"residents_per_zone": residents_per_zone, "n_steps": routine_steps + WEEK_STEPS}
        self.worlds = {name: mt.TIMA(city, **settings, rng=rng) for name in ("routine", "pandemic")}

    def step(self):
        """Step both worlds once, and change the second when its routine steps are over."""
        if self.steps == self.routine_steps + 1:
            if self.priors is not None:
                self.worlds["pandemic"].set_priors(self.priors)
            if self.what_if is not None:
                self.worlds["pandemic"].set_scenario(self.what_if)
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
    parser.add_argument("--scenario", help="a scenario's name or file (default: pandemic)")
    parser.add_argument("--priors", help="change the priors instead, as the paper does: pandemic, or a file")
    parser.add_argument("--routine-steps", type=int, default=0, help="steps before the worlds part")
    study = Counterfactual(**vars(parser.parse_args()))
    study.run_model()
    print(study.changes().to_string(float_format="{:.1f}".format))
