"""The one error that users are meant to see."""


class TimaError(ValueError):
    """Bad input or a failed service. The message says what to do; commands print it without a traceback."""
