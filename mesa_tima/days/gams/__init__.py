"""GAMS: patterns in words (extractor), anchors from coarse to fine (cascade), and days (planner)."""

from mesa_tima.days.gams.model import GAMS

__all__ = ["GAMS"]
