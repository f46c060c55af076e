"""Reads and fills commands: lists of arguments with `{placeholders}`, which no shell ever sees."""

import re
from collections.abc import Collection, Mapping, Sequence

from crawlerlab.errors import suggest
from crawlerlab.inputs.toml import Table

Command = tuple[str, ...]

# A shell's ${name} and Docker's {{name}} are left alone.
_PLACEHOLDER = re.compile(r"(?<![${])\{([a-z_]+)\}")
_EXAMPLE = '["program", "argument"]'


def check_placeholders(table: Table, key: str, text: str, names: Collection[str]) -> str:
    for name in _PLACEHOLDER.findall(text):
        if name not in names:
            raise table.mistake(key, f"unknown placeholder {{{name}}}. {suggest(name, names)}")
    return text


def read_commands(table: Table, key: str, names: Collection[str]) -> tuple[Command, ...]:
    """Read a key that holds one command or a list of them."""
    value = table.values.get(key, [])
    several = isinstance(value, list) and all(isinstance(item, list) for item in value)
    commands = value if several else [value]
    for command in commands:
        if not (
            isinstance(command, list)
            and command
            and all(type(word) in (str, int) and "\0" not in str(word) for word in command)
        ):
            raise table.mistake(key, f"write a command as a list of arguments: {_EXAMPLE}.")
    return tuple(
        tuple(check_placeholders(table, key, str(word), names) for word in command)
        for command in commands
    )


def read_command(table: Table, key: str, names: Collection[str]) -> Command:
    commands = read_commands(table, key, names)
    if len(commands) != 1:
        raise table.mistake(key, f"give one command: {_EXAMPLE}.")
    return commands[0]


def fill(text: str, values: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda match: values[match[1]], text)


def fill_command(command: Sequence[str], values: Mapping[str, str]) -> list[str]:
    return [fill(word, values) for word in command]
