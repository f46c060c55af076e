"""Reads the `-a` options of a sweep."""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path

from crawlerlab.errors import InputError, suggest
from crawlerlab.inputs.options import Trait, declared, option, read_options
from crawlerlab.inputs.values import number, optional, text
from crawlerlab.policy import OPTIONS, Policy, make_policy, options_with
from crawlerlab.policy_file import POLICY

POLICY_OPTIONS = options_with(Trait.WATCH)
"""These options of a crawl mean the same for a sweep."""


@dataclass(frozen=True)
class SweepOptions:
    """Declares the options that only a sweep has."""

    watches: str = option("watches.toml", text, "The TOML file that lists the watches.")
    out: str | None = option(None, optional(text), "The history file; by default beside the list.")
    recheck: str | None = option(None, optional(text), "Check now: `all`, a name or a URL.")
    queue_seconds: float = option(0, number(zero=True), "How long to wait for a running sweep.")

    @property
    def list_path(self) -> Path:
        return Path(self.watches).expanduser()

    @property
    def history_path(self) -> Path:
        name = "watch" if self.list_path.stem == "watches" else self.list_path.stem
        return Path(self.out).expanduser() if self.out else self.list_path.parent / f"{name}.sqlite"


OPTION_NAMES = (*declared(SweepOptions), *POLICY_OPTIONS)


def read_invocation(
    given: Mapping[str, object], settings: Container[str] = ()
) -> tuple[SweepOptions, Policy]:
    """Read a sweep's options. One of another spider is ignored if it comes from `settings`."""
    for name in given:
        is_inherited = name in {*OPTIONS, POLICY} and f"CRAWLERLAB_{name.upper()}" in settings
        if name not in OPTION_NAMES and not is_inherited:
            raise InputError(f"Unknown option {name!r}. {suggest(name, OPTION_NAMES)}")
    own = {name: value for name, value in given.items() if name in declared(SweepOptions)}
    shared = {name: value for name, value in given.items() if name in POLICY_OPTIONS}
    return SweepOptions(**read_options(SweepOptions, own)), make_policy(shared)
