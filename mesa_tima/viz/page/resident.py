"""The card of the resident who is being followed."""

import random
from typing import Any

import pandas as pd
import solara

from mesa_tima.simulation.day_model import DayModel
from mesa_tima.simulation.model import CityModel
from mesa_tima.simulation.step_model import MobilityModel
from mesa_tima.viz.page.colours import ACTIVITY_COLOURS
from mesa_tima.viz.page.components import row_of
from mesa_tima.viz.page.player import use_still_model
from mesa_tima.viz.page.settings import Field
from mesa_tima.vocabulary import ACTIONS, PERSONA, STAY_INTENTS

_PARAMETER_GROUPS = {
    "interest": "Interest",
    "explore": "Chance of exploring, by places known",
    "income": "Affinity for zones, by income",
    "race": "Affinity for zones, by largest group",
}
_STOPS_LISTED = 50


@solara.component_vue("resident.vue")
def _Profile(profile: Any) -> None: ...


def profile(model: CityModel, row: int) -> dict[str, Any]:
    """Collect what the card shows of the resident in a row of `model.population`, making no agents."""
    resident = model.population.iloc[row]
    return {
        "home": f"Stands for {resident['weight']:,.1f} people of zone {resident['home_zone']}",
        "persona": list(_attributes(model, resident).items()),
        "groups": [[title, list(values.items())] for title, values in _parameters(model, row).items()],
        "stops": _latest_stays(model, row) if isinstance(model, DayModel) else _latest_stops(model, row),
    }


def _attributes(model: CityModel, resident: pd.Series) -> dict[str, str]:
    shown = {name: "unknown" if pd.isna(resident[name]) else resident[name] for name in PERSONA}
    if "age_years" in resident:
        shown["age"] = f"{resident['age_years']:.0f} years"
    if "household" in resident:
        n_members = (model.population["household"] == resident["household"]).sum()
        shown["household"] = (
            f"{resident['household']} ({n_members} {'people' if n_members > 1 else 'person'})"
        )
    for name in ("school", "workplace"):
        if name in resident:
            shown[name] = "none" if pd.isna(resident[name]) else str(resident[name])
    return shown


def _parameters(model: CityModel, row: int) -> dict[str, dict[str, str]]:
    """Group a resident's parameters under headings. A model with only `choose_places` has none."""
    if isinstance(model, MobilityModel) and type(model).behaviour is MobilityModel.behaviour:
        return {}
    crowd = model.movement
    groups: dict[str, dict[str, str]] = {}
    for name, value in crowd.behaviour.parameters.iloc[crowd.state.behaviour[row]].items():
        prefix, _, rest = name.partition("_")
        label = rest if prefix in _PARAMETER_GROUPS else name.replace("_", " ")
        text = f"{value:.2f}" if pd.api.types.is_number(value) else str(value)
        groups.setdefault(_PARAMETER_GROUPS.get(prefix, "Parameters"), {})[label] = text
    return groups


def _point_name(model: CityModel, point: int) -> str:
    pois = model.city.pois
    if point < len(pois):
        return pois["name"].iloc[point] or pois["poi_id"].iloc[point]
    return f"In zone {model.movement.points['zone'].iloc[point]}"


def _latest_stays(model: DayModel, row: int) -> list[dict[str, Any]]:
    listed = []
    for point, start, end, code in model.diary.stays_of(row)[::-1][:_STOPS_LISTED].tolist():
        intent, began = STAY_INTENTS[code], model.start + pd.Timedelta(minutes=start)
        length = f"{(end - start) // 60} h {(end - start) % 60:02} min"
        name, detail = "Home", length
        if intent != "home":
            name, detail = _point_name(model, point), f"{intent}, {length}"
        listed.append(
            {"step": f"{began:%a %H:%M}", "name": name, "colour": ACTIVITY_COLOURS[intent], "detail": detail}
        )
    return listed


def _latest_stops(model: CityModel, row: int) -> list[dict[str, Any]]:
    state, places = model.movement.state, model.movement.stops(row)
    categories, listed = model.city.pois["category"].array, []
    for step, place in list(enumerate(places.tolist(), 1))[::-1][:_STOPS_LISTED]:
        name, intent, detail = "Home", "home", f"{state.distance_km[step, row]:.1f} km"
        if place >= 0:
            name, intent = _point_name(model, place), categories[place]
            detail = f"{intent}, {ACTIONS[state.action[step, row] - 1]}, {detail}"
        listed.append({"step": step, "name": name, "colour": ACTIVITY_COLOURS[intent], "detail": detail})
    return listed


@solara.component
def _Chooser(model: CityModel, followed: solara.Reactive[int | None]) -> None:
    def follow(text: str) -> None:
        followed.set(int(text) if text.strip().isdecimal() else None)

    def follow_anyone() -> None:
        followed.set(int(random.choice(model.population["resident"].to_numpy())))

    with solara.Div(classes=["tima-choose"]):
        text = "" if followed.value is None else str(followed.value)
        Field(label="Follow resident", text=text, event_commit=follow, clearable=True)
        solara.Button("Anyone", follow_anyone, outlined=True, small=True)


@solara.component
def ResidentCard(model: CityModel, followed: solara.Reactive[int | None]) -> None:
    """Show who a resident is and where they have been, with a field and a button to choose one.

    Args:
        model: A step model or a day model.
        followed: Holds the resident's id, or None. Give `CityMap` the same one.
    """
    ids, row = model.population["resident"].to_numpy(), row_of(model, followed.value)
    with use_still_model(), solara.Div(classes=["tima-resident"]):
        _Chooser(model, followed)
        if row is not None:
            _Profile(profile=profile(model, row))
        elif followed.value is None:
            solara.Text("Click a dot, or type a resident's number.", classes=["tima-note"])
        else:
            solara.Text(f"There is no resident {followed.value}. Ids run from {ids.min()} to {ids.max()}.")
