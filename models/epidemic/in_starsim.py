"""The same epidemic in Starsim: a check on this one, and a start for a richer disease. Needs that extra."""

import numpy as np
import pandas as pd
import starsim as ss
from model import INFECTIOUS_DAYS, LATENT_DAYS, dose

import mesa_tima as mt


def in_starsim(epidemic, seed=0):
    """Run an `Epidemic`'s disease, first cases and usual contacts in Starsim, and return its curves.

    Starsim's clock differs in three ways. A latent period starts the day after the infection, so ours is
    given less a day. Its first cases were infected two days before its first step, which is therefore our
    day 2. And it records a day's counts on the next day.
    """
    mobility = epidemic.week.mobility
    people, networks = mt.export.to_starsim(
        mobility,
        days=np.roll(range(len(epidemic.week.contacts)), -2).tolist(),
        edge_weight=lambda minutes: dose(minutes, epidemic.transmission),
    )
    disease = ss.SEIR(
        beta=ss.perday(1),  # so a contact's hazard in a day is its dose
        init_prev=ss.bernoulli(lambda module, sim, uids: np.isin(uids, epidemic.first_cases).astype(float)),
        dur_exp=ss.randint(LATENT_DAYS[0] - 1, LATENT_DAYS[1]),  # the upper end is left out
        dur_inf=ss.randint(INFECTIOUS_DAYS[0], INFECTIOUS_DAYS[1] + 1),
        solver=ss.solvers.abm(stepping="wholestep"),
    )
    calendar = {"dur": ss.days(epidemic.n_days - 1), "dt": ss.days(1)}
    sim = ss.Sim(people=people, networks=networks, diseases=disease, rand_seed=seed, verbose=0, **calendar)
    results, n_people = sim.run().diseases[0].results, len(mobility.population)
    counts = {"infectious": results.I.values, "ever_infected": n_people - results.S.values}
    return pd.DataFrame(counts).shift().bfill() / n_people
