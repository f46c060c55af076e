"""Reads the watched part of an HTML page as the text that a reader sees, one block to a line."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawlerlab.watch.content import UnusableError
from crawlerlab.watch.content.selectors import Selector, failing_the_check
from crawlerlab.watch.content.view import View, build_tree, relevant_lines, tidy
from crawlerlab.watch.options import Watch
from crawlerlab.web.xpath import XPathTree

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
_TEXT_ATTRIBUTES = {
    "meta": ("content",),
    "img": ("alt", "src"),
    "iframe": ("src",),
    "link": ("href",),
}
_HIDING_STYLE = re.compile(r"(?:^|;)\s*(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.I)
_BREAK = "\0"  # The HTML parser leaves no NUL in text.


def visible_lines(root: LexborNode) -> list[str]:
    """Return an element's visible text. The root counts even if hidden, since it was asked for."""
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
            if tag == "template" and "shadowrootmode" in attributes:  # a browser shows its content
                shadow = LexborHTMLParser((node.html or "").replace("<template", "<div", 1))
                yield from _pieces(shadow.body) if shadow.body else ()
                continue
            if node is not root and (tag in _UNSEEN or _is_hidden(tag, attributes)):
                continue
            edge = _BREAK if tag in _BLOCKS else " " if tag in _SET_APART else ""
            yield edge
            if tag == "input" and (node is root or attributes.get("type") in ("submit", "button")):
                yield attributes.get("value") or ""
            elif node is root:
                names = _TEXT_ATTRIBUTES.get(tag or "", ())
                yield " ".join(attributes.get(name) or "" for name in names)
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


def read_html(root: LexborNode, watch: Watch) -> View:
    """Return a page's view, with its lines still unfiltered. `remove` changes the given tree."""
    for selector in watch.remove:
        for unwanted in _outermost(_find(root, selector)):
            if not isinstance(unwanted, str) and unwanted.mem_id != root.mem_id:
                unwanted.decompose(recursive=False)
    parts = _outermost([part for selector in watch.select for part in _find(root, selector)])
    if watch.select and not parts:
        raise UnusableError(f"nothing matches {watch.selection}")
    view = View([])
    for part in parts or [root]:
        view.lines += filter(None, [tidy(part)]) if isinstance(part, str) else visible_lines(part)
    # An empty part of a page says something, such as "no offers". An empty page does not.
    text_only = not (watch.needs_tree or watch.needs_screenshot)
    if text_only and not view.lines and not visible_lines(root):
        raise UnusableError("the page has no visible text; if scripts write it, set render = true")
    elements = [part for part in parts or [root] if not isinstance(part, str)]
    if watch.score in ("johnson", "proportional"):
        for element in elements:
            for heading in element.css("h1, h2, h3, h4, h5, h6"):
                view.headings += relevant_lines(visible_lines(heading), watch)
            view.links += [link.attributes["href"] or "" for link in element.css("a[href]")]
    if watch.needs_tree and elements:
        view.tree = build_tree(elements, watch)
    return view


def _find(root: LexborNode, selector: Selector) -> list[LexborNode | str]:
    if selector.language == "xpath":
        with failing_the_check():
            return XPathTree(root).select(selector.expression)
    return list(root.css(selector.expression))


def _outermost(parts: list[LexborNode | str]) -> list[LexborNode | str]:
    """Drop an element that repeats another or lies inside it, or its text would count twice."""
    matched = {part.mem_id for part in parts if not isinstance(part, str)}
    taken = set()
    kept = []
    for part in parts:
        if not isinstance(part, str):
            ancestor = part.parent
            while ancestor is not None and ancestor.mem_id not in matched:
                ancestor = ancestor.parent
            if ancestor is not None or part.mem_id in taken:
                continue
            taken.add(part.mem_id)
        kept.append(part)
    return kept
