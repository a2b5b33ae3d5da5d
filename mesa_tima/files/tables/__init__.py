"""The one reader of users' tables: CSV, Excel, Parquet, JSON and DataFrames."""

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
