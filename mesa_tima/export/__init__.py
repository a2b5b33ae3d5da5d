"""Tables and files for other tools. The public names are listed in `__init__.pyi`."""

from mesa_tima.lazy import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
