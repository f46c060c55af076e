"""Cookies by RFC 6265, with the rules for `Secure` and name prefixes that browsers have added."""

import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from crawlerlab.web.addresses import is_loopback_host
from crawlerlab.web.domains import is_address, registrable_domain
from crawlerlab.web.urls import host_of, path_of

MAX_COOKIE_LENGTH = 4096
"""The greatest length of name and value together. Like a browser, we ignore a longer cookie."""
MAX_COOKIES_PER_DOMAIN = 180
MAX_COOKIES = 600
"""Past either count, the oldest cookies leave the jar."""

_SPACE = " \t"
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_ATTRIBUTES = frozenset(
    {"expires", "max-age", "domain", "path", "secure", "httponly", "samesite", "partitioned"}
)
_FOLDED_COOKIE = re.compile(r",[^,=]*=.*", re.S)
_MAX_AGE = re.compile(r"-?[0-9]+")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE_TOKEN = re.compile(r"[0-9a-z:]+")
_DATE_FIELDS = {
    "time": re.compile(r"\d\d?:\d\d?:\d\d?(?!\d)"),
    "day": re.compile(r"\d\d?(?!\d)"),
    "month": re.compile("|".join(_MONTHS)),
    "year": re.compile(r"\d{2,4}(?!\d)"),
}


@dataclass(frozen=True, slots=True)
class Cookie:
    """Holds a cookie with the attributes that decide where it is sent."""

    name: str
    value: str = field(repr=False)
    domain: str
    host_only: bool = True
    path: str = "/"
    secure: bool = False
    expires: float | None = None
    """The expiry in seconds since the epoch, or None if it lasts as long as the jar."""
    http_only: bool = False

    @property
    def pair(self) -> str:
        """The cookie as it is sent."""
        return f"{self.name}={self.value}" if self.name else self.value

    def is_expired(self, now: float) -> bool:
        return self.expires is not None and self.expires <= now

    def applies_to(self, url: str) -> bool:
        host, path = host_of(url), path_of(url) or "/"
        return (
            (host == self.domain if self.host_only else _is_within(host, self.domain))
            and (path == self.path or path.startswith(self.path.removesuffix("/") + "/"))
            and (not self.secure or _is_secure(url))
        )


class Jar:
    """An immutable set of cookies, oldest first, so that a snapshot costs nothing."""

    __slots__ = ("_cookies",)

    def __init__(self) -> None:
        self._cookies: dict[tuple[str, str, str], Cookie] = {}

    def __iter__(self) -> Iterator[Cookie]:
        return iter(self._cookies.values())

    def by_key(self) -> dict[tuple[str, str, str], Cookie]:
        """Return the cookies by domain, path and name, which together identify one."""
        return dict(self._cookies)

    def header(self, url: str) -> str | None:
        """Return the Cookie header for a URL, or None if no cookie applies."""
        if not self._cookies:
            return None
        now = time.time()
        cookies = [cookie for cookie in self if cookie.applies_to(url)]
        cookies.sort(key=lambda cookie: -len(cookie.path))
        pairs = (each.pair for each in cookies if not each.is_expired(now))
        return "; ".join(pair for pair in pairs if not _CONTROL.search(pair)) or None

    def merged(self, cookies: Iterable[Cookie]) -> "Jar":
        """Return a jar with these too. Each replaces its namesake or, if expired, removes it."""
        changes = {(cookie.domain, cookie.path, cookie.name): cookie for cookie in cookies}
        if not changes:
            return self
        now = time.time()
        kept: list[tuple[tuple[str, str, str], Cookie]] = []
        counts: dict[str, int] = {}
        for key, cookie in reversed((self._cookies | changes).items()):
            count = counts.get(cookie.domain, 0)
            if count < MAX_COOKIES_PER_DOMAIN and not cookie.is_expired(now):
                counts[cookie.domain] = count + 1
                kept.append((key, cookie))
        jar = Jar()
        jar._cookies = dict(reversed(kept[:MAX_COOKIES]))
        return jar


def parse_cookie(set_cookie: str, url: str) -> Cookie | None:
    """Parse one Set-Cookie header from `url`, or return None if it must be ignored."""
    pair, *parts = set_cookie.split(";")
    name, equals, value = (part.strip(_SPACE) for part in pair.partition("="))
    if not equals:
        name, value = "", name
    if not 0 < len(name + value) <= MAX_COOKIE_LENGTH:
        return None
    # One without a name is sent as its bare value, which must not pass for another cookie.
    if not name and ("=" in value or value.lower().startswith(("__host-", "__secure-"))):
        return None
    if _CONTROL.search(name + value):
        return None
    pairs = [_attribute(part) for part in parts if len(part) <= 1024]
    attributes = {key: text for key, text in pairs if text or key != "domain"}
    scope = _scope(attributes.get("domain", ""), host_of(url))
    if scope is None:
        return None
    path = attributes.get("path", "")
    if not path.startswith("/"):
        path = path_of(url).rpartition("/")[0] or "/"
    secure, http_only = "secure" in attributes, "httponly" in attributes
    cookie = Cookie(name, value, *scope, path, secure, _expiry(pairs), http_only)
    return cookie if (not secure or _is_secure(url)) and _keeps_prefix_rules(cookie) else None


def decode_set_cookie(raw: bytes) -> str:
    """Decode a header that is not UTF-8, so that the value can be sent back as it came.

    The value alone keeps its bytes, as lone surrogates, since the other parts are stored.
    """
    pair, semicolon, attributes = raw.partition(b";")
    start = pair.find(b"=") + 1
    value = pair[start:].decode(errors="surrogateescape")
    return pair[:start].decode("latin-1") + value + (semicolon + attributes).decode("latin-1")


def without_value(set_cookie: str) -> str:
    """Make a Set-Cookie header safe to store, keeping only its name and standard attributes."""
    pair, *parts = set_cookie.split(";")
    name, equals, _ = pair.partition("=")
    # A proxy may have folded a second cookie into an attribute, after a comma.
    parts = [_FOLDED_COOKIE.sub("", part).strip() for part in parts]
    known = [part for part in parts if _attribute(part)[0] in _ATTRIBUTES]
    return "; ".join([f"{name.strip()}=" if equals else "=", *known])


def _attribute(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    return name.strip(_SPACE).lower(), value.strip(_SPACE)


def _scope(attribute: str, host: str) -> tuple[str, bool] | None:
    """Return the cookie's domain and whether it is host-only, or None if it is not allowed."""
    domain = attribute.removeprefix(".").lower()
    if not domain:
        return host, True
    if not _is_within(host, domain):
        return None
    owner = registrable_domain(host)
    if owner is not None and _is_within(domain.removesuffix("."), owner):
        return domain, False
    return (host, True) if domain == host else None


def _keeps_prefix_rules(cookie: Cookie) -> bool:
    name = cookie.name.lower()
    if name.startswith("__host-"):
        return cookie.secure and cookie.host_only and cookie.path == "/"
    return cookie.secure or not name.startswith("__secure-")


def _is_within(host: str, domain: str) -> bool:
    return host == domain or (host.endswith(f".{domain}") and not is_address(host))


def _is_secure(url: str) -> bool:
    return url.startswith("https:") or is_loopback_host(host_of(url))


def _expiry(attributes: list[tuple[str, str]]) -> float | None:
    """Return the time that the last valid Max-Age gives, or else the last valid Expires."""
    for name, value in reversed(attributes):
        if name == "max-age" and _MAX_AGE.fullmatch(value):
            return time.time() + float(value) if float(value) > 0 else 0.0
    for name, value in reversed(attributes):
        if name == "expires" and (date := _parse_date(value)) is not None:
            return date
    return None


def _parse_date(text: str) -> float | None:
    """Parse a date by section 5.1.1: each token fills the first empty field that it fits."""
    found: dict[str, str] = {}
    for token in _DATE_TOKEN.findall(text.lower()):
        for name, pattern in _DATE_FIELDS.items():
            if name not in found and (match := pattern.match(token)):
                found[name] = match[0]
                break
    if len(found) < len(_DATE_FIELDS):
        return None
    year, month, day = int(found["year"]), _MONTHS.index(found["month"]) + 1, int(found["day"])
    if year < 100:
        year += 1900 if year >= 70 else 2000
    hour, minute, second = map(int, found["time"].split(":"))
    try:
        date = datetime(year, month, day, hour, minute, second, tzinfo=UTC)
    except ValueError:
        return None
    return date.timestamp() if year >= 1601 else None
