"""Putting the rows of a table of effects into plain words."""

import math
import textwrap
from typing import TYPE_CHECKING, Any

import pandas as pd

from mesa_tima.metrics.diversion import AT_HOME
from mesa_tima.viz.style import PURPOSE_NAMES, percent_text

if TYPE_CHECKING:
    from mesa_tima.viz.what_if import WhatIf

MEASURE_NAMES = {
    "trips": "Trips",
    "time_at_home": "Time at home",
    "distance": "Distance",
    "visits": "Visits",
    "visits_received": "Visits received",
}
_PURPOSES_IN_WORDS = {
    "work": "work",
    "school": "school",
    "retail": "shops",
    "other": "other errands",
    "education": "places of education",
    "health": "health care",
    "arts": "arts and recreation",
    "food": "eating out",
    "visit": "others' homes",
}
# Groups are said to change alike if they differ by less than this share of everyone's change, or one point.
_LEAST_GAP_SHARE = 0.05
NEGLIGIBLE_PERCENT = 0.1
_STEP_SHARE = "percent of steps"


def is_clear(effect: Any) -> Any:
    """Tell whether the interval of one effect, or of each in a table, excludes zero."""
    return (effect["change_low"] > 1e-9) | (effect["change_high"] < -1e-9)


def amount(value: float, sign: str = "") -> str:
    """Write a number to three significant figures, and at most two decimals. `sign` may be "+"."""
    digits = 2 - math.floor(math.log10(abs(value))) if value else 2
    text = f"{round(value, digits):{sign}z,.{min(max(digits, 0), 2)}f}"
    return text.replace("-", "−") if value else "0"


def change_text(effect: pd.Series) -> tuple[str, str]:
    """Write a change and its interval: in percent, or in the figure's unit if there was none before."""
    if pd.isna(effect["percent"]):
        return amount_text(effect)
    if effect["unit"] == _STEP_SHARE:  # few steps are at home, so a percent of them would read as huge
        change, interval = amount_text(effect)
        return f"{change} points", interval
    low, high = effect["percent_low"], effect["percent_high"]
    # A narrow interval needs a decimal for its ends to differ.
    change, *ends = (
        percent_text(each, 1 if high - low < 3 else None) for each in (effect["percent"], low, high)
    )
    return change, " to ".join(ends) if high - low > 1e-9 else "in every seed"


def amount_text(effect: pd.Series) -> tuple[str, str]:
    """Write a change and its interval in the figure's own unit."""
    change, low, high = (amount(effect[name], "+") for name in ("change", "change_low", "change_high"))
    return change, f"{low} to {high}"


def unit_of(effect: pd.Series) -> str:
    """Give the short unit that follows a headline figure."""
    if effect["unit"] == _STEP_SHARE:
        return "% of steps"
    return {"hours": " hours a day", "km": " km a day"}.get(effect["unit"].split()[0], " a day")


def group_name(by: str, group: str) -> str:
    """Name a group for a table or an axis."""
    if by == "purpose":
        return PURPOSE_NAMES.get(group, "Going home")
    name = f"{group} income" if by == "income" else group.replace("_", " ")
    return capitalised(name)


def capitalised(text: str) -> str:
    """Raise the first letter, and leave the others as they are."""
    return text[:1].upper() + text[1:]


def wrapped(paragraph: str) -> str:
    """Break a paragraph into lines for a terminal."""
    return textwrap.fill(paragraph, 100, break_on_hyphens=False)


def days_text(report: WhatIf) -> str:
    """Name the days that the figures are of, or nothing if they are of the whole run."""
    names, days = report.rows("day", "trips").index, list(report.frame.days)
    if len(days) == len(names):
        return ""
    if len(days) == 1:
        return f"on {names[days[0]]}"
    if days[-1] - days[0] < len(days):
        return f"from {names[days[0]]} to {names[days[-1]]}"
    return f"on the {len(days)} days on which it acts"


def city_answer(report: WhatIf) -> str:
    """Say how everyone's trips, time at home, distance and visits change."""
    effects = report.headline
    if (effects["percent"].abs() < NEGLIGIBLE_PERCENT).all():
        under = f"{NEGLIGIBLE_PERCENT}%"
        return f"Across the city, trips, time at home, distance and visits change by under {under}."
    if not is_clear(effects).any():
        _, interval = change_text(effects.loc["trips"])
        return (
            "Across the city there is no clear change in trips, time at home, distance or visits. "
            f"The change in trips is within {interval}."
        )
    subjects = {
        "trips": ("the average resident's trips", ""),
        "time_at_home": ("time at home", "s"),
        "distance": ("the distance travelled", "s"),
        "visits": ("visits away from home", ""),
    }
    sentences = []
    for measure, (subject, s) in subjects.items():
        effect = effects.loc[measure]
        before, after, unit = amount(effect["baseline"]), amount(effect["scenario"]), unit_of(effect)
        change, interval = change_text(effect)
        if not is_clear(effect):
            sentences.append(f"{subject} show{s} no clear change from {before}{unit} ({interval}).")
        elif before == after:
            sentences.append(f"{subject} barely change{s} from {before}{unit} ({interval}).")
        else:
            verb = "rise" if effect["change"] > 0 else "fall"
            if effect["unit"] == _STEP_SHARE:
                before += "%"
            else:
                change = percent_text(effect["percent"]) or change
            sentences.append(f"{subject} {verb}{s} from {before} to {after}{unit} ({change}).")
    opening = "Across the city" if report.is_local else f"With this scenario {days_text(report)}".strip()
    return " ".join([f"{opening}, {sentences[0]}", *map(capitalised, sentences[1:])])


def purpose_answer(report: WhatIf) -> str:
    """Say which purposes lose or gain the most visits."""
    effects = report.rows("purpose", "visits")
    effects = effects[is_clear(effects) & (effects["percent"].abs() >= 1)].sort_values("percent")
    sentences = []
    for verb, rows in {
        "fall": effects.query("percent < 0"),
        "rise": effects.query("percent > 0")[::-1],
    }.items():
        named = [f"{_PURPOSES_IN_WORDS[group]} ({percent_text(x)})" for group, x in rows["percent"].items()]
        if len(named) > 4:
            sentences.append(f"Visits {verb} most for {_listed(named[:3])}, and least for {named[-1]}.")
        elif named:
            sentences.append(f"Visits {verb} for {_listed(named)}.")
    return " ".join(sentences)


def group_answer(report: WhatIf) -> str:
    """Say which ages, incomes and areas change most, where they stand out."""
    sentences = []
    for by, measure in (("age", "trips"), ("income", "trips"), ("income", "time_at_home")):
        effects = report.rows(by, measure).dropna(subset="percent").sort_values("percent")
        if len(effects) < 2 or effects["unit"].iloc[0] == _STEP_SHARE:
            continue
        first, last = effects.iloc[0], effects.iloc[-1]
        least_gap = max(_LEAST_GAP_SHARE * abs(report.headline.at[measure, "percent"]), 1)
        if first["percent_high"] < last["percent_low"] and last["percent"] - first["percent"] >= least_gap:
            who, what = "those aged {}" if by == "age" else "{}-income zones", MEASURE_NAMES[measure].lower()
            ends = [f"{percent_text(row['percent'])} for {who.format(row.name)}" for row in (first, last)]
            sentences.append(f"By {by}, the change in {what} runs from {ends[0]} to {ends[1]}.")
    areas = report.rows("area", "trips")
    percents = areas.loc[is_clear(areas), "percent"].dropna()
    if percents.abs().max() > 2 * abs(report.headline.at["trips", "percent"]) + 2:
        area = percents.abs().idxmax()
        sentences.append(f"Trips change most for those who live in {area} ({percent_text(percents[area])}).")
    return " ".join(sentences)


def site_answer(report: WhatIf, site: str) -> str:
    """Say how many visit a new or closed place, when and from how near, and how many work there."""
    text = _visitors_answer(report, site)
    staff = report.rows("site and purpose", name=site).loc["work"]
    if staff["change"] < 0:
        text += f" Besides these, {amount(-staff['change'])} trips to work there stop each day."
    return text


def _visitors_answer(report: WhatIf, site: str) -> str:
    effect = report.rows("site", name=site).iloc[0]
    side = visited_side(report, site)
    if effect[side] == 0:
        return f"No simulated resident makes an outing to {site}."
    verb, sign = ("draw", 1) if side == "scenario" else ("lose", -1)
    if len(report.frame.sites[site]) == 1:
        verb += "s"
    low, high = (amount(max(end, 0)) for end in sorted(sign * effect[["change_low", "change_high"]]))
    visits = f"{amount(sign * effect['change'])} visits a day ({low} to {high}) {days_text(report)}"
    text = f"{capitalised(site)} {verb} {visits.strip()}."
    if len(hours := report.rows("site and hour", name=site)[side]):
        first, last = hours.cumsum().searchsorted([0.1 * hours.sum(), 0.9 * hours.sum()])
        text += f" Four in five arrive between {first}:00 and {last + 1}:00."
    homes = report.rows("site and distance from home", name=site)[side]
    near = homes[["under 0.5 km", "0.5 to 1 km"]].sum() / homes.sum()
    return f"{text} {near:.0%} of the visits are by people who live within 1 km."


def competitors_answer(report: WhatIf) -> str:
    """Say which places a new one takes its visits from, and where those of a closed one go."""
    places, sentences = report.other_places, []
    for sign, verb, rest in ((-1, "lose", "would have stayed at home"), (1, "gain", "stay at home")):
        rows = places[sign * places["change"] > 0]
        visits = sign * rows["change"]
        if len(rows):
            kinds = visits.groupby(rows["kind"], observed=True).sum()
            sentences.append(
                f"Other places {verb} {amount(visits.sum())} visits a day, "
                f"{kinds.max() / visits.sum():.0%} of them at {_places_of_kind(kinds.idxmax())}."
            )
        # The largest change of all may be one heavily weighted resident's.
        if len(clear := visits[is_clear(rows)]):
            most = rows.loc[clear.idxmax()]
            sentences.append(
                f"{capitalised(place_name(most))}, {most['km']:.1f} km away, {verb}s most: "
                f"{amount(clear.max())} a day{_share_of_its_visits(most)}."
            )
        at_home = sign * report.rows("elsewhere")["change"].get(AT_HOME, 0)
        if at_home > 0.01 * visits.sum():
            sentences.append(f"For {amount(at_home)} visits a day, people {rest}.")
    for _, trip in report.rows("diverted").iterrows():
        sentences.append(
            f"A trip that changes its destination averages {trip['baseline']:.1f} km without the scenario "
            f"and {trip['scenario']:.1f} km with it ({amount_text(trip)[1]} km)."
        )
    return " ".join(sentences) or "No other place gains or loses a visit."


def _share_of_its_visits(effect: pd.Series) -> str:
    return f", or {abs(effect['percent']):.0f}% of its usual visits" if abs(effect["percent"]) >= 1 else ""


def visited_side(report: WhatIf, site: str) -> str:
    """Name the column in which a site has its visitors: "scenario" for a new one, else "baseline"."""
    is_new = report.frame.sites[site]["poi_id"].isin(report.scenario.new_place_ids).all()
    return "scenario" if is_new else "baseline"


def place_name(effect: pd.Series) -> str:
    """Name the place of a row of `WhatIf.other_places`."""
    return effect["name"] or f"{effect['kind'].replace('_', ' ')} {effect.name}"


def _places_of_kind(kind: str) -> str:
    return f'places of the kind "{kind.replace("_", " ")}"'


def _listed(words: list[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last
