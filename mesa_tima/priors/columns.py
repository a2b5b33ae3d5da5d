"""The parameter columns of a priors table, and the values that they may hold.

A row has a persona, in `sex`, `age`, `race`, `industry`, `income` and `education`, and then:

- `interest_retail` to `interest_food`, from 0 to 1: each category's weight when exploring (Eq. 14);
- `income_high`, `income_medium`, `income_low`, `race_white`, `race_black` and `race_other`, from 0.5 to 1.5:
  the pull of places in such zones (Eq. 15);
- `explore_0`, `explore_5` to `explore_25`: the chance of exploring once that many places are known;
- `alpha_multiplier`, above 0: the factor on the distance exponent (Eq. 20);
- optionally `closed`, the same categories on every row, and `source` and `reason`, how the row was made.

A value out of range, an empty cell, and a missing or repeated persona are errors.
"""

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
