"""The scores of timed days, against worked values, brute force and the GAMS paper's Table 1."""

import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from mesa_tima import TimaError
from mesa_tima.geometry import haversine_km
from mesa_tima.metrics import DAY_JSDS, DayBins, cmrr, day_histograms, day_jsds, fuzzy_tvr, jsd, tvr

# The eight JSDs and the CMRR of TimeGeo, ActSTD, DSTPP, MoveSim, CoPB, LLMob and GAMS, as printed.
TABLE_1 = {
    "Tencent": """
        0.3671 0.5915 0.3053 0.3267 0.2312 0.3414 0.6972 0.6899 0.1798
        0.3518 0.6972 0.2815 0.1007 0.6880 0.0907 0.6946 0.6371 0.2574
        0.3115 0.5236 0.1599 0.1589 0.6880 0.0308 0.6863 0.6742 0.4458
        0.3650 0.2647 0.3876 0.3192 0.2309 0.1716 0.4946 0.5271 0.4354
        0.2744 0.3907 0.1997 0.2394 0.4131 0.1915 0.4089 0.5660 0.4146
        0.5044 0.3723 0.5266 0.1723 0.1618 0.0752 0.4400 0.6639 0.3420
        0.3213 0.2769 0.2596 0.0517 0.3362 0.0457 0.3832 0.6540 0.5208""",
    "ChinaMobile": """
        0.3825 0.6793 0.4009 0.5466 0.5139 0.3065 0.5762 0.6907 0.1940
        0.4025 0.6900 0.4577 0.3400 0.5749 0.0452 0.6891 0.6947 0.2673
        0.3895 0.6794 0.3991 0.2553 0.5320 0.0989 0.6774 0.6613 0.2229
        0.3776 0.2413 0.5117 0.3810 0.3720 0.1063 0.5264 0.5775 0.3479
        0.2724 0.2097 0.2690 0.1948 0.4794 0.2282 0.4997 0.5817 0.4479
        0.5130 0.4198 0.5387 0.1690 0.1207 0.0839 0.3976 0.6585 0.4003
        0.2994 0.1244 0.1867 0.0507 0.2524 0.0473 0.3544 0.6776 0.7125""",
}


def random_visits(seed, people, n=400):
    places = np.random.default_rng(0).uniform((40.6, -74.1), (40.8, -73.8), (90, 2))
    rng = np.random.default_rng(seed)
    place = np.minimum(rng.geometric(0.03, n), 90) - 1
    visits = pd.DataFrame(
        {
            "person": rng.choice(people, n),
            "date": pd.Timestamp("2024-03-04") + pd.to_timedelta(rng.integers(0, 15, n), "D"),
            "minute": rng.choice(1440, n, replace=False),
            "intent": rng.choice(["work", "food", "arts"], n, p=rng.dirichlet([3, 3, 3])),
            "place": [f"p{row:02}" for row in place],
        }
    )
    return visits.assign(latitude=places[place, 0], longitude=places[place, 1])


def plain_counts(visits):
    counts = {name: Counter() for name in DAY_JSDS}
    for _, day in visits.sort_values("minute").groupby(["person", "date"]):
        stops = list(day.itertuples())
        km = [haversine_km(a.latitude, a.longitude, b.latitude, b.longitude) for a, b in pairwise(stops)]
        off_km = haversine_km(day.latitude, day.longitude, day.latitude.mean(), day.longitude.mean())
        counts["distance_jsd"][min(sum(km) // 2, 25)] += 1
        counts["radius_jsd"][min(int(np.sqrt(np.mean(off_km**2))), 30)] += 1
        counts["sd_jsd"].update(min(int(step), 10) for step in km)
        counts["si_jsd"].update(min((b.minute - a.minute) // 30, 24) for a, b in pairwise(stops))
        counts["dard_jsd"].update((stop.minute // 10, stop.intent) for stop in stops)
        counts["stvd_jsd"].update((stop.minute // 10, stop.place) for stop in stops)
    counts["actprob_jsd"].update(visits.intent)
    counts["fvloc_jsd"].update(dict(Counter(sorted(visits.place)).most_common(40)))
    counts["fvloc_shape_jsd"] = Counter(dict(enumerate(counts["fvloc_jsd"].values())))
    return counts


def plain_jsd(a, b):
    shares = [(a[key] / a.total(), b[key] / b.total()) for key in a | b]
    return sum(x * math.log(2 * x / sum(pair)) for pair in shares for x in pair if x) / 2


def test_jsd_of_worked_values():
    assert jsd((1, 1, 0), (0, 1, 1)) == pytest.approx(0.346574, abs=1e-6)
    assert jsd((3, 1), (1, 3)) == pytest.approx(0.130812, abs=1e-6)
    assert jsd((2, 0), (0, 5)) == pytest.approx(0.693147, abs=1e-6)
    assert jsd((1, 2), (2, 4)) == 0
    assert np.isnan(jsd((0, 0), (1, 1)))


@pytest.mark.parametrize("seed", [1, 2])
def test_the_jsds_match_brute_force(seed):
    a, b = random_visits(seed, list("abcde")), random_visits(seed + 10, list("efghij"), 300)
    ours, theirs = plain_counts(a), plain_counts(b)
    expected = {name: plain_jsd(ours[name], theirs[name]) for name in ours}
    assert day_jsds(a, b).drop("stvd_cell_jsd").to_dict() == pytest.approx(expected)
    histograms = day_histograms(a)
    assert histograms["si"][histograms["si"] > 0].to_dict() == {30 * i: n for i, n in ours["si_jsd"].items()}
    assert histograms["hour"][9] == a.minute.between(540, 599).sum()


def test_per_person_is_the_mean_over_the_people_on_both_sides():
    a, b = random_visits(1, list("abcd")), random_visits(2, list("bcde"))
    pairs = [[plain_counts(side[side.person == who]) for side in (a, b)] for who in "bcd"]
    names = ["distance_jsd", "radius_jsd", "si_jsd", "sd_jsd", "stvd_jsd"]
    expected = {name: np.mean([plain_jsd(x[name], y[name]) for x, y in pairs]) for name in names}
    scores = day_jsds(a, b, per_person=True)
    assert scores[names].to_dict() == pytest.approx(expected)
    assert scores.drop(names).equals(day_jsds(a, b).drop(names))
    assert day_jsds(a, b.assign(person="z"), per_person=True)[names].isna().all()


def test_a_weight_counts_as_that_many_people():
    a, b = random_visits(1, list("abc")), random_visits(2, list("abc"))
    twice = pd.concat([a, a[a.person == "a"].assign(person="twin")])
    weighted = a.assign(weight=1.0 + (a.person == "a"))
    assert day_jsds(weighted, b).tolist() == pytest.approx(day_jsds(twice, b).tolist())
    assert not np.isclose(day_jsds(weighted, b), day_jsds(a, b)).any()


def test_one_day_on_each_side_is_not_joined_into_one():
    day = random_visits(1, ["a"], 4).assign(date=1)
    assert (day_jsds(day, day) == 0).all()


def test_cells_are_a_kilometre_and_an_hour():
    visit = random_visits(1, ["a"], 1).assign(minute=600)
    for axis, degrees_a_km in {"latitude": 1 / 111.195, "longitude": 1 / 84.3}.items():
        line = visit.loc[[0] * 1000].assign(
            **{axis: visit.at[0, axis] + np.arange(1000) / 100 * degrees_a_km}
        )
        # A whole cell in the middle of the 10 km holds a tenth of the line.
        assert day_jsds(line, line[500:501])["stvd_cell_jsd"] == pytest.approx(jsd((1, 9), (1, 0)), abs=0.003)
    assert day_jsds(visit, visit.assign(minute=659, place="next door"))["stvd_cell_jsd"] == 0
    assert day_jsds(visit, visit.assign(minute=660))["stvd_cell_jsd"] == pytest.approx(math.log(2))


def test_bins_can_be_changed():
    a, b = random_visits(1, list("abc")), random_visits(2, list("abc"))
    scores = day_jsds(a, b, DayBins((0,), (0,), (0,), (0,), slot_minutes=1440, n_top_places=1))
    assert (scores[["distance_jsd", "radius_jsd", "si_jsd", "sd_jsd", "fvloc_shape_jsd"]] == 0).all()
    assert scores["dard_jsd"] == pytest.approx(scores["actprob_jsd"])
    with pytest.raises(TimaError, match="step_km must start at 0 and rise"):
        DayBins(step_km=(0, 2, 1))


def test_an_empty_side_is_undefined_and_a_bad_one_is_refused():
    visits = random_visits(1, ["a"])
    for sides in ((visits, visits[:0]), (visits[:0], visits), (visits[:0], visits[:0])):
        assert day_jsds(*sides).isna().all() and day_jsds(*sides, per_person=True).isna().all()
    with pytest.raises(TimaError, match="needs the columns place"):
        day_jsds(visits.drop(columns="place"), visits)
    with pytest.raises(TimaError, match="Row 0 of the visits has 1440 as its minute"):
        day_jsds(visits.assign(minute=1440), visits)


@pytest.mark.parametrize("printed", TABLE_1.values(), ids=TABLE_1)
def test_cmrr_reproduces_the_papers_column(printed):
    table = pd.DataFrame(np.array(printed.split(), float).reshape(7, 9))
    assert cmrr(table.iloc[:, :8]).tolist() == pytest.approx(table[8].tolist(), abs=5.1e-5)


def test_an_undefined_score_ranks_last():
    assert cmrr(pd.DataFrame([[np.nan, 0.1], [0.5, 0.1], [0.6, 0.2]])).tolist() == pytest.approx(
        [(1 / 3 + 1) / 2, 1, (1 / 2 + 1 / 3) / 2]
    )


def test_tvr_counts_repeats_and_keeps_near_misses_apart():
    city = ["Café Lalo", "Katz's Delicatessen", "Straße 9", None, ""]
    names = ["CAFE\u0301  lalo ", "café lalo", "STRASSE ９", "Katz Delicatessen", "Moon Diner", ""]
    assert tvr(names, city) == 3 / 6
    assert fuzzy_tvr(names, city) == 4 / 6
    assert np.isnan(tvr([], city)) and np.isnan(fuzzy_tvr([], city))
