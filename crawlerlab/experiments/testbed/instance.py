"""Runs an application. Its initial ("golden") state is made once, and each start gets a copy."""

import hashlib
import os
import shutil
import socket
import sys
import threading
from collections import deque
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse
from http.cookiejar import CookieJar
from itertools import count
from pathlib import Path
from typing import Any
from urllib.request import (
    HTTPCookieProcessor,
    HTTPHandler,
    OpenerDirector,
    ProxyHandler,
    Request,
    build_opener,
)

import platformdirs
from filelock import BaseFileLock, FileLock, Timeout

from crawlerlab.errors import WorkError
from crawlerlab.experiments import probes
from crawlerlab.experiments.probes import VISIT_HEADER, CoverageLog
from crawlerlab.experiments.processes import Process, ProcessGroup
from crawlerlab.experiments.templates import fill, fill_command
from crawlerlab.experiments.testbed.description import App
from crawlerlab.fetch.login import LoginRecipe
from crawlerlab.fetch.messages import FetchRequest, FetchResult
from crawlerlab.web.urls import port_of

CACHE_VARIABLE = "CRAWLERLAB_CACHE"
_LOGIN_SECONDS = 60
_RECORD_SECONDS = 20

_recent_ports: deque[int] = deque(maxlen=256)
_ports_lock = threading.Lock()


class _LoopbackHandler(HTTPHandler):
    """Connects to loopback without a look-up, and refuses a redirect or form that leads away."""

    def __init__(self, origin: str) -> None:
        super().__init__()
        self._origin = origin

    def http_open(self, request: Request) -> HTTPResponse:
        def connect(host: str, **options: Any) -> HTTPConnection:
            return HTTPConnection("127.0.0.1", port_of(self._origin), **options)

        return self.do_open(connect, request)

    def default_open(self, request: Request) -> None:
        if not f"{request.full_url}/".startswith(f"{self._origin}/"):
            raise WorkError(f"The application at {self._origin} leads away to {request.host}.")


def client_for(origin: str, jar: CookieJar | None = None) -> OpenerDirector:
    return build_opener(ProxyHandler({}), _LoopbackHandler(origin), HTTPCookieProcessor(jar))


def _log_in(recipe: LoginRecipe, origin: str) -> dict[str, str]:
    """Log in once and return the cookies, so that every crawler starts with the same session."""
    jar = CookieJar()

    def send(request: FetchRequest) -> FetchResult:
        sent = Request(request.url, request.body, dict(request.headers))
        try:
            with client_for(origin, jar).open(sent, timeout=_LOGIN_SECONDS) as answer:
                headers = {"content-type": answer.headers.get("content-type", "")}
                return FetchResult(answer.url, answer.status, headers, answer.read())
        except (OSError, HTTPException) as error:
            raise WorkError(f"Logging in at {recipe.page} failed: {error}.") from error

    page = send(FetchRequest(origin + recipe.page))
    recipe.check(send(recipe.request_for(page, add_fields=True)))
    return {cookie.name: cookie.value or "" for cookie in jar}


def free_port() -> int:
    """Find a free port that no other cell was just given, since a server takes a while to bind."""
    with _ports_lock:
        while True:
            with socket.create_server(("127.0.0.1", 0)) as listener:
                port: int = listener.getsockname()[1]
            if port not in _recent_ports:
                _recent_ports.append(port)
                return port


def golden_folder(app: App) -> Path:
    cache = os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("crawlerlab")
    place = app.place and hashlib.sha256(os.fsencode(app.place)).hexdigest()[:8]
    return Path(cache).expanduser().resolve() / "testbed" / f"{app.name}-{app.fingerprint()}{place}"


class Instance:
    """Runs an application once, for as long as the process group lives."""

    def __init__(self, app: App, group: ProcessGroup, port: int | None = None) -> None:
        self.app = app
        self.port = port or free_port()
        self.origin = f"http://{app.host}:{self.port}"
        self.cookies: dict[str, str] = {}
        self.coverage_file = group.scratch / "coverage.jsonl"
        self._group = group
        self._golden = golden_folder(app)
        self._state = group.scratch / "state"
        self._coverage = CoverageLog(self.coverage_file)
        self._servers: list[Process] = []
        self._markers = (f"marker-{number}" for number in count())
        self._values = {
            "port": str(self.port),
            "state": str(self._state),
            "code": str(self._golden / "code"),
            "here": str(app.file.parent),
            "probes": str(Path(probes.__file__).parent),
            "python": sys.executable,
        }
        self._environment = {
            **{f"TESTBED_{name.upper()}": value for name, value in self._values.items()},
            "TESTBED_SOURCE": fill(app.source, self._values),
            "TESTBED_COVERAGE": str(self.coverage_file),
            "TMPDIR": str(group.scratch),
            "PYTHONHASHSEED": "0",
            **{name: fill(value, self._values) for name, value in app.environment.items()},
        }

    def start(self) -> None:
        """Bring the application up in its golden state, and log in."""
        self._prepare_once()
        shutil.copytree(self._golden / "state", self._state, symlinks=True)
        self.coverage_file.touch()
        for command in self.app.steps["stop"]:
            self._group.run_last(fill_command(command, self._values), self._environment)
        self._run("reset")
        self._servers = [
            self._group.start(fill_command(command, self._values), self._environment, self._state)
            for command in self.app.steps["start"]
        ]
        self._await_health()
        self.coverage()  # so that a probe that does not work is found before the crawl
        if self.app.login:
            self.cookies = _log_in(self.app.login.with_secrets("login."), self.origin)

    def check_running(self) -> None:
        """Raise `WorkError` if one of the application's servers has crashed."""
        # Status 0 is a start step that left a daemon behind, such as `docker compose up -d`.
        if any(server.poll() for server in self._servers):
            raise WorkError(f"{self.app.name} stopped: {self._group.last_log_line()}")

    def coverage(self) -> CoverageLog | None:
        """Return the lines of every request so far, or None for an application without a probe.

        A record follows its response, so this sends one more request and waits for that one's.
        """
        marker = self._await_health()
        if not self.app.source:
            return None

        def recorded() -> bool:
            self._coverage.refresh()
            return marker in self._coverage.labels

        if not self._group.wait_until(recorded, _RECORD_SECONDS):
            raise WorkError(
                f"{self.app.name} answers {self.app.health} but writes no coverage record. "
                f"Start it with a probe, or remove `source` from {self.app.file.name}."
            )
        return self._coverage

    def _prepare_once(self) -> None:
        self._golden.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(f"{self._golden}.lock")
        self._group.wait_until(lambda: _acquired(lock))
        try:
            if not (self._golden / "state").is_dir():
                self._prepare()
        finally:
            lock.release()

    def _prepare(self) -> None:
        """Make the golden state. It arrives last and by a rename, so half of one is never used."""
        shutil.rmtree(self._golden, ignore_errors=True)
        (self._golden / "code").mkdir(parents=True)
        self._state.mkdir()
        self._run("prepare")
        shutil.move(self._state, self._golden / "arriving")
        (self._golden / "arriving").rename(self._golden / "state")

    def _run(self, step: str) -> None:
        for number, command in enumerate(self.app.steps[step], 1):
            filled = fill_command(command, self._values)
            if status := self._group.run(filled, self._environment, self._state):
                raise WorkError(
                    f"{self.app.name}: {step} step {number} ended with status {status}: "
                    f"{self._group.last_log_line()}"
                )

    def _await_health(self) -> str:
        """Wait for a good answer, and return the visit header that asked for it."""
        marker = next(self._markers)
        request = Request(self.origin + self.app.health, headers={VISIT_HEADER: marker})
        client = client_for(self.origin)
        problem = ""

        def healthy() -> bool:
            nonlocal problem
            self.check_running()
            try:
                with client.open(request, timeout=10) as response:
                    response.read()
            except (OSError, HTTPException) as error:
                problem = str(getattr(error, "code", None) or getattr(error, "reason", error))
                return False
            return True

        if not self._group.wait_until(healthy, self.app.health_seconds):
            raise WorkError(
                f"{self.app.name} gave no good answer to {self.app.health} within "
                f"{self.app.health_seconds} seconds ({problem}): {self._group.last_log_line()}"
            )
        return marker


def _acquired(lock: BaseFileLock) -> bool:
    with suppress(Timeout):
        return bool(lock.acquire(blocking=False))
    return False
