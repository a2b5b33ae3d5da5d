"""Observed mobility: weekly patterns, origin–destination flows, or check-ins."""

from mesa_tima.observed.records import Records
from mesa_tima.observed.source import Observed, ObservedLike, as_observed

__all__ = ["Observed", "ObservedLike", "Records", "as_observed"]
