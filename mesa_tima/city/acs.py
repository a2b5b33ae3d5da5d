"""The American Community Survey's tables, as the common download tools spell them."""

import re
from collections.abc import Iterable

import pandas as pd

from mesa_tima.errors import TimaError
from mesa_tima.files.paths import resolve_path
from mesa_tima.files.tables import Source

# The codes for an estimate that the ACS does not have: in the API, and on data.census.gov.
NO_ESTIMATE = [-111_111_111 * digit for digit in (2, 3, 5, 6, 8, 9)]
NO_ESTIMATE_TEXT = r"-|N|\(X\)|\*+|\."
NHGIS_COLUMN = re.compile("([a-z][a-z0-9]{2,3})e([0-9]{3})", re.IGNORECASE)


def cells(table: str, numbers: Iterable[int]) -> tuple[str, ...]:
    """Name cells of an ACS table as the Census API does, such as B01001_003E."""
    return tuple(f"{table}_{number:03}E" for number in numbers)


def spellings(cell: str) -> tuple[str, ...]:
    """List the column names under which a cell, given in the API's spelling, may be found."""
    table, number = cell[:6], cell[7:10]
    return (
        # tidycensus and Census Reporter. First, since the latter's shapefiles end margins of error in "e".
        f"{table}_{number}",
        cell,
        f"{table}e{int(number)}",  # SafeGraph
        f"{table}_E{number}",  # the summary files
    )


def nhgis_cells(source: Source, header: Iterable[str]) -> dict[str, str]:
    """Translate NHGIS's own column codes, which change with each release, through the file's codebook.

    Args:
        source: An NHGIS table. Its codebook lies in the same folder, as it does in the download.
        header: The table's column names.

    Returns:
        The ACS cell of each coded column, such as {"AJWBE001": "B01001_001E"}. Empty for other files.
    """
    names = [str(name).strip() for name in header]
    coded = [found for found in map(NHGIS_COLUMN.fullmatch, names) if found]
    if not coded or "gisjoin" not in map(str.lower, names):
        return {}
    advice = f"Rename the columns after the ACS's cells, such as B01001_001E in place of {coded[0][0]}"
    if isinstance(source, pd.DataFrame):
        raise TimaError(f"The table has NHGIS's column codes. {advice}, or give the file itself.")
    path = resolve_path(source)
    codebook = path.with_name(f"{path.name.partition('.')[0]}_codebook.txt")
    if not codebook.is_file():
        raise TimaError(
            f"{source} has NHGIS's column codes, and its codebook {codebook.name} is not in the same "
            f"folder. Put it there. Or else: {advice}."
        )
    listed = re.findall(r"Source code:\s*(\w+)\s+NHGIS code:\s*(\w+)", codebook.read_text("latin-1"))
    tables = {code.upper(): table for table, code in listed}
    return {
        found[0]: f"{tables[found[1].upper()]}_{found[2]}E" for found in coded if found[1].upper() in tables
    }
