"""Keeps a run's outages in its manifest."""

from time import monotonic
from typing import Any

from crawlerlab.fetch.outages import Outage
from crawlerlab.store.format import now
from crawlerlab.store.writer import RunWriter


class OutageLog:
    """Notes an outage when it begins, so that a run that is killed in it still shows it.

    Several workers meet the same outage. It is noted once, and ends when the last sees it end.
    """

    def __init__(self, writer: RunWriter) -> None:
        self._writer = writer
        self._earlier = writer.manifest.get("outages", [])
        self._entries: dict[Outage, dict[str, Any]] = {}
        self._open: dict[Outage, Outage] = {}  # each with the first sighting of it

    def begin(self, outage: Outage) -> None:
        same = (first for first in self._open.values() if first.part == outage.part)
        first = self._open[outage] = next(same, outage)
        entry = {"start": now(), "seconds": None, "cause": outage.part, "detail": outage.detail}
        self._entries.setdefault(first, entry)
        self._write()

    def end(self, outage: Outage) -> None:
        first = self._open.pop(outage, None)
        if first and first not in self._open.values():
            self._entries[first]["seconds"] = round(monotonic() - first.started_at, 1)
            self._write()

    def close(self) -> None:
        """End the outages in which the work has stopped."""
        for outage in list(self._open):
            self.end(outage)

    def _write(self) -> None:
        if not self._writer.failed:
            self._writer.note(outages=[*self._earlier, *self._entries.values()])
