"""Each place's size: its pull on the outings of its category, from a column or else from its kind.

- `size`, `visits`, `visit_counts`, `raw_visit_counts`, `visitors`, `footfall` or `checkins` set sizes in
  proportion within a category. With 0, nobody goes there.
- `floor_area`, `square_feet`, `area_m2`, `beds`, `capacity`, `seats`, `enrolment` or `employees` do so within
  a kind, since a warehouse has more floor than a supermarket and fewer shoppers. Here 0 is unknown, and a
  figure counts as from a fiftieth of the kind's median to 50 times it.

The unit does not matter: the places that have a figure together pull as much as their defaults would. A cell
that is negative, or no number, counts as empty, and the summary says so.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.city.kinds import default_sizes
from mesa_tima.files.tables import Table
from mesa_tima.files.tables.numbers import NUMBER, tidy_numbers

# These measure the pull itself, so they compare places of different kinds.
PULL_COLUMNS = (
    *("size", "attractiveness", "visits", "visit_count", "visit_counts", "raw_visit_counts", "visitors"),
    *("visitor_counts", "raw_visitor_counts", "footfall", "checkins", "checkins_count"),
)
# These compare only places of one kind: a warehouse has more floor than a supermarket, and fewer shoppers.
SCALE_COLUMNS = (
    *(
        "floor_area",
        "floor_area_m2",
        "floor_area_sqft",
        "floorspace",
        "square_feet",
        "square_footage",
        "sqft",
    ),
    *("square_metres", "square_meters", "sqm", "area_m2", "area_sqm", "area_sqft", "wkt_area_sq_meters"),
    *("beds", "capacity", "seats", "enrolment", "enrollment", "employees"),
)
SIZE_COLUMNS = (*PULL_COLUMNS, *SCALE_COLUMNS)
# Registers hold placeholders and slips, such as a shop of 1 square foot and a café of 850,000.
MAX_RATIO_TO_MEDIAN = 50


def read_measures(table: Table, notes: list[str]) -> pd.DataFrame:
    """Return the size-like columns of a table of places as numbers, NaN where a cell has none.

    These columns are optional, and OpenStreetMap's are free text. So a cell such as "large", "ca. 50" or -999
    is no error: it counts as empty, and `notes` says how many there were.
    """
    measures = {}
    for name in SIZE_COLUMNS:
        if not (column := table.find(name)):
            continue
        text = tidy_numbers(table.text(column))
        is_size = text.str.fullmatch(f"(?:{'|'.join(NUMBER.values())})") & ~text.str.startswith("-")
        if len(unread := text[~is_size].dropna()):
            notes.append(
                f"Ignored {len(unread):,} cells of {column} that are no size, such as {unread.iloc[0]!r}."
            )
        measures[name] = np.full(len(table), np.nan)
        measures[name][is_size] = table.take(is_size).numbers(column)
    return pd.DataFrame(measures, index=table.frame.index)


def place_sizes(places: pd.DataFrame, notes: list[str]) -> NDArray[np.float64]:
    """Return each place's size, on the scale of the kinds' defaults.

    Args:
        places: A `category` and a `kind` for each place, and any of `SIZE_COLUMNS`. The first column that has
            a figure for a place decides, and a place without any keeps its kind's default.
        notes: Gains a line for each column that was used.

    Returns:
        Sizes in proportion to the column. Together, the places that it measures in a category (for visits) or
        of a kind (for floor area and the like) pull as much as their defaults would.
    """
    sizes = pd.Series(default_sizes(places["kind"]), places.index)
    is_measured = pd.Series(False, places.index)
    for column in (column for column in SIZE_COLUMNS if column in places):
        is_pull = column in PULL_COLUMNS
        measure = places[column][~is_measured].dropna()
        if not is_pull:
            measure = measure[measure > 0]  # zero stands for unknown
        if measure.empty:
            continue
        groups = places["category" if is_pull else "kind"][measure.index]
        if not is_pull:
            median = measure.groupby(groups, observed=True).transform("median")
            measure = measure.clip(median / MAX_RATIO_TO_MEDIAN, median * MAX_RATIO_TO_MEDIAN)
        mean_default = sizes[measure.index].groupby(groups, observed=True).transform("mean")
        if is_pull:  # visits that were counted outweigh a default of none
            mean_default = mean_default.where(mean_default > 0, 1)
        share = measure / measure.groupby(groups, observed=True).transform("mean")
        sizes[measure.index], is_measured[measure.index] = (mean_default * share).fillna(0), True
        notes.append(f"Sized {len(measure):,} places by their {column}.")
    return sizes.to_numpy()
