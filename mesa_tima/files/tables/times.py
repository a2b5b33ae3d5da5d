"""A table's dates and times, however they are spelled, as the clock on the wall showed them.

The year may come first (`2012-04-06 18:30`, `201204061830`) or last (`04/06/2012 6:30 PM`), and months may
have English names. Unix time, a spreadsheet's day number and typed cells are read too, and the date and the
time may stand in two columns. With the year last, some row must show which number is the day, or the file is
refused. A bare date among times is midnight, unless another row spells midnight out. Years run from 1971 to
2099.

Times without a zone are local. With `time_zone`, all others are converted to it. Without that:

- a time with an offset is read as written, if the offset suits the city's longitude (from 1 hour behind the
  sun to 3¼ ahead);
- UTC (`Z`, `+0000`, Unix time, or `utc` in the column's name) needs a column `timezone_offset`, `utc_offset`
  or `timezone`, in minutes, hours or seconds, or as `-04:00` or `America/New_York`.

A column that mixes times with and without a zone is refused. So are offsets next to times that have no zone,
until their column's name says `local` or `utc`.
"""

import contextlib
import re
import zoneinfo
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mesa_tima.errors import TimaError
from mesa_tima.files.tables.table import HEAD_ROWS, TEXT, Table, column_key

ZONE_COLUMNS = (
    *("timezone_offset", "tz_offset", "utc_offset", "gmt_offset", "timezone_offset_minutes"),
    *("utc_offset_minutes", "offset_minutes", "offset", "timezone", "tz"),
)
DAY_SECONDS = 86_400
# Civil time runs from an hour behind the sun (eastern India) to three ahead (western China and Alaska).
HOURS_AHEAD_OF_SUN = (-1.0, 3.25)
YEARS = (1971, 2099)

_OFFSET = r"(?:utc|gmt)? ?[+-]\d\d?(?::?\d\d)?|z|utc|gmt"
_CLOCK = r"\d\d?:\d\d(?::\d\d)?"
_PARTS = (
    rf"^(?P<before>[^:]*?)(?:(?P<clock>{_CLOCK})(?:[.,]\d+)? ?(?P<half>[ap]\.? ?m\.?)? ?"
    rf"(?P<offset>(?:{_OFFSET})\b)?(?P<after>[^:]*))?$"
)
# Eight digits, three numbers, or two numbers with a month's name.
_WHOLE_DATE = r"\d{8}|\d\D+\d+\D+\d|[a-z]\D*\d+\D+\d|\d\D*[a-z]{3}\D*\d"
_CLOCK_FORMATS = {
    r"\d+:\d+": "%H:%M",
    r"\d+:\d+:\d+": "%H:%M:%S",
    r"\d+:\d+[ap]m": "%I:%M%p",
    r"\d+:\d+:\d+[ap]m": "%I:%M:%S%p",
}
_EXAMPLE = "is not a date and time, such as 2024-01-31 18:30"
_EXCEL_EPOCH_DAYS = 25_569

Seconds = NDArray[np.float64]


@dataclass(frozen=True)
class Clock:
    """Reads a table's times as the local time of one place.

    Attributes:
        longitude: The place's, in degrees. Without a `time_zone`, offsets from UTC must suit it.
        time_zone: The place's, such as America/New_York, if it is known.
    """

    longitude: float
    time_zone: str | None = None

    def __post_init__(self) -> None:
        if self.time_zone is not None and not _is_zone(str(self.time_zone)):
            raise TimaError(f"{self.time_zone!r} is not a time zone. Give a name such as America/New_York.")

    def read(
        self, table: Table, column: str, date_column: str | None, notes: list[str]
    ) -> NDArray[np.datetime64]:
        """Return a column as local times in whole seconds, NaT where empty.

        Args:
            table: The table.
            column: Its column of times.
            date_column: The column that gives the day, in case `column` holds only times of day.
            notes: Gains a line if times without a zone were taken as local.
        """
        if date_column and is_time_of_day(table, column):
            dates, clocks = table.text(date_column), table.text(column)
            table.refuse(date_column, dates.isna() & clocks.notna(), "is not a date")
            joined = dates.str.replace(r"[ T]0?0:00(?::00)?$", "", regex=True) + " " + clocks
            column = f"{date_column} and {column}"
            table = replace(table, frame=table.frame.assign(**{column: joined}))
        seconds, offset = _written(table, column)
        first, last = (np.datetime64(str(year), "s").astype(float) for year in (YEARS[0], YEARS[1] + 1))
        table.refuse(column, (seconds < first) | (seconds >= last), "is not from {} to {}".format(*YEARS))
        if re.search("utc|gmt", column):
            offset = np.nan_to_num(offset)
        elif self.time_zone and "local" not in column and np.isnan(offset).all():
            notes.append(f"Read {column} as local time. If it is in UTC, rename it to utc_{column}.")
        return _as_times(self._local(table, column, seconds, offset))

    def _local(self, table: Table, column: str, seconds: Seconds, offset: Seconds) -> Seconds:
        is_given = ~np.isnan(seconds)
        is_zoned = is_given & ~np.isnan(offset)
        zone_column = table.find(*ZONE_COLUMNS)
        if not is_zoned.any():
            if zone_column and "local" not in column and "offset" in zone_column:
                raise TimaError(
                    f"{table.name} has a column {zone_column}, but {column} does not say whether it is in "
                    f"UTC or local time. Rename it to utc_{column} or local_{column}."
                )
            return seconds
        table.refuse(column, is_given & ~is_zoned, "has no time zone, and other rows have one")
        utc = seconds - offset
        if self.time_zone is not None:
            return _in_zone(utc, self.time_zone)
        advice = "Give the city's zone, such as time_zone='America/New_York' or --time-zone America/New_York"
        if zone_column and not offset[is_given].any():
            column, offset = zone_column, _stated_offsets(table, zone_column, utc)
            table.refuse(column, is_given & np.isnan(offset), "is not a time zone or an offset from UTC")
        elif not offset[is_given].any():
            table.refuse(column, is_given, f"is in UTC, and days need local time. {advice}")
        behind, ahead = HOURS_AHEAD_OF_SUN
        is_foreign = (offset / 3600 - self.longitude / 15 - behind) % 24 > ahead - behind
        table.refuse(
            column, is_given & is_foreign, f"has an offset from UTC that is not the city's. {advice}"
        )
        return utc + offset


def is_time_of_day(table: Table, column: str) -> bool:
    """Tell whether a column holds times without dates, such as 18:30, by its first rows."""
    head = table.take(np.arange(min(len(table), HEAD_ROWS)))
    return bool(head.text(column).str.fullmatch(rf"{_CLOCK}\D*(?:[.,+-][\d:+-]+)?").any())


def _as_times(seconds: Seconds) -> NDArray[np.datetime64]:
    return np.floor(seconds).astype("datetime64[s]")


def _as_seconds(times: Any) -> Seconds:
    times = np.asarray(times, "datetime64[s]")
    return np.where(np.isnat(times), np.nan, times.astype(np.int64))


def _is_zone(name: str) -> bool:
    try:
        return bool(zoneinfo.ZoneInfo(name))
    except KeyError, ValueError, OSError:
        return False


def _in_zone(utc: Seconds, name: str) -> Seconds:
    return _as_seconds(pd.DatetimeIndex(_as_times(utc), tz="UTC").tz_convert(str(name)).tz_localize(None))


def _written(table: Table, column: str) -> tuple[Seconds, Seconds]:
    """Return the time that each cell shows, in seconds since 1970, and its offset from UTC or NaN."""
    cells = table.frame[column]
    no_offset = np.full(len(table), np.nan)
    if isinstance(cells.dtype, pd.DatetimeTZDtype):
        seconds = _as_seconds(cells.dt.tz_localize(None))
        return seconds, seconds - _as_seconds(cells.dt.tz_convert(None))
    if cells.dtype.kind == "M" and isinstance(cells.dtype, np.dtype):
        return _as_seconds(cells), no_offset
    text = table.text(column)
    if text.dropna().head(1).str.fullmatch(r"[\d,' ]*[.,]?\d+").any():
        return _numbered(table, column)
    if (text.str.len().dropna() > len("2024-01-31T18")).all():
        with contextlib.suppress(pa.ArrowInvalid):  # Arrow reads plain ISO 20 times faster
            return _as_seconds(pa.array(text).cast(pa.timestamp("s"))), no_offset
    return _spelled(table, column, text)


def _numbered(table: Table, column: str) -> tuple[Seconds, Seconds]:
    """Read a spreadsheet's days since 1900, digits as in 202401311830, or Unix time in any unit."""
    values = table.numbers(column)
    usual, offset = np.nanmedian(values), np.full(len(table), np.nan)
    if usual < 1e5 and (values % 1 > 0).any():
        return np.round((values - _EXCEL_EPOCH_DAYS) * DAY_SECONDS), offset
    table.refuse(column, values < 1e8, _EXAMPLE)
    for scale in (100, 1):
        if YEARS[0] <= usual * scale / 1e10 < YEARS[1] + 1:
            digits = pd.Series(values * scale).astype(TEXT).str.removesuffix(".0")
            seconds = _as_seconds(pd.to_datetime(digits, format="%Y%m%d%H%M%S", errors="coerce"))
            table.refuse(column, np.isnan(seconds) & ~np.isnan(values), _EXAMPLE)
            return seconds, offset
    return values / 1000.0 ** ((np.log10(usual) - 8) // 3), np.zeros(len(table))


def _spelled(table: Table, column: str, text: pd.Series) -> tuple[Seconds, Seconds]:
    """Read times in any spelling. For speed, pandas parses each distinct date, clock and offset once."""
    tidy = text.str.lower().str.replace("[\u00a0\u202f]| {2,}", " ", regex=True)
    parts = pc.extract_regex(pa.array(tidy), _PARTS)
    before, clock, half, offset, after = (
        pd.Series(pd.array(pc.struct_field(parts, [i]), TEXT)) for i in range(5)
    )
    table.refuse(column, text.notna() & before.isna(), _EXAMPLE)
    days = _days(table, column, before + " " + after)
    clocks = _each(clock + half.str.replace("[. ]", "", regex=True), _clock_seconds)
    # Spreadsheets and R write midnight as a bare date, but then they do so in every row.
    is_bare = (clock == "").to_numpy()
    if is_bare.any() and (np.isnan(clocks).all() or (clocks == 0).any()):
        table.refuse(column, is_bare, "has no time of day")
    seconds = days * DAY_SECONDS + np.where(is_bare, 0, clocks)
    table.refuse(column, text.notna() & np.isnan(seconds), _EXAMPLE)
    return seconds, _each(offset, _offset_seconds)


def _each(text: pd.Series, parse: Callable[[pd.Series], Any]) -> Seconds:
    """Apply `parse` to the distinct values of `text`, and return its result for every row."""
    codes, values = pd.factorize(text)
    return np.append(np.asarray(parse(pd.Series(values)), float), np.nan)[codes]


def _clock_seconds(clocks: pd.Series) -> Seconds:
    clocks = clocks.str.replace("^0?0(:.*m)$", r"12\1", regex=True)  # 0:30 am
    seconds = np.full(len(clocks), np.nan)
    for shape, form in _CLOCK_FORMATS.items():
        fits = clocks.str.fullmatch(shape)
        seconds[fits] = _as_seconds(pd.to_datetime(clocks[fits], format=form, errors="coerce")) % DAY_SECONDS
    return np.where(clocks.isin(["24:00", "24:00:00"]), DAY_SECONDS, seconds)


def _offset_seconds(offsets: pd.Series) -> Seconds:
    # Without "GMT", which makes dateutil read +3 as three hours behind.
    signed = offsets.str.replace("^(z|utc|gmt)$", "+0", regex=True).str.replace("utc|gmt| ", "", regex=True)
    signed = signed.where(signed.str.fullmatch(r"[+-]\d\d?(:?\d\d)?"))
    midnight = pd.to_datetime("1970-01-01 00:00 " + signed, format="mixed", utc=True, errors="coerce")
    return -_as_seconds(midnight.dt.tz_localize(None))


def _days(table: Table, column: str, dates: pd.Series) -> Seconds:
    """Return days since 1970, in the order of day, month and year that fits the most distinct dates."""
    codes, values = pd.factorize(dates.str.strip(" ,"))
    is_given = codes >= 0
    # The first date goes alone, so that a column of something else is refused at once.
    if len(values) and np.isnan(_readings(pd.Series(values[:1]))).all():
        table.refuse(column, codes == 0, _EXAMPLE)
    readings = np.pad(_readings(pd.Series(values)), ((0, 0), (0, 1)), constant_values=np.nan)
    misfits = np.isnan(readings).sum(axis=1)
    best, *rivals = readings[misfits == misfits.min()]
    table.refuse(column, np.isnan(readings).all(axis=0)[codes] & is_given, _EXAMPLE)
    advice = "Write dates as 2024-01-31"
    table.refuse(column, np.isnan(best)[codes] & is_given, f"has day and month unlike other rows. {advice}")
    for rival in rivals:
        is_unclear = (np.abs(rival - best) > 0)[codes]
        table.refuse(
            column, is_unclear, f"is ambiguous: no row shows which is the day and the month. {advice}"
        )
    return best[codes]


def _readings(dates: pd.Series) -> Seconds:
    """Return each date's day since 1970 when read month first, day first and year first, or NaN."""
    # dateutil fills in what a date lacks, and turns to another order where the one asked for fails.
    dates = dates.where(dates.str.contains(_WHOLE_DATE))
    numbers = dates.str.extract(r"^\D*(\d\d?)\W+(\d\d?)\W+(\d+)\D*$").astype(float)
    shows_order = numbers[0].isna() | dates.str.contains("jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec")

    def parse(text: pd.Series, **order: Any) -> pd.Series:
        parsed = pd.to_datetime(text, format="mixed", errors="coerce", utc=True, **order)
        return parsed.dt.tz_localize(None)

    month_first = parse(dates)
    day_first = parse(dates.mask(shows_order), dayfirst=True)
    year_first = parse(dates.where(~shows_order & dates.str.contains("-")), yearfirst=True)
    readings = [
        parsed.where((parsed.dt.month == numbers[month]) & (parsed.dt.day == numbers[day]))
        for parsed, month, day in [(month_first, 0, 1), (day_first, 1, 0), (year_first, 1, 2)]
    ]
    return np.array([_as_seconds(days.mask(shows_order, month_first)) for days in readings]) // DAY_SECONDS


def _stated_offsets(table: Table, column: str, utc: Seconds) -> Seconds:
    """Return seconds ahead of UTC, from zones' names, from -04:00, or from hours, minutes or seconds."""
    text = table.text(column)
    if text.dropna().str.fullmatch(r"[+-]0\d{3}|.*[:A-Za-z].*").any():
        offsets = _each(text.str.lower(), _offset_seconds)
        for name in filter(_is_zone, text[np.isnan(offsets)].dropna().unique()):
            rows = (text == name).to_numpy()
            offsets[rows] = _in_zone(utc[rows], name) - np.floor(utc[rows])
        return offsets
    values = table.numbers(column)
    size = np.nan_to_num(np.abs(values)).max()
    return values * (1 if size > 14 * 60 else 60 if size > 14 or "minutes" in column_key(column) else 3600)
