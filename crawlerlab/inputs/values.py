"""Parsers for the values that users write."""

import math
import os
import re
from collections.abc import Callable
from typing import Any

from crawlerlab.errors import suggest

Parser = Callable[[str], Any]
"""Turns text into a value, or raises ValueError with the rest of the sentence "It ..."."""

_LARGEST_INTEGER = 2**63 - 1


def text(value: str) -> str:
    if not value:
        raise ValueError("is empty; give a value or leave the option out.")
    if not value.isprintable():
        raise ValueError("must be one line of printable text.")
    return value


def boolean(value: str) -> bool:
    if value.lower() in {"true", "yes", "on", "1"}:
        return True
    if value.lower() in {"false", "no", "off", "0"}:
        return False
    raise ValueError("must be true or false.")


def integer(minimum: int, maximum: int = _LARGEST_INTEGER) -> Parser:
    def parse(value: str) -> int:
        if not re.fullmatch(r"[+-]?\d(_?\d){0,20}", value) or not minimum <= int(value) <= maximum:
            upper = f"to {maximum}" if maximum < _LARGEST_INTEGER else "upwards"
            raise ValueError(f"must be a whole number from {minimum} {upper}.")
        return int(value)

    return parse


def number(*, zero: bool) -> Parser:
    def parse(value: str) -> float:
        try:
            result = float(value)
        except ValueError:
            result = math.nan
        if not math.isfinite(result) or result < 0 or (result == 0 and not zero):
            raise ValueError(f"must be a number {'of 0 or more' if zero else 'above 0'}.")
        return result

    return parse


def choice(*names: str) -> Parser:
    def parse(value: str) -> str:
        if value.lower() not in names:
            raise ValueError(f"is not known. {suggest(value, names)}")
        return value.lower()

    return parse


def optional(parse: Parser) -> Parser:
    return lambda value: None if value.lower() == "none" else parse(value)


def several(parse: Parser) -> Parser:
    """A set of values with commas between them, or `none`."""

    def parse_all(value: str) -> tuple[Any, ...]:
        parts = [] if value.lower() == "none" else re.findall(r"[^,\s]+", value)
        return tuple(sorted({parse(part) for part in parts}))

    return parse_all


def pattern(value: str) -> str:
    try:
        re.compile(text(value))
    except re.error as error:
        raise ValueError(f"must be a regular expression: {error}.") from None
    return value


def secret(value: str) -> str:
    """The value itself, or with `env:NAME` that variable, which stays out of process lists."""
    if not value.startswith("env:"):
        return value
    if (name := value.removeprefix("env:")) not in os.environ:
        raise ValueError(f"names the environment variable {name}, which is not set.")
    return os.environ[name].strip()
