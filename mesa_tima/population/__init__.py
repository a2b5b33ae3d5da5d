"""The synthetic population: weighted personas for step models, and whole households for day models."""

from mesa_tima.population.notes import population_notes
from mesa_tima.population.residents import Population
from mesa_tima.population.sampling import PerZone, persona_counts, resident_counts, sample_residents
from mesa_tima.population.sites import day_points
from mesa_tima.population.synthesis import expected_residents, synthesise

__all__ = [
    "PerZone",
    "Population",
    "day_points",
    "expected_residents",
    "persona_counts",
    "population_notes",
    "resident_counts",
    "sample_residents",
    "synthesise",
]
