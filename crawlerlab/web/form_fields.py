"""What a form's controls send once they are filled in."""

import re
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from crawlerlab.web.form_values import suitable_value

_TOKEN_NAME = re.compile(
    r"[cx]srf|token|nonce|sectok|sess|(?<![a-z])sid|secret|signature|viewstate|verif|stamp|form_?key",
    re.IGNORECASE,
)
_RANDOM_LOOKING = re.compile(r"\d{8}|(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{8}|[a-z]{24}", re.IGNORECASE)
_PLAIN_WORD = re.compile(r"(?![a-f]{6})[a-z][a-z_-]{0,19}")


class Field(NamedTuple):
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


def fill(controls: list[tuple[int, LexborNode]], seed: int) -> Iterator[Field]:
    """What the page has filled in stays, and the rest gets a seeded value."""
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
                yield Field(name, value if "value" in attributes else "on", control=position)
        elif kind == "select":
            yield from (Field(name, v, control=position) for v in _options(node, f"{seed} {name}"))
        elif kind == "file":
            yield Field(name, "", is_file=True)
        elif kind == "hidden" or value or "readonly" in attributes:
            plain = (
                kind == "hidden" and _PLAIN_WORD.fullmatch(value) and not _TOKEN_NAME.search(name)
            )
            value = "" if kind == "password" else re.sub(r"\r?\n|\r", "\r\n", value)
            yield Field(name, value, withheld=not plain)
        else:
            yield Field(name, suitable_value(kind, attributes, seed), False, position, True)


def _options(select: LexborNode, seed: str) -> list[str]:
    """The selected values, or a seeded one where that would be none or an empty prompt."""
    values, selected = [], []
    for option in select.css("option:not([disabled])"):
        attributes = option.attributes
        value = attributes["value"] if "value" in attributes else " ".join(option.text().split())
        values += [value] if value else []
        selected += [value] if value and "selected" in attributes else []
    if selected:
        return selected if "multiple" in select.attributes else selected[-1:]
    return [Random(seed).choice(values)] if values else []


def button_fields(button: LexborNode) -> list[Field]:
    name = button.attributes.get("name") or ""
    if kind_of(button) == "image":
        return [Field(f"{name}.{axis}".lstrip("."), "1") for axis in "xy"]
    return [Field(name, button.attributes.get("value") or "")]


def is_token(field: Field) -> bool:
    return bool(_TOKEN_NAME.search(field.name) or _RANDOM_LOOKING.search(field.value[:200]))
