"""The two files behind the dashboard."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from crawlerlab.errors import InputError
from crawlerlab.watch.agenda import Agenda
from crawlerlab.watch.editing import ListEditor
from crawlerlab.watch.store.records import find_records
from crawlerlab.watch.watchlist import WatchList, load


class Workspace:
    def __init__(self, list_path: Path, history_path: Path) -> None:
        self.list_path = list_path
        self.history_path = history_path
        self.watch_list = WatchList()
        """The last valid state of the list."""
        self.mistake: str | None = None
        self.revision = ""
        self._lock = threading.RLock()

    def refresh(self) -> None:
        """Read the list again if it was edited. A list that does not exist yet is empty."""
        with self._lock:
            revision = stamp(self.list_path)
            if revision != self.revision:
                try:
                    self.watch_list = load(self.list_path) if revision else WatchList()
                    self.mistake = None
                except InputError as error:
                    self.mistake = str(error)
                self.revision = revision

    @contextmanager
    def editing(self, revision: str | None) -> Iterator[ListEditor]:
        """`revision` is the one that the user saw, so that watch 3 is still the one they meant."""
        with self._lock:
            self.require_revision(revision)
            editor = ListEditor(self.list_path)
            yield editor
            editor.save()
            self.refresh()

    def require_revision(self, revision: str | None) -> None:
        if revision is not None and revision != stamp(self.list_path):
            raise InputError(f"{self.list_path.name} has changed meanwhile. Reload and try again.")

    def agenda(self, connection: sqlite3.Connection) -> Agenda:
        watch_list = self.watch_list
        records = find_records(connection, watch_list.watches)
        return Agenda(connection, watch_list, records, time.time())


def stamp(path: Path) -> str:
    """Changes when the file does. Empty if there is no file."""
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_ino}-{status.st_mtime_ns}-{status.st_size}"
