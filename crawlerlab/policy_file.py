"""Reads `-a policy=FILE.toml`, and gives its options as if they had been typed.

Nothing else knows of the file, so a run records the values and never depends on it.
"""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from crawlerlab.errors import OPTIONS_HELP, InputError, suggest
from crawlerlab.frontier.samplers import make_sampler
from crawlerlab.frontier.strategies import load_strategy
from crawlerlab.inputs.extract import names_file
from crawlerlab.inputs.options import Trait, as_text, read_options
from crawlerlab.inputs.sitelists import parse_strata, read_opt_out
from crawlerlab.inputs.textfiles import read_text
from crawlerlab.inputs.toml import Table, in_home, parse_toml
from crawlerlab.policy import OPTIONS, Policy, options_with
from crawlerlab.similarity import load_measure

POLICY = "policy"

_TARGETS = {
    "url": (),
    "folder": ("base_url",),
    "sites": options_with(Trait.NEEDS_SITES),
}
"""The ways to say what is crawled, each with the options that mean nothing without it."""

_TABLES = ("headers", "cookies", "extract")
_NO_PATH = re.compile(r"none$|demo:|\w+://", re.IGNORECASE)
_LOADERS: dict[str, Callable[[str], object]] = {
    "strategy": load_strategy,
    "similarity": load_measure,
    "sample": lambda name: make_sampler(name, 0),
    "strata": parse_strata,
    "opt_out": lambda path: Path(path).is_fifo() or read_opt_out(path),  # a pipe is read only once
}
_SOUGHT_SETTINGS = "CONCURRENT_REQUESTS DOWNLOAD_DELAY DOWNLOAD_TIMEOUT RETRY_TIMES USER_AGENT"
"""People look for these among the options."""


def with_policy_file(
    given: Mapping[str, object], passes_over: Callable[[str, object], bool] = lambda *_: False
) -> dict[str, object]:
    """Return the given options, and in place of `policy` those of its file that they leave open."""
    options = dict(given)
    named = options.pop(POLICY, None)
    for name in options:
        if name not in OPTIONS:
            raise InputError(f"Unknown option {name!r}. {_suggest_option(name, POLICY)}")
    if as_text(named).strip().lower() == "none":
        return options
    if not isinstance(named, str | os.PathLike) or not str(named).strip():
        raise InputError("policy names a TOML file of options, as in -a policy=study.toml.")
    table = _read(in_home(str(named).strip()))
    replaced = _replaced_by(options)
    from_file = {}
    for key, written in table.values.items():
        if key not in replaced and not passes_over(key, value := _located(table, key, written)):
            with table.blame(key):
                from_file[key] = _checked(key, value)
    return from_file | options


def is_setting(key: str) -> bool:
    return re.fullmatch(r"[A-Z][A-Z0-9_]*", key) is not None


def check_named(option: str, value: str | None) -> None:
    """Load what an option names, such as a strategy, so that a mistake shows at once."""
    if option in _LOADERS and value is not None:
        _LOADERS[option](value)


def _suggest_option(wrong: str, *others: str) -> str:
    settings = [f"-s {name}" for name in _SOUGHT_SETTINGS.split()]
    return suggest(wrong, [*OPTIONS, *others, *settings], OPTIONS_HELP)


def _read(path: Path) -> Table:
    """Read the file, and check that each key is an option and stands in its place."""
    text = read_text(path, "policy file")
    table = Table(parse_toml(text, path), path)
    if table.values.keys() == {POLICY} and isinstance(table.values[POLICY], dict):
        table = table.table(POLICY)  # as it stands in an experiment file
    if not table.values:
        raise InputError(f"The policy file {path} has no option. Write lines like max_pages = 50.")
    for key, value in table.values.items():
        if key not in OPTIONS:
            raise table.mistake(key, _why_unknown(key))
        # TOML puts every line below `[extract]` into that table, also an option added at the end.
        if isinstance(value, dict) and re.search(rf"^\s*\[.*\b{key}\W*\]", text, re.MULTILINE):
            for name in filter(OPTIONS.__contains__, value):
                raise table.table(key).mistake(
                    name,
                    f"an option belongs above the first table. If it is a name in {key}, write "
                    f'the table on one line: {key} = {{ {name} = "..." }}',
                )
    return table


def _why_unknown(key: str) -> str:
    if key == "settings" or (is_setting(key) and key.lower() not in OPTIONS):
        return "a policy file holds options. Give Scrapy's settings with -s NAME=VALUE."
    if key == "spider":
        return "the command names the spider, as in `crawlerlab crawl inventory`. Leave it out."
    if key in {"grid", "target", "contestant"}:
        return "this belongs in an experiment file, which `crawlerlab experiment` runs."
    if key == POLICY:
        return "write every option at the top of the file. One file cannot name another."
    return f"unknown option. {_suggest_option(key)}"


def _replaced_by(options: Mapping[str, object]) -> set[str]:
    """Return the keys that the given options override. A target replaces one of another kind."""
    replaced = set(options)
    if targets := {name for name in _TARGETS if as_text(options.get(name)).lower() != "none"}:
        for other in _TARGETS.keys() - targets:
            replaced |= {other, *_TARGETS[other]}
    return replaced


def _located(table: Table, key: str, value: object) -> object:
    """Return a value with its paths leading from the working folder, and not from the file."""
    if key == "extract" and isinstance(value, str) and names_file(value):
        return _beside(table, value)
    if key not in options_with(Trait.PATH | Trait.PLACE) or not isinstance(value, str | list):
        return value
    if not isinstance(getattr(Policy, key), tuple):
        return _beside(table, value) if isinstance(value, str) else value
    names = value.split(",") if isinstance(value, str) else value
    paths = [_beside(table, str(name)) for name in names]
    if any("," in path for path in paths):
        raise table.mistake(key, "no path here may hold a comma. Rename the file or its folder.")
    return paths


def _beside(table: Table, name: str) -> str:
    """Keep a path relative if it can be, since the run file shows it to whoever reads the study."""
    if not (name := name.strip()) or not name.isprintable() or _NO_PATH.match(name):
        return name
    path = table.file.parent / in_home(name)
    plain = os.path.normpath(path)
    return plain if os.path.realpath(plain) == os.path.realpath(path) else str(path)


def _checked(key: str, value: object) -> object:
    """Check a value as TOML gives it. It stays unparsed, so that a secret is looked up once."""
    if isinstance(value, dict) and key not in _TABLES:
        raise InputError(f"takes no table. Only {', '.join(_TABLES)} do.")
    if isinstance(value, list) and key in _TABLES:
        raise InputError(f'must be a table. Write [{key}], and name = "value" on each line below.')
    if isinstance(value, list) and not isinstance(getattr(Policy, key), tuple):
        remedies = {"url": " For several sites, name a file of them in sites."}
        remedies |= {"sites": " It names a file that lists them.", "starts": " It names a file."}
        remedies |= dict.fromkeys(("include", "exclude"), " Join the patterns with |.")
        raise InputError(f"must be a single value, not a list.{remedies.get(key, '')}")
    parsed = read_options(Policy, {key: value})[key]
    if isinstance(value, bool) and not isinstance(parsed, bool):
        raise InputError("must be text in quotes, not true or false.")
    if key != "out" and key in options_with(Trait.PATH | Trait.PLACE):
        for path in filter(None, parsed if isinstance(parsed, tuple) else [parsed]):
            if not _NO_PATH.match(path) and not os.path.lexists(path):
                raise InputError(f"{path} does not exist. Paths are relative to the policy file.")
    check_named(key, parsed)
    return value
