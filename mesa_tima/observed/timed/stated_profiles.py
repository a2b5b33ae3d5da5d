"""Real profiles that users bring for the people of their trajectories.

The table has the person's id, and any of these. An empty cell keeps the home zone's value.

- `sex` or `gender`: `male`, `female`, `m`, `f`, `man` or `woman`.
- `age`: years, an age group, or a band within one, such as `25-34`.
- `race`: `white`, `black` or `other`, which includes `asian` and `mixed`.
- `industry`: one of the thirteen, a short form such as `finance`, or `not employed`, `retired` or `student`.
- `income`: `low`, `medium` or `high`, or a yearly household income, placed among the zones' medians.
- `education`: `low`, `medium` or `high`.
- `home_zone`.
"""

import pandas as pd

from mesa_tima.city import City
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import Source
from mesa_tima.observed.individuals import PERSON
from mesa_tima.observed.matching import dropped
from mesa_tima.observed.timed.checkins import person_rows
from mesa_tima.population.people import PEOPLE_COLUMNS, people_codes, read_people


def read_profiles(source: Source, ids: pd.Index, city: City, notes: list[str]) -> pd.DataFrame:
    """Read a table of people's attributes and homes, and add what was left out to `notes`.

    Returns:
        A row for each of `ids`, with the code of each of `PEOPLE_COLUMNS`, or -1 where none is given.
    """
    table = read_people(source, *PERSON, "id")
    who = table.require(*PERSON, "id")
    codes = people_codes(table, city)
    if codes.columns.empty:
        table.require(*PEOPLE_COLUMNS)
    row, own_ids = person_rows(table, who)
    is_new = ~codes.assign(row=row).duplicated().to_numpy()
    table.refuse(who, is_new & pd.Series(row).duplicated(), "is there twice, with another profile")
    codes = codes[is_new].set_axis(own_ids[row[is_new]])
    if not (n_found := int((ids.get_indexer(own_ids) >= 0).sum())):
        raise TimaError(f"{table.name}, column {who}: no id is one of the trajectories', such as {ids[0]!r}.")
    notes += dropped({"of people without trajectories": len(own_ids) - n_found}, "profiles")
    notes.append(f"Profiles give {', '.join(codes)} for {n_found:,} of {len(ids):,} people.")
    return codes.reindex(index=ids, columns=list(PEOPLE_COLUMNS), fill_value=-1).reset_index(drop=True)
