"""Synthetic urban mobility for Mesa. The public names are listed in `__init__.pyi`."""

import lazy_loader

# Importing Mesa-Geo takes seconds, so each name is loaded on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
