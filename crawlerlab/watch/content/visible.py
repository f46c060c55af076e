"""The text that a reader sees, one block to a line."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborNode

from crawlerlab.watch.content.view import tidy

_UNSEEN = frozenset(
    "head script style template noscript title desc metadata datalist iframe object audio video "
    "canvas noembed noframes rp".split()
)
_BLOCKS = frozenset(
    "address article aside blockquote body br caption center dd details dialog div dl dt fieldset "
    "figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol "
    "option p pre section summary table text textarea tr ul".split()
)
_SET_APART = frozenset({"td", "th", "button", "input", "select"})
# Elements that never have text. Selecting one would else watch nothing, in silence.
_STAND_INS = {"meta": ("content",), "img": ("alt", "src"), "iframe": ("src",), "link": ("href",)}
_HIDING_STYLE = re.compile(r"(?:^|;)\s*(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.I)
_BREAK = "\0"  # The HTML parser leaves no NUL in text.


def visible_lines(root: LexborNode) -> list[str]:
    """The root itself counts even if it is hidden, since someone asked for it."""
    return [line for piece in "".join(_pieces(root)).split(_BREAK) if (line := tidy(piece))]


def _pieces(root: LexborNode) -> Iterator[str]:
    pending: list[tuple[LexborNode | str, bool]] = [(root, False)]
    while pending:
        node, preformatted = pending.pop()
        if isinstance(node, str):
            yield node
        elif node.is_text_node:
            text = node.text_content or ""
            yield text.replace("\n", _BREAK) if preformatted else text
        elif node.is_element_node:
            tag, attributes = node.tag, node.attributes
            if node is not root and (tag in _UNSEEN or _is_hidden(tag, attributes)):
                continue
            edge = _BREAK if tag in _BLOCKS else " " if tag in _SET_APART else ""
            yield edge
            if tag == "input" and (node is root or attributes.get("type") in ("submit", "button")):
                yield attributes.get("value") or ""
            elif node is root:
                yield " ".join(attributes.get(name) or "" for name in _STAND_INS.get(tag or "", ()))
            pending.append((edge, False))
            preformatted = preformatted or tag in ("pre", "textarea")
            children = list(node.iter(include_text=True))
            pending.extend((child, preformatted) for child in reversed(children))


def _is_hidden(tag: str | None, attributes: dict[str, str | None]) -> bool:
    if "hidden" in attributes and attributes["hidden"] != "until-found":
        return True
    if tag == "dialog" and "open" not in attributes:
        return True
    return "style" in attributes and bool(_HIDING_STYLE.search(attributes["style"] or ""))
