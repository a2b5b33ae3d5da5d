"""The figures of `mt.viz`, made to take runs and run folders as well as a finished report."""

import functools
from collections.abc import Callable
from typing import Protocol

from matplotlib.figure import Figure

from mesa_tima.errors import TimaError
from mesa_tima.experiments.reporting import Runs, report
from mesa_tima.observed import ObservedLike
from mesa_tima.viz import changes, charts, maps, moves
from mesa_tima.viz.reports import Report


class Plot(Protocol):
    """A function that draws one figure."""

    def __call__(self, source: Report | Runs, observed: ObservedLike | None = None) -> Figure:
        """Draw a `Report`, or whatever `report` takes, scored against `observed`."""


def _taking_runs(draw: Callable[[Report], Figure]) -> Plot:
    @functools.wraps(draw)
    def plot(source: Report | Runs, observed: ObservedLike | None = None) -> Figure:
        if not isinstance(source, Report):
            return draw(report(source, observed=observed))
        if observed is not None:
            raise TimaError("A report is scored already. Give `observed` to compare() or report() instead.")
        return draw(source)

    del plot.__wrapped__  # or help() would show the signature of `draw`
    return plot


plot_category_mix = _taking_runs(charts.plot_category_mix)
plot_category_shares = _taking_runs(charts.plot_category_shares)
plot_change_by_category = _taking_runs(changes.plot_change_by_category)
plot_change_by_income = _taking_runs(changes.plot_change_by_income)
plot_change_maps = _taking_runs(changes.plot_change_maps)
plot_density_maps = _taking_runs(maps.plot_density_maps)
plot_mobility_laws = _taking_runs(charts.plot_mobility_laws)
plot_moves = _taking_runs(moves.plot_moves)
plot_segregation = _taking_runs(charts.plot_segregation)
plot_trip_distances = _taking_runs(charts.plot_trip_distances)
