"""Reads an application's TOML file: what it needs, and how to prepare, start and enter it."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from crawlerlab.errors import InputError, suggest
from crawlerlab.experiments.templates import (
    Command,
    check_placeholders,
    fill_command,
    read_command,
    read_commands,
)
from crawlerlab.fetch.login import LoginRecipe
from crawlerlab.inputs.toml import Table, in_home
from crawlerlab.inputs.values import regex

BUILT_IN = Path(__file__).with_name("apps")
PLACEHOLDERS = ("port", "state", "code", "here", "probes", "python")
_IGNORED_FOLDERS = {"__pycache__", ".git"}
_STEPS = ("prepare", "reset", "start", "stop")
_KEYS = (
    *_STEPS,
    *("needs", "files", "environment", "source", "health", "health_seconds"),
    *("host", "home", "exclude", "login", "policy"),
)


@dataclass(frozen=True)
class App:
    """Holds what an application's TOML file says."""

    name: str
    file: Path
    place: str
    """The path tells apart two applications whose files read the same. A built-in one has none."""
    files: tuple[Path, ...]
    needs: tuple[tuple[Command, str], ...]
    """Each pairs a command that succeeds if some software is there with the way to install it."""
    steps: dict[str, tuple[Command, ...]]
    environment: dict[str, str]
    source: str
    health: str
    health_seconds: int
    host: str
    home: str
    exclude: tuple[str, ...]
    login: LoginRecipe | None
    policy: Table

    def own_files(self) -> list[Path]:
        """List its TOML file, and the files that it lists from the same folder."""
        return [self.file, *(file for file in self.files if self.file.parent in file.parents)]

    def fingerprint(self, *, own_only: bool = False) -> str:
        """Hash the application's TOML file and the files that it lists."""
        digest = hashlib.sha256()
        for file in self.own_files() if own_only else (self.file, *self.files):
            if self.place:  # in a listed folder, a renamed file is another page
                digest.update(os.fsencode(file).removeprefix(os.fsencode(self.file.parent)))
            digest.update(file.read_bytes() if file.is_file() else b"")
        return digest.hexdigest()[:12]

    def check_needs(self) -> None:
        values = {"python": sys.executable, "here": str(self.file.parent)}
        missing = [how for check, how in self.needs if not _succeeds(fill_command(check, values))]
        if missing:
            commands = " && ".join(dict.fromkeys(missing))
            raise InputError(f"{self.name} needs software that is missing. Run: {commands}")
        for step, steps in self.steps.items():
            for program, *_ in steps:
                by_name = re.fullmatch(r"[\w.+-]+", program) and "PATH" not in self.environment
                if by_name and not shutil.which(program):
                    raise InputError(f"{self.file}: {step}: the program {program} is missing.")
        if self.login:
            self.login.with_secrets(f"{self.file}: login.")


def _succeeds(command: list[str]) -> bool:
    try:
        subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return False
    return True


def find_app(name: str, folder: Path) -> Path:
    """Return the file of a built-in application, or of the user's own, relative to `folder`."""
    built_in = {file.stem: file for file in sorted(BUILT_IN.glob("*.toml"))}
    if name.lower() in built_in:
        return built_in[name.lower()]
    if name.lower().endswith(".toml"):
        return (folder / in_home(name)).resolve()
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
        place="" if file.parent == BUILT_IN else str(file),
        files=_files(table),
        needs=tuple(_requirement(need) for need in table.tables("needs")),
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
    """Expand `files`. An absolute path may be missing, since `needs` reports what to install."""
    files = []
    for name in table.texts("files"):
        path = table.file.parent / name
        if path.is_dir():
            if table.file.resolve().is_relative_to(path.resolve()):
                problem = "holds this file, and so perhaps results too. List what is in it."
                raise table.mistake("files", f"{name!r} {problem}")
            found = (file for file in path.rglob("*") if file.is_file())
            files += sorted(
                file for file in found if not _IGNORED_FOLDERS & {*file.relative_to(path).parts}
            )
        elif path.is_file() or Path(name).is_absolute():
            files.append(path)
        else:
            raise table.mistake("files", f"there is no file {path}.")
    return tuple(files)


def _requirement(table: Table) -> tuple[Command, str]:
    table.allow(("check", "install"))
    return read_command(table, "check", ("python", "here")), table.get("install", str)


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
    try:
        return tuple(regex(each).pattern for each in table.texts("exclude"))
    except ValueError as error:
        raise table.mistake("exclude", str(error)) from None


def _login(table: Table) -> LoginRecipe:
    table.allow(("page", "fields", "expect"))
    fields = table.table("fields").text_values()
    if not fields:
        raise table.mistake("fields", "missing. Give the values to type into the form.")
    return LoginRecipe(_path(table, "page"), fields, table.get("expect", str))
