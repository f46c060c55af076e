"""Reads the watched part of an HTML page."""

from selectolax.lexbor import LexborNode

from crawlerlab.watch.content.selectors import Selector
from crawlerlab.watch.content.tree import build_tree
from crawlerlab.watch.content.view import UnusableError, View, relevant_lines, tidy
from crawlerlab.watch.content.visible import visible_lines
from crawlerlab.watch.content.xpath import select_xpath
from crawlerlab.watch.options import Watch


def read_html(root: LexborNode, watch: Watch) -> View:
    """The view, with its lines still unfiltered. Removed elements leave the tree for good."""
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
        return select_xpath(root, selector.expression)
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
