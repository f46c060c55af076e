"""An application's TOML file: what it needs, and how to prepare, start and enter it."""

import hashlib
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from crawlerlab.errors import InputError, suggest
from crawlerlab.experiments.tables import Table
from crawlerlab.experiments.templates import (
    Command,
    check_placeholders,
    fill_command,
    read_command,
    read_commands,
)
from crawlerlab.experiments.testbed.login import Login

BUILT_IN = Path(__file__).with_name("apps")
PLACEHOLDERS = ("port", "state", "code", "here", "probes", "python")
_STEPS = ("prepare", "reset", "start", "stop")
_KEYS = (
    *_STEPS,
    *("needs", "files", "environment", "source", "health", "health_seconds"),
    *("host", "home", "exclude", "login", "policy"),
)


@dataclass(frozen=True)
class Need:
    """A command that succeeds when something is installed, and how to install it."""

    check: Command
    install: str


@dataclass(frozen=True)
class App:
    name: str
    file: Path
    files: tuple[Path, ...]
    needs: tuple[Need, ...]
    steps: dict[str, tuple[Command, ...]]
    environment: dict[str, str]
    source: str
    health: str
    health_seconds: int
    host: str
    home: str
    exclude: tuple[str, ...]
    login: Login | None
    policy: Table

    def fingerprint(self) -> str:
        """Changes with the file, and with any file that it lists."""
        digest = hashlib.sha256()
        for file in (self.file, *self.files):
            digest.update(file.read_bytes() if file.is_file() else b"")
        return digest.hexdigest()[:12]

    def check_needs(self) -> None:
        values = {"python": sys.executable, "here": str(self.file.parent)}
        missing = [need for need in self.needs if not _succeeds(fill_command(need.check, values))]
        if missing:
            commands = " && ".join(dict.fromkeys(need.install for need in missing))
            raise InputError(f"{self.name} needs software that is missing. Run: {commands}")


def _succeeds(command: list[str]) -> bool:
    try:
        subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return False
    return True


def find_app(name: str, folder: Path) -> Path:
    """The file of a built-in application, or of the user's own, relative to `folder`."""
    built_in = {file.stem: file for file in sorted(BUILT_IN.glob("*.toml"))}
    if name.lower() in built_in:
        return built_in[name.lower()]
    if name.lower().endswith(".toml"):
        return (folder / Path(name).expanduser()).resolve()
    raise InputError(
        f"Unknown application {name!r}. {suggest(name, built_in)} Your own is a .toml file."
    )


def read_app(file: Path) -> App:
    table = Table.read(file, "application file")
    table.allow(_KEYS)
    steps = {key: read_commands(table, key, PLACEHOLDERS) for key in _STEPS}
    if not steps["start"]:
        raise table.mistake("start", "missing. Give the command that serves on {port}.")
    variables = table.table("environment")
    home = _path(table, "home", "/")
    return App(
        name=file.stem,
        file=file,
        files=_files(table),
        needs=tuple(_need(need) for need in table.tables("needs")),
        steps=steps,
        environment={
            name: check_placeholders(variables, name, value, PLACEHOLDERS)
            for name, value in variables.text_values().items()
        },
        source=check_placeholders(table, "source", table.get("source", str, ""), PLACEHOLDERS),
        health=_path(table, "health", home),
        health_seconds=table.count("health_seconds", 60),
        host=_host(table),
        home=home,
        exclude=_patterns(table),
        login=_login(table.table("login")) if "login" in table.values else None,
        policy=table.table("policy"),
    )


def _files(table: Table) -> tuple[Path, ...]:
    """An absolute path may be missing: that is a package to install, which `needs` reports."""
    for name in table.texts("files"):
        if not Path(name).is_absolute() and not (table.file.parent / name).is_file():
            raise table.mistake("files", f"there is no file {table.file.parent / name}.")
    return tuple(table.file.parent / name for name in table.texts("files"))


def _need(table: Table) -> Need:
    table.allow(("check", "install"))
    return Need(read_command(table, "check", ("python", "here")), table.get("install", str))


def _path(table: Table, key: str, default: str | None = None) -> str:
    path = table.get(key, str, default)
    if not re.fullmatch(r"/[!-~]*", path):
        raise table.mistake(key, 'must be a percent-encoded path, such as "/index.php".')
    return path


def _host(table: Table) -> str:
    host = table.get("host", str, "127.0.0.1")
    if not re.fullmatch(r"127\.0\.0\.1|([a-z0-9-]+\.)*localhost", host):
        raise table.mistake("host", "must be 127.0.0.1, localhost or a name ending in .localhost.")
    return host


def _patterns(table: Table) -> tuple[str, ...]:
    for pattern in table.texts("exclude"):
        try:
            re.compile(pattern)
        except re.error as error:
            problem = f"{pattern!r} is no regular expression: {error}."
            raise table.mistake("exclude", problem) from error
    return tuple(table.texts("exclude"))


def _login(table: Table) -> Login:
    table.allow(("page", "fields", "expect"))
    fields = table.table("fields").text_values()
    if not fields:
        raise table.mistake("fields", "missing. Give the values to type into the form.")
    return Login(_path(table, "page"), fields, table.get("expect", str))
