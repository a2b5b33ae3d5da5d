"""Reading a table of figures by area, such as a census: wide or long, plain or a map layer's attributes."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.city import acs
from mesa_tima.city.ids import ID_COLUMNS, ID_PARTS, ids_from_parts, plain_ids
from mesa_tima.city.shapes import holds_shapes, read_attributes, source_name
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import Source, Table, column_key, read_table

MAX_ROWS = 5_000_000  # California's block groups, with a row for each cell of the ACS
MAX_COUNT = 1e8
# A long table, as tidycensus saves it, has a row for each area and variable.
_VARIABLE, _ESTIMATE = "variable", ("estimate", "value")
_ID_LABELS = ("geography", "gis join match code")


def read_area_table(
    source: Source,
    role: str,
    columns: Collection[str],
    also: Callable[[str], object],
    id_columns: Sequence[str] = ID_COLUMNS,
    zone_columns: Sequence[str] = (),
) -> tuple[Table, pd.Series]:
    """Read a table that has figures for each area.

    Args:
        source: The file, map layer or data frame.
        role: What it is, for messages, such as "census".
        columns: Every spelling of the columns to read. The first is named if the table has none of them.
        also: Tells, by its name, whether to read another column.
        id_columns: The usual names of the column of ids, best first.
        zone_columns: The zones' columns. An id column with an unusual name must be one of them.

    Returns:
        The table, with a column for each variable, and the id of each row.
    """
    parts = [name for names in ID_PARTS for name in names]
    known = [*id_columns, *parts, *zone_columns, *columns, _VARIABLE, *_ESTIMATE]
    table = _read(source, role, known, also)
    wanted = set(map(column_key, columns))

    def is_figure(name: str) -> bool:
        return column_key(name) in wanted or bool(also(name))

    figures = [name for name in table.frame if is_figure(name)]
    is_long = not figures and table.find(_VARIABLE) and table.find(*_ESTIMATE)
    if not (figures or is_long):
        table.require(*list(columns)[:4])
    table = _without_labels(table, figures)
    if not len(table):
        raise TimaError(f"{table.name} has no rows.")

    column = table.find(*id_columns)
    # A column named "tract" is the whole id only if no state and county stand beside it.
    if column in (None, "tract") and (joined := ids_from_parts(table)) is not None:
        table, column = replace(table, frame=table.frame.assign(geoid=joined)), "geoid"
    if column is None:
        shared = [name for name in map(table.find, zone_columns) if name and name not in figures]
        column = next((name for name in shared if is_long or table.text(name).is_unique), None)
    column = column or table.require(*id_columns)
    if is_long:
        table = _widened(table, column, is_figure)
    return table, plain_ids(table, column)


def _read(source: Source, role: str, known: list[str], also: Callable[[str], object]) -> Table:
    if holds_shapes(source):
        table = read_attributes(source, role, MAX_ROWS)
        coded = acs.nhgis_cells(source, table.frame.columns)
    else:
        table = read_table(source, known, MAX_ROWS)
        coded = acs.nhgis_cells(source, table.header)
        unread = [name for name in map(str, table.header) if also(name) and not table.find(name)]
        if unread or coded:
            table = read_table(source, [*known, *unread, *coded], MAX_ROWS)
    frame = table.frame.rename(columns={code.lower(): cell.lower() for code, cell in coded.items()})
    return replace(table, name=source_name(source, role), frame=frame)


def _without_labels(table: Table, figures: list[str]) -> Table:
    """Drop the second header row, of descriptions, that data.census.gov and NHGIS add."""
    first = table.take(np.arange(min(len(table), 1)))
    names = filter(None, [*figures[:1], *map(table.find, ID_COLUMNS)])
    cells = [cell.lower() for name in names for cell in first.text(name).dropna()]
    if any("!!" in cell or cell in _ID_LABELS for cell in cells):
        return table.take(np.arange(1, len(table)))
    return table


def _widened(table: Table, id_column: str, is_figure: Callable[[str], bool]) -> Table:
    """Turn a long table into one with a row for each area, numbered after the area's first row."""
    variable = table.require(_VARIABLE)
    names = table.text(variable).str.lower()
    wanted = names.isin([name for name in names.dropna().unique() if is_figure(name)]).to_numpy()
    if not wanted.any():
        found = ", ".join(table.text(variable).dropna().unique()[:5])
        raise TimaError(
            f"{table.name} has no variable that is read ({found}, …). Leave the ACS's variables under "
            "their own codes, such as B01001_001."
        )
    table = table.take(wanted)
    cells = pd.DataFrame(
        {
            "area": table.text(id_column).fillna(""),
            "variable": names[wanted].array,
            "figure": read_figures(table, table.require(*_ESTIMATE), is_count=False),
        }
    )
    repeated = cells.duplicated()
    twice = cells.duplicated(["area", "variable"]) & ~repeated
    table.refuse(id_column, twice, "has one variable twice, with other figures")
    is_first = ~cells.area.duplicated().to_numpy()
    wide = cells[~repeated].pivot(index="area", columns="variable", values="figure").loc[cells.area[is_first]]
    frame = wide.rename_axis(index=id_column, columns=None).reset_index()
    return replace(table, frame=frame, rows=table.rows[is_first], header=list(frame))


def read_figures(table: Table, column: str, is_count: bool = True, whole: bool = True) -> NDArray[np.float64]:
    """Read a column of figures that cannot be negative. NaN is a figure that is not given.

    Args:
        table: The table.
        column: The column's name in it.
        is_count: False for a column that may hold money.
        whole: Whether the figures are usually whole, so that 1,234 is likely to be over a thousand.
    """
    if table.frame[column].dtype.kind not in "iuf" and not (text := table.text(column)).str.isdigit().all():
        text = text.mask(text.str.fullmatch(acs.NO_ESTIMATE_TEXT))
        if not is_count:
            # Medians past the ends of the scale, spelled as the API spells them.
            text = text.replace({"250,000+": "250001", "2,500-": "2499"}).str.strip("$€£ ")
        table.refuse(column, text.str.endswith("%"), "is a percentage, and the table must hold counts")
        table = replace(table, frame=table.frame.assign(**{column: text}))
    values = table.numbers(column, whole=whole)
    values[np.isin(values, acs.NO_ESTIMATE)] = np.nan
    table.refuse(column, values < 0, "is negative")
    table.refuse(column, values > (MAX_COUNT if is_count else 1e12), "is too large to be right")
    return values


def repeated_rows(
    table: Table, ids: pd.Series, figures: Mapping[str, NDArray[np.float64]]
) -> NDArray[np.bool_]:
    """Tell which rows repeat an earlier one. An id that is there twice with other figures is an error."""
    has_repeated_id = ids.duplicated().to_numpy()
    if has_repeated_id.any():
        is_copy = pd.DataFrame({**figures, "id": ids.array}).duplicated().to_numpy()
        table.refuse(str(ids.name), has_repeated_id & ~is_copy, "is there twice, with other figures")
    return has_repeated_id


def combine(files: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Join files of different tables, and stack files of different areas. The keys name the files."""
    (_, values), *others = files.items()
    for name, other in others:
        ours, theirs = values.align(other, join="inner")
        if (clash := (ours - theirs).abs() > 0).any(axis=None):
            zone, column = clash.stack().idxmax()
            raise TimaError(
                f"{name} gives {column} of zone {zone} as {theirs.loc[zone, column]:g}, and another census "
                f"file as {ours.loc[zone, column]:g}. Give each table once, for one year."
            )
        values = values.combine_first(other)
    return values
