"""Refusing work that will not fit, before it starts."""

import psutil

from mesa_tima.errors import TimaError


def require_memory(n_bytes: float, what: str, advice: str) -> None:
    """Refuse work that needs more memory than is free.

    Args:
        n_bytes: What it needs.
        what: The start of the error, a plural such as "3,000 residents".
        advice: The end of the error, which says what to do.
    """
    free_bytes = psutil.virtual_memory().available
    if n_bytes > free_bytes:
        raise TimaError(
            f"{what} need about {n_bytes / 1e9:,.1f} GB of memory, and {free_bytes / 1e9:,.1f} GB is free. "
            + advice
        )
