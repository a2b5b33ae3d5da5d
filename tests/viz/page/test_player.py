"""The thread that steps a page's model, and the parts of Mesa that the page relies on."""

import threading
import time

import ipyvuetify
import pytest
import solara
from mesa.visualization import Slider

from mesa_tima.errors import TimaError
from mesa_tima.viz.page import player as playing
from mesa_tima.viz.page.mesa_parts import UserInputs, force_update, redraw_at_each_step
from mesa_tima.viz.page.settings import arguments, seed_field


class Counter:
    """A model that never guards its own end, and is unfit to read in the middle of a step."""

    def __init__(self, n_steps=50, gate=None):
        self.n_steps, self.gate, self.begun, self.ended, self.running = n_steps, gate, 0, 0, True

    def step(self):
        self.begun += 1
        self.gate.wait() if self.gate else time.sleep(0.0005)
        self.ended += 1
        self.running = self.ended != self.n_steps


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def loaded(player, model):
    player.reset(lambda: model)
    until(lambda: player.model.value is model and not player.activity.value)
    return model


@pytest.fixture
def player():
    player = playing.Player()
    player.play_interval_ms.set(0)
    player.start()
    yield player
    player.close()


@pytest.mark.parametrize("render_interval", [1, 3, 21, 100])
def test_play_stops_at_the_last_step_and_a_reader_never_sees_half_of_one(player, render_interval):
    model = loaded(player, Counter())
    player.render_interval.set(render_interval)

    def has_stopped():
        with player.lock:
            assert model.begun == model.ended
        return not player.is_playing.value

    player.play()
    until(has_stopped)
    player.step()
    loaded(player, Counter())
    assert model.ended == 50


def test_the_first_step_shows_its_work_and_a_reset_waits_for_it(player):
    old, new = loaded(player, Counter(gate=threading.Event())), Counter()
    player.play()
    until(lambda: old.begun)
    assert player.activity.value == playing.FIRST_STEP
    player.reset(lambda: new)
    assert player.model.value is old and not player.is_playing.value
    old.gate.set()
    loaded(player, Counter())
    assert (old.ended, new.begun) == (1, 0)


def test_a_model_that_fails_is_reported_and_can_be_reset(player):
    loaded(player, Counter(gate="no event"))
    player.play()
    until(lambda: player.error.value)
    assert player.error.value.startswith("AttributeError") and not player.can_step
    loaded(player, Counter())
    assert player.can_step


def test_arguments_are_fixed_values_first_values_and_what_was_typed():
    params = {"city": "example", "table": {"a": 1}, "alpha": Slider("α", 2.0, 0.5, 4.0), "rng": seed_field()}
    expected = {"city": "example", "table": {"a": 1}, "alpha": 2.0, "rng": 2**60 + 1}
    assert arguments(params, {"rng": f" {2**60 + 1}", "gone": 3}) == expected
    for text, message in {"-1": "at least 0", "": "a whole number", "1.5": "a whole number"}.items():
        with pytest.raises(TimaError, match=f"Seed must be {message}"):
            arguments(params, {"rng": text})


def test_mesas_update_redraws_a_component():
    drawn = []

    @solara.component
    def Part():
        redraw_at_each_step()
        drawn.append(solara.Text(""))

    _, context = solara.render(Part(), handle_error=False)
    force_update()
    context.close()
    assert len(drawn) == 2


def test_mesas_inputs_report_a_change_by_name():
    changes, control = [], {"type": "SliderInt", "value": 1, "min": 0, "max": 5, "step": 1}
    _, context = solara.render(UserInputs({"n": control}, lambda *change: changes.append(change)))
    context.find(ipyvuetify.Slider).widget.v_model = 4
    context.close()
    assert changes == [("n", 4)]
