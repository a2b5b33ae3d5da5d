"""The public name of the study of how robust priors are."""

from mesa_tima.lazy import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
