"""Starts a sweep, as a process of its own, whenever one is due or asked for."""

import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Sequence

from crawlerlab.errors import CrawlerlabError
from crawlerlab.watch.dashboard.workspace import Workspace
from crawlerlab.watch.store.database import reading
from crawlerlab.watch.store.outbox import Outbox
from crawlerlab.watch.times import HOUR, MINUTE

_POLL_SECONDS = 1
_REPLAN_SECONDS = 30
_REST_SECONDS = 2
_RETRY_SECONDS = MINUTE


class Runner(threading.Thread):
    def __init__(self, workspace: Workspace, arguments: Sequence[str], *, scheduled: bool) -> None:
        super().__init__(daemon=True)
        self.scheduled = scheduled
        self.sweeps = 0
        self.failure: str | None = None
        self._workspace = workspace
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
            self._workspace.refresh()
            # Plans also go stale because cron may sweep the same history.
            current = (self._workspace.revision, self.sweeps, time.time() // _REPLAN_SECONDS)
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
        workspace = self._workspace
        if not self.scheduled or workspace.mistake or not workspace.watch_list.watches:
            return float("inf")
        try:
            with reading(workspace.history_path) as connection:
                due_at = workspace.agenda(connection).next_due_at()
                backlogs = Outbox(connection).backlogs().values()
        except CrawlerlabError as error:
            self.failure = str(error)
            return float("inf")
        retry_at = self._finished_at + _RETRY_SECONDS
        times = [max(backlog.due_at, retry_at) for backlog in backlogs]
        times += [] if due_at is None else [due_at]
        earliest = retry_at if self.failure else self._finished_at + _REST_SECONDS
        return max(min(times, default=float("inf")), earliest)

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
