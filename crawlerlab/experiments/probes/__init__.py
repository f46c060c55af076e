"""Holds the probes that measure a server's line coverage, and reads the log that they write.

The log has one line of JSON for each request that the application answered:

    {"visit": "7", "target": "/doku.php?id=start", "probe": "pcov", "lines": {"doku.php": [9, 12]}}

`visit` is the request's visit header, or "" without one.
"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from crawlerlab.errors import WorkError

VISIT_HEADER = "X-Crawlerlab-Visit"

Line = tuple[str, int]


class CoverageLog(Mapping[int, set[Line]]):
    """Maps each visit to its lines, read on demand: a large application runs 20,000 a request."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offsets: dict[int, list[int]] = {}
        self._read_bytes = 0
        self.labels: list[str] = []
        self.probe = ""

    def refresh(self) -> None:
        """Take in the records that were completed since the last call."""
        with self._path.open("rb") as log:
            log.seek(self._read_bytes)
            for text in log:
                if not text.endswith(b"\n"):
                    return
                self._index(text)
                self._read_bytes += len(text)

    def _index(self, text: bytes) -> None:
        try:
            record = json.loads(text)
            label, self.probe = str(record["visit"]), str(record["probe"])
        except (ValueError, KeyError, TypeError) as error:
            number = len(self.labels) + 1
            raise WorkError(f"Coverage record {number} is malformed: {error!r}.") from error
        self.labels.append(label)
        if label.isdecimal() and int(label) > 0:
            self._offsets.setdefault(int(label), []).append(self._read_bytes)

    def __getitem__(self, seq: int) -> set[Line]:
        lines: set[Line] = set()
        with self._path.open("rb") as log:
            for offset in self._offsets[seq]:
                log.seek(offset)
                for file, numbers in json.loads(log.readline())["lines"].items():
                    lines.update((file, number) for number in numbers)
        return lines

    def __contains__(self, seq: object) -> bool:
        return seq in self._offsets

    def __iter__(self) -> Iterator[int]:
        return iter(sorted(self._offsets))

    def __len__(self) -> int:
        return len(self._offsets)
