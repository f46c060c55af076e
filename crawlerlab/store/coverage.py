"""Counts the three coverage metrics, and stores the server's lines that a probe has measured."""

import struct
import zlib
from collections.abc import Collection, Iterable, Mapping
from itertools import compress, repeat
from operator import eq
from pathlib import Path

from crawlerlab.frontier.observation import Observation
from crawlerlab.store.reader import RunReader
from crawlerlab.store.writer import RunWriter
from crawlerlab.web.link_list import column_of

LINES = "lines"
"""The feature that holds the server's lines, as ids in the `source_line` table."""


def pack_lines(ids: Collection[int]) -> bytes:
    return zlib.compress(struct.pack(f"<{len(ids)}I", *sorted(ids)), 1)


def unpack_lines(feature: bytes) -> tuple[int, ...]:
    packed = zlib.decompress(feature)
    return struct.unpack(f"<{len(packed) // 4}I", packed)


class Coverage:
    """Counts a site's distinct `href` strings, script hashes and server lines, over all visits."""

    def __init__(self) -> None:
        self._hrefs: set[str] = set()
        self._hashes: set[str] = set()
        self._lines: set[int] | None = None

    def add(self, observation: Observation) -> None:
        kinds, hrefs = (column_of(observation.links, name) for name in ("kind", "href"))
        self._hrefs.update(compress(hrefs, map(eq, kinds, repeat("a"))))
        self._hashes.update([script.sha512 for script in observation.scripts if script.sha512])
        if LINES in observation.features:
            self._lines = self._lines or set()
            self._lines.update(unpack_lines(observation.features[LINES]))

    @property
    def links(self) -> int:
        return len(self._hrefs)

    @property
    def scripts(self) -> int:
        return len(self._hashes)

    @property
    def lines(self) -> int | None:
        """The number of lines, or None without a probe on the server."""
        return None if self._lines is None else len(self._lines)


Line = tuple[str, int]


def attach_lines(run_path: Path, lines_by_seq: Mapping[int, Iterable[Line]]) -> None:
    """Give each visit of a one-site run the lines it ran. Keys that are no visit are ignored."""
    ids: dict[Line, int] = {}
    with RunWriter(run_path) as writer, writer.writing() as connection:
        for visit_id, seq in connection.execute(
            "SELECT id, seq FROM visit ORDER BY seq"
        ).fetchall():
            ran = {ids.setdefault(line, len(ids) + 1) for line in sorted(lines_by_seq.get(seq, ()))}
            connection.execute(
                "INSERT OR REPLACE INTO feature VALUES (?, ?, ?)",
                (visit_id, LINES, pack_lines(ran)),
            )
            connection.execute(
                "UPDATE visit SET lines_so_far = ? WHERE id = ?", (len(ids), visit_id)
            )
        connection.execute("DELETE FROM source_line")
        connection.executemany(
            "INSERT INTO source_line VALUES (?, ?, ?)",
            ((number, *line) for line, number in ids.items()),
        )


def covered_lines(run: RunReader, last_seq: int | None = None) -> set[Line]:
    """Return the lines that the run's visits ran, up to `last_seq`. Only a probe records any."""
    ids: set[int] = set()
    for (feature,) in run.connection.execute(
        "SELECT value FROM feature JOIN visit ON visit.id = visit_id"
        " WHERE name = ? AND seq <= coalesce(?, seq)",
        (LINES, last_seq),
    ):
        ids.update(unpack_lines(feature))
    rows = run.connection.execute("SELECT id, file, line FROM source_line")
    return {(file, line) for number, file, line in rows if number in ids}
