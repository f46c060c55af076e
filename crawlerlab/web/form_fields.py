"""Fills in a form's controls, with the page's own values or with seeded ones that suit them."""

import math
import re
from collections.abc import Iterator, Mapping
from random import Random
from typing import NamedTuple

from selectolax.lexbor import LexborNode

Attributes = Mapping[str, str | None]

_WORDS = "alder birch cedar fern harbour juniper lantern meadow orchard pebble river willow".split()

# What a text field's name says that it holds. The first match wins.
_HINTS = {
    "email": re.compile(r"e-?mail|(?<![a-z])mail(?![a-z])"),
    "url": re.compile(r"(?<![a-z])(url|website|homepage)(?![a-z])"),
    "tel": re.compile(r"phone|mobile|(?<![a-z])(tel|fax)(?![a-z])"),
    "postcode": re.compile(r"post(al)?.?code|(?<![a-z])zip"),
    "date": re.compile(r"(?<![a-z])(date|birthday|dob)(?![a-z])"),
    "year": re.compile(r"(?<![a-z])year(?![a-z])"),
    "number": re.compile(
        r"(?<![a-z])(age|amount|count|number|numeric|price|qty|quantity)(?![a-z])"
    ),
}
_ATOM = re.compile(
    r"(\[(?:\\.|[^\]\\])+\]|\\.|[^][(){}|?*+^$\\])(?:\{(\d{1,3})(?:,\d*)?\}|([?*+]))?"
)
_ALPHABET = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.@/:+#() "
_LONGEST_TEXT = 2_000


def suitable_value(kind: str, attributes: Attributes, seed: int) -> str:
    """Invent a value for an input type or `textarea`. Like fields get like values."""
    if kind == "text":
        hint = " ".join(
            attributes.get(name) or "" for name in ("name", "autocomplete", "inputmode")
        )
        kind = next((found for found, says in _HINTS.items() if says.search(hint.lower())), kind)
    random = Random(f"{seed} {kind}")
    if kind in {"number", "range"}:
        return _number(attributes, random)
    if moment := _moment(kind, random):
        return min(max(moment, attributes.get("min") or moment), attributes.get("max") or "~")
    if patterned := _matching(attributes.get("pattern") or "", random):
        return patterned
    word, digits = random.choice(_WORDS), random.randrange(10_000)
    text = {
        "email": f"{word}@example.com",
        "url": f"https://example.com/{word}",
        "tel": f"20255501{digits % 100:02}",  # a range that is kept for fiction
        "postcode": f"1{digits:04}",
        "year": str(2000 + digits % 25),
        "color": f"#{random.randrange(1 << 24):06x}",
        "password": f"{word.title()}-{digits:04}-pass!",
        "textarea": " ".join(random.sample(_WORDS, 6)),
    }.get(kind, word)
    shortest = min(int(_read_number(attributes, "minlength", 0)), _LONGEST_TEXT)
    longest = int(_read_number(attributes, "maxlength", -1))
    text = text.ljust(shortest, "x") if kind == "url" else text.rjust(shortest, "x")
    return text[:longest] if longest >= 0 else text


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


def _matching(pattern: str, random: Random) -> str | None:
    """Make a text that fits a pattern without groups, never running the page's whole pattern."""
    pattern = pattern.partition("|")[0].removeprefix("^").removesuffix("$")
    text, position = "", 0
    while position < len(pattern) < 200 and (atom := _ATOM.match(pattern, position)):
        if "[" in atom[1][1:] or re.search(r"--|&&|~~|\|\|", atom[1]):
            return None  # Python warns of such sets
        try:
            letters = re.findall(atom[1], _ALPHABET)
        except re.error:
            return None
        count = int(atom[2]) if atom[2] else 5 if atom[3] in {"+", "*"} else 1
        text += "".join(random.choices(letters[:62], k=count)) if letters else ""
        position = atom.end()
    return text if position == len(pattern) else None


_TOKEN_NAME = re.compile(
    r"[cx]srf|token|nonce|sectok|sess|(?<![a-z])sid|secret|signature|viewstate|verif|stamp|form_?key",
    re.IGNORECASE,
)
_RANDOM_LOOKING = re.compile(r"\d{8}|(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{8}|[a-z]{24}", re.IGNORECASE)
_PLAIN_WORD = re.compile(r"(?![a-f]{6})[a-z][a-z_-]{0,19}")


class FilledField(NamedTuple):
    """A name and a value that a form sends."""

    name: str
    value: str
    withheld: bool = False
    """Whether the value stays out of the link."""
    control: int | None = None
    """Which of the document's controls gets this value, if we chose it."""
    invented: bool = False
    is_file: bool = False


def kind_of(node: LexborNode) -> str:
    kind = (node.attributes.get("type") or "").strip().lower()
    if node.tag == "button":
        return kind if kind in {"button", "reset"} else "submit"
    return kind or "text" if node.tag == "input" else node.tag or ""


def fill(controls: list[tuple[int, LexborNode]], seed: int) -> Iterator[FilledField]:
    """Yield the fields that controls send. Those that the page left empty get a seeded value."""
    radios: dict[str, list[tuple[int, LexborNode]]] = {}
    for position, node in controls:
        if kind_of(node) == "radio":
            radios.setdefault(node.attributes.get("name") or "", []).append((position, node))
    ticked = {
        next(
            (position for position, node in group if "checked" in node.attributes),
            Random(f"{seed} {name}").choice(group)[0],
        )
        for name, group in radios.items()
    }
    for position, node in controls:
        kind, attributes = kind_of(node), node.attributes
        name = attributes.get("name") or ""
        value = (node.text() if kind == "textarea" else attributes.get("value")) or ""
        if kind in {"submit", "image", "button", "reset"}:
            continue
        if kind in {"checkbox", "radio"}:
            if position in ticked or (
                kind == "checkbox" and {"checked", "required"} & {*attributes}
            ):
                yield FilledField(name, value if "value" in attributes else "on", control=position)
        elif kind == "select":
            yield from (
                FilledField(name, v, control=position) for v in _options(node, f"{seed} {name}")
            )
        elif kind == "file":
            yield FilledField(name, "", is_file=True)
        elif kind == "hidden" or value or "readonly" in attributes:
            plain = (
                kind == "hidden" and _PLAIN_WORD.fullmatch(value) and not _TOKEN_NAME.search(name)
            )
            value = "" if kind == "password" else re.sub(r"\r?\n|\r", "\r\n", value)
            yield FilledField(name, value, withheld=not plain)
        else:
            yield FilledField(name, suitable_value(kind, attributes, seed), False, position, True)


def _options(select: LexborNode, seed: str) -> list[str]:
    """Return the selected values, or a seeded one in place of none or an empty prompt."""
    values, selected = [], []
    for option in select.css("option:not([disabled])"):
        attributes = option.attributes
        value = attributes["value"] if "value" in attributes else " ".join(option.text().split())
        values += [value] if value else []
        selected += [value] if value and "selected" in attributes else []
    if selected:
        return selected if "multiple" in select.attributes else selected[-1:]
    return [Random(seed).choice(values)] if values else []


def button_fields(button: LexborNode) -> list[FilledField]:
    name = button.attributes.get("name") or ""
    if kind_of(button) == "image":
        return [FilledField(f"{name}.{axis}".lstrip("."), "1") for axis in "xy"]
    return [FilledField(name, button.attributes.get("value") or "")]


def is_token(field: FilledField) -> bool:
    return bool(_TOKEN_NAME.search(field.name) or _RANDOM_LOOKING.search(field.value[:200]))
