"""A recording of an application that grows whenever a crawl asks for a page that it lacks.

Each URL costs the server one request, however many policies and seeds visit it, and no visit goes
unrecorded. The price is state: a page is as it was when first asked for, so code that runs once to
fill a cache belongs to whichever page came first, and only the login's cookies are sent.
"""

import json
import sqlite3
import time
import zlib
from contextlib import ExitStack
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from typing import NamedTuple

from crawlerlab.errors import WorkError
from crawlerlab.experiments.probes import VISIT_HEADER, CoverageLog
from crawlerlab.experiments.processes import ProcessGroup
from crawlerlab.experiments.testbed.description import find_app, read_app
from crawlerlab.experiments.testbed.instance import Instance, free_port
from crawlerlab.web.urls import target_of

_TIMEOUT_SECONDS = 120
_SCHEMA = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS port (number);
CREATE TABLE IF NOT EXISTS line (file, number);
CREATE TABLE IF NOT EXISTS answer (url PRIMARY KEY, status, headers, body, lines);
"""


class Answer(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes
    lines: int
    """A bit for each line that the request ran."""


class Recording(ExitStack):
    """The application starts at the first miss, and stops when the recording is closed."""

    def __init__(self, name: str, folder: Path) -> None:
        super().__init__()
        self.app = read_app(find_app(name, Path()))
        self._log = folder / f"{self.app.name}.log"
        self._file = sqlite3.connect(folder / f"{self.app.name}.sqlite")
        self.callback(self._file.close)
        self._file.executescript(_SCHEMA)
        # Pages hold absolute URLs, so a recording keeps its port.
        self._file.execute(
            "INSERT INTO port SELECT ? WHERE NOT EXISTS (SELECT 1 FROM port)", (free_port(),)
        )
        (self._port,) = self._file.execute("SELECT number FROM port").fetchone()
        self.origin = f"http://{self.app.host}:{self._port}"
        lines = self._file.execute("SELECT file, number FROM line ORDER BY rowid")
        self._bits = {line: bit for bit, line in enumerate(lines)}
        self._labels = count(1)
        self._server: tuple[Instance, CoverageLog] | None = None

    def __len__(self) -> int:
        return int(self._file.execute("SELECT count(*) FROM answer").fetchone()[0])

    def answer(self, url: str) -> Answer:
        query = "SELECT status, headers, body, lines FROM answer WHERE url = ?"
        if (row := self._file.execute(query, (url,)).fetchone()) is None:
            row = self._request(url)
            with self._file:
                self._file.execute("INSERT INTO answer VALUES (?, ?, ?, ?, ?)", (url, *row))
        status, headers, body, lines = row
        bits = int.from_bytes(zlib.decompress(lines), "little")
        return Answer(status, json.loads(headers), zlib.decompress(body), bits)

    def _start(self) -> tuple[Instance, CoverageLog]:
        self.app.check_needs()
        instance = Instance(self.app, self.enter_context(ProcessGroup(self._log)), self._port)
        instance.start()
        return instance, CoverageLog(instance.coverage_file)

    def _request(self, url: str) -> tuple[int, str, bytes, bytes]:
        instance, coverage = self._server = self._server or self._start()
        label = next(self._labels)
        cookies = "; ".join(f"{name}={value}" for name, value in instance.cookies.items())
        sent = {"Host": self.origin.removeprefix("http://"), "Cookie": cookies}
        connection = HTTPConnection("127.0.0.1", self._port, timeout=_TIMEOUT_SECONDS)
        try:
            connection.request("GET", target_of(url), headers={**sent, VISIT_HEADER: str(label)})
            response = connection.getresponse()
            body = response.read()
        finally:
            connection.close()
        headers = json.dumps({name.lower(): value for name, value in response.getheaders()})
        lines = self._pack(_await_lines(coverage, label))
        return response.status, headers, zlib.compress(body, 1), lines

    def _pack(self, lines: set[tuple[str, int]]) -> bytes:
        new = sorted(lines.difference(self._bits))
        self._file.executemany("INSERT INTO line VALUES (?, ?)", new)
        self._bits.update(zip(new, count(len(self._bits))))
        bits = bytearray(len(self._bits) // 8 + 1)
        for bit in map(self._bits.__getitem__, lines):
            bits[bit >> 3] |= 1 << (bit & 7)
        return zlib.compress(bits, 1)


def _await_lines(coverage: CoverageLog, label: int) -> set[tuple[str, int]]:
    """A record is written after its response."""
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        coverage.refresh()
        if label in coverage:
            return coverage[label]
        time.sleep(0.005)
    raise WorkError(f"Request {label} left no coverage record.")
