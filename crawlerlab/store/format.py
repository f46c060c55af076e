"""Defines the run file's format, and its manifest: all that is needed to repeat a run."""

import json
import platform
import sqlite3
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

from crawlerlab import __version__
from crawlerlab.files.database import DatabaseFormat, read_script
from crawlerlab.policy import Policy

RUN_FILE = DatabaseFormat(
    "run file",
    application_id=int.from_bytes(b"CrLb"),
    package="crawlerlab.store",
    migrations=[read_script("crawlerlab.store", "format2.sql")],
    views=read_script("crawlerlab.store", "views.sql"),
    after_migration="UPDATE manifest SET value = '{version}' WHERE key = 'format_version'",
)

_TEXT_KEYS = {"spider", "user_agent", "input_hash", "layout_hash", "text_hash", "start", "end"}
"""These are stored as they are. Every other value is JSON."""

_LIBRARIES = ("scrapy", "aiohttp", "selectolax", "can-ada", "w3lib", "tldextract")


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def versions() -> dict[str, str]:
    found = {name: metadata.version(name) for name in _LIBRARIES}
    return {"crawlerlab": __version__, "python": platform.python_version(), **found}


def new_manifest(spider: str, policy: Policy, **more: object) -> dict[str, Any]:
    return {
        "format_version": RUN_FILE.version,
        "spider": spider,
        "policy": policy.recorded(),
        "versions": versions(),
        "start": now(),
        "end": None,
        "resumes": 0,
        **more,
    }


def read_manifest(connection: sqlite3.Connection) -> dict[str, Any]:
    return {
        key: value if key in _TEXT_KEYS or value is None else json.loads(value)
        for key, value in connection.execute("SELECT key, value FROM manifest")
    }


def write_manifest(connection: sqlite3.Connection, values: Mapping[str, Any]) -> None:
    connection.executemany(
        "INSERT OR REPLACE INTO manifest VALUES (?, ?)",
        [(key, value if key in _TEXT_KEYS else json.dumps(value)) for key, value in values.items()],
    )
