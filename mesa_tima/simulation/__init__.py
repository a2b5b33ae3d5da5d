"""The Mesa models, their agents and their space."""

from mesa_tima.simulation.agents import Place, Resident
from mesa_tima.simulation.baselines import EPR, DensityEPR, Gravity, SocialEPR
from mesa_tima.simulation.behaviour import Behaviour
from mesa_tima.simulation.model import MobilityModel
from mesa_tima.simulation.tima import TIMA

MODELS: dict[str, type[MobilityModel]] = {
    "tima": TIMA,
    "gravity": Gravity,
    "epr": EPR,
    "d-epr": DensityEPR,
    "social-epr": SocialEPR,
}

__all__ = [
    "EPR",
    "MODELS",
    "TIMA",
    "Behaviour",
    "DensityEPR",
    "Gravity",
    "MobilityModel",
    "Place",
    "Resident",
    "SocialEPR",
]
