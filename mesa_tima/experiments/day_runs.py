"""The former home of `DayRun`."""

from mesa_tima.experiments.runs import DayRun

__all__ = ["DayRun"]
