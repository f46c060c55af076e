"""Runs the real command line in a process of its own, forked from one that has done the imports."""

import multiprocessing
import os
import resource
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from crawlerlab.web.urls import target_of

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tests.support.preloaded"])


def query(path, sql, *parameters):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(sql, parameters).fetchall()


def findings(path):
    """All that two runs of one policy must agree on."""
    columns = {
        "sites": "site, outcome, pages",
        "pages": "site, seq, url, action, final_url, status, error, depth, parent_seq,"
        " duplicate_of, title, bytes, elements",
        "links": "*",
        "scripts": "*",
        "skipped": "*",
        "redirects": "*",
        "coverage": "site, seq, links, scripts",
    }
    return {
        view: sorted(query(path, f"SELECT {names} FROM {view}"), key=repr)
        for view, names in columns.items()
    }


def views(path):
    """Every row of every view, without what the clock decides."""
    found, times = {}, {"seconds", "fetched_at", "headers", "checked_at", "started_at"}
    times |= {"request_headers", "response_headers"}
    for (view,) in query(path, "SELECT name FROM sqlite_master WHERE type = 'view'"):
        names = [row[1] for row in query(path, f"PRAGMA table_info({view})") if row[1] not in times]
        found[view] = sorted(query(path, f"SELECT {', '.join(names)} FROM {view}"), key=repr)
    return found


@dataclass
class Result:
    status: int
    out: str
    err: str
    path: Path | None
    peak_megabytes: float | None

    def rows(self, sql, *parameters):
        return query(self.path, sql, *parameters)

    def column(self, sql, *parameters):
        return [row[0] for row in self.rows(sql, *parameters)]

    @property
    def visited(self):
        """The path and query of each visit, in order."""
        return [target_of(url) for url in self.column("SELECT url FROM pages ORDER BY site, seq")]

    @property
    def pages(self):
        """{path and query: (status, error)}"""
        rows = self.rows("SELECT url, status, error FROM pages")
        return {target_of(url): (status, error) for url, status, error in rows}

    @property
    def skipped(self):
        return {target_of(url): why for url, why in self.rows("SELECT url, reason FROM skipped")}

    @property
    def outcomes(self):
        return self.column("SELECT outcome FROM sites ORDER BY line")


class Command:
    """`crawlerlab ARGUMENTS`, started at once."""

    def __init__(
        self, arguments, folder, env=None, path=None, max_file_bytes=None, max_open_files=None
    ):
        self.path = path
        self._logs = Path(tempfile.mkdtemp(prefix=".logs-", dir=folder))
        environment = os.environ | (env or {})
        arguments = [str(argument) for argument in arguments]
        limits = {resource.RLIMIT_FSIZE: max_file_bytes, resource.RLIMIT_NOFILE: max_open_files}
        self.process = _context.Process(
            target=_main, args=(arguments, folder, environment, self._logs, limits)
        )
        self.process.start()

    def wait_for_log(self, words, times=1):
        log, deadline = self._logs / "err", time.monotonic() + 60
        while not (log.exists() and log.read_text().count(words) >= times):
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.02)

    def wait(self, timeout=120):
        self.process.join(timeout)
        if self.process.is_alive():
            self.process.kill()
            self.process.join()
            raise TimeoutError((self._logs / "err").read_text())
        out, err, peak = (
            (self._logs / name).read_text() if (self._logs / name).exists() else ""
            for name in ("out", "err", "peak")
        )
        return Result(self.process.exitcode, out, err, self.path, float(peak) if peak else None)


def _main(arguments, folder, environment, logs, limits):
    from tests.support.preloaded import main  # the fork server says nothing of an ImportError

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, name in ((1, "out"), (2, "err")):
        os.dup2(os.open(logs / name, os.O_WRONLY | os.O_CREAT), descriptor)
    for kind, limit in limits.items():
        if limit:
            resource.setrlimit(kind, (limit, limit))
    sys.argv = ["crawlerlab", *arguments]
    try:
        main()
    finally:
        (logs / "peak").write_text(str(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024))


def crawl_arguments(spider="measure", settings=None, flags=(), **options):
    """An option that is None is left out."""
    arguments = ["crawl", spider, *flags]
    for flag, values in (("-a", options), ("-s", settings or {})):
        for name, value in values.items():
            arguments += [flag, f"{name}={value}"] if value is not None else []
    return arguments
