from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from grid_town import at_blocks, grid_streets, layer, named_town

from mesa_tima.city.points import point_coordinates
from mesa_tima.errors import TimaError
from mesa_tima.experiments.training.questions import place_questions, score_recall
from mesa_tima.geometry import haversine_km


@pytest.fixture(scope="module")
def town():
    return named_town()


@pytest.fixture(scope="module")
def questions(town):
    return place_questions(town, grid_streets(), 1_000)


def test_answers_are_the_five_nearest_within_three_km(town, questions):
    latitude, longitude = point_coordinates(town)
    for asked in questions.sample(100, random_state=0).itertuples():
        km = haversine_km(
            latitude[asked.point], longitude[asked.point], town.pois.latitude, town.pois.longitude
        )
        fits = (town.pois.category == asked.category) & (km <= 3) & (town.pois.index != asked.point)
        assert asked.names == town.pois.assign(km=km)[fits].nsmallest(5, "km").name.tolist() != []


def test_sizes_forms_and_held_out_addresses(town, questions):
    learnt, test = questions[~questions.is_test], questions[questions.is_test]
    assert (len(learnt), len(test)) == (1_000, 40)
    assert not set(learnt.address) & set(test.address) and not set(learnt.point) & set(test.point)
    assert (questions.address.str.contains("corner of") == (questions.form == "corner")).all()
    assert learnt.groupby(["form", "category"]).ngroups == 12
    pd.testing.assert_frame_equal(questions, place_questions(town, grid_streets(), 1_000))
    assert not questions.equals(place_questions(town, grid_streets(), 1_000, seed=1))


def test_questions_are_asked_on_the_way_between_inhabited_zones():
    """Places line three streets. Only the two ends of the first have residents around them."""
    town = named_town(at_blocks(*((x + 0.01, y + 0.01) for y in (1, 6, 11) for x in range(12))))
    town = replace(town, zones=town.zones.assign(population=[50, 0, 50, *[0] * 7]))
    questions = place_questions(town, grid_streets(), 300)
    asked = set(questions.point[~questions.is_test])
    assert asked <= set(range(12)) and asked & {4, 5, 6, 7}


def test_scores_tell_knowledge_from_a_trick(town, questions):
    test = questions.head(400)
    right = score_recall(town, test, test.names.tolist())
    assert right["tvr"] == right["correct"] == right["answered"] == 1
    assert right["correct_by_chance"] < 0.4 and right["nearby"] > right["nearby_by_chance"] + 0.3
    same = score_recall(town, test, [[town.pois.name[0]]] * len(test))
    assert same["tvr"] == same["distinct_names"] == 1
    assert same["correct"] == pytest.approx(same["correct_by_chance"]) and same["nearby"] < 0.1
    assert np.isnan(score_recall(town, test, [[]] * len(test))["tvr"])


def test_scores_by_hand():
    town = named_town(at_blocks((1, 1), (2, 1), (9, 9), (10, 9)), categories=["food"])
    questions = pd.DataFrame({"point": [0, 2], "category": "food", "names": [["food 1"], ["food 3"]]})
    scores = score_recall(town, questions, [["FOOD 1", "food 2", "Atlantis"], ["food 1"]])
    assert scores == {
        **{"tvr": 3 / 4, "names": 4, "distinct_names": 3, "answered": 1},
        **{"nearby": 1 / 4, "nearby_by_chance": 2 / 4, "correct": 1 / 2, "correct_by_chance": 1 / 2},
    }


def test_cities_that_cannot_be_learnt(town):
    with pytest.raises(TimaError, match="0 places with a name"):
        place_questions(replace(town, pois=town.pois.assign(name="")), grid_streets())
    with pytest.raises(TimaError, match="from 1 to 1,000,000"):
        place_questions(town, grid_streets(), 10**9)
    with pytest.raises(TimaError, match="no corners"):
        place_questions(town, layer([("Only Road", [(0, 0), (5, 5)])]))
