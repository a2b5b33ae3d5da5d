"""The parameter columns of a priors table, and the values that they may hold."""

import math

from mesa_tima.vocabulary import CATEGORIES, LEVELS, RACES

INTEREST = tuple(f"interest_{category}" for category in CATEGORIES)
AFFINITY = (*(f"income_{level}" for level in reversed(LEVELS)), *(f"race_{race}" for race in RACES))
# The chance of exploring once 0, 5, ... 25 or more places are known.
EXPLORATION = tuple(f"explore_{known}" for known in range(0, 30, 5))

RANGES = {
    **dict.fromkeys(INTEREST, (0.0, 1.0)),
    **dict.fromkeys(AFFINITY, (0.5, 1.5)),
    **dict.fromkeys(EXPLORATION, (0.0, 1.0)),
    # Any positive number: the model clips the exponent itself.
    "alpha_multiplier": (math.ulp(0.0), math.inf),
}
PARAMETERS = tuple(RANGES)
