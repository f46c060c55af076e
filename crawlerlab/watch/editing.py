"""Edits the watch list in place. Comments, order and spelling of everything else stay.

The file is cut into statements, and only those that an edit concerns are rewritten. tomlkit alone
would hand a comment to the table above it, and delete it with that table.
"""

import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from crawlerlab.errors import InputError
from crawlerlab.files.writing import replace_file
from crawlerlab.inputs.textfiles import read_text
from crawlerlab.watch.watchlist import WatchList, parse

_TOKEN = re.compile(
    r'"""(?:\\.|[^\\])*?"{3,5}|"(?:\\.|[^"\\])*"'
    r"|'''.*?'{3,5}|'[^']*'"
    r"|#[^\n]*|[][{}\n]",
    re.DOTALL,
)


@dataclass
class _Statement:
    """Holds a table's header, a key with its value, a comment or an empty line."""

    text: str

    @property
    def is_header(self) -> bool:
        return self.text.lstrip().startswith("[")

    @property
    def key(self) -> str | None:
        """Return the first part of a header's or key's name, and None for the other kinds."""
        return next(iter(tomllib.loads(self.text)), None)

    @property
    def comments(self) -> list[str]:
        return [token for token in _TOKEN.findall(self.text) if token.startswith("#")]

    def rewrite(self, text: str) -> None:
        """Replace the text. A comment that the new text lacks gets a line of its own."""
        indent = self.text.removesuffix(self.text.lstrip())
        kept = _Statement(text).comments
        self.text = "".join(f"{indent}{c}\n" for c in self.comments if c not in kept) + text


@dataclass
class _WatchText:
    """Holds the statements of one `[[watch]]`, and apart from them those of its subtables."""

    own: list[_Statement] = field(default_factory=list)
    nested: list[_Statement] = field(default_factory=list)


class ListEditor:
    """Changes watches, numbered from 1 as they were read. `save` checks the result and writes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        exists = path.exists()
        self._line_end = "\r\n" if exists and b"\r\n" in path.read_bytes() else "\n"
        text = read_text(path, "watch list") if exists else ""
        self.original = parse(text, path)
        self._statements = list(_split(text if text.endswith("\n") or not text else f"{text}\n"))
        self._top: list[_Statement] = []
        self._watches: list[_WatchText] = []
        group = self._top
        for statement in self._statements:
            if statement.is_header:
                watch = tomllib.loads(statement.text).get("watch")
                if isinstance(watch, list):
                    self._watches.append(_WatchText())
                    group = self._watches[-1].own
                else:
                    group = self._watches[-1].nested if watch else []
            group.append(statement)
        # The list may also be written as `watch = [{ url = "…" }]`.
        self._array = next((s for s in self._top if s.key == "watch"), None)
        self._inline: Any = tomlkit.parse(self._array.text) if self._array else None
        self.deleted: set[int] = set()
        self._appendix: list[str] = []

    def set_default(self, key: str, value: Any) -> None:
        if not self._top:
            self._top.append(_Statement(""))
            self._statements.insert(0, self._top[0])
        _set(self._top, key, value)

    def comment(self, text: str) -> None:
        self._appendix.append(f"# {one_line(text)}\n")

    def start_paragraph(self) -> None:
        if self._appendix or self._statements:
            self._appendix.append("\n")

    def add(self, keys: Mapping[str, Any]) -> None:
        if self._array:
            self._inline["watch"].append(_item(dict(keys)))
        else:
            self._appendix.append(f"[[watch]]\n{''.join(map(_line, keys, keys.values()))}")

    def change(self, number: int, keys: Mapping[str, Any]) -> None:
        """Set keys of one watch. A value of None deletes its key."""
        for key, value in keys.items():
            if not self._array:
                _set(self._watches[number - 1].own, key, value)
            elif value is None:
                self._inline["watch"][number - 1].pop(key, None)
            else:
                self._inline["watch"][number - 1][key] = _item(value)

    def delete(self, number: int) -> None:
        """Take out a watch's lines. A comment on a line of its own may be another's, and stays."""
        self.deleted.add(number)
        if self._array:
            return
        watch = self._watches[number - 1]
        after_comment = False
        for statement in (*watch.own, *watch.nested):
            if statement.text.strip():
                after_comment = statement.key is None
            if not after_comment:
                statement.text = ""

    def save(self) -> WatchList:
        if self._array:
            for number in sorted(self.deleted, reverse=True):
                del self._inline["watch"][number - 1]
            self._array.rewrite(self._inline.as_string())
        text = "".join([*(statement.text for statement in self._statements), *self._appendix])
        saved = parse(text, self._path)
        try:
            content = text.replace("\n", self._line_end).encode()
        except UnicodeEncodeError as error:
            raise InputError(f"{self._path} would hold text that is not Unicode.") from error
        # A new list may come to hold passwords.
        replace_file(self._path, content, new_mode=0o600)
        return saved


def one_line(text: str) -> str:
    """Put a space for each character that cannot be printed, such as a line break."""
    return "".join(character if character.isprintable() else " " for character in text)


def _split(text: str) -> Iterator[_Statement]:
    """Cut valid TOML at each line end that is outside all strings and brackets."""
    start = depth = 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if token[0] == "\n" and not depth:
            yield _Statement(text[start : token.end()])
            start = token.end()


def _set(table: list[_Statement], key: str, value: Any) -> None:
    written = [statement for statement in table if statement.key]
    for statement in written:
        if key in tomllib.loads(statement.text):
            document: Any = tomlkit.parse(statement.text)
            old = document[key]
            if value is None:
                del document[key]
            elif isinstance(old, list) and isinstance(value, list) and value[: len(old)] == old:
                old.extend(map(_item, value[len(old) :]))  # The array keeps its layout.
            else:
                document[key] = _item(value)
            statement.rewrite(document.as_string())
            return
    if value is not None:
        last = (written or table)[-1 if written else 0]
        line = _line(key, value)
        indent = last.text.removesuffix(last.text.lstrip(" \t"))
        last.text = last.text + indent + line if written else line + last.text


def _line(key: str, value: Any) -> str:
    return f"{key} = {_item(value).as_string()}\n"


def _item(value: Any) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _item(item) for key, item in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_item, value))
        return array
    if isinstance(value, str) and "\\" in value and "'" not in value and value.isprintable():
        return tomlkit.string(value, literal=True)  # Regular expressions stay readable.
    return tomlkit.item(value)
