"""The one reader of users' tables: CSV, Excel, Parquet, JSON and DataFrames.

It reads:

- delimited text under any extension, with commas, semicolons, tabs or `|`, in UTF-8, Windows-1252, or UTF-16
  with a byte-order mark; also compressed as `.gz`, `.bz2`, `.zst` or a `.zip` of one table;
- `.xlsx`, `.xlsm`, `.xlsb`, `.xls` and `.ods`, from the sheet that has the needed columns;
- `.parquet`, as a file or a folder of them;
- `.json`, as a list of records, or of rows under a header row;
- a DataFrame, whose named index counts as a column.

These make no difference: letter case, spaces, hyphens and underscores in columns' names; the columns' order;
title rows and `#` comments above the header; empty rows; spaces around a value; and decimal commas or
thousands separators. An empty cell, `NA`, `N/A`, `NaN`, `null` and `none` are missing numbers. Ids are text.
A first column without a name is called `index`.

A point is given by `latitude` and `longitude` (or `lat`, and `lon` or `lng`), or as WKT or WKB in a column
`geometry`, `geom`, `the_geom` or `wkt`.

It refuses other encodings, a row with too many or too few cells, text among numbers, an id that a spreadsheet
has rounded to `3.6005E+11`, two columns of one name, and two sheets that fit equally well. A code page that
resembles Windows-1252 cannot be told from it, so save such a file as UTF-8, or some accents will be wrong.

Text and Parquet are streamed, and a row of text may be up to 4 MB long. Workbooks, JSON, and text with a
space after each separator are read whole.
"""

from mesa_tima.files.tables.read import (
    PARQUET,
    Source,
    read_table,
    read_table_batches,
    table_columns,
)
from mesa_tima.files.tables.table import TEXT, Table, column_key

__all__ = [
    "PARQUET",
    "TEXT",
    "Source",
    "Table",
    "column_key",
    "read_table",
    "read_table_batches",
    "table_columns",
]
