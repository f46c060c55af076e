"""Requests beyond GET that a script or an API's description names, written as a link's action.

The action is `CALL <method> <media type> <body>`, as in `CALL PUT application/json %7B%7D`. The
body is percent-encoded, and `-` stands for a part that is absent. A multipart body is
written as a query, and divided into parts when it is sent.
"""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlencode

METHODS = frozenset({"GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"})
JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"

_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+", re.ASCII)


class ApiCall(NamedTuple):
    """What to send to a URL."""

    method: str
    media_type: str | None = None
    body: str = ""

    @classmethod
    def from_action(cls, action: str | None) -> "ApiCall | None":
        """Read a link's action. Any other kind of action gives None."""
        match (action or "").split(" "):
            case ["CALL", method, media_type, body]:
                named = None if media_type == "-" else media_type
                return cls(method, named, "" if body == "-" else unquote(body))
        return None

    @classmethod
    def with_value(cls, method: str, media_type: str, value: object) -> "ApiCall":
        """Make a call whose body is `value`, as a form or JSON. Other notations send none."""
        if isinstance(value, str):
            return cls(method, media_type, value)
        if media_type.startswith((FORM, MULTIPART)) and isinstance(value, Mapping):
            return cls(method, media_type, form_encoded(value))
        is_written = "json" in media_type or media_type.startswith("text/plain")
        return cls(method, media_type, as_text(value) if is_written else "")

    @property
    def action(self) -> str | None:
        """The action of a link that makes this call, or None for a GET, which needs none."""
        if self.method == "GET":
            return None
        named = _MEDIA_TYPE.match(self.media_type or "")
        body = "%2D" if self.body == "-" else quote(self.body, safe="", errors="replace")
        return f"CALL {self.method} {named[0].lower() if named else '-'} {body or '-'}"


def is_call(action: str | None) -> bool:
    return action is not None and action.startswith("CALL ")


def form_encoded(values: Mapping[str, object]) -> str:
    """Write values as a query. A list repeats its name."""
    pairs = [
        (name, as_text(item))
        for name, value in values.items()
        for item in (value if isinstance(value, list) else [value])
    ]
    return urlencode(pairs, errors="replace")


def with_query(url: str, query: str) -> str:
    """Add a query to a URL or a template, after any that it has."""
    return f"{url}{'&' if '?' in url else '?'}{query}" if query else url


def as_mapping(value: object) -> dict[str, Any]:
    """Return a stranger's value if it is a dictionary, and else an empty one."""
    return value if isinstance(value, dict) else {}


def as_text(value: object) -> str:
    """Write one value of a parameter, with JSON's spelling of `true` and of objects."""
    is_json = value is None or isinstance(value, bool | dict | list)
    return json.dumps(value, separators=(",", ":"), default=str) if is_json else str(value)
