"""Readers for the values of a watch list. Each returns a clean value or raises ValueError."""

import math
import os
import re
from collections.abc import Callable
from typing import Any, TypeVar

from crawlerlab.errors import suggest
from crawlerlab.watch.times import DAY, parse_duration
from crawlerlab.web import urls

T = TypeVar("T")
Reader = Callable[[Any], T]

_LONGEST_DURATION = 3650 * DAY
_CONTROL = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f]")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_COOKIE = re.compile(rf"\s*{_HEADER_NAME.pattern}\s*=", re.ASCII)


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("must be text in quotes.")
    if not value.strip():
        raise ValueError("is empty. Fill it in, or delete the line.")
    return value.strip()


def line(value: Any) -> str:
    return " ".join(_CONTROL.sub(" ", text(value)).split())


def flag(value: Any) -> bool:
    if isinstance(value, bool):
        return value
    raise ValueError("must be true or false, without quotes.")


def _unquoted(value: Any) -> Any:
    """A number that was written in quotes is still that number."""
    if isinstance(value, str) and re.fullmatch(r"\d{1,9}(\.\d+)?", value.strip()):
        return float(value) if "." in value else int(value)
    return value


def number(least: float, most: float = math.inf) -> Reader[float]:
    def read(value: Any) -> float:
        value = _unquoted(value)
        if type(value) not in (int, float) or not least <= value <= most or value == math.inf:
            span = f"{least:g} or more" if most == math.inf else f"from {least:g} to {most:g}"
            raise ValueError(f"must be a number, {span}.")
        return float(value)

    return read


def count(least: int) -> Reader[int]:
    def read(value: Any) -> int:
        value = _unquoted(value)
        if type(value) is not int or not least <= value < 2**31:
            raise ValueError(f"must be a whole number, {least} or more.")
        return int(value)

    return read


def choice(*names: str) -> Reader[str]:
    def read(value: Any) -> str:
        name = text(value).lower().replace("behavior", "behaviour")
        if name not in names:
            raise ValueError(f"cannot be {value!r}. {suggest(name, names)}")
        return name

    return read


def duration(value: Any) -> float:
    seconds = parse_duration(value) if isinstance(value, str) else None
    if seconds is None or seconds > _LONGEST_DURATION:
        raise ValueError(f'cannot be {value!r}. Write a duration such as "30m", "6h" or "2d".')
    return seconds


def unless(word: str, read: Reader[T]) -> Reader[T | None]:
    """Reads `word` as None, and anything else with `read`."""

    def read_either(value: Any) -> T | None:
        if isinstance(value, str) and value.strip().lower() == word:
            return None
        try:
            return read(value)
        except ValueError as error:
            raise ValueError(f'{error} It may also be "{word}".') from None

    return read_either


def several(read: Reader[T]) -> Reader[tuple[T, ...]]:
    """Reads a list, or one value as a list of one."""
    return lambda value: tuple(map(read, value if isinstance(value, list) else [value]))


def pattern(value: Any) -> re.Pattern[str]:
    text(value)
    try:
        return re.compile(value)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"has a bad regular expression, {value!r}: {error}.") from None


def phrase(value: Any) -> re.Pattern[str]:
    """Plain text in any case, or a regular expression between slashes."""
    words = line(value)
    if len(words) > 2 and words[0] == words[-1] == "/":
        return pattern(words[1:-1])
    return re.compile(re.escape(words), re.IGNORECASE)


def web_url(value: Any) -> str:
    """An absolute URL. The message never repeats the value, which may hold a password."""
    written = text(value)
    has_scheme = re.match(r"[a-z][a-z\d+.-]*:(?!\d+(/|$))", written, re.IGNORECASE)
    url = urls.resolve(written if has_scheme else f"https://{written}")
    if url is None or not urls.is_web(url) or written.startswith(("/", ".")):
        raise ValueError('must be an http or https address, such as "https://example.org/terms".')
    # A fragment may be the route of a rendered page.
    return url + "".join(written.partition("#")[1:])


def secret(value: Any) -> str:
    """Text in which `${NAME}` stands for an environment variable."""

    def look_up(match: re.Match[str]) -> str:
        if not os.environ.get(match[1]):
            raise ValueError(f"needs the environment variable {match[1]}, which is not set.")
        return os.environ[match[1]]

    return re.sub(r"\$\{(\w+)\}", look_up, text(value))


def headers(value: Any) -> tuple[tuple[str, str], ...]:
    if not isinstance(value, dict):
        raise ValueError('must be a table, such as { Accept-Language = "de" }.')
    pairs = tuple((name, secret(content)) for name, content in value.items())
    for name, content in pairs:
        if not _HEADER_NAME.fullmatch(name) or not content.isprintable():
            raise ValueError("holds a character that HTTP does not allow in a header.")
        if name.lower() == "cookie" and not all(
            map(_COOKIE.match, content.rstrip("; ").split(";"))
        ):
            raise ValueError('has a Cookie that is not written as "a=1; b=2".')
    return pairs
