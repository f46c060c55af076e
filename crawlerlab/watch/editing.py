"""Edits the watch list in place. Comments, order and spelling of everything else stay."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import AoT, Table

from crawlerlab.errors import InputError
from crawlerlab.files.writing import replace_file
from crawlerlab.inputs.textfiles import read_text
from crawlerlab.watch.watchlist import parse


class ListEditor:
    """Changes watches, numbered from 1. Nothing is written until `save` has checked the result."""

    def __init__(self, path: Path) -> None:
        self._path = path
        exists = path.exists()
        self._line_end = "\r\n" if exists and b"\r\n" in path.read_bytes() else "\n"
        text = read_text(path, "watch list") if exists else ""
        self.original = parse(text, path)
        self._document = tomlkit.parse(text if text.endswith("\n") or not text else f"{text}\n")
        self._appendix: list[str] = []

    def keys_of(self, number: int) -> dict[str, Any]:
        return dict(self._tables[number - 1].unwrap())

    def set_default(self, key: str, value: Any) -> None:
        self._document[key] = value

    def comment(self, text: str) -> None:
        words = "".join(character if character.isprintable() else " " for character in text)
        self._appendix.append(f"# {words}\n")

    def start_paragraph(self) -> None:
        if self._appendix or self._document.body:
            self._appendix.append("\n")

    def add(self, keys: Mapping[str, Any]) -> None:
        if "watch" in self._document and not isinstance(self._tables, AoT):
            self._tables.append(dict(keys))
            return
        lines = (f"{key} = {_item(value).as_string()}\n" for key, value in keys.items())
        self._appendix.append(f"[[watch]]\n{''.join(lines)}")

    def change(self, number: int, keys: Mapping[str, Any]) -> None:
        """Set keys of one watch. A value of None deletes its key."""
        table = self._tables[number - 1]
        tail = _take_tail(table)
        for key, value in keys.items():
            if value is None:
                table.pop(key, None)
            else:
                table[key] = _item(value)
        if tail:
            table.value.body.extend(tail)

    def delete(self, number: int) -> None:
        tail = "".join(item.as_string() for _, item in _take_tail(self._tables[number - 1]))
        if number == len(self._tables):
            self._appendix.append(tail)
        elif tail:
            trivia = self._tables[number].trivia
            trivia.indent = tail.lstrip("\n") + trivia.indent
        del self._tables[number - 1]

    def save(self) -> None:
        text = self._document.as_string() + "".join(self._appendix)
        parse(text, self._path)
        try:
            content = text.replace("\n", self._line_end).encode()
        except UnicodeEncodeError as error:
            raise InputError(f"{self._path} would hold text that is not Unicode.") from error
        # A new list may come to hold passwords.
        replace_file(self._path, content, new_mode=0o600)

    @property
    def _tables(self) -> Any:
        return self._document["watch"]


def _item(value: Any) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update(value)
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_item, value))
        return array
    if isinstance(value, str) and "\\" in value and "'" not in value and value.isprintable():
        return tomlkit.string(value, literal=True)  # Regular expressions stay readable.
    return tomlkit.item(value)


def _take_tail(table: Any) -> list[Any]:
    """Take off the comments after a table's last key. To a reader they belong to what follows."""
    tail: list[Any] = []
    while isinstance(table, Table) and table.value.body and table.value.body[-1][0] is None:
        tail.insert(0, table.value.body.pop())
    return tail
