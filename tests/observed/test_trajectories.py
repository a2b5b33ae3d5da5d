import pickle

import numpy as np
import pandas as pd
import pytest
import shapely
from timed_files import toy_checkins
from toy_city import SIDE, SOUTH, WEST, toy_city

from mesa_tima import TimaError
from mesa_tima.observed.timed.trajectories import Trajectories, as_trajectories
from mesa_tima.vocabulary import PERSONA

MONDAY = pd.Timestamp("2024-03-04")


@pytest.fixture(scope="module")
def city():
    return toy_city()


@pytest.fixture(scope="module")
def checkins(city):
    return toy_checkins(city, n_people=20)


@pytest.fixture(scope="module")
def clean(checkins, city):
    return Trajectories.read(checkins, city)


def middle(zone):
    return SOUTH + SIDE * (zone // 3 + 0.5), WEST + SIDE * (zone % 3 + 0.5)


def at(hours):
    return MONDAY + pd.Timedelta(hours=hours)


def table(*visits, user="ann"):
    """From (hours since Monday, kind, zone)."""
    rows = [(user, at(hours), f"{kind} {zone}", kind, *middle(zone)) for hours, kind, zone in visits]
    return pd.DataFrame(rows, columns=["user", "time", "venue_id", "category", "lat", "lon"])


def test_a_day_worked_by_hand(city):
    days = table(
        *(
            (8, "Subway", 0),
            (9, "Coffee Shop", 1),
            (9.5, "Coffee Shop", 1),
            (12, "Hotel", 2),
            (13, "Bar", 30),
        ),
        *((18, "Home (private)", 8), (20, "Museum", 2), (22, "Home (private)", 3)),
        *((32, "Museum", 2), (33, "Bridge", 5), (46, "Home (private)", 3)),
    )
    read = Trajectories.read(pd.concat([days, days[:1]]), city)
    assert read.visits.minute.tolist() == [480, 540, 720, 1200, 1320]
    assert read.visits.intent.tolist() == ["other", "food", "other", "arts", "home"]
    assert (read.visits.date == MONDAY).all() and read.visits.end_minute.isna().all()
    venues = read.venue_city.pois
    assert venues.name.tolist() == ["Bridge", "Coffee Shop", "Hotel", "Museum", "Subway"]
    assert venues.zone.tolist() == ["z5", "z1", "z2", "z2", "z0"]
    assert (venues.dtypes == city.pois.dtypes).all()
    assert read.visits.place.tolist() == [4, 1, 2, 3, -1]
    assert np.allclose(
        read.visits[["latitude", "longitude"]], [middle(z) for z in (0, 1, 2, 2, 3)], atol=1e-4
    )
    ann = read.people.iloc[0]
    assert (ann.person, ann.home_zone, ann.work, ann.n_days) == ("ann", "z3", -1, 1)
    zone = city.zones.loc[3, list(PERSONA)].to_dict()
    assert zone["age"] == "under 18" and ann[list(PERSONA)].to_dict() == zone | {"industry": "not employed"}
    assert read.notes == [
        "Left out rows outside the city: 1.",
        "Left out rows that repeat another: 1.",
        "Left out rows at other people's residences: 1.",
        "Merged rows at the place of the row before: 1.",
        "Left out visits on 1 days with fewer than 3 away from home: 3.",
    ]
    assert Trajectories.read(days, city, min_visits=2).people.n_days.tolist() == [2]


def test_homes_and_workplaces_are_recovered(checkins, clean):
    people, venues = clean.people, clean.venue_city.pois.poi_id
    assert [venues.get(work) for work in people.work] == list(checkins.attrs["work"].values())
    has_residence = np.arange(len(people)) % 5 != 4
    assert (people.home_zone == people.person.map(checkins.attrs["home_zone"]))[has_residence].all()
    at_work = (clean.visits.place == people.work.to_numpy()[clean.visits.person]) & (clean.visits.place >= 0)
    assert ((clean.visits.intent == "work") == at_work).all()


def test_a_home_is_guessed_from_the_ends_of_days_and_is_inhabited(city):
    day = [(6, "Deli / Bodega", 6), (11, "Cafe", 2), (13, "Bank", 2), (15, "Museum", 2), (23, "Bar", 1)]
    assert Trajectories.read(table(*day), city).people.home_zone.tolist() == ["z6"]
    in_park = Trajectories.read(table(*day, (23.5, "Home (private)", 4)), city)
    assert in_park.people.home_zone[0] in ("z3", "z5")
    assert in_park.visits.intent.iloc[-1] == "home"


@pytest.mark.parametrize(
    ("kind", "days", "hour", "is_work"),
    [
        ("Office", [0, 1, 2], 9, True),
        ("Office", [0, 1], 9, False),
        ("Office", [0, 5, 6], 9, False),
        ("Office", [0, 1, 2], 20, False),
        ("Coffee Shop", range(14), 9, False),
        ("Doctor's Office", range(14), 9, False),
        ("Medical Center", range(5), 9, False),
        ("Medical Center", range(14), 9, True),
    ],
)
def test_a_workplace_is_regular_and_work_like(city, kind, days, hour, is_work):
    read = Trajectories.read(table(*((24 * day + hour, kind, 1) for day in days)), city, min_visits=1)
    assert (read.visits.intent == "work").tolist() == [is_work] * len(days)


def test_nobody_depends_on_other_people_s_rows(checkins, clean, city):
    alone = Trajectories.read(checkins[checkins.user == "u004"], city)
    among = clean.take([4])
    assert alone.people.drop(columns="work").equals(among.people.drop(columns="work"))
    assert alone.visits.drop(columns="place").equals(among.visits.drop(columns="place"))


def test_order_and_repeats_make_no_difference(checkins, city):
    rough = checkins.assign(local_time=checkins.local_time.str[:12] + "0:00")  # many ties
    rough.loc[::7, "latitude"] += 1e-5  # and venues whose rows disagree
    rough.loc[::11, "category"] = "Bar"
    expected = Trajectories.read(rough, city, min_visits=1)
    assert expected.visits.duplicated(["person", "date", "minute"]).any()
    for seed in range(3):
        mixed = pd.concat([rough, rough.sample(frac=0.5, random_state=seed)]).sample(
            frac=1, random_state=seed
        )
        read = Trajectories.read(mixed, city, min_visits=1)
        assert read.visits.equals(expected.visits) and read.people.equals(expected.people)
        assert read.fingerprint == expected.fingerprint


def test_files_as_users_have_them(checkins, clean, city, tmp_path):
    local = pd.to_datetime(checkins.local_time)
    aware = local.dt.tz_localize("America/New_York")  # summer time begins in the first week
    rest = checkins.drop(columns="local_time")
    foursquare = rest.set_axis(
        ["userId", "venueId", "venueCategory", "latitude", "longitude"], axis=1
    ).assign(
        timezoneOffset=aware.map(lambda time: time.utcoffset().total_seconds() // 60),
        utcTimestamp=aware.dt.tz_convert("UTC").dt.strftime("%a %b %d %H:%M:%S +0000 %Y"),
    )
    foursquare.to_csv(tmp_path / "a.tsv", sep="\t", index=False)
    rest.assign(Date=local.dt.strftime("%d.%m.%Y"), Time=local.dt.time).to_csv(
        tmp_path / "b.csv", sep=";", decimal=","
    )
    rest.assign(timestamp=aware).to_parquet(tmp_path / "c.parquet")
    for path in tmp_path.iterdir():
        read = Trajectories.read(path, city)
        assert read.visits.equals(clean.visits) and read.people.equals(clean.people), path.name


def test_venues_by_coordinates_by_the_city_s_ids_and_by_a_chain_s_name(city):
    day = table((8, "Cafe", 0), (9, "Cafe", 1), (10, "Bank", 2))
    for rows in (day.drop(columns="venue_id"), day.assign(venue_id=["Chain", "Chain", "Bank"])):
        read = Trajectories.read(rows, city)
        assert read.venue_city.pois.zone[read.visits.place].tolist() == ["z0", "z1", "z2"]
        assert read.venue_city.pois.poi_id.is_unique
    known = Trajectories.read(day[["user", "time"]].assign(poi_id=["p7", "p5", "p6"]), city)
    assert known.venue_city.pois.equals(city.pois[5:8].reset_index(drop=True))
    assert known.visits.intent.tolist() == city.pois.category[[7, 5, 6]].tolist()
    named = Trajectories.read(day.assign(venue_name=["Luna", None, "First"]), city)
    assert named.venue_city.pois.name.tolist() == ["First", "Luna", "Cafe"]


def test_a_venue_s_other_rows_fill_in_a_careless_one(checkins, clean, city):
    careless = checkins.copy()
    first, second = np.flatnonzero(checkins.venue_id == checkins.venue_id.mode()[0])[:2]
    careless.loc[first, "latitude"] = np.nan
    careless.loc[second, "category"] = careless.category[second].upper()
    assert Trajectories.read(careless, city).fingerprint == clean.fingerprint


def test_a_run_s_stays(city):
    rows = [
        (1, 0, 8, None, "home", "z2"),
        (1, 8.5, 12, "p1", "work", "z0"),
        (1, 12, 17, "p1", "work", "z0"),
        (1, 18, 21, "p2", "arts", "z0"),
        (1, 20, 57, None, "home", "z2"),
        (1, 58, 59, "p3", "food", "z0"),
        (2, 0, 72, None, "home", "z7"),
    ]
    stays = pd.DataFrame(rows, columns=["resident", "start", "end", "poi_id", "intent", "zone"])
    stays = stays.assign(start=stays.start.map(at), end=stays.end.map(at)).astype({"poi_id": "category"})
    read = Trajectories.read(stays, city)
    assert read.people[["home_zone", "work", "n_days"]].to_numpy().tolist() == [["z2", 0, 3], ["z7", -1, 3]]
    assert read.visits.intent.tolist() == ["home", "work", "arts", "home", "home", "food", *["home"] * 3]
    assert read.visits.date.dt.day.tolist() == [4, 4, 4, 4, 5, 6, 4, 5, 6]
    assert (read.visits.minute / 60).tolist() == [0, 8.5, 18, 20, 0, 10, 0, 0, 0]
    assert (read.visits.end_minute / 60).tolist() == [8, 17, 20, 24, 33, 11, 24, 24, 24]
    assert "Cut short stays that overlap the next: 1." in read.notes
    assert len(Trajectories.read(stays[-1:], city).visits) == 3


def test_bare_stays_show_home_and_work_by_their_hours(city):
    stays = pd.DataFrame(
        (7, at(24 * day).date(), start, end, *middle(zone))
        for day in range(3)
        for start, end, zone in [("9:00", "17:00", 1), ("17:30", "18:00", 2), ("19:00", "8:00", 6)]
    ).set_axis(["uid", "date", "start_time", "end_time", "lat", "lng"], axis=1)
    read = Trajectories.read(stays, city)
    assert read.visits.intent.tolist() == ["work", "other", "home"] * 3
    assert read.visits.end_minute[2] == 32 * 60
    assert read.people.home_zone.tolist() == ["z6"]


def test_a_stay_while_the_clocks_go_back(city):
    stay = {"user": ["a"], "poi_id": "p1", "start": "2024-11-03T01:50-04:00", "end": "2024-11-03T01:10-05:00"}
    assert Trajectories.read(pd.DataFrame(stay), city).visits.end_minute.tolist() == [110]


def test_take_and_split(clean):
    taken = clean.take([7, 2])
    assert taken.people.person.tolist() == ["u007", "u002"] and taken.venue_city is clean.venue_city
    for new, old in enumerate([7, 2]):
        ours, theirs = (t.visits[t.visits.person == row] for t, row in ((taken, new), (clean, old)))
        assert ours.iloc[:, 1:].reset_index(drop=True).equals(theirs.iloc[:, 1:].reset_index(drop=True))
    assert clean.take([]).visits.empty
    templates, test = clean.split(5)
    assert len(test.people) == 5 and len(templates.visits) + len(test.visits) == len(clean.visits)
    assert sorted([*templates.people.person, *test.people.person]) == clean.people.person.tolist()
    assert set(test.people.person) < set(clean.split(9)[1].people.person)
    assert set(test.people.person) != set(clean.split(5, seed=1)[1].people.person)
    assert len({t.fingerprint for t in (clean, templates, test)}) == 3
    with pytest.raises(TimaError, match="has 20 people"):
        clean.split(20)


def test_a_file_is_read_once_and_pickles(checkins, city, tmp_path):
    path = tmp_path / "checkins.csv"
    checkins.to_csv(path)
    read = as_trajectories(path, city)
    assert as_trajectories(str(path), city) is read and as_trajectories(read, city) is read
    assert pickle.loads(pickle.dumps(read)).visits.equals(read.visits)
    checkins[checkins.user < "u003"].to_csv(path)
    assert len(as_trajectories(path, city).people) == 3


def test_profiles_replace_what_they_give(checkins, clean, city):
    incomes = city.zones.groupby("income", observed=True).median_income.max()
    profiles = pd.DataFrame(
        {
            "ID": ["u000", "u001", "u002", "u003", "u003", "nobody"],
            "Gender": ["F", "male", None, "Woman", "Woman", "m"],
            "Age": ["17", "25-34", "60", "Over 60", "Over 60", "30"],
            "Industry": [None, "Finance & Real Estate", "retired", "n/a", "n/a", None],
            "Income": [incomes.low, incomes.low + 1, "High", None, None, None],
            "home_zone": [None, None, None, "z8", "z8", None],
        }
    )
    read = Trajectories.read(checkins, city, profiles=profiles)
    people = read.people[:4]
    assert people.sex.tolist() == ["female", "male", clean.people.sex[2], "female"]
    assert people.age.tolist() == ["under 18", "18 to 60", "over 60", "over 60"]
    assert people.industry[:3].tolist() == ["not employed", "finance and real estate", "not employed"]
    assert people.income.tolist() == ["low", "medium", "high", city.zones.income[8]]
    assert people.home_zone.tolist() == [*clean.people.home_zone[:3], "z8"]
    assert read.people[4:].equals(clean.people[4:])
    assert "Left out profiles of people without trajectories: 1." in read.notes


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"sex": ["f", "2"]}, "column sex, row 2: '2' is not one of: male, female"),
        ({"age": [30, 1987]}, "column age, row 2: '1987' is not an age in years"),
        ({"age": ["18-24", "55-64"]}, "column age, row 2: '55-64' is not"),
        ({"income": [1, 3]}, "column income, row 1: '1' is not a yearly income"),
        ({"home_zone": ["z1", "z99"]}, "column home_zone, row 2: 'z99' is not a zone"),
        ({"user": ["u000", "u000"], "sex": ["f", "m"]}, "row 2: 'u000' is there twice"),
        ({"user": ["a", "b"], "sex": "f"}, "no id is one of the trajectories'"),
        ({"height": 170}, "has no column sex"),
    ],
)
def test_bad_profiles(checkins, city, columns, message):
    with pytest.raises(TimaError, match=message):
        Trajectories.read(checkins, city, profiles=pd.DataFrame({"user": ["u000", "u001"]} | columns))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t[:0], "has no rows"),
        (lambda t: t[:2], "no day with 3 or more visits"),
        (lambda t: t.drop(columns="time"), "has no column time"),
        (lambda t: t.drop(columns="user"), "has no column resident"),
        (lambda t: t.drop(columns=["lat", "lon"]), "0.0% of the place ids"),
        (lambda t: t.assign(lat=t.lon, lon=t.lat), "Check the area and the axes"),
        (lambda t: t.assign(user=["a", "a", None]), "column user, row 4: an empty cell"),
        (lambda t: t.assign(time=t.time.shift()), "column time, row 2: an empty cell"),
        (lambda t: t.assign(time="2024-03-04 00:00"), "column time, row 2: .* time of day is missing"),
        (lambda t: t.assign(time=None), "column time, row 2: an empty cell"),
        (lambda t: t.assign(end=at(9)), "column end, row 4: .* is before the stay's start"),
        (lambda t: t.assign(end=at(9001)), "column end, row 2: .* is over a year"),
        (lambda t: t.assign(intent=["food", "nap", None]), "column intent, row 3: 'nap' is not one of"),
    ],
)
def test_bad_files(city, tmp_path, change, message):
    change(table((8, "Cafe", 0), (9, "Cafe", 1), (10, "Bank", 2))).to_csv(tmp_path / "bad.csv", index=False)
    with pytest.raises(TimaError, match=f"(?=.*bad.csv).*{message}"):
        Trajectories.read(tmp_path / "bad.csv", city)


def test_new_york_agrees_with_a_plain_loop(data, nyc):
    path = data / "nyc" / "checkins.csv.gz"
    read = Trajectories.read(path, nyc)
    raw = pd.read_csv(path, dtype=str).sort_values(["user", "local_time", "venue_id"])
    raw = raw[~raw.category.str.contains("^Home|^Residential")]
    residents = set(read.people.person[read.visits.person[read.visits.place < 0]])
    days = {}
    for user, venue, time in zip(raw.user, raw.venue_id, raw.local_time, strict=True):
        day = days.setdefault((user, time[:10]), [])
        if day[-1:] != [venue]:
            day.append(venue)
    expected = {key: day for key, day in days.items() if len(day) >= 3 and key[0] not in residents}
    visits = read.visits.assign(
        user=read.people.person.to_numpy()[read.visits.person],
        venue=read.venue_city.pois.poi_id.to_numpy()[read.visits.place],
    )
    found = visits[~visits.user.isin(residents)].groupby(["user", visits.date.astype(str)]).venue.agg(list)
    assert len(expected) > 4000 and found.to_dict() == expected


@pytest.mark.parametrize("spelling", ["wkt", "wkb", "shapes"])
def test_trackintels_staypoints_keep_their_points_and_their_clock_times(spelling):
    city = toy_city()
    places = city.pois.iloc[[3, 40, 90, 3]]
    points = shapely.points(places.longitude, places.latitude)
    geom = {"wkt": shapely.to_wkt(points, -1), "wkb": shapely.to_wkb(points), "shapes": points}[spelling]
    # New York's clocks went forward on 10 March.
    local = pd.to_datetime(["2024-03-09 22:50", "2024-03-10 01:10", "2024-03-10 22:50", "2024-03-11 08:00"])
    starts = local.tz_localize("America/New_York")
    for times in (starts, starts.astype(str), starts.tz_convert("UTC").astype(str)):
        staypoints = pd.DataFrame({"id": range(4), "user_id": 0, "started_at": times, "finished_at": times})
        time_zone = "America/New_York" if str(times[0]).endswith("+00:00") else None
        visits = Trajectories.read(staypoints.assign(geom=geom), city, time_zone=time_zone).visits
        assert (visits.date + pd.to_timedelta(visits.minute, "min")).tolist() == local.tolist()
        assert visits.latitude.tolist() == pytest.approx(places.latitude.tolist())
        assert visits.place.nunique() == 3
