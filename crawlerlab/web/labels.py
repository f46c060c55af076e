"""The words around a form's controls, and what they say of the value that each one wants."""

import re
from collections import defaultdict
from random import Random

from selectolax.lexbor import LexborHTMLParser, LexborNode

_LONGEST = 300
_LONGEST_CAPTION = 60
_STEPS_TO_CAPTION = 4
_CAPTIONS = frozenset({"b", "br", "dt", "label", "span", "strong", "td", "th"})
_CONTROLS = "input:not([type=hidden]), select, textarea"

_QUOTED = re.compile(r"\b(?:type|enter|write)\b[^\"“'‘]{0,12}[\"“'‘]([^\"”'’]{1,40})[\"”'’]", re.I)
_EXAMPLE = re.compile(r"\b(?:e\.g\.|for example|example:|such as|like)[ ,:\"]*([^\s,;)\"]+)", re.I)
_DATE_FORMAT = re.compile(r"\b(?:dd|mm|yyyy|yy)(?:[-/.](?:dd|mm|yyyy|yy)){1,2}\b", re.I)
_DIGITS = re.compile(r"\b(\d{1,2})[ -]digit", re.I)
_LENGTH = r"\s*(?:char|letter|or more char)"
_RANGE = re.compile(rf"\b(\d{{1,6}})(?:\s*[-–]\s*| to | and )(\d{{1,6}})\b({_LENGTH})?", re.I)
_LEAST = re.compile(rf"(?:at least|min(?:imum|\.)?(?: of)?:?)\s*(\d{{1,6}})({_LENGTH})?", re.I)
_MOST = re.compile(rf"(?:at most|up to|max(?:imum|\.)?(?: of)?:?)\s*(\d{{1,6}})({_LENGTH})?", re.I)


class Labels:
    """Finds the text that describes each control of one page."""

    def __init__(self, tree: LexborHTMLParser) -> None:
        self._by_target: dict[str, list[LexborNode]] = defaultdict(list)
        for label in tree.css("label[for]"):
            self._by_target[label.attributes["for"] or ""].append(label)
        described = tree.css_first("[aria-labelledby], [aria-describedby], [aria-errormessage]")
        self._by_id = {node.id: node for node in tree.css("[id]")} if described else {}

    def of(self, control: LexborNode) -> str:
        """Join a control's labels, descriptions, title and placeholder."""
        own = control.attributes
        nodes = [*self._by_target.get(own.get("id") or " ", ())]
        for relation in ("aria-labelledby", "aria-describedby", "aria-errormessage"):
            nodes += filter(None, map(self._by_id.get, (own.get(relation) or "").split()))
        holders = [control.parent, control.parent and control.parent.parent]
        nodes += [each for each in holders if each and each.tag == "label"]
        texts = [words_of(node) for node in nodes[:4]] or [_caption(control)]
        texts += [own.get(name) or "" for name in ("aria-label", "title")]
        placeholder = (own.get("placeholder") or "").strip()
        texts.append(f"e.g. {placeholder}" if len(placeholder.split()) == 1 else placeholder)
        return " ".join(filter(None, texts))[:_LONGEST]


def _caption(control: LexborNode) -> str:
    """Return the few words just before a control that has no label, or before its table cell."""
    node: LexborNode | None = control
    for _ in range(_STEPS_TO_CAPTION):
        if node and node.prev is None and node.parent and node.parent.tag in {"dd", "td"}:
            node = node.parent
        node = node and node.prev
        if node is None or not (node.is_text_node or node.tag in _CAPTIONS):
            break
        if not node.is_text_node and (node.attributes.get("for") or node.css_first(_CONTROLS)):
            break
        if words := words_of(node):
            return words if len(words) <= _LONGEST_CAPTION else ""
    return ""


def words_of(node: LexborNode) -> str:
    return " ".join(node.text(separator=" ").split())[:_LONGEST]


def is_beside(message: LexborNode, control: LexborNode) -> bool:
    """Tell whether a message stands with one control, and with no other."""
    holder = message
    for _ in range(3):
        if controls := holder.css(_CONTROLS):
            return [each.mem_id for each in controls] == [control.mem_id]
        holder = holder.parent or holder
    return False


def dictated_value(label: str, random: Random) -> str | None:
    """Return the value that a label spells out, by a quotation, a format or an example."""
    if quoted := _QUOTED.search(label):
        return quoted[1]
    if layout := _DATE_FORMAT.search(label):
        parts = {"dd": "14", "mm": "03", "yyyy": "2024", "yy": "24"}
        return re.sub(r"[a-z]+", lambda part: parts[part[0]], layout[0].lower())
    if (example := _EXAMPLE.search(label)) and re.search(r"\d", example[1]):
        is_contact = re.search(r"@|://|\d{7}", example[1])  # it may be someone's own
        return None if is_contact else example[1].rstrip(".")
    if digits := _DIGITS.search(label):
        return "".join(random.choices("123456789", k=int(digits[1])))
    return None


def stated_limits(label: str) -> dict[str, str]:
    """Return the limits that a label states, as the attributes that could have stated them."""
    limits = {}
    if span := _RANGE.search(label):
        suffix = "length" if span[3] else ""
        limits = {f"min{suffix}": span[1], f"max{suffix}": span[2]}
    for name, says in (("min", _LEAST), ("max", _MOST)):
        if found := says.search(label):
            limits[f"{name}length" if found[2] else name] = found[1]
    return limits
