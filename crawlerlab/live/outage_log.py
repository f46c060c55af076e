"""Keeps a run's outages in its manifest."""

from time import monotonic
from typing import Any

from crawlerlab.fetch.outages import Outage
from crawlerlab.store.format import now
from crawlerlab.store.writer import RunWriter


class OutageLog:
    """Notes an outage when it begins, so that a run that is killed in it still shows it."""

    def __init__(self, writer: RunWriter) -> None:
        self._writer = writer
        self._earlier = writer.manifest.get("outages", [])
        self._entries: dict[Outage, dict[str, Any]] = {}

    def begin(self, outage: Outage) -> None:
        entry = {"start": now(), "seconds": None, "cause": outage.part, "detail": outage.detail}
        self._entries[outage] = entry
        self._write()

    def end(self, outage: Outage) -> None:
        self._entries[outage]["seconds"] = round(monotonic() - outage.started_at, 1)
        self._write()

    def close(self) -> None:
        """End the outages in which the work has stopped."""
        for outage, entry in self._entries.items():
            if entry["seconds"] is None:
                self.end(outage)

    def _write(self) -> None:
        if not self._writer.failed:
            self._writer.note(outages=[*self._earlier, *self._entries.values()])
