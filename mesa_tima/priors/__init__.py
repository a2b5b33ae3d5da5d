"""Behavioural priors: TIMA's parameters for every persona."""

from mesa_tima.priors.columns import AFFINITY, EXPLORATION, INTEREST, PARAMETERS
from mesa_tima.priors.table import SHIPPED, Priors, as_priors

__all__ = ["AFFINITY", "EXPLORATION", "INTEREST", "PARAMETERS", "SHIPPED", "Priors", "as_priors"]
