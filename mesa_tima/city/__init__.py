"""Cities: their zones, census, places, households, jobs and schools."""

from mesa_tima.city.counts import Ages, Margins
from mesa_tima.city.model import City, as_city

__all__ = ["Ages", "City", "Margins", "as_city"]
