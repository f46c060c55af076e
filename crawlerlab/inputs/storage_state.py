"""Reads Playwright's storage state: the cookies and local storage of a logged-in browser."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from crawlerlab.errors import InputError
from crawlerlab.inputs.textfiles import read_text
from crawlerlab.web.cookies import Cookie
from crawlerlab.web.urls import is_web, origin_of, resolve

_REMEDY = "Make one with: playwright open --save-storage=state.json URL"
_LATEST_EXPIRY = 253_402_300_799  # the end of 9999, past which Playwright refuses a cookie


@dataclass(frozen=True)
class StorageState:
    cookies: list[Cookie] = field(default_factory=list)
    origins: list[dict[str, Any]] = field(default_factory=list, repr=False)


def read_storage_state(path: str) -> StorageState:
    """Read a storage state, or a bare list of cookies as Playwright's `cookies()` gives."""
    try:
        data = json.loads(read_text(path, "storage state"))
    except (ValueError, RecursionError) as error:
        where = f" (line {error.lineno})" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"The storage state {path} is not JSON{where}. {_REMEDY}") from None
    data = {"cookies": data} if isinstance(data, list) else data
    try:
        cookies = [from_playwright(row) for row in data.get("cookies") or ()]
        origins = [_origin(row) for row in data.get("origins") or ()]
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(
            f"The storage state {path} is not as Playwright writes it: a cookie needs a name, a "
            f"value and a domain, and an origin its URL. {_REMEDY}"
        ) from None
    if not cookies and not origins:
        raise InputError(f"The storage state {path} has no cookies and no origins. {_REMEDY}")
    return StorageState(cookies, origins)


def from_playwright(row: Mapping[str, Any]) -> Cookie:
    domain = _text(row["domain"]).strip().lower()
    expires = float(row.get("expires") or -1)
    return Cookie(
        _text(row["name"]),
        _text(row["value"]),
        domain.removeprefix("."),
        host_only=not domain.startswith("."),
        path=_text(row.get("path") or "/"),
        secure=str(row.get("secure")).lower() == "true",
        expires=expires if 0 < expires < math.inf else None,
        http_only=str(row.get("httpOnly")).lower() == "true",
    )


def to_playwright(cookie: Cookie) -> dict[str, Any]:
    return {
        "name": cookie.name,
        "value": cookie.value,
        "domain": cookie.domain if cookie.host_only else f".{cookie.domain}",
        "path": cookie.path,
        "secure": cookie.secure,
        "httpOnly": cookie.http_only,
        "expires": -1 if cookie.expires is None else min(cookie.expires, _LATEST_EXPIRY),
    }


def _origin(row: Mapping[str, Any]) -> dict[str, Any]:
    url = resolve(_text(row["origin"]))
    if not url or not is_web(url):
        raise ValueError(url)
    items = [
        {"name": _text(item["name"]), "value": _text(item["value"])}
        for item in row.get("localStorage") or ()
    ]
    databases = {"indexedDB": row["indexedDB"]} if row.get("indexedDB") else {}
    return {"origin": origin_of(url), "localStorage": items, **databases}


def _text(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise TypeError(type(value))
    return str(value).encode().decode()  # a lone surrogate is a ValueError
