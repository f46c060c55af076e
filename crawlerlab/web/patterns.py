"""Makes a text that fits a control's `pattern`, without ever running the page's whole pattern."""

import re
import warnings
from itertools import cycle
from random import Random

_ALPHABET = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.@/:+#() !$%&*,;=?"
_SORTS = (str.islower, str.isupper, str.isdigit, "!#@$%".__contains__)
_LONGEST_PATTERN = 500
_MOST_STEPS = 5_000

_ATOM = re.compile(r"\[(?:\\.|[^\]\\])+\]|\\[pP]\{\w+\}|\\u\w{4}|\\x\w\w|\\.|[^][(){}|?*+\\]")
_GROUP = re.compile(r"\((?:\?(?::|<\w+>|(<?[=!])))?")
_REPEAT = re.compile(r"(?:\{(\d{1,3})(,\d{0,4})?\}|([?*+]))\??")
_LEAST_LENGTH = re.compile(r"\(\?=\^?\.\{(\d{1,3})")
_PROPERTY = re.compile(r"\\p\{(\w+)\}")
_PROPERTIES = {"Lu": "A-Z", "Ll": "a-z", "N": "0-9", "Nd": "0-9"}


class _UnsupportedError(Exception):
    """The pattern is not valid, or asks for too much."""


def text_matching(pattern: str, random: Random, shortest: int = 0) -> str | None:
    """Return a text for the first alternative of a pattern, or None if that cannot be done."""
    if not 0 < len(pattern) <= _LONGEST_PATTERN:
        return None
    shortest = max([shortest, *map(int, _LEAST_LENGTH.findall(pattern))])
    try:
        text = _Writer(pattern, random, 0).whole()
        if len(text) < shortest:
            text = _Writer(pattern, random, shortest - len(text)).whole()
    except (_UnsupportedError, re.error, Warning, RecursionError):
        return None
    return text


class _Writer:
    """Reads a pattern from left to right, and writes what each part asks for."""

    def __init__(self, pattern: str, random: Random, padding: int) -> None:
        self._pattern, self._random, self._padding = pattern, random, padding
        self._position = self._steps = 0
        # Look-aheads are mostly a password's rules, which characters of every sort satisfy.
        self._sorts = cycle(_SORTS) if "(?=" in pattern else None
        self._groups: list[str] = []

    def whole(self) -> str:
        text = self._alternatives()
        if self._position < len(self._pattern):
            raise _UnsupportedError
        return text

    def _take(self, token: re.Pattern[str]) -> re.Match[str] | None:
        if found := token.match(self._pattern, self._position):
            self._position = found.end()
        return found

    def _skip(self, character: str) -> bool:
        found = self._pattern.startswith(character, self._position)
        self._position += found
        return found

    def _alternatives(self) -> str:
        texts = [self._sequence()]
        while self._skip("|"):
            texts.append(self._sequence())
        return next(filter(None, texts), "")

    def _sequence(self) -> str:
        text = ""
        while True:
            if group := self._take(_GROUP):
                text += self._group(group) * self._count()
            elif atom := self._take(_ATOM):
                text += self._atom(atom[0], self._count())
            else:
                return text
            self._steps += 1 + len(text) // 100
            if self._steps > _MOST_STEPS or len(text) > _MOST_STEPS:
                raise _UnsupportedError

    def _group(self, opening: re.Match[str]) -> str:
        number = len(self._groups)
        captures = opening[0] == "(" or opening[0].endswith(">")
        self._groups += [""] * captures
        padding, text = self._padding, self._alternatives()
        if not self._skip(")"):
            raise _UnsupportedError
        if opening[1]:  # a look-around writes nothing
            self._padding = padding
        if captures:
            self._groups[number] = text
        return "" if opening[1] else text

    def _count(self) -> int:
        if not (repeat := self._take(_REPEAT)):
            return 1
        least, most, sign = repeat.groups()
        count = int(least) if least else 1 if sign == "?" else 5
        is_open = sign in {"+", "*"} or most == ","
        room = self._padding if is_open else max(int(most[1:]) - count, 0) if most else 0
        added = min(room, self._padding)
        self._padding -= added
        return count + added

    def _atom(self, atom: str, count: int) -> str:
        if atom in {"^", "$", r"\b", r"\B"}:
            return ""
        if re.fullmatch(r"\\[1-9]", atom):
            return "".join(self._groups[int(atom[1]) - 1 : int(atom[1])]) * count
        letters = _letters(atom)
        if self._sorts is None:
            return "".join(self._random.choices(letters[:62], k=count))
        sorts = (list(filter(next(self._sorts), letters)) or letters for _ in range(count))
        return "".join(map(self._random.choice, sorts))


def _letters(atom: str) -> list[str]:
    """List the plain characters that one class allows, or else those that it names itself."""
    atom = f"[{atom}]" if _PROPERTY.fullmatch(atom) else atom
    atom = _PROPERTY.sub(lambda found: _PROPERTIES.get(found[1], "a-zA-Z"), atom)
    named = atom + "".join(chr(int(code, 16)) for code in re.findall(r"\\u([\da-fA-F]{4})", atom))
    with warnings.catch_warnings(action="error"):  # Python warns of nested sets
        allowed = re.compile(atom)
    if letters := allowed.findall(_ALPHABET) or allowed.findall(named):
        return letters
    raise _UnsupportedError
