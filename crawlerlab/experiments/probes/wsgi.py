"""Serves a WSGI application, appending one record of executed lines for each request.

    python wsgi.py package.module:application

It reads TESTBED_PORT, TESTBED_COVERAGE and TESTBED_SOURCE (a folder or a package). It needs
only coverage.py, so it also runs in an application's own environment. Lines that run at import
are left out, since measuring starts with each request.
"""

import importlib.util
import json
import os
import pkgutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIServer, make_server
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import coverage


class Probe:
    """Measures the lines that each request runs, and appends them to the coverage log."""

    def __init__(self, omit: list[str] | None = None) -> None:
        self._source = _folder_of(os.environ["TESTBED_SOURCE"])
        self._log = Path(os.environ["TESTBED_COVERAGE"])
        self._coverage = coverage.Coverage(
            data_file=None, config_file=False, include=[f"{self._source}/*"], omit=omit
        )
        self._coverage.set_option("run:disable_warnings", ["no-data-collected"])

    @contextmanager
    def record(self, visit: str, target: str) -> Iterator[None]:
        """Measure one request. Requests must take turns."""
        self._coverage.start()
        try:
            yield
        finally:
            self._coverage.stop()
            data = self._coverage.get_data()
            lines = {
                str(Path(file).relative_to(self._source)): sorted(numbers)
                for file in data.measured_files()
                if (numbers := data.lines(file))
            }
            data.erase()
            record = {"visit": visit, "target": target, "probe": "coverage.py", "lines": lines}
            with self._log.open("a", encoding="utf-8") as log:
                log.write(json.dumps(record) + "\n")


def _folder_of(source: str) -> Path:
    if os.sep in source:
        return Path(source).resolve()
    package = importlib.util.find_spec(source)
    if package is None or not package.submodule_search_locations:
        sys.exit(f"The source {source!r} is neither a folder nor an installed package.")
    return Path(package.submodule_search_locations[0]).resolve()


def probed(application: WSGIApplication, probe: Probe) -> WSGIApplication:
    turn = threading.Lock()

    def answer(environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
        target = f"{environ['PATH_INFO']}?{environ['QUERY_STRING']}".removesuffix("?")
        chunks: list[bytes] = []

        # Nothing is sent until the end, so a client that hangs up cannot change what runs.
        def start(*arguments: object) -> object:
            start_response(*arguments)  # type: ignore[arg-type]
            return chunks.append

        with turn, probe.record(environ.get("HTTP_X_CRAWLERLAB_VISIT", ""), target):
            body = application(environ, start)  # type: ignore[arg-type]
            try:
                for chunk in body:
                    chunks.append(chunk)
            finally:
                if hasattr(body, "close"):
                    body.close()
        return [b"".join(chunks)]

    return answer


class _WsgiServer(ThreadingMixIn, WSGIServer):
    """Serves with threads, because a browser opens connections that it leaves idle."""

    daemon_threads = True
    request_queue_size = 128


def main(name: str) -> None:
    sys.path[0] = str(Path.cwd())
    sys.path.append(os.environ.get("TESTBED_HERE", "."))
    application = probed(pkgutil.resolve_name(name), Probe())
    make_server(
        "127.0.0.1", int(os.environ["TESTBED_PORT"]), application, _WsgiServer
    ).serve_forever()


if __name__ == "__main__":
    main(sys.argv[1])
