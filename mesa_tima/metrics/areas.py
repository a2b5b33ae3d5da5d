"""The former home of `mesa_tima.city.areas`."""

from mesa_tima.city.areas import Level, area_of_zone, area_table, labelled, neighbours, rows_of

__all__ = ["Level", "area_of_zone", "area_table", "labelled", "neighbours", "rows_of"]
