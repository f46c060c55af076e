"""A page's words and markup as the measures see them."""

import re
from itertools import islice

from crawlerlab.web.page import Page
from crawlerlab.web.urls import port_of

SHINGLE_WORDS = 3
MAX_WORDS = 250_000

# Thai, Japanese and Chinese put no spaces between words, so each character counts as one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[^\W{_UNSPACED}]+|[{_UNSPACED}]")


def without_own_port(text: str, page: Page) -> str:
    """Drop the page's port from the URLs in a text, so that any free port gives one result."""
    port = port_of(page.url)
    return text if port is None else re.sub(rf":{port}(?!\d)", "", text)


def shingles(page: Page) -> set[str]:
    """Each run of three words of the visible text. A shorter text is its own one shingle."""
    text = without_own_port(page.text, page).casefold()
    words = [match[0] for match in islice(_WORD.finditer(text), MAX_WORDS)]
    runs = zip(*(words[start:] for start in range(SHINGLE_WORDS)), strict=False)
    return set(map(" ".join, runs)) or {" ".join(words) or text[:MAX_WORDS]}


def markup(page: Page) -> str:
    """The serialised DOM without its scripts."""
    tree = page.tree.clone()
    tree.strip_tags(["script"])
    return without_own_port(tree.html or "", page)
