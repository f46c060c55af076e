"""Reads HTTP headers. A mapping of them has its names in lower case, unless it says otherwise."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from crawlerlab.web.cookies import without_value

TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
"""Matches the name of a header or of a cookie (RFC 9110, section 5.6.2)."""

_REDIRECT_STATUSES = frozenset({301, 302, 303, 307, 308})
_CREDENTIALS = frozenset({"authorization", "cookie", "proxy-authorization", "authentication-info"})


def lowered(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Make a mapping from headers whose names are in any case."""
    return {name.lower(): value for name, value in pairs}


def is_redirect(status: int | None, headers: Mapping[str, str]) -> bool:
    return status in _REDIRECT_STATUSES and "location" in headers


def content_length(headers: Mapping[str, str]) -> int | None:
    """Return the declared size of a body as it is sent, if that fits into 64 bits."""
    length = headers.get("content-length", "")
    return int(length) if length.isdecimal() and len(length) < 19 else None


def decoded_length(headers: Mapping[str, str]) -> int | None:
    """Return the size of the decoded body, if the headers tell it."""
    return None if "content-encoding" in headers else content_length(headers)


def parse_date(value: str) -> datetime | None:
    """Read a date such as that of `Last-Modified`. One without a zone is in UTC."""
    try:
        moment = parsedate_to_datetime(value)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def without_secrets(headers: Mapping[str, str]) -> dict[str, str]:
    """Make an answer's headers safe to store, without credentials and the values of cookies."""
    safe = {name: value for name, value in headers.items() if name not in _CREDENTIALS}
    if "set-cookie" in safe:
        safe["set-cookie"] = "\n".join(map(without_value, safe["set-cookie"].split("\n")))
    return safe
