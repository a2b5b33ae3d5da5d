"""Building and stepping a page's model in the background.

SolaraViz's own buttons step past a model's end, step while other threads draw, and block the page during a
Reset. Here one thread for each browser tab does all the work, in the order in which it was asked for.
"""

import logging
import queue
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import solara

from mesa_tima.errors import TimaError
from mesa_tima.viz.page.mesa_parts import force_update, redraw_at_each_step

BUILDING = "Building the model. One that is fitted, or asks a language model, takes a while."
FIRST_STEP = "Taking the first step. A new installation compiles the engine now."
STEPPING = "Stepping."

# Outside a `LivePage`, as in Mesa's own SolaraViz, there is no lock to take.
_NO_LOCK: AbstractContextManager[Any] = nullcontext()
step_lock = solara.create_context(_NO_LOCK)


def use_still_model() -> AbstractContextManager[Any]:
    """Redraw the calling component at each step, and return a lock under which the model does not move."""
    redraw_at_each_step()
    return solara.use_context(step_lock)


class Player:
    """Holds one tab's model, and builds, steps and plays it on request.

    Attributes:
        model: The current model, which has `step()` and `running`. None if there is none yet, or it failed.
        n_steps: How often that model has been stepped.
        activity: What the user is waiting for, or "".
        error: Why the latest build or step failed, or "".
        lock: Held during each step, so that whoever holds it reads a whole one.
    """

    def __init__(self) -> None:
        self.model: solara.Reactive[Any] = solara.reactive(None)
        self.n_steps = 0
        self.activity, self.error = solara.reactive(""), solara.reactive("")
        self.is_playing = solara.reactive(False)
        self.play_interval_ms, self.render_interval = solara.reactive(100), solara.reactive(1)
        self.lock = threading.RLock()
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._is_interrupted = threading.Event()

    @property
    def can_step(self) -> bool:
        """Whether there is a model that has neither ended nor failed."""
        return self.model.value is not None and self.model.value.running and not self.error.value

    def start(self) -> None:
        """Start the thread that does the work."""
        threading.Thread(target=self._work, name="page player", daemon=True).start()

    def close(self) -> None:
        """End the thread once the step under way is over."""
        self._is_interrupted.set()
        self._jobs.put(None)

    def reset(self, build: Callable[[], Any]) -> None:
        """Stop playing, and replace the model with the one that `build()` returns."""
        self.pause()
        self._jobs.put(lambda: self._build(build))

    def step(self) -> None:
        """Take as many steps as the render interval says, and redraw."""
        self._is_interrupted = interrupted = threading.Event()
        self._jobs.put(lambda: self._advance(interrupted, STEPPING))

    def play(self) -> None:
        """Step and redraw until the model ends, or until `pause`."""
        self._is_interrupted = interrupted = threading.Event()
        self.is_playing.set(True)
        self._jobs.put(lambda: self._play(interrupted))

    def pause(self) -> None:
        """Stop after the step under way."""
        self._is_interrupted.set()
        self.is_playing.set(False)

    def _work(self) -> None:
        for job in iter(self._jobs.get, None):
            try:
                job()
            except TimaError as error:
                self._fail(str(error))
            except Exception as error:  # a user's own model may raise anything, and Reset must still work
                logging.getLogger(__name__).exception("The page's model failed.")
                self._fail(f"{type(error).__name__}: {error}")
            self.activity.set("")

    def _fail(self, message: str) -> None:
        self.pause()
        self.error.set(message)

    def _build(self, build: Callable[[], Any]) -> None:
        self.activity.set(BUILDING)
        model = None
        try:
            model = build()
        finally:
            self.n_steps = 0
            self.model.set(model)
        self.error.set("")
        force_update()

    def _advance(self, interrupted: threading.Event, activity: str) -> None:
        self.activity.set(activity if self.n_steps else FIRST_STEP)
        for _ in range(self.render_interval.value):
            if interrupted.is_set() or not self.can_step:
                break
            with self.lock:
                self.model.value.step()
                self.n_steps += 1
        force_update()
        self.activity.set("")

    def _play(self, interrupted: threading.Event) -> None:
        while self.can_step and not interrupted.is_set():
            self._advance(interrupted, "")
            time.sleep(self.play_interval_ms.value / 1000)
        if not interrupted.is_set():
            self.is_playing.set(False)
