"""Masks the user's secrets in what a server sends back, and restores them in what we send to it.

An answer is masked as it arrives, before anything reads it. So a live crawl, its resume and its
replay all see the same URLs, and nothing further on can store or log a secret.
"""

import dataclasses
import re
from base64 import b64decode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from html.entities import html5
from typing import Any, TypeVar
from urllib.parse import quote, unquote

T = TypeVar("T")

_PLAIN_HEADER = re.compile(
    r"(?:accept|sec|content|if|x-forwarded)(?:-.*)?|user-agent|referer|origin|host|from|pragma"
    r"|cache-control|connection|x-requested-with|x-real-ip|range",
    re.IGNORECASE,
)
_SECRET_NAME = re.compile(
    r"PASS(?!I)|PWD|SECRET|TOKEN|KEYS?(_|$)|AUTH(?!ORS?(_|$))|COOKIE|CREDENTIAL|SESSION|DSN|HOOK"
)
_WORD = re.compile(r"[A-Za-z]{,11}|[0-9]{,7}|.{,5}", re.DOTALL)
_SCHEME = re.compile(r"([A-Za-z-]+) +(\S+)")
_MASK = re.compile(r"MASKED-[A-Za-z0-9_]+-(?:SECRET|QUOTED)")
_KEPT_IN_URLS = "!$%&'()*+,/:;=?@[]^`{|}~"


class Secrets:
    """Holds secret values by name. Each is masked as `MASKED-name-SECRET`.

    One that was percent-encoded becomes `MASKED-name-QUOTED`. A value that is short or a plain
    word is left alone, since masking `en` or `password` would change every page.
    """

    def __init__(self, named: Iterable[tuple[str, str]] = ()) -> None:
        self._named = list(named)
        self._values: dict[str, str] = {}
        for name, value in self._named:
            if not _WORD.fullmatch(value) and value not in self._values.values():
                label = re.sub(r"[^A-Za-z0-9]", "_", name) or "_"
                while label in self._values:
                    label += "_"
                self._values[label] = value
        # The longest first, since one may contain another.
        self._labels = sorted(self._values, key=lambda label: -len(self._values[label]))
        self._patterns = [re.compile(_spellings(self._values[label])) for label in self._labels]

    def __bool__(self) -> bool:
        return bool(self._values)

    def __add__(self, other: "Secrets") -> "Secrets":
        return Secrets(self._named + other._named) if other else self

    def mask(self, found: T) -> T:
        """Return a masked copy of text or bytes, or of a list, tuple, dict or dataclass of them."""
        return self._mask(found) if self._values else found

    def _mask(self, found: Any) -> Any:
        if isinstance(found, bytes):
            return self._mask_bytes(found)
        if isinstance(found, str):
            masked = self._mask_bytes(encoded := found.encode(errors="surrogatepass"))
            return found if masked == encoded else masked.decode(errors="surrogatepass")
        if isinstance(found, dict):
            return {self._mask(key): self._mask(value) for key, value in found.items()}
        if isinstance(found, list | tuple):
            return getattr(found, "_make", type(found))(map(self._mask, found))
        if dataclasses.is_dataclass(found) and not isinstance(found, type):
            names = [field.name for field in dataclasses.fields(found) if field.init]
            return dataclasses.replace(found, **{n: self._mask(getattr(found, n)) for n in names})
        return found

    def _mask_bytes(self, data: bytes) -> bytes:
        # A value that is part of a mask must not be found in the masks of the others.
        pieces = [data]
        for label, pattern in zip(self._labels, self._patterns, strict=True):
            split: list[bytes] = []
            for index, piece in enumerate(pieces):
                parts = [piece] if index % 2 else pattern.split(piece)
                parts[1::2] = [self._mask_for(label, match) for match in parts[1::2]]
                split += parts
            pieces = split
        return b"".join(pieces)

    def _mask_for(self, label: str, match: bytes) -> bytes:
        value = self._values[label]
        quoted = any(match.count(sign) > value.count(sign.decode()) for sign in (b"%", b"+"))
        return f"MASKED-{label}-{'QUOTED' if quoted else 'SECRET'}".encode()

    def restore(self, text: str, *, keep: str | None = None) -> str:
        """Put the values back. Given `keep`, percent-encode all their other special characters."""

        def value_of(mask: re.Match[str]) -> str:
            _, label, form = mask[0].split("-")
            if label not in self._values:
                return mask[0]
            safe, value = "" if form == "QUOTED" else keep, self._values[label]
            return value if safe is None else quote(value, safe, errors="surrogateescape")

        return _MASK.sub(value_of, text)

    def restore_url(self, url: str) -> str:
        """Put the values back in the path and the query. A secret never chooses the host."""
        parts = url.split("/", 3)
        return "/".join([*parts[:3], *(self.restore(p, keep=_KEPT_IN_URLS) for p in parts[3:])])


NO_SECRETS = Secrets()


def is_secret_name(name: str) -> bool:
    """Tell whether a setting, a header or a field is named as secrets are."""
    return _SECRET_NAME.search(name.upper().replace("-", "_")) is not None


def secrets_in(headers: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Yield the secret parts of request headers with a name for each."""
    for name, value in headers:
        if name.lower() == "cookie":
            for cookie, _, content in (pair.strip().partition("=") for pair in value.split(";")):
                yield cookie, content.strip('"')
                yield cookie, unquote(content.strip('"'))
        elif scheme := name.lower().endswith("authorization") and _SCHEME.fullmatch(value):
            yield name, scheme[2]
            if scheme[1].lower() == "basic":
                with suppress(ValueError):
                    yield "password", b64decode(scheme[2]).decode().partition(":")[2]
        elif not _PLAIN_HEADER.fullmatch(name):
            yield name, value.removeprefix("Bearer ")


def _spellings(value: str) -> bytes:
    """Write a pattern for a value as it stands, and as URLs, HTML and JSON escape it."""
    return b"(%s)" % b"".join(map(_character_spellings, value))


@cache
def _character_spellings(character: str) -> bytes:
    raw, code = character.encode(errors="surrogateescape"), ord(character)
    if raw.isalnum():
        return raw
    names = [name for name, text in html5.items() if text == character and name.endswith(";")]
    escapes = [
        b"".join(b"%%(?:25)?%02x" % byte for byte in raw),
        b"&#0*%d;|&#x0*%x;|\\\\u%04x" % (code, code, code),
        *(b"&" + name.encode() for name in names),
        *([rb"\+"] if character == " " else []),
    ]
    return rb"(?:(?i:%s)|\\?%s)" % (b"|".join(escapes), re.escape(raw))
