"""Derive `mesa_tima/population/survey_households.csv.gz` from the 2022 National Household Travel Survey.

    python benchmarks/survey_households.py ../shared/data/surveys/nhts2022_persons.parquet

The table has a row for each member of a whole household. The survey only counts children under 5, so they get
ages from 0 to 4 in turn. It is the work of the US Federal Highway Administration, in the public domain.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

OUT = Path(__file__).parents[1] / "mesa_tima" / "population" / "survey_households.csv.gz"
FULL_TIME_HOURS = 35
LARGEST_SIZE = 7  # the 25 larger households are too few to stand for their kind


def derive(persons):
    by_household = persons.groupby("household_id")
    is_whole = by_household["age"].transform("size") + persons.household_under_5 == persons.household_size
    is_whole &= persons.household_size <= LARGEST_SIZE
    persons = persons[is_whole & (by_household["age"].transform("max") >= 18)]
    is_partner = persons.relationship == "Spouse/Partner"
    has_couple = is_partner.groupby(persons.household_id).transform("any")
    members = pd.DataFrame(
        {
            "household": persons.household_id,
            "weight": persons.household_weight.round(),
            "age_years": persons.age,
            "female": persons.sex == "female",
            "in_couple": is_partner | (has_couple & (persons.relationship == "Self")),
            "worker": persons.worker,
            "part_time": persons.worker & (persons.work_hours_per_week < FULL_TIME_HOURS),
            "pupil": persons.school_level == "K-12th grade including GED",
            "student": persons.school_level == "Full-time college or university",
        }
    )
    heads = persons.drop_duplicates("household_id")
    infants = members.loc[heads.index.repeat(heads.household_under_5), ["household", "weight"]]
    turn = np.arange(len(infants))
    infants = infants.assign(age_years=2 * turn % 5, female=turn % 2)
    table = pd.concat([members, infants]).fillna(0)
    table["household"] = pd.factorize(table["household"], sort=True)[0]
    return table.astype(int).sort_values(["household", "age_years"], ascending=[True, False], kind="stable")


if __name__ == "__main__":
    table = derive(pd.read_parquet(sys.argv[1]))
    table.to_csv(OUT, index=False, compression={"method": "gzip", "mtime": 0})
    print(f"Wrote {len(table):,} people in {table.household.nunique():,} households to {OUT.name}.")
