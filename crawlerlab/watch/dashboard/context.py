"""Holds what the dashboard's pages share: the watch list, the history and the sweep runner."""

import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, cast

from flask import abort, current_app, request
from werkzeug.local import LocalProxy

from crawlerlab.errors import CrawlerlabError, InputError
from crawlerlab.inputs.toml import read_toml
from crawlerlab.watch.dashboard.catalog import Catalog, ListedWatch
from crawlerlab.watch.editing import ListEditor
from crawlerlab.watch.store.database import amending, reading
from crawlerlab.watch.store.events import Outbox
from crawlerlab.watch.store.records import ask_for_checks, assign_records, new_record
from crawlerlab.watch.times import HOUR, MINUTE
from crawlerlab.watch.watchlist import WATCH_KEYS, WatchList, load

CRAWL = (sys.executable, "-m", "crawlerlab", "crawl")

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
        self._catalog: Catalog | None = None
        self._document: dict[str, Any] | None = None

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
                self.revision, self._document = revision, None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other requests from editing, so that positions in the list stay as they are."""
        with self._lock:
            self.refresh()
            yield

    @contextmanager
    def editing(self) -> Iterator[ListEditor]:
        """Edit the list. Every watch keeps its record, and an added one starts without a past."""
        with self._lock:
            editor = ListEditor(self.list_path)
            self.require_revision(self.revision)
            yield editor
            with amending(self.history_path) as connection:
                entries = self.catalog(connection).entries
                self.require_revision(self.revision)
                watches = editor.save().watches
                records = [entry.record for entry in entries if entry.number not in editor.deleted]
                records += [new_record(connection, w, records) for w in watches[len(records) :]]
                assign_records(connection, dict(zip(watches, records, strict=True)))
            self.refresh()

    def require_revision(self, revision: str) -> None:
        if revision != stamp(self.list_path):
            raise InputError(f"{self.list_path.name} has changed meanwhile. Reload and try again.")

    def catalog(self, connection: sqlite3.Connection) -> Catalog:
        with self._lock:
            known = self._catalog
            if not (known and known.watch_list is self.watch_list and known.catch_up(connection)):
                known = self._catalog = Catalog(connection, self.watch_list)
            return known

    def written_keys(self, number: int | None) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the keys at the top of the file, and those of one watch, as they are written."""
        with self._lock:
            if self.mistake:
                raise InputError(self.mistake)
            if self._document is None:
                self._document = read_toml(self.list_path, "watch list") if self.revision else {}
                self.require_revision(self.revision)
            top = {key: value for key, value in self._document.items() if key in WATCH_KEYS}
            return top, self._document["watch"][number - 1] if number else {}

    def ask_for_checks(self, addresses: Collection[int]) -> None:
        with self._lock, amending(self.history_path) as connection:
            listed = self.catalog(connection)
            records = [listed.by_address[a].record for a in addresses if a in listed.by_address]
            if not all(record.id and record.listed for record in records):
                assign_records(connection, listed.records)
            ask_for_checks(connection, records, time.time())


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
        self.arguments = arguments
        self._requested = self._sweeping = False
        self._wake = threading.Event()
        self._starting = threading.Lock()
        self._stopped = False
        self._process: subprocess.Popen[bytes] | None = None
        self._finished_at = 0.0

    @property
    def busy(self) -> bool:
        return self._requested or self._sweeping

    @property
    def state(self) -> str:
        """Return a text that changes when an open page has become out of date."""
        history_stamp = stamp(self.workspace.history_path)
        return f"{self.workspace.revision} {history_stamp} {self.sweeps} {self.busy}"

    def request(self, addresses: Collection[int]) -> None:
        """Check these watches in the next sweep, unless they leave the list before it."""
        self.workspace.ask_for_checks(addresses)
        self._requested = True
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
            if self._requested or time.time() >= next_at:
                self._sweeping, self._requested = True, False
                self._sweep()
                self._sweeping = False
            else:
                self._wake.wait(_POLL_SECONDS)

    def _next_sweep_at(self) -> float:
        workspace = self.workspace
        if workspace.mistake or not workspace.watch_list.watches:
            return float("inf")
        try:
            with reading(workspace.history_path) as connection:
                listed = workspace.catalog(connection)
                is_asked = any(record.asked_at for record in listed.records.values())
                due_at = listed.due_list(connection).next_due_at()
                backlogs = Outbox(connection).backlogs().values()
        except CrawlerlabError as error:
            self.failure = str(error)
            return float("inf")
        retry_at = self._finished_at + _RETRY_SECONDS
        alert_times = [max(backlog["due_at"], retry_at) for backlog in backlogs]
        asked_at = retry_at if is_asked else float("inf")  # Left open by a restart or a failure.
        if not self.scheduled:
            return asked_at
        earliest = retry_at if self.failure else self._finished_at + _REST_SECONDS
        return max(min([due_at, asked_at, *alert_times]), earliest)

    def _sweep(self) -> None:
        command = [*CRAWL, "watch", *self.arguments, "-a", f"queue_seconds={HOUR}"]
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
        self.workspace.refresh()
        # A sweep refuses an empty or mistaken list, which the pages tell of in their own way.
        is_news = status and self.workspace.watch_list.watches and not self.workspace.mistake
        self.failure = cause_of_failure(output, status) if is_news else None
        self._finished_at, self._process = time.time(), None
        self.sweeps += 1


def cause_of_failure(output: str, status: int) -> str:
    last_line = output.strip().rpartition("\n")[2].removeprefix("crawlerlab: ")
    return last_line or f"It ended with status {status}."


# Like Flask's `request`, these stand for the objects of the application that is being served.
runner = cast(SweepRunner, LocalProxy(lambda: current_app.extensions["crawlerlab"]))
workspace = cast(Workspace, LocalProxy(lambda: runner.workspace))


def network() -> str:
    return str(current_app.config["NETWORK"])


def history() -> AbstractContextManager[sqlite3.Connection]:
    return reading(workspace.history_path)


def catalog() -> Catalog:
    with history() as connection:
        return workspace.catalog(connection)


def watch_at(number: int) -> ListedWatch:
    """Find a watch by its address, or by its position in the list that the user has seen."""
    listed = catalog()
    if not 1 <= number <= len(listed.entries):
        return listed.by_address.get(number) or abort(404, "The list has no such watch.")
    if request.method == "POST":
        workspace.require_revision(request.form.get("revision", ""))
    return listed.entries[number - 1]


def whole_number(name: str) -> int | None:
    """Return a query parameter if it is a positive integer that SQLite can take."""
    value = request.args.get(name, type=int)
    return value if value is not None and 0 < value < 2**62 else None
