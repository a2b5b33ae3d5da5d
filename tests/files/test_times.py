import datetime

import numpy as np
import pandas as pd
import pytest

from mesa_tima import TimaError
from mesa_tima.files.tables import read_table
from mesa_tima.files.tables.times import Clock

ZONE = "America/New_York"
# Winter, both sides of the change to summer time, midnight, noon, and an evening that is tomorrow in UTC.
MOMENTS = ("01-06 09:05", "03-11 01:59", "03-11 03:00", "04-06 00:00", "04-06 12:30", "11-23 23:45")
LOCAL = pd.to_datetime("2012-" + pd.Series(MOMENTS))
AWARE = LOCAL.dt.tz_localize(ZONE)
UTC = AWARE.dt.tz_convert("UTC")
OFFSET_MINUTES = np.array([-300, -300, -240, -240, -240, -300])
EPOCH = (UTC - pd.Timestamp(0, tz="UTC")) // pd.Timedelta(seconds=1)


def read(time_zone=None, notes=None, **columns):
    column = next(iter(columns))
    table = read_table(pd.DataFrame(columns))
    times = Clock(-74, time_zone).read(table, column, table.find("date"), [] if notes is None else notes)
    return pd.Series(times).tolist()


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S.%f", "%Y/%m/%d %H:%M", "%Y%m%d %H:%M"),
        *("%m/%d/%Y %H:%M", "%d/%m/%Y %H:%M", "%d.%m.%Y, %H:%M", "%m/%d/%y %I:%M %p", "%d-%b-%y %I:%M:%S%p"),
        *("%B %d, %Y at %I:%M\u202f%p", "%A, %d %B %Y %H:%M", "%a %b %d %H:%M:%S %Y", "%H:%M %d.%m.%Y"),
        *(
            "%Y%m%d%H%M",
            "%Y%m%d%H%M%S",
            "%Y-%m-%dT%H:%M:%S%z",
            "%a %b %d %H:%M:%S %z %Y",
            "%Y-%m-%d %H:%M GMT%z",
        ),
    ],
)
def test_spellings_of_local_time(spelling):
    assert read(time=AWARE.dt.strftime(spelling)) == LOCAL.tolist()


@pytest.mark.parametrize(
    "cells",
    [
        LOCAL,
        AWARE,
        AWARE.map(pd.Timestamp.isoformat),
        LOCAL.map(lambda t: f"{t.day}.{t.month}.{t.year} {t.hour}:{t.minute:02}"),
        (LOCAL - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1),
        LOCAL.astype(str).str.removesuffix(" 00:00:00"),
    ],
)
def test_other_cells(cells):
    assert read(time=cells) == LOCAL.tolist()


@pytest.mark.parametrize("dates", [LOCAL.dt.strftime("%d/%m/%Y"), LOCAL.dt.normalize(), LOCAL.dt.date])
@pytest.mark.parametrize(
    "clocks", [LOCAL.dt.time, LOCAL.dt.strftime("%I:%M %p"), AWARE.dt.strftime("%H:%M%z")]
)
def test_date_and_time_in_two_columns(dates, clocks):
    assert read(time=clocks, date=dates) == LOCAL.tolist()


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("time", UTC),
        ("time", UTC.dt.strftime("%Y-%m-%dT%H:%M:%SZ")),
        ("time", UTC.dt.strftime("%a %b %d %H:%M:%S +0000 %Y")),
        ("time", UTC.dt.strftime("%Y-%m-%d %H:%M UTC")),
        ("utc_time", UTC.dt.strftime("%Y-%m-%d %H:%M")),
        ("time", EPOCH),
        ("time", (EPOCH * 1000).astype(str)),
        ("time", EPOCH * 10**6),
    ],
)
def test_utc_is_converted_or_refused(column, cells):
    assert read(ZONE, **{column: cells}) == LOCAL.tolist()
    for offsets in (OFFSET_MINUTES, OFFSET_MINUTES / 60, OFFSET_MINUTES * 60, AWARE.dt.strftime("%z"), ZONE):
        assert read(**{column: cells}, timezoneOffset=offsets) == LOCAL.tolist()
    with pytest.raises(TimaError, match=f"column {column}, row 1: .* is in UTC.*time_zone="):
        read(**{column: cells})


def test_another_place_s_offset_is_converted_or_refused():
    berlin = UTC.dt.tz_convert("Europe/Berlin").map(pd.Timestamp.isoformat)
    assert read(ZONE, time=berlin) == LOCAL.tolist()
    with pytest.raises(TimaError, match="not the city's"):
        read(time=berlin)
    with pytest.raises(TimaError, match="column tz_offset, row 1: '300' has an offset"):
        read(time=UTC, tz_offset=-OFFSET_MINUTES)  # as JavaScript gives it


def test_a_time_without_a_zone_stays_local():
    notes = []
    assert read(ZONE, notes, time=LOCAL) == LOCAL.tolist()
    assert notes == ["Read time as local time. If it is in UTC, rename it to utc_time."]
    assert read(local_time=LOCAL, tz_offset=OFFSET_MINUTES) == LOCAL.tolist()
    with pytest.raises(TimaError, match="whether it is in UTC or local"):
        read(time=LOCAL, tz_offset=OFFSET_MINUTES)
    with pytest.raises(TimaError, match="'New York' is not a time zone"):
        read("New York", time=UTC)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["04/04/2012 10:00", "04/06/2012 10:00"], "row 2: '04/06/2012 10:00' is ambiguous"),
        (["04/13/2012 10:00", "04/14/2012 10:00", "15/04/2012 10:00"], "row 3: .* unlike other rows"),
        (["2012-04-06 10:00", "2012-02-30 10:00"], "row 2: .* is not a date and time"),
        (["2012-04-06 10:00", "2012-04-06 25:00"], "row 2: .* is not a date and time"),
        (["2012-04-06 10:00", "2012-04-06 13:00 PM"], "row 2: .* is not a date and time"),
        (["2012-04-06 10:00", "yesterday"], "row 2: 'yesterday' is not a date and time"),
        (["2012-04-06 10:00 CET"], "row 1: .* is not a date and time"),
        (["2012-04-06 10:00", "1900-01-01 10:00"], "row 2: .* is not from 1971"),
        (["2012-04-06 10:00", "2012-04-06 10:00Z"], "row 1: .* has no time zone"),
        (["2012-04-06", "2012-04-07"], "row 1: .* has no time of day"),
        ([datetime.date(2012, 4, 6)], "row 1: .* has no time of day"),
        (["2012-04-06 00:00", "2012-04-06 10:00", "2012-04-07"], "row 3: .* has no time of day"),
        (["April 2012 10:00"], "row 1: .* is not a date and time"),
        (["04/06 10:00"], "row 1: .* is not a date and time"),
        (["12-04-06 10:00", "12-04-13 10:00"], "row 1: .* is ambiguous"),
        (["10:00", "11:00"], "row 1: .* is not a date and time"),
        ([3, 4], "row 1: .* is not a date and time"),
    ],
)
def test_refusals_name_the_cell(cells, message):
    with pytest.raises(TimaError, match=f"the table, column time, {message}"):
        read(time=cells)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Sept 3rd, 2012 0:30 a.m.", "2012-09-03 00:30"),
        ("3rd of May 2012 12:05 PM", "2012-05-03 12:05"),
        ("2012-04-06 24:00", "2012-04-07 00:00"),
        ("2012-04-06 18:00 GMT+3", "2012-04-06 11:00"),
        ("2012-04-06 18:00+0530", "2012-04-06 08:30"),
        ("03APR2012 9:00", "2012-04-03 09:00"),
    ],
)
def test_rarer_spellings(cell, expected):
    assert read(ZONE, time=[cell]) == [pd.Timestamp(expected)]
