"""Invents seeded values that suit a control's type, name, limits, pattern and label."""

import math
import re
from collections.abc import Mapping
from random import Random

from crawlerlab.web.labels import dictated_value, stated_limits
from crawlerlab.web.patterns import text_matching

Attributes = Mapping[str, str | None]

_WORDS = "alder birch cedar fern harbour juniper lantern meadow orchard pebble river willow".split()

# What a text field's name says that it holds. The first match wins.
_HINTS = {
    "email": re.compile(r"e-?mail|(?<![a-z])mail(?![a-z])|\w@\w+\.\w"),
    "url": re.compile(r"(?<![a-z])(url|website|homepage)(?![a-z])"),
    "tel": re.compile(r"phone|mobile|(?<![a-z])(tel|fax)(?![a-z])"),
    "postcode": re.compile(r"post(al)?.?code|(?<![a-z])zip"),
    "date": re.compile(r"(?<![a-z])(date|birthday|dob)(?![a-z])"),
    "year": re.compile(r"(?<![a-z])year(?![a-z])"),
    "number": re.compile(
        r"(?<![a-z])(age|amount|count|number|numeric|price|qty|quantity)(?![a-z])"
    ),
}
_LONGEST_TEXT = 2_000


def suitable_value(
    kind: str, attributes: Attributes, seed: int, label: str = "", attempt: int = 0
) -> str:
    """Invent a value for an input type or `textarea`. Like fields get like values.

    Attributes win over the label. A later attempt gets other values, and longer ones.
    """
    attributes = {**stated_limits(label), **attributes}
    is_free = kind in {"text", "search", "textarea", "password"} and not attributes.get("pattern")
    if is_free and (dictated := dictated_value(label, Random(f"{seed} {attempt}"))):
        return dictated
    if kind == "text":
        names = (attributes.get(name) or "" for name in ("name", "autocomplete", "inputmode"))
        kind = _hinted(" ".join(names)) or (is_free and _hinted(label)) or kind
        kind = "number" if kind == "text" and is_free and {"min", "max"} <= {*attributes} else kind
    random = Random(f"{seed} {kind}{' again' * attempt}")
    shortest = min(int(_read_number(attributes, "minlength", 0)), _LONGEST_TEXT)
    if kind in {"number", "range"}:
        return _number(attributes, random)
    if moment := _moment(kind, random):
        return min(max(moment, attributes.get("min") or moment), attributes.get("max") or "~")
    if patterned := text_matching(attributes.get("pattern") or "", random, shortest):
        return patterned
    word, digits = random.choice(_WORDS), random.randrange(10_000)
    word += random.choice(_WORDS) if attempt else ""
    text = {
        "email": f"{word}@example.com",
        "url": f"https://example.com/{word}",
        "tel": f"20255501{digits % 100:02}",  # a range that is kept for fiction
        "postcode": f"1{digits:04}",
        "year": str(2000 + digits % 25),
        "color": f"#{random.randrange(1 << 24):06x}",
        "password": f"{word.title()}-{digits:04}-pass!",
        "textarea": " ".join(random.sample(_WORDS, 12 if attempt else 6)),
    }.get(kind, word)
    longest = int(_read_number(attributes, "maxlength", -1))
    text = text.ljust(shortest, "x") if kind == "url" else text.rjust(shortest, "x")
    return text[:longest] if longest >= 0 else text


def _hinted(words: str) -> str | None:
    return next((kind for kind, says in _HINTS.items() if says.search(words.lower())), None)


def _read_number(attributes: Attributes, name: str, default: float) -> float:
    try:
        number = float(attributes.get(name) or "")
    except ValueError:
        return default
    return number if abs(number) < 1e15 else default


def _number(attributes: Attributes, random: Random) -> str:
    step = _read_number(attributes, "step", 1)
    step = step if step > 1e-9 else 1
    highest = _read_number(attributes, "max", math.inf)
    lowest = _read_number(attributes, "min", step * math.floor(min(1, highest / step)))
    steps = int(max(0, min(8, (highest - lowest) / step)))
    return f"{lowest + step * random.randint(0, steps):.12g}"


def _moment(kind: str, random: Random) -> str | None:
    date = f"2024-{random.randint(1, 12):02}-{random.randint(1, 28):02}"
    time = f"{random.randint(9, 16):02}:00"
    week = f"2024-W{random.randint(1, 52):02}"
    forms = {"date": date, "month": date[:7], "week": week, "time": time}
    return f"{date}T{time}" if kind == "datetime-local" else forms.get(kind)
