"""Looking up the kinds of place that one label of any source may stand for.

The rules are the TOML files in `categories/`. They lead to kinds, and only a kind has a category, so one kind
of place gets one category whatever its source.

The first of these columns that applies gives a place's category:

1. `category`, if it is one of the six;
2. `naics_code`, of 2 to 6 digits, by its sector as in the TIMA paper;
3. OpenStreetMap's `amenity`, `shop`, `healthcare`, `tourism`, `leisure`, `office`, `craft`,
   `public_transport`, `railway` and `aeroway`;
4. Overture's `taxonomy`, `basic_category` and `categories`; Foursquare's `fsq_category_labels` and
   `venue_category`;
5. words in English, such as "Thai restaurant", in `category`, `kind` or `fclass`.

Labels lead to a kind, and the kind gives the category. Where the first two overrule that, the place keeps its
kind. Where a source tells only the category, the kind is generic, such as `other_shop`, unless English words
in the name narrow it. A name never changes the category. A place that no rule knows counts as `other`, and
the summary lists the commonest such labels.
"""

import functools
import re
import tomllib
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from mesa_tima.city.kinds import GENERIC_KINDS, KINDS, RULES_FOLDER

NO_DESTINATION = "none"
CATEGORY_OF_KIND: dict[str, str] = {**KINDS["category"].to_dict(), NO_DESTINATION: NO_DESTINATION}

OSM_KEYS = (
    *("amenity", "shop", "healthcare", "tourism", "leisure", "office", "craft"),
    *("public_transport", "railway", "aeroway"),
)
# A bare value such as "doityourself" is looked up under these keys.
_BARE_TAG_KEYS = ("amenity", "shop", "leisure", "tourism")
# These end many labels and say least: in "child care service", the words before decide.
_VAGUE_WORDS = {"service", "office", "building", "facility", "place", "club", "venue", "studio", "station"}


class Match(NamedTuple):
    """A kind that a label may stand for. It is a guess if only some words of the label were recognised."""

    kind: str
    is_guess: bool = False


def label_key(label: str) -> str:
    """Return a label without its case, accents and punctuation, as the rules are looked up."""
    decomposed = unicodedata.normalize("NFKD", label.lower().replace("&", " and "))
    plain = re.sub("[\u0300-\u036f'’]", "", decomposed)
    return " ".join(re.findall(r"[^\W_]+|[=*>]", plain)).replace(" = ", "=")


@functools.cache
def shipped_rules() -> dict[str, str]:
    """Return the kind for every NAICS prefix, OpenStreetMap tag and English phrase that has a rule."""
    return dict(each_rule())


def each_rule() -> Iterator[tuple[str, str]]:
    """Yield the key and the kind of each shipped rule."""
    yield from ((label_key(kind), kind) for kind in KINDS.index)
    naics, words, osm = (
        tomllib.loads((RULES_FOLDER / f"{name}.toml").read_text("utf-8"))
        for name in ("naics", "words", "osm")
    )
    for prefix, rules in [("", naics), ("", words), *((f"{key}=", values) for key, values in osm.items())]:
        for kind, labels in rules.items():
            yield from ((label_key(prefix + label), kind) for label in labels.split())


def code_prefixes(label: str) -> list[str]:
    """Return the numeric code that begins a label and its prefixes, down to two digits. Empty without one."""
    code = re.match(r"\d{2,6}(?!\w)", label)
    return [code[0][:digits] for digits in range(len(code[0]), 1, -1)] if code else []


def tag_keys(key: str, values: str) -> list[str]:
    """Return the rule keys of an OpenStreetMap tag: one for each of its values, then `key=*`."""
    return [label_key(f"{key}={value}") for value in (*values.split(";"), "*")]


def path_keys(label: str) -> list[str]:
    """Return the rule keys of a worded label or a path such as "Retail > Pharmacy", most specific first."""
    steps = [label_key(step) for step in _main_label(label).split(">")][::-1]
    return [*steps[:1], *(f"{key}={steps[0]}" for key in _BARE_TAG_KEYS if len(steps) == 1), *steps[1:]]


def phrase_keys(label: str) -> list[str]:
    """Return every run of up to four words of a label, starting from its end, where English has the noun."""
    words = label_key(_main_label(label).split(">")[-1]).split()[-12:]
    phrases = [
        form
        for end in range(len(words), 0, -1)
        for start in range(max(end - 4, 0), end)
        for form in _with_singular(" ".join(words[start:end]))
    ]
    return sorted(phrases, key=lambda phrase: phrase.removesuffix("s") in _VAGUE_WORDS)


def naics_matches(label: str) -> list[Match]:
    """Return the kinds of a NAICS code: that of its longest known prefix first, and its sector's last."""
    rules = shipped_rules()
    return [Match(rules[prefix]) for prefix in code_prefixes(label) if prefix in rules]


def tag_matches(key: str, values: str) -> list[Match]:
    """Return the kinds of an OpenStreetMap tag, best first. Several values are separated by semicolons."""
    rules = shipped_rules()
    *tags, any_value = tag_keys(key, values)
    default = rules.get(any_value)
    matches = []
    for tag in tags:
        word = tag.partition("=")[2]
        if tag in rules:
            matches.append(Match(rules[tag]))
        elif default is None:
            matches += _known([word]) or _guesses(word)
        else:  # shop=fishing is a shop, whatever fishing is elsewhere
            found = word_matches(word)
            matches += [match for match in found if CATEGORY_OF_KIND[match.kind] == CATEGORY_OF_KIND[default]]
    return matches + ([Match(default)] if default else [])


def word_matches(label: str) -> list[Match]:
    """Return the kinds of a label in words, best first: as a whole, or else by its parents and its words."""
    key, _, values = label.partition("=")
    if values and key.strip().lower() in OSM_KEYS:
        return tag_matches(key, values)
    rules, keys = shipped_rules(), path_keys(label)
    own_keys = [key for key in keys if key.rpartition("=")[2] == keys[0]]
    if whole := [Match(rules[key]) for key in own_keys if key in rules and not key.isdigit()] or _known(
        own_keys
    ):
        return whole
    parents, guesses = _known(keys[1:]), _guesses(label)
    # "Services" has day care and wholesalers under it too, so there the label's own words say more.
    if parents and parents[0].kind in (GENERIC_KINDS["other"], "office", "professional_practice"):
        return [guess for guess in guesses[:1] if guess.kind not in GENERIC_KINDS.values()] + parents
    return parents + guesses


def _known(keys: list[str]) -> list[Match]:
    rules = shipped_rules()
    forms = [form for key in keys for form in _with_singular(key)]
    return [Match(rules[form]) for form in forms if form in rules and not form.isdigit()]


def _guesses(label: str) -> list[Match]:
    rules = shipped_rules()
    kinds = [rules[phrase] for phrase in phrase_keys(label) if phrase in rules and not phrase.isdigit()]
    # A word can suggest a kind, but never drop a place: a "car parking shop" is no car park.
    return [Match(kind, is_guess=True) for kind in kinds if kind != NO_DESTINATION]


def best_kind(matches: list[Match], category: str, allow_other_category: bool) -> str | None:
    """Choose the most telling of `matches` for a place of a known category.

    Args:
        matches: The candidates, best first.
        category: The place's category.
        allow_other_category: Whether a kind that is no guess may be of another category. A bakery remains one
            even though its NAICS code says retail.

    Returns:
        The kind, or None if no candidate says more than the category does.
    """
    vague = (*GENERIC_KINDS.values(), NO_DESTINATION)
    telling = [match for match in matches if match.kind not in vague]
    fitting = [match.kind for match in telling if CATEGORY_OF_KIND[match.kind] == category]
    if allow_other_category and not fitting and matches[:1] != [Match(GENERIC_KINDS[category])]:
        fitting = [match.kind for match in telling if not match.is_guess]
    return fitting[0] if fitting else None


def _with_singular(phrase: str) -> list[str]:
    if not phrase.endswith("s"):
        return [phrase]
    return [phrase, phrase[:-1], re.sub("(?<=[^i])es$", "", phrase), re.sub("ies$", "y", phrase)]


def _main_label(label: str) -> str:
    """Return the main label of a list or a record that was saved as text."""
    if hierarchy := re.search(r"hierarchy\W+\[(.*?)\]", label, re.DOTALL):
        return hierarchy[1].replace(",", ">")
    if primary := re.search(r"^\{.*?primary\W+(\w+)", label, re.DOTALL):
        return primary[1]
    return re.split(r"""['"],|['"] ['"]|, (?=[A-Z][\w ]+ > )""", label)[0]
