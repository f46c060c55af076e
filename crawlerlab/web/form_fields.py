"""Fills in a form's controls, with the page's own values or with seeded ones that suit them."""

import re
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from crawlerlab.web.form_values import suitable_value
from crawlerlab.web.labels import Labels, is_beside, words_of
from crawlerlab.web.uploads import Upload, upload_for

LAST_ATTEMPT = 2

DESTROYS = re.compile(r"delet|remov|drop|destroy|deactivat|truncat|uninstall|trash", re.IGNORECASE)
"""Matches the label of a control that takes something away."""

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
    upload: Upload | None = None


class Attempt(NamedTuple):
    """Says how to fill in a form that was refused before.

    The first retry has new values and ticks the checkboxes. The last leaves out what it can.
    """

    number: int = 0
    ours: frozenset[str] = frozenset()
    """The fields that we filled in before. What the page has in them now is only our echo."""
    messages: Sequence[LexborNode] = ()
    """What the refusal said."""

    def advice(self, control: LexborNode, label: str) -> str:
        """Return the messages that stand beside a control, or that name it."""
        names = re.findall(r"[^\W\d_]{3,}", f"{control.attributes.get('name') or ''} {label[:20]}")
        named = re.compile(rf"\b(?:{'|'.join(names[:2]) or '$^'})\b", re.IGNORECASE)
        own = (m for m in self.messages if is_beside(m, control) or named.search(words_of(m)))
        return " ".join(map(words_of, own))


def kind_of(node: LexborNode) -> str:
    kind = (node.attributes.get("type") or "").strip().lower()
    if node.tag == "button":
        return kind if kind in {"button", "reset"} else "submit"
    return kind or "text" if node.tag == "input" else node.tag or ""


def fill(
    controls: list[tuple[int, LexborNode]], seed: int, labels: Labels, attempt: Attempt
) -> Iterator[FilledField]:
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
    is_first_text = True
    for position, node in controls:
        kind, attributes = kind_of(node), node.attributes
        name = attributes.get("name") or ""
        value = (node.text() if kind == "textarea" else attributes.get("value")) or ""
        if kind in {"submit", "image", "button", "reset"}:
            continue
        if kind in {"checkbox", "radio"}:
            agrees = attempt.number == 1 and not DESTROYS.search(f"{name} {labels.of(node)}")
            wanted = agrees or {"checked", "required"} & {*attributes}
            if position in ticked or (kind == "checkbox" and wanted):
                yield FilledField(name, value if "value" in attributes else "on", control=position)
        elif kind == "select":
            yield from (
                FilledField(name, v, control=position) for v in _options(node, f"{seed} {name}")
            )
        elif kind == "file":
            yield FilledField(name, "", control=position, upload=_upload(node, labels, attempt))
        elif kind == "hidden" or (value and name not in attempt.ours) or "readonly" in attributes:
            plain = (
                kind == "hidden" and _PLAIN_WORD.fullmatch(value) and not _TOKEN_NAME.search(name)
            )
            value = "" if kind == "password" else re.sub(r"\r?\n|\r", "\r\n", value)
            yield FilledField(name, value, withheld=not plain)
        else:
            label = labels.of(node)
            label = f"{attempt.advice(node, label)} {label}" if attempt.messages else label
            needed = is_first_text or kind in {"textarea", "password"} or "required" in attributes
            value = suitable_value(kind, attributes, seed, label, attempt.number)
            value = value if needed or attempt.number < LAST_ATTEMPT else ""
            yield FilledField(name, value, control=position, invented=True)
            is_first_text = False


def _upload(control: LexborNode, labels: Labels, attempt: Attempt) -> Upload:
    """Choose a file. Where the page names no type, each attempt tries another."""
    hints = f"{control.attributes.get('name')} {labels.of(control)}"
    fallback = ("png", "txt", "pdf")[attempt.number]
    return upload_for(control.attributes.get("accept") or "", f"{hints} {fallback}")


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
