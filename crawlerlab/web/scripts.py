"""The scripts that a document carries or names, with their hashes."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from selectolax.lexbor import LexborNode
from w3lib.url import parse_data_uri

from crawlerlab.web.domains import belongs_to
from crawlerlab.web.urls import is_web, resolve

# Any other type makes a data block, such as JSON-LD or a template, which is never run.
_RUNS = re.compile(
    r"|module|(text|application)/(x-)?(java|ecma)script|text/(javascript1\.[0-5]|jscript|livescript)"
)


class Script(NamedTuple):
    url: str | None
    """The script's URL, or None if it is inline."""
    sha512: str | None
    """The hash of its source, or None if it was not fetched or the fetch failed."""
    bytes: int | None
    third_party: bool


def hash_script(url: str | None, source: bytes, *, third_party: bool = False) -> Script:
    return Script(url, hashlib.sha512(source).hexdigest(), len(source), third_party)


def is_run(attributes: Mapping[str, str | None]) -> bool:
    """Tell whether a browser runs a `<script>` with these attributes, and so fetches its source."""
    return _RUNS.fullmatch((attributes.get("type") or "").strip().lower()) is not None


def find_scripts(
    nodes: Iterable[LexborNode], base: str, encoding: str, party: str
) -> Iterator[Script]:
    """Yield inline scripts with their hashes, and external ones, not yet fetched, without."""
    for node in nodes:
        attributes = node.attributes
        if not is_run(attributes):
            continue
        if "src" not in attributes:
            if source := node.text():
                yield hash_script(None, source.encode())
        elif (src := attributes["src"]) and (url := resolve(src, base, encoding)):
            yield _external(url, party)


def _external(url: str, party: str) -> Script:
    if url.startswith("data:"):
        try:
            return hash_script(None, parse_data_uri(url).data)
        except ValueError:
            pass
    return Script(url, None, None, is_web(url) and not belongs_to(url, party))
