"""Cities: zones, their census margins and their places."""

from mesa_tima.city.model import City, Margins, as_city

__all__ = ["City", "Margins", "as_city"]
