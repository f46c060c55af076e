"""Opens a run file for reading, finished or not."""

import sqlite3
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from crawlerlab.errors import InputError
from crawlerlab.policy import Policy
from crawlerlab.store.format import connect_read_only, format_version, migrate, stored_version
from crawlerlab.store.manifest import read_manifest


class Run:
    """One moment of a run: every query sees the same rows, even while a crawl goes on writing."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).expanduser()
        if not self.path.exists():
            raise InputError(f"There is no run file {self.path}. Check the path.")
        version = stored_version(self.path)
        if version is None:
            raise InputError(f"{self.path} holds no run yet. Crawl into it first.")
        self.connection = connect_read_only(self.path)
        if version < format_version():
            self.connection = _migrated_copy(self.connection, version)
        self.connection.execute("BEGIN")
        self.manifest: dict[str, Any] = read_manifest(self.connection)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @cached_property
    def policy(self) -> Policy:
        return Policy.from_recorded(self.manifest["policy"])

    @property
    def finished(self) -> bool:
        return self.manifest.get("end") is not None

    def close(self) -> None:
        self.connection.close()


def _migrated_copy(original: sqlite3.Connection, version: int) -> sqlite3.Connection:
    """Reading never changes a file, so an older format is migrated in a temporary database."""
    copy = sqlite3.connect("", isolation_level=None)
    with closing(original):
        original.backup(copy)
    migrate(copy, version)
    return copy
