"""How options are declared and read. policy.py declares them."""

import dataclasses
import math
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar

from crawlerlab.errors import InputError, suggest

T = TypeVar("T")

Parser = Callable[[str], Any]
"""Turns text into a value, or raises ValueError with the rest of the sentence "It ..."."""

Role = Literal["policy", "file", "run", "secret"]
"""A `policy` option must stay the same for a run to resume, and so must the contents of a `file`.
A `run` option may change. A `secret` is never stored or shown."""

_LARGEST_INTEGER = 2**63 - 1


@dataclasses.dataclass(frozen=True)
class Option:
    parse: Parser
    help: str
    role: Role


def option(default: T, parse: Parser, help: str, role: Role = "policy") -> T:
    """Declare a field of a dataclass as an option."""
    metadata = {"option": Option(parse, help, role)}
    return dataclasses.field(default=default, repr=role != "secret", metadata=metadata)


def declared(holder: type[Any]) -> dict[str, Option]:
    return {f.name: f.metadata["option"] for f in dataclasses.fields(holder) if f.metadata}


def as_text(value: object) -> str:
    """A value as it would be written after `-a name=`."""
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return ",".join(map(as_text, value)) or "none"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def read_options(holder: type[Any], given: Mapping[str, object]) -> dict[str, Any]:
    """Check and convert values from the command line, the settings or a TOML file."""
    options = declared(holder)
    values = {}
    for name, value in given.items():
        if name not in options:
            raise InputError(f"Unknown option {name!r}. {suggest(name, options)}")
        try:
            values[name] = options[name].parse(as_text(value).strip())
        except ValueError as error:
            shown = "" if options[name].role == "secret" else f" {_shown(value)!r}"
            raise InputError(f"Bad value{shown} for {name}. It {error}") from None
    return values


def _shown(value: object) -> str:
    return re.sub(r"(^|//)[^/]*@", r"\1", as_text(value))[:200]  # a URL may hold a password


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
