"""The two kinds of array that most signatures name."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Rows = NDArray[np.integer[Any]]


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Return a view that raises on any write, for arrays whose edits would be lost or do harm."""
    view = array.view()
    view.flags.writeable = False
    return view
