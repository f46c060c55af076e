"""Stores and reads the server-side line coverage that an experiment adds to a finished run."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from crawlerlab.store.coverage import LINES, pack_lines, unpack_lines
from crawlerlab.store.reader import Run
from crawlerlab.store.writer import RunWriter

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


def covered_lines(run: Run, last_seq: int | None = None) -> set[Line]:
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
