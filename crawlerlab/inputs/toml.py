"""Reads TOML files, so that every mistake names its key and a remedy."""

import os
import re
import tomllib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from crawlerlab.errors import InputError, suggest
from crawlerlab.inputs.textfiles import read_text
from crawlerlab.inputs.values import integer

T = TypeVar("T")

_KINDS: dict[type, str] = {
    str: "text in quotes",
    int: "a whole number",
    bool: "true or false",
    list: "a list in square brackets",
    dict: "a table",
}


def read_toml(path: Path | str, what: str) -> dict[str, Any]:
    """Read a TOML file. `what` names it in errors, as in "login recipe"."""
    return parse_toml(read_text(path, what), path)


def parse_toml(text: str, path: Path | str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError(f"{path} is nested too deeply. Flatten it.") from None
    except ValueError as error:
        # The line itself may hold a secret, so only its key is repeated.
        position = re.search(r"at line (\d+)", str(error))
        line = text.rstrip().split("\n")[: int(position[1]) if position else None][-1]
        key = re.match(r"\s*([\w-]{1,40})\s*=", line)
        place = f"{path}, key {key[1]}" if key else path
        raise InputError(f"{place}: not valid TOML: {error}. {_remedy(line, str(error))}") from None


def _remedy(line: str, error: str) -> str:
    if "Unescaped" in error or "hex value" in error:
        return "Put text that has backslashes in 'single quotes'."
    if any(quote in line for quote in "“”‘’"):
        return 'Replace curly quotes with "straight" ones.'
    if "\N{NO-BREAK SPACE}" in line:
        return "Replace no-break spaces with plain ones."
    if "overwrite" in error or "twice" in error:
        return "Give each key once in its table."
    return 'Write key = "value", with text in quotes, and true or false in lower case.'


def in_home(name: str) -> Path:
    """Expand a leading `~`. `Path.expanduser` raises on a name such as `~draft.toml`."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


@dataclass(frozen=True)
class Table:
    """A TOML table that knows its file and its place there."""

    values: dict[str, Any]
    file: Path
    prefix: str = ""

    @classmethod
    def read(cls, file: Path, what: str) -> "Table":
        return cls(read_toml(file, what), file)

    def mistake(self, key: str, problem: str) -> InputError:
        return InputError(f"{self.file}: {(self.prefix + key).rstrip('.')}: {problem}")

    @contextmanager
    def blame(self, key: str) -> Iterator[None]:
        """Put this key in front of any InputError raised inside."""
        try:
            yield
        except InputError as error:
            raise self.mistake(key, str(error)) from error

    def allow(self, keys: Collection[str]) -> None:
        for key in self.values:
            if key not in keys:
                raise self.mistake(key, f"unknown key. {suggest(key, keys)}")

    def get(self, key: str, kind: type[T], default: T | None = None) -> T:
        """Return the value, which must be of this kind. Without a default it must be there."""
        value = self.values.get(key, default)
        if value is None:
            raise self.mistake(key, f"missing. Give {_KINDS[kind]}.")
        if type(value) is not kind:
            raise self.mistake(key, f"must be {_KINDS[kind]}.")
        if kind is str and "\0" in str(value):
            raise self.mistake(key, "must not hold a zero byte.")
        return value

    def count(self, key: str, default: int) -> int:
        try:
            return int(integer(1)(self.values.get(key, default)))
        except ValueError as error:
            raise self.mistake(key, str(error)) from None

    def path(self, name: str) -> Path:
        """Find a file that this one names, relative to it."""
        return Path(os.path.normpath(self.file.absolute().parent / in_home(name)))

    def texts(self, key: str) -> list[str]:
        """Return a list of strings. A lone string is a list of one."""
        value = self.values.get(key, [])
        texts = value if isinstance(value, list) else [value]
        if not all(isinstance(text, str) for text in texts):
            raise self.mistake(key, "must be a list of texts in quotes.")
        return texts

    def name(self, default: str | None = None) -> str:
        """Return what a target or contestant is called in the results."""
        name = self.get("name", str, default).strip()
        if not name or not name.isprintable():
            raise self.mistake("name", "must be one line of text.")
        return name

    def text_values(self) -> dict[str, str]:
        return {key: self.get(key, str) for key in self.values}

    def table(self, key: str) -> "Table":
        return Table(self.get(key, dict, {}), self.file, f"{self.prefix}{key}.")

    def tables(self, key: str) -> list["Table"]:
        """Return the `[[key]]` tables, numbered from 1. A lone `[key]` is a list of one."""
        value = self.values.get(key, [])
        tables = value if isinstance(value, list) else [value]
        if not all(isinstance(table, dict) for table in tables):
            raise self.mistake(key, f"write each one as a [[{key}]] table.")
        return [
            Table(table, self.file, f"{self.prefix}{key}[{number}].")
            for number, table in enumerate(tables, 1)
        ]
