"""Holds what the dashboard's pages share: the watch list, the history and the sweep runner."""

import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import cast

from flask import abort, current_app, request
from werkzeug.local import LocalProxy

from crawlerlab.errors import CrawlerlabError, InputError
from crawlerlab.watch.editing import ListEditor
from crawlerlab.watch.options import Watch
from crawlerlab.watch.schedule import DueList
from crawlerlab.watch.store.database import reading
from crawlerlab.watch.store.events import Outbox
from crawlerlab.watch.store.records import find_records
from crawlerlab.watch.times import HOUR, MINUTE
from crawlerlab.watch.watchlist import WatchList, load

_POLL_SECONDS = 1
_REPLAN_SECONDS = 30
_REST_SECONDS = 2
_RETRY_SECONDS = MINUTE


class Workspace:
    """Keeps the watch list in step with its file, and knows where the history is."""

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
        """Edit the list, unless it has changed since the user saw it at `revision`."""
        with self._lock:
            self.require_revision(revision)
            editor = ListEditor(self.list_path)
            yield editor
            editor.save()
            self.refresh()

    def require_revision(self, revision: str | None) -> None:
        if revision is not None and revision != stamp(self.list_path):
            raise InputError(f"{self.list_path.name} has changed meanwhile. Reload and try again.")

    def due_list(self, connection: sqlite3.Connection) -> DueList:
        watch_list = self.watch_list
        records = find_records(connection, watch_list.watches)
        return DueList(connection, watch_list, records, time.time())


def stamp(path: Path) -> str:
    """Return a text that changes when the file does, and is empty if there is no file."""
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_ino}-{status.st_mtime_ns}-{status.st_size}"


class SweepRunner(threading.Thread):
    """Starts a sweep, as a process of its own, whenever one is due or asked for."""

    def __init__(self, workspace: Workspace, arguments: Sequence[str], *, scheduled: bool) -> None:
        super().__init__(daemon=True)
        self.scheduled = scheduled
        self.sweeps = 0
        self.failure: str | None = None
        self.workspace = workspace
        self._command = [sys.executable, "-m", "crawlerlab", "crawl", "watch", *arguments]
        self._requests: deque[str] = deque()
        self._wake = threading.Event()
        self._starting = threading.Lock()
        self._stopped = False
        self._process: subprocess.Popen[bytes] | None = None
        self._finished_at = 0.0

    @property
    def busy(self) -> bool:
        return bool(self._requests) or self._process is not None

    @property
    def state(self) -> str:
        """Return a text that changes when an open page has become out of date."""
        history_stamp = stamp(self.workspace.history_path)
        return f"{self.workspace.revision} {history_stamp} {self.sweeps} {self.busy}"

    def request(self, recheck: str) -> None:
        """Check one watch, by its label, or `all`."""
        if recheck not in list(self._requests)[1:]:
            self._requests.append(recheck)
        self._wake.set()

    def stop(self) -> None:
        with self._starting:
            self._stopped, process = True, self._process
        self._wake.set()
        if process:
            process.terminate()
            try:
                process.wait(5)
            except subprocess.TimeoutExpired:
                process.kill()
        self.join(5)

    def run(self) -> None:
        plan, next_at = None, 0.0
        while not self._stopped:
            self._wake.clear()
            self.workspace.refresh()
            # Plans also go stale because cron may sweep the same history.
            current = (self.workspace.revision, self.sweeps, time.time() // _REPLAN_SECONDS)
            if current != plan:
                plan, next_at = current, self._next_sweep_at()
            if self._requests:
                self._sweep(["-a", f"recheck={self._requests[0]}"])
                self._requests.popleft()
            elif time.time() >= next_at:
                self._sweep([])
            else:
                self._wake.wait(_POLL_SECONDS)

    def _next_sweep_at(self) -> float:
        workspace = self.workspace
        if not self.scheduled or workspace.mistake or not workspace.watch_list.watches:
            return float("inf")
        try:
            with reading(workspace.history_path) as connection:
                due_at = workspace.due_list(connection).next_due_at()
                backlogs = Outbox(connection).backlogs().values()
        except CrawlerlabError as error:
            self.failure = str(error)
            return float("inf")
        retry_at = self._finished_at + _RETRY_SECONDS
        alert_times = [max(backlog["due_at"], retry_at) for backlog in backlogs]
        earliest = retry_at if self.failure else self._finished_at + _REST_SECONDS
        return max(min([due_at, *alert_times]), earliest)

    def _sweep(self, arguments: list[str]) -> None:
        command = [*self._command, "-a", f"queue_seconds={HOUR}", *arguments]
        with tempfile.TemporaryFile() as log:
            try:
                with self._starting:
                    if self._stopped:
                        return
                    self._process = process = subprocess.Popen(command, stdout=log, stderr=log)
                status = process.wait()
            except (OSError, ValueError) as error:
                status = log.write(f"It could not be started: {error}".encode())
            log.seek(0)
            output = log.read().decode(errors="replace")
        print(output, end="", file=sys.stderr, flush=True)
        last_line = output.strip().rpartition("\n")[2].removeprefix("crawlerlab: ")
        self.failure = (last_line or f"It ended with status {status}.") if status else None
        self._finished_at, self._process = time.time(), None
        self.sweeps += 1


# Like Flask's `request`, these stand for the objects of the application that is being served.
runner = cast(SweepRunner, LocalProxy(lambda: current_app.extensions["crawlerlab"]))
workspace = cast(Workspace, LocalProxy(lambda: runner.workspace))


def network() -> str:
    return str(current_app.config["NETWORK"])


def history() -> AbstractContextManager[sqlite3.Connection]:
    return reading(workspace.history_path)


def watch_at(number: int) -> Watch:
    watches = workspace.watch_list.watches
    if not 1 <= number <= len(watches):
        abort(404, "The list has no such watch.")
    return watches[number - 1]


def whole_number(name: str) -> int | None:
    """Return a query parameter if it is a positive integer that SQLite can take."""
    value = request.args.get(name, type=int)
    return value if value is not None and 0 < value < 2**62 else None
