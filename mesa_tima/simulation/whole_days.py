"""Running a day model a day or more at a time, which saves the cost of 144 calls a day in Python."""

from mesa_tima.clock import DAY_SLOTS
from mesa_tima.progress import progress_bar
from mesa_tima.simulation.agents import Resident
from mesa_tima.simulation.day_model import DayModel
from mesa_tima.simulation.mesa_internals import has_own_events, skip_steps


def needs_every_step(model: DayModel, base: type[DayModel]) -> bool:
    """Tell whether anything must act or report at every step of a model.

    Args:
        model: The model.
        base: The class of ours that it is, or derives from. Other ways to step or depart are the user's.
    """
    is_overridden = any(
        getattr(type(model), name) is not getattr(base, name) or name in vars(model)
        for name in ("move", "depart")
    )
    return (
        is_overridden
        or type(model).step is not base.step
        or model.resident_class.step is not Resident.step
        or model.n_steps is None
        or model.datacollector.has_own_reporters
        or has_own_events(model)
    )


def run_whole_days(model: DayModel, days_at_once: int = 1) -> None:
    """Run a model to its end, with the stays and the collected rows that stepping would give.

    Args:
        model: A model that does not `needs_every_step`.
        days_at_once: The most days in one move. A move also ends where the scenario changes.
    """
    assert model.n_steps is not None
    with progress_bar(model.label, "step", model.n_steps, model.steps) as bar:
        while model.running and model.steps < model.n_steps:
            day = model.steps // DAY_SLOTS
            next_change = model.timetable and model.timetable.next_change(day)
            end_day = min(day + days_at_once, next_change or day + days_at_once)
            n_steps = min(end_day * DAY_SLOTS, model.n_steps) - model.steps
            skip_steps(model, n_steps)
            model.move()
            model.datacollector.add_rows(model.movement.measures_from(model.steps - n_steps + 1))
            bar.update(n_steps)
    model.running = False
