"""Finds signs in its markup that a page was cut short, for when HTTP gives none."""

import re
from collections import Counter

_TAG = re.compile(rb"<(/?[a-z][a-z\d]*)[\s/>]")
_MUST_BE_CLOSED = b"article div main nav ol script section table title ul".split()


def tags_of(markup: bytes) -> list[bytes]:
    """List the names of the tags in order and in lower case. An end tag keeps its slash."""
    return _TAG.findall(markup.lower())


def _balances(tags: list[bytes]) -> list[int]:
    counts = Counter(tags)
    return [counts[name] - counts[b"/" + name] for name in _MUST_BE_CLOSED]


def leaves_open(tags: list[bytes]) -> bool:
    """Tell whether an element lacks an end tag that not even a minifier may drop."""
    return max(_balances(tags)) > 0


def closes_earlier(tags: list[bytes]) -> bool:
    """Tell whether such an element ends among these tags that did not begin among them."""
    return min(_balances(tags)) < 0


def breaks_off(markup: bytes) -> bool:
    """Tell whether markup ends inside a tag, or inside an element that must be closed."""
    return markup.rfind(b"<") > markup.rfind(b">") or leaves_open(tags_of(markup))
