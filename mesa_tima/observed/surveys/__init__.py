"""Travel surveys: real people's days, from which TIMA with a clock takes what residents do and when."""

from mesa_tima.observed.surveys.survey import PURPOSES, Survey, as_survey, shipped_survey

__all__ = ["PURPOSES", "Survey", "as_survey", "shipped_survey"]
