"""Stores the entries of a long list while its first sites are already being crawled."""

import asyncio
import logging
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, islice

from crawlerlab.inputs.entries import Entry
from crawlerlab.live.targets import RunTargets
from crawlerlab.live.turns import in_background
from crawlerlab.store.recording import SiteReader, recorded_sites
from crawlerlab.store.writer import RunWriter

logger = logging.getLogger(__name__)

_ENTRIES_A_TURN = 1000
_POLL_SECONDS = 0.1


class Listing:
    """Completes a run's sites, and hands out the pending ones in the list's order.

    Until all are stored, the manifest's `input_hash` is null, and a resumed run goes on storing.
    """

    def __init__(self, writer: RunWriter, targets: RunTargets, list_name: str | None) -> None:
        self._writer, self._targets, self._list_name = writer, targets, list_name
        self.is_complete = writer.manifest.get("input_hash") is not None
        self.added = 0
        self._pending: Iterator[SiteReader] = iter(())
        self._read_up_to = 0
        """Once `_pending` has ended, it has given every pending site up to this id."""

    def warn_of_bad(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if entry.problem:
                logger.warning("%s, line %s: %s", self._list_name, entry.line, entry.problem)

    async def complete(self) -> None:
        if self.is_complete:
            return
        targets = self._targets
        last = self._last_stored_id()
        entries = chain(targets.entries, targets.rest or ())
        new = dropwhile(lambda entry: (entry.line or 0) <= last, entries)
        # With `top` or `shard`, or on resuming, the next entry may be a million rows away.
        while some := await in_background(lambda: list(islice(new, _ENTRIES_A_TURN))):
            self._writer.add_sites(some)
            self.warn_of_bad(some)
            self.added += len(some)
        targets.rest = None
        self._writer.note(**targets.notes())
        self.is_complete = True

    async def next_pending(self) -> SiteReader | None:
        """Return a site that was not returned before, or None if the list has no more."""
        while not (site := next(self._pending, None)):
            if (last_id := self._last_stored_id()) > self._read_up_to:
                # Every idle task asks, and a million finished sites must be passed over only once.
                after, self._read_up_to = self._read_up_to, last_id
                self._pending = recorded_sites(self._writer.connection, "pending", after=after)
            elif self.is_complete:
                return None
            else:
                await asyncio.sleep(_POLL_SECONDS)
        self._read_up_to = max(self._read_up_to, site.id)
        return site

    def _last_stored_id(self) -> int:
        return self._writer.connection.execute("SELECT max(id) FROM site").fetchone()[0] or 0
