"""A day model's run folder: the stays, the residents, and the inputs from which they came."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import pandas as pd

from mesa_tima.city import City
from mesa_tima.experiments.runs import STAYS, RunFolder
from mesa_tima.files.outputs import StrPath
from mesa_tima.registry import day_model


class DayRun(RunFolder):
    """A saved run of a day model. It has the model's `city`, `population`, `stays` and `diagnostics`."""

    kind, table = "day run", STAYS

    @cached_property
    def stays(self) -> pd.DataFrame:
        return self._whole_table("stay_batches")

    def stay_batches(self) -> Iterator[pd.DataFrame]:
        """The stays in pieces of whole home zones, for runs that are too large to load."""
        return self._parts(STAYS)

    @property
    def n_stays(self) -> int:
        return self._count(STAYS)

    @property
    def n_days(self) -> float:
        """Those that were simulated: a fraction, if the model was saved within a day."""
        return self.manifest["settings"]["n_days"]

    @property
    def start(self) -> pd.Timestamp:
        return pd.Timestamp(self.manifest["settings"]["start_date"])

    @property
    def end(self) -> pd.Timestamp:
        """The time up to which the run was simulated."""
        return self.start + pd.Timedelta(days=self.n_days).round("min")

    @property
    def diagnostics(self) -> dict[str, Any]:
        return self.manifest["diagnostics"]


def simulate_days(city: City | StrPath, model: str = "tima", *, out: StrPath, **settings: Any) -> DayRun:
    """Run a day model, given by name, into the folder `out`. The other arguments are as for `simulate`."""
    from mesa_tima.experiments.launch import run_into_folder

    run_into_folder(city, model, day_model(model), DayRun, out=out, **settings)
    return DayRun.load(out)
