"""The synthetic population: who lives in each zone, and the weighted residents who stand for them."""

from mesa_tima.population.sampling import PerZone, persona_counts, resident_counts, sample_residents

__all__ = ["PerZone", "persona_counts", "resident_counts", "sample_residents"]
