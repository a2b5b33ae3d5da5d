"""The card of the resident who is being followed."""

import random
from typing import Any

import pandas as pd
import solara
from mesa.visualization.utils import update_counter

from mesa_tima.simulation.day_model import DayModel
from mesa_tima.simulation.step_model import MobilityModel
from mesa_tima.viz.page.colours import GREY, INTENT_COLOURS
from mesa_tima.viz.page.components import row_of
from mesa_tima.vocabulary import ACTIONS, INTENTS, PERSONA

_PARAMETER_GROUPS = {
    "interest": "Interest",
    "explore": "Chance of exploring, by places known",
    "income": "Affinity for zones, by income",
    "race": "Affinity for zones, by largest group",
}
_STOPS_LISTED = 50


@solara.component_vue("resident.vue")
def _Profile(profile: Any) -> None: ...


def profile(model: MobilityModel, row: int) -> dict[str, Any]:
    """A resident's persona, parameters and latest stops, read without making the model's agents."""
    resident = model.population.iloc[row]
    groups: dict[str, dict[str, str]] = {}
    for name, value in model.parameters_of(row).items():
        prefix, _, rest = name.partition("_")
        label = rest if prefix in _PARAMETER_GROUPS else name.replace("_", " ")
        groups.setdefault(_PARAMETER_GROUPS.get(prefix, "Parameters"), {})[label] = f"{value:.2f}"
    return {
        "home": f"Stands for {resident['weight']:,.1f} people of zone {resident['home_zone']}",
        "persona": [[name, "unknown" if pd.isna(resident[name]) else resident[name]] for name in PERSONA],
        "groups": [[title, list(values.items())] for title, values in groups.items()],
        "stops": _latest_stays(model, row) if isinstance(model, DayModel) else _latest_stops(model, row),
    }


def _latest_stays(model: DayModel, row: int) -> list[dict[str, Any]]:
    pois, listed = model.city.pois, []
    for point, start, end, code in model.diary.stays_of(row)[::-1][:_STOPS_LISTED].tolist():
        intent, began = INTENTS[code], model.start + pd.Timedelta(minutes=start)
        name = "Home" if intent == "home" else pois["name"].iloc[point] or pois["poi_id"].iloc[point]
        detail = f"{intent}, {(end - start) // 60} h {(end - start) % 60:02} min".removeprefix("home, ")
        listed.append(
            {"step": f"{began:%a %H:%M}", "name": name, "colour": INTENT_COLOURS[intent], "detail": detail}
        )
    return listed


def _latest_stops(model: MobilityModel, row: int) -> list[dict[str, Any]]:
    state, places = model.movement.state, model.movement.stops(row)
    pois = model.city.pois[["poi_id", "name", "category"]]
    latest = places[::-1][:_STOPS_LISTED]
    listed = []
    for step, place, (poi_id, name, category) in zip(
        range(len(places), 0, -1), latest, pois.take(latest.clip(0)).to_numpy(), strict=False
    ):
        action = ACTIONS[state.action[step, row] - 1]
        where = {"name": name or poi_id, "colour": INTENT_COLOURS[category]}
        what = "" if place < 0 else f"{category}, {action}, "
        listed.append(
            {"step": step, "detail": f"{what}{state.distance_km[step, row]:.1f} km"}
            | ({"name": "Home", "colour": GREY} if place < 0 else where)
        )
    return listed


@solara.component
def ResidentCard(model: MobilityModel, followed: solara.Reactive[int | None]) -> None:
    """Choose a resident by id, or at random, and see who they are and where they have been."""
    update_counter.get()
    ids, row = model.population["resident"].to_numpy(), row_of(model, followed.value)
    with solara.Column(classes=["tima-resident"], gap="0"):
        with solara.Row(classes=["tima-choose"]):
            solara.InputInt("Follow resident", followed, optional=True, clearable=True)
            solara.Button("Anyone", lambda: followed.set(int(random.choice(ids))), outlined=True, small=True)
        if row is not None:
            _Profile(profile=profile(model, row))
        elif followed.value is None:
            solara.Text(
                "Click a dot to see a resident's persona, parameters and trail.", classes=["tima-note"]
            )
        else:
            solara.Text(f"There is no resident {followed.value}. Ids run from {ids[0]} to {ids[-1]}.")
