"""How options are declared and read. policy.py declares them."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from crawlerlab.errors import InputError, suggest
from crawlerlab.inputs.values import Parser

T = TypeVar("T")

Role = Literal["policy", "file", "run", "secret"]
"""A `policy` option must stay the same for a run to resume, and so must the contents of a `file`.
A `run` option may change. A `secret` is never stored or shown."""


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
