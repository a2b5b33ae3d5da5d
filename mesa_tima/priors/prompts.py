"""What a model is asked about a persona, and the shape of its reply."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from pydantic import Field, create_model

from mesa_tima.llm import Reply
from mesa_tima.priors.situation import Situation
from mesa_tima.vocabulary import CATEGORIES, LEVELS, NOT_EMPLOYED, PERSONA, RACES

# Saved priors record this. Raise it with any change to the texts or the schema below.
PROMPT_VERSION = 1

PLACES = {
    "retail": "shops, supermarkets and stations",
    "other": "offices, banks, salons, places of worship and other services",
    "education": "schools and colleges",
    "health": "doctors, hospitals and care services",
    "arts": "parks, gyms, museums and theatres",
    "food": "restaurants, cafés, bars and hotels",
}

# Three ways to put the same question, to test how much wording matters: the opening, then the persona.
WORDINGS = {
    "observer": (
        "You estimate how one city resident gets around during a week.",
        "The resident is {race} and {sex}, aged {age}, and {job}. Their neighbourhood has {income} "
        "incomes and a {education} share of graduates. {home}",
    ),
    "resident": (
        "Play the city resident described to you, and say truthfully how you get around during a week.",
        "You are {race}, {sex} and {age} years old: someone who {job}. Where you live, incomes are "
        "{income} and the share of graduates is {education}. {home}",
    ),
    "survey": (
        "Fill in a one-week travel survey with the most likely answers of the respondent on file.",
        "Age: {age}\nSex: {sex}\nRace: {race}\nWork: {job}\nLocal incomes: {income}\n"
        "Local share of graduates: {education}\n{home}",
    ),
}

TASK = """\
Reply in JSON. Every number is a whole number.
reason: one short sentence on what most shapes this person's outings.
interest: from 0 (never goes) to 100 (goes whenever possible), the pull of each kind of place. Judge by \
age, work and means, and not by what happens to be near home.
{places}
income: the pull of neighbourhoods with high, medium and low incomes, from 50 (avoids them) through 100 \
(indifferent) to 150 (seeks them out).
race: the same, for neighbourhoods whose residents are mostly white, mostly black, or mostly of other races. \
Describe what people do, not what they ought to do.
explore: six percentages. Each is the chance that the next outing is to a place not yet visited this week, \
once 0, 5, 10, 15, 20 and 25 different places have been visited. It usually falls as a routine forms."""

STAY_LOCAL = """
stay_local: how strongly distance puts this person off now, from 25 to 300. 100 is as in an ordinary week, \
200 keeps to the nearest streets, and 50 readily crosses the city."""

# Ollama enforces the bounds of integers but not of decimals, so all values are asked in hundredths.
Percent = Annotated[int, Field(ge=0, le=100)]
Pull = Annotated[int, Field(ge=50, le=150)]


def _group(name: str, keys: Sequence[str], kind: Any) -> Any:
    members: dict[str, Any] = dict.fromkeys(keys, (kind, ...))
    return create_model(name, __base__=Reply, **members)


Interest: Any = _group("Interest", CATEGORIES, Percent)
Income: Any = _group("Income", LEVELS[::-1], Pull)
Race: Any = _group("Race", RACES, Pull)


class RoutineReply(Reply):
    """Holds a model's answer for one persona in an ordinary week, in hundredths."""

    # The reason comes first so that the numbers can follow from it. A long one is no fault.
    reason: str = Field(json_schema_extra={"maxLength": 200})
    interest: Interest
    income: Income
    race: Race
    explore: Annotated[list[Percent], Field(min_length=6, max_length=6)]

    def parameters(self) -> list[float]:
        """List the values as fractions, in the order of `PARAMETERS`."""
        groups = [value for group in (self.interest, self.income, self.race) for _, value in group]
        return [value / 100 for value in (*groups, *self.explore, getattr(self, "stay_local", 100))]


class ScenarioReply(RoutineReply):
    """Holds a model's answer for one persona in a situation, with how much distance deters them."""

    stay_local: Annotated[int, Field(ge=25, le=300)]


def instructions(scenario: Situation | None, wording: str) -> str:
    """Write the part of the prompt that all personas share, in one of the `WORDINGS`."""
    hints = scenario.hints if scenario else {}
    places = "\n".join(
        f"- {category}: {examples}. {hints.get(category, '')}".rstrip()
        for category, examples in PLACES.items()
    )
    opening, task = WORDINGS[wording][0], TASK.format(places=places)
    if scenario is None:
        return f"{opening} It is an ordinary week.\n\n{task}"
    closures = f" Closed to everyone: {', '.join(scenario.closed)}." if scenario.closed else ""
    return f"{opening} This is the situation:\n\n{scenario.situation}{closures}\n\n{task}{STAY_LOCAL}"


def describe(persona: Sequence[str], home_mix: Iterable[float], wording: str) -> str:
    """Put a persona into words, with each category's share of the places in its home zone (Eq. 6)."""
    values = dict(zip(PERSONA, persona, strict=True))
    job = "has no job" if values["industry"] == NOT_EMPLOYED else f"works in {values['industry']}"
    if values["race"] == "other":
        values["race"] = "neither white nor black"
    shares = (f"{share:.0%} {name}" for name, share in zip(CATEGORIES, home_mix, strict=True) if share)
    return WORDINGS[wording][1].format(**values, job=job, home=f"Places near home: {', '.join(shares)}.")
