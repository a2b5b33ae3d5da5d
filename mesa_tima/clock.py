"""The units of time that day models, their data and their scores share."""

import numpy as np

SLOT_MINUTES, DAY_MINUTES = 10, 1440
DAY_SLOTS = DAY_MINUTES // SLOT_MINUTES
WEEK_SLOTS, WEEK_MINUTES = 7 * DAY_SLOTS, 7 * DAY_MINUTES
# Where a night out must belong to its evening, days turn at this minute.
DAWN_MINUTE = 4 * 60
IS_WEEKEND = np.arange(7) >= 5
