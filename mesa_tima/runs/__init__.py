"""Runs on disk, and running many or large ones. Loading a run does not import Mesa."""

from mesa_tima.runs.folder import Run

__all__ = ["Run"]
