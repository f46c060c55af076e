"""What every view of the dashboard works with."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from flask import abort, current_app, request

from crawlerlab.watch.dashboard.runner import Runner
from crawlerlab.watch.dashboard.workspace import Workspace, stamp
from crawlerlab.watch.options import Watch
from crawlerlab.watch.store.database import reading


@dataclass(frozen=True)
class Context:
    workspace: Workspace
    runner: Runner
    network: str

    @property
    def state(self) -> str:
        """Changes when an open page has become out of date."""
        files = (self.workspace.revision, stamp(self.workspace.history_path))
        return " ".join(map(str, (*files, self.runner.sweeps, self.runner.busy)))


def context() -> Context:
    found: Context = current_app.extensions["crawlerlab"]
    return found


@contextmanager
def history() -> Iterator[sqlite3.Connection]:
    with reading(context().workspace.history_path) as connection:
        yield connection


def watch_at(number: int) -> Watch:
    watches = context().workspace.watch_list.watches
    if not 1 <= number <= len(watches):
        abort(404, "The list has no such watch.")
    return watches[number - 1]


def whole_number(name: str) -> int | None:
    """A query parameter that SQLite can take."""
    value = request.args.get(name, type=int)
    return value if value is not None and 0 < value < 2**62 else None
