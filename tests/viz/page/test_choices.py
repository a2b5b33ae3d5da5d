"""The menus of `mesa-tima app`, and the models that they make."""

import numpy as np
import pandas as pd
import pytest

import mesa_tima as mt
from mesa_tima.errors import TimaError
from mesa_tima.viz.page import by_category, drawing
from mesa_tima.viz.page.choices import Choices
from mesa_tima.viz.page.explorer import ChosenRun
from mesa_tima.viz.page.resident import profile
from mesa_tima.viz.page.settings import arguments


class Crowding(mt.MobilityModel):
    def __init__(self, city, *, place=3, **kwargs):
        self.place = place
        super().__init__(city, **kwargs)

    def choose_places(self, rows):
        return np.full(len(rows), self.place)


class Homely(mt.TIMA):
    def __init__(self, city, priors="pandemic", *, alpha=6.0, **kwargs):
        super().__init__(city, priors, alpha=alpha, **kwargs)


def offered(town, models=(), priors=(), scenarios=(), **day_options):
    return Choices(town, models, priors, scenarios, day_options)


def stepped(choices, **changed):
    run = ChosenRun(choices, **arguments(choices.controls, changed))
    for _ in range(9):
        run.step()
    return run.model


def test_untouched_controls_give_each_model_as_python_makes_it(town):
    choices = offered(town, [Homely])
    assert len(choices.models) == 7
    for label, cls in choices.models.items():
        on_page, in_python = stepped(choices, model=label), cls(town, rng=0)
        for _ in range(on_page.steps):
            in_python.step()
        pd.testing.assert_frame_equal(on_page.results(), in_python.results())


def test_a_model_is_a_name_a_class_or_a_module_and_class(town, tmp_path, monkeypatch):
    (tmp_path / "my_page_model.py").write_text("import mesa_tima as mt\nclass Mine(mt.EPR): ...\n")
    monkeypatch.syspath_prepend(tmp_path)
    labels = list(offered(town, ["my_page_model:Mine", Crowding, "gravity"]).models)
    assert labels[:4] == ["Mine", "Crowding", "Gravity", "TIMA"] and labels.count("Gravity") == 1


def test_a_rule_in_choose_places_is_drawn_and_its_own_setting_can_be_typed(town):
    model = stepped(offered(town, [Crowding]), place="5")
    assert set(model.place_rows) == {5}
    colouring = by_category(model)
    assert {colouring.labels[code] for code in drawing.dots(model, colouring)["codes"]} == {
        town.pois.category[5]
    }
    card = profile(model, 0)
    assert [stop["name"] for stop in card["stops"]] == [town.pois.name[5]] * 9 and not card["groups"]


def test_a_priors_file_goes_by_its_own_name_and_the_shipped_ones_by_theirs(town, tmp_path):
    for name in ("mine", "routine"):
        mt.Priors.load("pandemic").save(tmp_path / f"{name}.csv")
    choices = offered(town, priors=[tmp_path / "mine.csv", str(tmp_path / "routine.csv")])
    assert list(choices.priors) == ["mine", "routine (2)", "routine", "pandemic"]
    assert stepped(choices).priors.name == "pandemic"
    assert stepped(choices, priors="routine").priors.name == "routine"


def test_an_option_that_no_model_takes_is_refused(town):
    with pytest.raises(TimaError, match="No model on the page takes llm"):
        offered(town, llm="stub")


def test_a_scenario_file_is_chosen_first_and_none_is_the_plain_model(town, tmp_path):
    (tmp_path / "no-food.toml").write_text('closed = ["food"]\n')
    choices = offered(town, scenarios=[tmp_path / "no-food.toml"])
    assert list(choices.scenarios)[:2] == ["no-food", "none"] and "pandemic" in choices.scenarios
    for label in ("TIMA", "EPR"):
        closed, plain = stepped(choices, model=label), stepped(choices, model=label, scenario="none")
        assert "food" in set(plain.visits.category) - set(closed.visits.category)
        assert plain.what_if is None and closed.scenario is None
    assert stepped(offered(town)).what_if is None
    assert stepped(offered(town), scenario="pandemic").what_if.name == "pandemic"
