"""Checks the options and Scrapy settings of an experiment file, one key at a time."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from crawlerlab.errors import MISTYPED, InputError, nearest
from crawlerlab.inputs.options import Trait, as_text, read_options
from crawlerlab.inputs.toml import Table
from crawlerlab.inputs.values import boolean
from crawlerlab.policy import OPTIONS, Policy, options_with
from crawlerlab.policy_file import check_named, is_setting

PATH_OPTIONS = (*options_with(Trait.PATH), "filter_lists")
"""Each names a file, but for the last, which names several."""
SECRET_OPTIONS = options_with(Trait.SECRET)

_RUNNERS_OWN = "the experiment looks after its run files. Leave it out."
MISPLACED = {
    **dict.fromkeys(options_with(Trait.OUTPUT), _RUNNERS_OWN),
    **dict.fromkeys(("url", "sites", "app", "run"), "belongs in a [[target]] table, one for each."),
    "repeats": "belongs at the top of the file, above the first table.",
}


class ScrapyChecks(Protocol):
    """Makes the checks that need Scrapy or the browser. Each raises `InputError`."""

    defaults: Mapping[str, object]

    def check_setting(self, name: str, text: str) -> None: ...

    def why_not_compared(
        self, name: str, given: Mapping[str, str], policy: Policy, *, replay: bool
    ) -> str | None: ...

    def move_secrets(self, given: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]: ...

    def check_browser(self, named: str | None) -> None: ...


def read_option(table: Table, key: str, value: object) -> str:
    """Return a value as text for `-a`, with a file made absolute and `env:NAME` looked up."""
    if key in MISPLACED:
        raise table.mistake(key, MISPLACED[key])
    if is_setting(key) and key.lower() not in OPTIONS:
        raise table.mistake(key, "a Scrapy setting belongs under [settings] or [grid].")
    with table.blame(key):
        parsed = read_options(Policy, {key: value})[key]
        if isinstance(value, dict) or (isinstance(value, list) and not isinstance(parsed, tuple)):
            raise InputError("must be a single value. To compare several, list them under [grid].")
        if key in PATH_OPTIONS:
            files = [existing_file(table, name) for name in files_in(key, as_text(parsed))]
            parsed = as_text(files) if files else None
        check_named(key, parsed)
    return as_text(parsed)


def read_policy(table: Table, skip: tuple[str, ...] = ()) -> dict[str, str]:
    values = table.values.items()
    return {key: read_option(table, key, value) for key, value in values if key not in skip}


def files_in(option: str, text: str) -> list[str]:
    """Return the paths that one of the `PATH_OPTIONS` names."""
    if text == "none":
        return []
    return text.split(",") if option == "filter_lists" else [text]


def existing_file(table: Table, name: str) -> Path:
    if "\0" in name or not table.path(name).is_file():
        raise InputError(f"there is no file {name!r}. Paths are relative to {table.file.name}.")
    return table.path(name)


def read_settings(table: Table, crawler: ScrapyChecks) -> tuple[dict[str, str], dict[str, str]]:
    """Split a table into options, such as `CRAWLERLAB_MAX_PAGES`, and Scrapy's settings."""
    options, settings = {}, {}
    for key, value in table.values.items():
        if key.startswith("CRAWLERLAB_") and (option := _option_of(key)):
            options[option] = read_option(table, option, value)
        else:
            settings[key] = read_setting(table, key, value, crawler)
    return options, settings


def _option_of(setting: str) -> str | None:
    name = setting.lower().removeprefix("crawlerlab_")
    return name if name in OPTIONS else None


def read_setting(table: Table, key: str, value: object, crawler: ScrapyChecks) -> str:
    """Return a value as text for `-s`. A name unlike any of Scrapy's may be an extension's."""
    known = crawler.defaults
    if option := _option_of(key):
        raise table.mistake(key, f"this is an option. Write it as {option}, outside [settings].")
    if not is_setting(key):
        raise table.mistake(key, "a Scrapy setting is written in capitals, as in DOWNLOAD_DELAY.")
    if key not in known and (near := nearest(key, known, MISTYPED)):
        raise table.mistake(key, f"unknown setting. Did you mean {near[0]}?")
    if isinstance(value, dict):
        text = json.dumps(value, default=str)
    else:
        text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    if problem := _unlike(known.get(key), text):
        raise table.mistake(key, problem)
    with table.blame(key):
        crawler.check_setting(key, text)
    return text


def _unlike(default: object, text: str) -> str | None:
    if "\0" in text:
        return "must not hold a zero byte."
    if isinstance(default, dict) and not text.lstrip().startswith("{"):
        return "must be a table."
    try:
        if isinstance(default, bool):
            boolean(text)
        elif isinstance(default, int | float):
            float(text)
    except ValueError:
        return "must be true or false." if isinstance(default, bool) else "must be a number."
    return None


def either_pattern(*patterns: str | None) -> str | None:
    """Return a regular expression that matches where any of these does."""
    present = [pattern for pattern in patterns if pattern]
    if len(present) < 2:
        return present[0] if present else None
    scoped = (re.sub(r"^\(\?([aimsx]+)\)(.*)", r"(?\1:\2)", pattern) for pattern in present)
    return "|".join(scoped)
