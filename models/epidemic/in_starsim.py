"""The same epidemic in Starsim: a check on this one, and a start for a richer disease. Needs that extra."""

import numpy as np
import pandas as pd
import starsim as ss
from model import INFECTIOUS_DAYS, LATENT_DAYS, dose

import mesa_tima as mt
from mesa_tima.contacts import SETTINGS


def in_starsim(epidemic, seed=0):
    """Run an `Epidemic`'s disease, first cases and usual contacts in Starsim, and return its curves."""
    mobility = epidemic.week.mobility
    people, networks = mt.export.to_starsim(
        mobility, edge_weight=lambda minutes: 1 - np.exp(-dose(minutes, epidemic.transmission))
    )
    disease = ss.SEIR(
        beta=dict.fromkeys(SETTINGS, 1),  # Starsim would read a lone 1 as a rate a year
        init_prev=ss.bernoulli(lambda module, sim, uids: np.isin(uids, epidemic.first_cases).astype(float)),
        dur_exp=ss.randint(LATENT_DAYS[0], LATENT_DAYS[1] + 1),
        dur_inf=ss.randint(INFECTIOUS_DAYS[0], INFECTIOUS_DAYS[1] + 1),
        p_death=0,
    )
    calendar = {"start": mobility.start_date, "dur": ss.days(epidemic.n_days - 1), "dt": ss.days(1)}
    sim = ss.Sim(people=people, networks=networks, diseases=disease, rand_seed=seed, verbose=0, **calendar)
    results, n_people = sim.run().results.seir, len(mobility.population)
    return pd.DataFrame(
        {
            "infectious": results.n_infectious.values / n_people,
            "ever_infected": 1 - results.n_susceptible.values / n_people,
        }
    )
