"""Reads the parameters in a request's body: form fields, JSON and GraphQL.

A body's *outline* is JSON that has its names and types but none of its values, so it can be stored.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import Any
from urllib.parse import unquote_plus

from crawlerlab.web.calls import FORM, MULTIPART
from crawlerlab.web.decoding import media_type
from crawlerlab.web.path_templates import kind_of_id

GRAPHQL = "application/graphql"
FILE = "(file)"
"""Stands for the content of an uploaded file."""

# Whatever is past these limits is left out of an outline.
MAX_READ_BYTES = 2**20
MAX_VALUES = 1_000
MAX_DEPTH = 8
MAX_NAME_LENGTH = 200
_MAX_GRAPHQL_LENGTH = 20_000

_BOUNDARY = re.compile(r'boundary="?([^";]+)', re.IGNORECASE)
_PART_NAME = re.compile(r'; *name="([^"]*)"(; *filename=)?', re.IGNORECASE)
_GRAPHQL = re.compile(r"\s*(?:(?:query|mutation|subscription|fragment)\b[^{]*)?\{\s*[A-Za-z_.]")
_GRAPHQL_VALUE = re.compile(r'""".*?(?:"""|\Z)|"(?:\\.|[^"\\])*"?|#[^\n]*|\b\d[\w.]*', re.DOTALL)
_GRAPHQL_ARGUMENTS = re.compile(r"\(([^()]*)\)")
_GRAPHQL_NAME = re.compile(r"\b(\w+)\s*:")


def read_body(content_type: str | None, body: str) -> Any:
    """Return a body as JSON's values, or None if it has no parameters that we can read."""
    kind = media_type(content_type)
    if kind == GRAPHQL:
        return {"query": body}
    if kind == MULTIPART:
        return _parts(content_type or "", body)
    with suppress(ValueError, RecursionError):  # scripts send JSON under any type
        if isinstance(value := json.loads(body), dict | list):
            return value
    if kind != FORM:
        return None
    pairs = (pair.partition("=") for pair in body.split("&"))
    return {unquote_plus(name): unquote_plus(value) for name, mark, value in pairs if name and mark}


def _parts(content_type: str, body: str) -> dict[str, str] | None:
    if not (boundary := _BOUNDARY.search(content_type)):
        return None
    parts = (part.partition("\r\n\r\n") for part in body.split(f"--{boundary[1]}"))
    return {
        named[1]: FILE if named[2] else value.removesuffix("\r\n")
        for head, _, value in parts
        if (named := _PART_NAME.search(head))
    }


def outline_of(content_type: str | None, body: bytes) -> str | None:
    """Return a body's outline, or None if it has no parameters that we can read."""
    value = read_body(content_type, body[:MAX_READ_BYTES].decode(errors="replace"))
    return None if value is None else json.dumps(_blank(value, 0, count()), separators=(",", ":"))


def _blank(value: Any, depth: int, counter: Iterator[int]) -> Any:
    """Empty each value, and each name that is itself an id. Of a list, three items are enough."""

    def fits() -> bool:
        return depth < MAX_DEPTH and next(counter) < MAX_VALUES

    if isinstance(value, list):
        return [_blank(item, depth + 1, counter) for item in value[:3] if fits()]
    if not isinstance(value, dict):
        return value if value in (None, FILE) else type(value)()
    return {
        "{id}" if kind_of_id(name) else name: (
            _blank_graphql(item) if _is_graphql(name, item) else _blank(item, depth + 1, counter)
        )
        for name, item in value.items()
        if len(name) <= MAX_NAME_LENGTH and fits()
    }


def _is_graphql(name: str, value: object) -> bool:
    return name == "query" and isinstance(value, str) and bool(_GRAPHQL.match(value))


def _blank_graphql(document: str) -> str:
    """Empty the strings and numbers of a GraphQL document, and drop its comments."""
    blanks = {'"': '""', "#": ""}
    return _GRAPHQL_VALUE.sub(lambda m: blanks.get(m[0][0], "0"), document[:_MAX_GRAPHQL_LENGTH])


def parameter_names(value: Any, prefix: str = "", depth: int = 0) -> Iterator[str]:
    """Yield the names in a body, as in `pet` and `pet.name`, and a GraphQL document's arguments."""
    if depth >= MAX_DEPTH:
        return
    if isinstance(value, list):
        for item in value:
            yield from parameter_names(item, prefix, depth + 1)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield prefix + name
            yield from parameter_names(item, f"{prefix}{name}.", depth + 1)
            if _is_graphql(name, item):
                for arguments in _GRAPHQL_ARGUMENTS.findall(_blank_graphql(item)):
                    yield from _GRAPHQL_NAME.findall(arguments)
