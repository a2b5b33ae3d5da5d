"""How times, places and days are written for the language model."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from mesa_tima.city import City
from mesa_tima.clock import DAY_MINUTES, SLOT_MINUTES
from mesa_tima.vocabulary import WORK

WORK_LABEL = "work"
_LABEL_LETTERS = 40


def clock(minute: float) -> str:
    """Write a minute as a time of day such as 09:30, rounded down to ten minutes."""
    hour, minute = divmod(int(minute) // SLOT_MINUTES * SLOT_MINUTES % DAY_MINUTES, 60)
    return f"{hour:02}:{minute:02}"


def day_in_words(minutes: Iterable[float], labels: Iterable[str]) -> str:
    """Write a day's stops for a prompt, as in "09:00 work, 12:30 Bakery"."""
    return ", ".join(f"{clock(minute)} {label}" for minute, label in zip(minutes, labels, strict=True))


def labels(city: City) -> np.ndarray:
    """Give each place its name on one short line, or else its category."""

    def build() -> np.ndarray:
        names = (
            city.pois["name"]
            .fillna("")
            .str.replace(r'[\s"\\]+', " ", regex=True)
            .str[:_LABEL_LETTERS]
            .str.strip()
        )
        return names.mask(names.isin(["", WORK_LABEL]), city.pois["category"].astype(str)).to_numpy(object)

    return city.cached("labels", build)


def place_labels(city: City, stops: pd.DataFrame) -> np.ndarray:
    """Give each stop its place's label, or "work" at the person's own workplace."""
    return np.where(stops["intent"] == WORK, WORK_LABEL, labels(city)[stops["place"]])


def json_object(**properties: Any) -> dict[str, Any]:
    """Make the JSON schema of an object that has exactly these properties."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
