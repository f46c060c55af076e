"""robots.txt by RFC 9309, and the `nofollow` of robots meta tags and X-Robots-Tag headers."""

import codecs
import math
import re
import string
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple, Self
from zlib import crc32

from crawlerlab.web.urls import target_of

MAX_ROBOTS_BYTES = 512 * 1024
"""The rest of a longer file is ignored. RFC 9309 asks that at least 500 KiB be read."""

_PARTIAL_BOM = re.compile(rb"\A\xef(?:\xbb\xbf?)?")
_PRODUCT_TOKEN = re.compile(r"\*(?!\S)|[\w-]*")
_UNRESERVED = frozenset((string.ascii_letters + string.digits + "-._~").encode())
# An escape, or an octet that is compared in its escaped form. That includes `*` and `$`,
# which a rule can name only by escaping them, and `'`, which browsers escape in a query.
_RESPELLED = re.compile(rb"%[0-9A-Fa-f]{2}|[^A-Za-z0-9\-._~:/?@!&()+,;=]")
# Site owners test their files with search engines, which forgive slips like these.
_SPELLINGS = {
    "user_agent": "user[-_ ]?agents?",
    "disallow": "(?:diss?all?ow|diasllow|disallaw)(?:ed)?",
    "allow": "allow(?:ed)?",
    "sitemap": "site-?maps?",
    "crawl_delay": "crawl[-_ ]?delay",
}
_NAMES = "|".join(f"(?P<{name}>{spelling})" for name, spelling in _SPELLINGS.items())
# Without a colon, only a single word is a value. More would be a sentence.
_SLOPPY_RECORD = re.compile(
    rf"(?:{_NAMES})(?:\s*+:\s*+|\s++(?=\S+\Z))(?P<value>.*)".encode(), re.IGNORECASE
)
_FEW_RULES = 100
_KEY_BYTES = 6
_DIRECTIVE_PREFIX = re.compile(r"\s*([a-z][\w-]*)\s*:")
_DIRECTIVES_WITH_VALUES = frozenset(
    {"unavailable_after", "max-snippet", "max-image-preview", "max-video-preview"}
)


class _Rule(NamedTuple):
    """A pattern cut at its wildcards. `$` is an ordinary last character: see `_comparable`."""

    length: int
    allows: bool
    prefix: bytes
    pieces: tuple[bytes, ...]

    @classmethod
    def parse(cls, pattern: bytes, *, allows: bool) -> Self:
        pieces = [_comparable(piece) for piece in pattern.removesuffix(b"$").split(b"*")]
        if pattern.endswith(b"$"):
            pieces[-1] += b"$"
        return cls(len(b"*".join(pieces)), allows, pieces[0], tuple(filter(None, pieces[1:])))

    def pack(self) -> bytes:
        """Write the rule as one line. Its own spaces, stars and line ends are escaped already."""
        return b"%d %d %s\n" % (self.length, self.allows, b"*".join((self.prefix, *self.pieces)))

    @classmethod
    def unpack(cls, line: bytes) -> Self:
        length, allows, pattern = line.split(b" ")
        prefix, *pieces = pattern.split(b"*")
        return cls(int(length), allows == b"1", prefix, tuple(pieces))

    def matches_after_prefix(self, target: bytes) -> bool:
        # The earliest place for each piece is never worse than a later one: no backtracking.
        position = len(self.prefix)
        for piece in self.pieces:
            position = target.find(piece, position)
            if position < 0:
                return False
            position += len(piece)
        return True


@dataclass(frozen=True, slots=True)
class _RuleIndex:
    """Very many rules, each under a few bytes that a URL must contain to match it.

    They are packed, since as objects they take twenty times their file's size in each open site.
    """

    _lines: bytes
    _keys: "array[int]"
    """The checksums of those bytes, in order."""
    _starts: "array[int]"
    """Where the lines of each key begin, and where the last ones end."""
    _key_lengths: frozenset[int]

    @classmethod
    def of(cls, rules: Iterable[_Rule]) -> Self:
        """File each rule under that part of its text which the fewest others are filed under."""
        filed: dict[bytes, list[bytes]] = {}
        for rule in sorted(rules):
            keys = [
                text[max(end - _KEY_BYTES, 0) : max(end, _KEY_BYTES)]
                for text in (rule.prefix, *rule.pieces)
                for end in range(len(text), 0, -_KEY_BYTES)
            ]
            key = min(keys, key=lambda key: (len(filed.get(key, ())), -len(key)), default=b"")
            filed.setdefault(key, []).append(rule.pack())
        order = sorted(filed, key=crc32)
        blocks = [b"".join(filed[key]) for key in order]
        return cls(
            b"".join(blocks),
            array("I", map(crc32, order)),
            array("I", accumulate(map(len, blocks), initial=0)),
            frozenset(map(len, filed)),
        )

    def candidates(self, target: bytes) -> Iterator[_Rule]:
        parts = {target[n : n + size] for size in self._key_lengths for n in range(len(target))}
        for key in map(crc32, parts):
            first = bisect_left(self._keys, key)
            if first < len(self._keys) and self._keys[first] == key:
                start, end = self._starts[first], self._starts[bisect_right(self._keys, key, first)]
                yield from map(_Rule.unpack, self._lines[start:end].splitlines())


@dataclass(slots=True)
class _Group:
    rules: set[_Rule] = field(default_factory=set)
    delays_seconds: list[float] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Robots:
    """What one robots.txt asks of one crawler. `Robots()` allows everything."""

    crawl_delay_seconds: float | None = None
    sitemaps: tuple[str, ...] = ()
    _rules: frozenset[_Rule] | _RuleIndex = frozenset()

    @classmethod
    def parse(cls, body: bytes, agent: str, *, lenient: bool = True) -> Self:
        """Read the rules for `agent`: a product token, or a User-Agent that begins with one.

        If `lenient`, a line counts even with a misspelt name, or with a space for its colon.
        """
        records = list(robots_records(body, lenient=lenient))
        token = _product_token(agent)
        groups = _groups(records, wanted={token, "*"})
        group = groups.get(token) or groups.get("*") or _Group()
        sitemaps = (value for key, value in records if key == b"sitemap" and value)
        return cls(
            max(group.delays_seconds, default=None),
            tuple(dict.fromkeys(url.decode(errors="replace") for url in sitemaps)),
            _RuleIndex.of(group.rules) if len(group.rules) > _FEW_RULES else frozenset(group.rules),
        )

    def allows(self, url: str) -> bool:
        if not self._rules:
            return True
        target = _comparable((target_of(url) or "/").encode()) + b"$"
        matching = (
            rule
            for rule in self._candidates(target)
            if target.startswith(rule.prefix) and rule.matches_after_prefix(target)
        )
        best = max(matching, default=None)  # the most specific; on a tie, the one that allows
        return best is None or best.allows or target == b"/robots.txt$"

    def _candidates(self, target: bytes) -> Iterable[_Rule]:
        return (
            self._rules.candidates(target) if isinstance(self._rules, _RuleIndex) else self._rules
        )


def robots_records(body: bytes, *, lenient: bool) -> Iterator[tuple[bytes, bytes]]:
    """Yield the name, in lower case, and the value of each line that has both."""
    lines = body[:MAX_ROBOTS_BYTES]
    if lines.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        lines = lines.decode("utf-16", "replace").encode()
    if len(body) >= MAX_ROBOTS_BYTES:  # half a rule would match more than the whole one
        lines = lines[: max(lines.rfind(b"\n"), lines.rfind(b"\r"), 0)]
    for line in _PARTIAL_BOM.sub(b"", lines).splitlines():
        record = line.partition(b"#")[0].strip()
        if lenient and (sloppy := _SLOPPY_RECORD.fullmatch(record)):
            name = next(name for name in _SPELLINGS if sloppy[name])
            yield name.replace("_", "-").encode(), sloppy["value"]
            continue
        key, colon, value = record.partition(b":")
        if colon:
            yield key.strip().lower(), value.strip()


def _groups(records: Iterable[tuple[bytes, bytes]], wanted: set[str]) -> dict[str, _Group]:
    """The merged group of each wanted agent that the file names.

    Only a rule ends a run of User-agent lines (section 2.2.4). A Crawl-delay, which the
    standard does not know, belongs to the agents named directly above it.
    """
    groups: dict[str, _Group] = {}
    ruled: set[str] = set()
    delayed: set[str] = set()
    after_rule = after_delay = False
    for key, value in records:
        if key == b"user-agent":
            named = wanted & {_product_token(value.decode(errors="replace"))}
            ruled = named if after_rule else ruled | named
            delayed = named if after_rule or after_delay else delayed | named
            after_rule = after_delay = False
            groups.update({name: _Group() for name in named - groups.keys()})
        elif key in (b"allow", b"disallow"):
            after_rule = True
            for name in ruled if value else ():
                groups[name].rules.add(_Rule.parse(value, allows=key == b"allow"))
        elif key == b"crawl-delay":
            after_delay = True
            if (seconds := _seconds(value)) is not None:
                for name in delayed:
                    groups[name].delays_seconds.append(seconds)
    return groups


def _seconds(value: bytes) -> float | None:
    try:
        seconds = float(value)
    except ValueError:
        return None
    return seconds if 0 <= seconds < math.inf else None


def _product_token(agent: str) -> str:
    match = _PRODUCT_TOKEN.match(agent.lower())
    return match[0] if match else ""


def _comparable(path: bytes) -> bytes:
    """Spell each octet in one way (section 2.2.2). That escapes `$`, leaving it to mark the end."""
    return _RESPELLED.sub(_respell, path)


def _respell(match: re.Match[bytes]) -> bytes:
    text = match[0]
    octet = int(text[1:], 16) if len(text) == 3 else text[0]
    return bytes([octet]) if octet in _UNRESERVED else b"%%%02X" % octet


def says_nofollow(values: Iterable[str], agent: str) -> bool:
    """Whether any X-Robots-Tag value or robots meta content forbids `agent` to follow links."""
    return _says("nofollow", values, agent)


def says_noindex(values: Iterable[str]) -> bool:
    """Whether any such value forbids every search engine to index the page."""
    return _says("noindex", values, "robots")


def _says(word: str, values: Iterable[str], agent: str) -> bool:
    """A name and a colon, as in `otherbot: noindex, nofollow`, address the rest of that value."""
    for value in values:
        applies = True
        for directive in value.lower().replace(";", ",").split(","):
            words = directive
            prefix = _DIRECTIVE_PREFIX.match(words)
            if prefix and prefix[1] not in _DIRECTIVES_WITH_VALUES:
                applies = prefix[1] in (_product_token(agent), "robots")
                words = words[prefix.end() :]
            # `none` may also be a value, as in `max-image-preview: none`.
            if applies and (word in words.split() or words.strip() == "none"):
                return True
    return False
