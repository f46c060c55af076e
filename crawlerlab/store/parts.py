"""Keeps the shards in which workers write, and moves sites between them and the run file.

A worker's shard is a run file that holds only the sites which that worker has under way. The run
file takes each site over when it ends, and whatever is left when the worker stops or dies.
"""

import logging
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from crawlerlab.errors import InputError
from crawlerlab.files.database import BusyError, remove_database
from crawlerlab.store.format import RUN_FILE
from crawlerlab.store.merge import copy_sites
from crawlerlab.store.writer import RunWriter

logger = logging.getLogger(__name__)

_ORPHAN_SECONDS = 10
"""How long the workers of a crawl that was killed are given to end."""

_UNMERGED = """
    SELECT theirs.id FROM other.site theirs CROSS JOIN main.site ours ON ours.id = theirs.id
    WHERE ours.outcome = 'pending' AND NOT EXISTS (
        SELECT * FROM other.manifest EXCEPT SELECT * FROM main.manifest)"""


def parts_folder(run: Path) -> Path:
    return Path(f"{run.resolve()}-workers")


def part_identity(writer: RunWriter) -> dict[str, object]:
    """Return a shard's manifest, by which it is told from one of another run or command."""
    return {key: writer.manifest[key] for key in ("start", "resumes")}


def borrow_sites(writer: RunWriter, run: Path, site_ids: Iterable[int]) -> None:
    """Copy some sites from the run file into a shard, and commit."""
    with writer.attached(run):
        copy_sites(writer, site_ids, close_gaps=True)


def take_sites(writer: RunWriter, part: Path, site_ids: Iterable[int]) -> None:
    """Replace some sites of the run file by those of a shard, and commit."""
    with writer.attached(part):
        copy_sites(writer, site_ids)


def take_over(writer: RunWriter, part: Path) -> None:
    """Take all that is new from the shard of a worker that has ended, and remove the shard."""
    if _is_sound(part) and not writer.is_empty:
        with writer.attached(part):
            copy_sites(writer, [row[0] for row in writer.connection.execute(_UNMERGED)])
    remove_database(part)


def _is_sound(part: Path) -> bool:
    """Wait until no process writes a shard, and tell whether it can be read."""
    try:
        RUN_FILE.lock(part, _ORPHAN_SECONDS).release()
        RUN_FILE.check_sound(part)
    except BusyError:
        raise
    except InputError:
        logger.warning("%s is damaged. The visits that only it held are made again.", part)
        return False
    return bool(RUN_FILE.stored_version(part))


def take_over_all(writer: RunWriter) -> None:
    """Take over what any workers have left beside a run file."""
    folder = parts_folder(writer.path)
    for part in sorted(folder.glob("worker-*.sqlite")):
        take_over(writer, part)
    for rest in folder.glob("worker-*.sqlite?*"):
        rest.unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()
