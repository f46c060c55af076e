"""Parses one entry of a site list into its normal form and the URLs to try for it."""

import re
import string
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from crawlerlab.web.domains import is_address
from crawlerlab.web.urls import host_of, origin_of, resolve, target_of

_LABEL = r"(?!-)[a-z0-9_-]{1,63}+(?<!-)"
_HOST_NAME = re.compile(rf"(?:{_LABEL}\.)*{_LABEL}")
# Nearly every row of a top list is such a name, which a URL parser would leave as it is.
_PLAIN_DOMAIN = re.compile(rf"(?!.*xn--)(?:{_LABEL}\.)+[a-z]{{2,63}}")
_PLAIN_URL = re.compile(rf"https?://{_PLAIN_DOMAIN.pattern}(?::(?!80/|443/)[1-9][0-9]{{0,3}})?/")
_NAME_BYTES = f"{string.ascii_lowercase}{string.digits}._-\n".encode()
_AS_LETTERS = b"a" * 10 + b"\n" + b"a" * 245
"""Turns all but line ends into one letter, so that a long line can be searched for."""
_SCHEME = re.compile(r"([a-z][a-z0-9+-]*):(?!\d+(?:[/?#]|$))", re.I)
_BARE = re.compile(r"(\[[^\]]*\]|[^:/?#]*)(?::(\d+))?(?:[/?#]|$)")
_MAX_HOST_LENGTH = 253
_MAX_SHOWN_LENGTH = 300


@dataclass(frozen=True, slots=True)
class Entry:
    site: str
    """A domain in lower-case ASCII, with any port and path; or a URL, without credentials."""
    urls: tuple[str, ...]
    """Start URLs, to be tried in this order. A bad row has none, and has a `problem`."""
    rank: int | None = None
    line: int | None = None
    problem: str | None = None
    stratum: str | None = None


class _BadEntryError(Exception):
    pass


def parse_entry(text: str, rank: int | None = None, line: int | None = None) -> Entry:
    """Parse a domain or URL. Bad text gives an entry with a `problem`, not an error."""
    text = text.strip()
    try:
        site, urls = _parse(text)
    except _BadEntryError as error:
        return Entry(printable(text), (), rank, line, str(error))
    return Entry(site, urls, rank, line)


def site_names(texts: Sequence[str]) -> Sequence[str]:
    """Return the `site` of each text's entry, and parse only those that it may change."""
    joined = "\n".join(texts).encode(errors="replace") + b"\n"
    is_plain = not joined.translate(None, _NAME_BYTES) and b".\n" not in joined
    is_plain &= joined.count(b"\n") == len(texts)
    if is_plain and b"a" * _MAX_HOST_LENGTH not in joined.translate(_AS_LETTERS):
        return texts  # whether good or bad, such a name is stored as it is written
    return list(map(_site_name, texts))


def _site_name(text: str) -> str:
    if len(text) <= _MAX_HOST_LENGTH:
        if _PLAIN_DOMAIN.fullmatch(text):
            return text
        if _PLAIN_URL.fullmatch(url := text.removesuffix("/") + "/"):
            return url
    return parse_entry(text).site


def printable(text: str) -> str:
    """Shorten bad text for showing and storing, and hide what could be a password."""
    if "@" in text:
        scheme = re.match(r"\w+://", text)
        text = (scheme[0] if scheme else "") + "…@" + text.rpartition("@")[2]
    if (text := text[:_MAX_SHOWN_LENGTH]).isprintable():
        return text
    return "".join(each if each.isprintable() else "?" for each in text)


def _parse(text: str) -> tuple[str, tuple[str, ...]]:
    if len(text) <= _MAX_HOST_LENGTH and _PLAIN_DOMAIN.fullmatch(text):
        _refuse_suffix(text)
        return text, _candidates(text, text, "/")
    if not text:
        raise _BadEntryError("no domain or URL")
    if "\t" in text or "\n" in text:  # a URL parser would join the two sides
        raise _BadEntryError("a tab or line break inside the name")
    scheme = _SCHEME.match(text)
    if scheme is None:
        return _parse_bare(text.removeprefix("//"))
    if scheme[1].lower() not in ("http", "https"):
        raise _BadEntryError("only http and https URLs can be crawled")
    url = _checked_url(text)
    url = origin_of(url) + target_of(url)
    return url, (url,)


def _parse_bare(text: str) -> tuple[str, tuple[str, ...]]:
    parts = _BARE.match(text)
    if parts is None or "@" in parts[1] or not parts[1]:
        raise _BadEntryError("not a domain or URL")
    url = _checked_url(f"http://{text}")
    host, target = host_of(url).removesuffix("."), target_of(url)
    if not is_address(host):
        _refuse_suffix(host)
    elif not host.startswith("[") and host != parts[1]:  # to a URL parser, 42 is 0.0.0.42
        raise _BadEntryError("a number, not a domain")
    authority = f"{host}:{int(parts[2])}" if parts[2] else host
    site = authority if target == "/" else authority + target
    return site, tuple(resolve(each) or each for each in _candidates(host, authority, target))


def _candidates(host: str, authority: str, target: str) -> tuple[str, ...]:
    rest = authority + target
    if host.startswith("www.") or host == "localhost" or is_address(host):
        return f"https://{rest}", f"http://{rest}"
    return f"https://{rest}", f"https://www.{rest}", f"http://{rest}"


def _checked_url(text: str) -> str:
    url = resolve(text)
    if url is None:
        raise _BadEntryError("not a valid domain or URL")
    host = host_of(url).removesuffix(".")
    if is_address(host) or (len(host) <= _MAX_HOST_LENGTH and _HOST_NAME.fullmatch(host)):
        return url
    if any(label != label.strip("-") for label in host.split(".")):
        raise _BadEntryError("a label of the name begins or ends with a hyphen")
    raise _BadEntryError("not a valid host name")


def _refuse_suffix(host: str) -> None:
    last_label = host.rpartition(".")[2]
    if last_label != "localhost" and (host == last_label or host in _registry_suffixes()):
        raise _BadEntryError("a bare suffix or single word, not a domain")


@cache
def _registry_suffixes() -> frozenset[str]:
    """Load the ICANN part of the Public Suffix List. Private suffixes (github.io) are sites."""
    from tldextract import TLDExtract

    return frozenset(TLDExtract(cache_dir=None, suffix_list_urls=()).tlds)
