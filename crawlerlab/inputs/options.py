"""How options are declared and read. policy/declaration.py declares them."""

import dataclasses
import json
from collections.abc import Mapping
from enum import Flag, auto
from typing import Any, Literal, TypeVar

from crawlerlab.errors import OPTIONS_HELP, InputError, suggest
from crawlerlab.inputs.userinfo import hide_userinfo
from crawlerlab.inputs.values import Parser

T = TypeVar("T")


class Trait(Flag):
    """Says how the rest of crawlerlab treats an option.

    An option without traits gets the safe treatment: it must stay the same on resuming and in a
    replay, only a crawl of our own takes it, and a redacted run does not show its text.
    """

    NONE = 0
    RUN = auto()  # It may change when a run resumes.
    SECRET = auto()  # It is never stored or shown.
    LOGIN = auto()  # It authenticates the crawl, so a resumed run needs it again.
    PATH = auto()  # It names a file, which an experiment finds beside itself and ships to workers.
    PLACE = auto()  # It is another kind of path. A policy file gives both kinds relative to itself.
    OUTPUT = auto()  # It is about the run file itself, so experiments and reports leave it out.
    REPLAY = auto()  # A replay may change it.
    REPLAY_OFF = auto()  # A replay may switch it off, but cannot make up what it would fetch.
    ORDER = auto()  # Link rules and site lists do not read it, so their results can be reused.
    ADDON = auto()  # The add-on takes it.
    WATCH = auto()  # A sweep of watches takes it.
    CONTEST = auto()  # It also binds the other crawlers in an experiment.
    PUBLIC = auto()  # Its text cannot name a site, so redaction keeps it.
    NEEDS_URL = auto()  # It belongs to one site, and is refused with `sites`.
    NEEDS_SITES = auto()  # It selects from a list, and is refused without `sites`.
    NEEDS_BROWSER = auto()  # It is refused without `render`.


@dataclasses.dataclass(frozen=True)
class Option:
    parse: Parser
    help: str
    traits: Trait

    @property
    def role(self) -> Literal["policy", "file", "run", "secret"]:
        """To resume a run, a `policy` option must be the same, as must the contents of a `file`."""
        if Trait.SECRET in self.traits:
            return "secret"
        if Trait.RUN in self.traits:
            return "run"
        return "file" if Trait.PATH in self.traits else "policy"


@dataclasses.dataclass(frozen=True)
class Group:
    """Heads the options that are declared after it, in `--help` and in the manual."""

    title: str
    guide: str
    """The page of the manual that explains them."""


def option(default: T, parse: Parser, help: str, traits: Trait = Trait.NONE) -> T:
    """Declare a field of a dataclass as an option."""
    metadata = {"option": Option(parse, help, traits)}
    return dataclasses.field(default=default, repr=Trait.SECRET not in traits, metadata=metadata)


def declared(holder: type[Any]) -> dict[str, Option]:
    return {f.name: f.metadata["option"] for f in dataclasses.fields(holder) if f.metadata}


def grouped(holder: type[Any]) -> dict[Group, dict[str, Option]]:
    """Return the options under their headings, in the order of their declaration."""
    options = declared(holder)
    groups: dict[Group, dict[str, Option]] = {}
    members: dict[str, Option] = {}
    for name, value in vars(holder).items():
        if isinstance(value, Group):
            members = groups[value] = {}
        elif name in options:
            members[name] = options[name]
    return groups


def as_text(value: object) -> str:
    """A value as it would be written after `-a name=`."""
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return ",".join(map(as_text, value)) or "none"
    if isinstance(value, dict):
        return json.dumps(value, default=str)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def read_options(holder: type[Any], given: Mapping[str, object]) -> dict[str, Any]:
    """Check and convert values from the command line, the settings or a TOML file."""
    options = declared(holder)
    values = {}
    for name, value in given.items():
        if name not in options:
            raise InputError(f"Unknown option {name!r}. {suggest(name, options, OPTIONS_HELP)}")
        try:
            values[name] = options[name].parse(as_text(value).strip())
        except ValueError as error:
            text = hide_userinfo(as_text(value))
            shown = "" if options[name].role == "secret" else f" {text[:200]!r}"
            problem = f"It {error}".removeprefix(f"It cannot be {as_text(value).strip()!r}. ")
            raise InputError(f"Bad value{shown} for {name}. {problem}") from None
    return values
