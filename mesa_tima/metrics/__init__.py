"""Scores of simulated mobility, as plain functions of tables. `__init__.pyi` lists them."""

from mesa_tima.lazy import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
