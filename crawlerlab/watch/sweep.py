"""Makes one pass over a watch list: checks what is due, stores the results, and sends alerts."""

import asyncio
import logging
import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from crawlerlab.errors import InputError
from crawlerlab.files.writing import replace_file
from crawlerlab.watch.alerts.delivery import Delivery
from crawlerlab.watch.alerts.messages import atom_feed
from crawlerlab.watch.fetcher import HttpFetcher, failure_of, is_gone
from crawlerlab.watch.options import Watch
from crawlerlab.watch.pages import PageChecker, Result
from crawlerlab.watch.schedule import DueList
from crawlerlab.watch.sites import SiteCheck
from crawlerlab.watch.store.events import Event, Outbox, log_event
from crawlerlab.watch.store.records import Record, add_check, enrol, save_record
from crawlerlab.watch.store.versions import Archive, PageState
from crawlerlab.watch.times import HOUR, iso
from crawlerlab.watch.watchlist import WatchList
from crawlerlab.web.domains import party_of

logger = logging.getLogger(__name__)

_SITES_AT_ONCE = 64
_CHECKS_PER_SITE = 16
_DELIVERY_PERIOD_SECONDS = 15
_TRIES = 3


@dataclass
class SweepTotals:
    """Holds the figures that a sweep prints at its end."""

    checked: int = 0
    failed: int = 0
    crashed: int = 0
    """These checks raised an exception, which is a fault of ours and not of the site."""
    changes: list[dict[str, object]] = field(default_factory=list)
    """Each change has the columns of the `changes` view."""
    sent: int = 0
    pending: int = 0
    has_pages: bool = False
    """Some watch of the list has given a page, in this sweep or an earlier one."""

    def __str__(self) -> str:
        kinds = Counter(change["kind"] for change in self.changes)
        found = ", ".join(f"{count} {kind}" for kind, count in kinds.items()) or "no changes"
        failed = f" ({self.failed} failed)" if self.failed else ""
        return (
            f"Checked {self.checked} watch{'es' * (self.checked != 1)}{failed}: {found}. "
            f"Alerts: {self.sent} sent, {self.pending} pending."
        )


class Sweep:
    """Checks many watches at once, and commits each one's result with its alerts."""

    def __init__(
        self, connection: sqlite3.Connection, watches: WatchList, fetcher: HttpFetcher, network: str
    ) -> None:
        self._connection = connection
        self._list = watches
        self._fetcher = fetcher
        self._network = network
        self._outbox = Outbox(connection)
        self._totals = SweepTotals()

    async def run(self, recheck: Sequence[Watch] = ()) -> SweepTotals:
        """Check the watches that are due, and those in `recheck` in any case."""
        with self._connection:
            records = enrol(self._connection, self._list.watches)
            due_list = DueList(self._connection, self._list, records, time.time())
            asked = [watch for watch, record in records.items() if record.asked_at]
            due = list(dict.fromkeys([*recheck, *asked, *due_list.take_due()]))
            by_watch = {record.id: watch.notify for watch, record in records.items()}
            self._outbox.reroute(self._list, by_watch)
        working = (w for w, r in records.items() if r.source == w.source and not r.failures)
        self._fetcher.recall([watch for watch in working if not watch.paused])
        digests = {record.id for watch, record in records.items() if watch.digest}
        delivery = Delivery(self._outbox, self._list.channels, digests, self._network)
        checking = asyncio.ensure_future(self._check_all(due, records))
        try:
            while not (await asyncio.wait([checking], timeout=_DELIVERY_PERIOD_SECONDS))[0]:
                await delivery.deliver()
            await checking
        finally:
            checking.cancel()
        await delivery.deliver()
        if self._list.feed:
            replace_file(self._list.feed, atom_feed(self._connection), new_mode=0o644)
        self._totals.has_pages = any(record.source for record in records.values())
        self._totals.sent = delivery.sent
        self._totals.pending = sum(row["count"] for row in self._outbox.backlogs().values())
        return self._totals

    async def _check_all(self, due: list[Watch], records: dict[Watch, Record]) -> None:
        """Check a limited number of sites at once, so that a slow one holds up no other."""
        by_site = defaultdict(list)
        for watch in due:
            by_site[party_of(watch.url)].append(watch)
        sites = iter(by_site.values())

        async def check_each(watches: Iterator[Watch]) -> None:
            for watch in watches:
                await self._check(watch, records[watch])

        async def check_sites() -> None:
            for watches in sites:
                queue, workers = iter(watches), min(len(watches), _CHECKS_PER_SITE)
                await asyncio.gather(*(check_each(queue) for _ in range(workers)))

        await asyncio.gather(*(check_sites() for _ in range(_SITES_AT_ONCE)))

    async def _check(self, watch: Watch, record: Record) -> None:
        archive = Archive(self._connection, record.id)
        checker = PageChecker(watch, self._fetcher, archive, time.time())
        known = archive.pages() if record.source == watch.source else {}
        try:
            if watch.crawl == "page":
                result = await _check_page(checker, known.get(watch.url) or PageState(watch.url))
            else:
                quiet = record.reach != watch.reach or not known
                result = await SiteCheck(checker, known, quiet=quiet).run()
        except InputError as error:  # A library is missing for this kind of document.
            result = Result(failure=str(error))
        except sqlite3.Error:
            raise
        except Exception as error:  # One strange page must not stop the other watches.
            logger.exception("Checking %s raised an exception", watch.label)
            self._totals.crashed += 1
            result = Result(failure=f"the check raised {type(error).__name__}")
        with self._connection:
            events = self._commit(checker, record, result, known)
        self._totals.checked += 1
        if result.failure:
            self._totals.failed += 1
            logger.warning("%s: %s", watch.label, result.failure)
        for event in events:
            logger.info("%s: %s: %s", event.url, event.kind, event.summary)
            told = {key: getattr(event, key) for key in ("url", "kind", "score", "summary", "diff")}
            self._totals.changes.append({"watch": watch.label, "at": iso(checker.now), **told})

    def _commit(
        self, checker: PageChecker, record: Record, result: Result, known: dict[str, PageState]
    ) -> list[Event]:
        """Store the new baselines, the changes and their alerts. The caller holds a transaction."""
        watch, archive, now = checker.watch, checker.archive, checker.now
        events = [*_note_health(watch, record, result), *result.events, *result.changes()]
        if not result.failure:  # So a mistyped URL costs no baseline.
            states = [verdict.state for verdict in result.verdicts]
            if not known or states != list(known.values()):
                archive.set_pages(states)
                for verdict in result.verdicts:
                    latest = verdict.state.latest if verdict.moved else None
                    archive.mark_notable([verdict.old_version, verdict.state.baseline, latest])
            archive.mark_notable(event.old_version or event.new_version for event in result.events)
            if record.succeeded_at is not None and record.source == watch.source:
                add_check(self._connection, record.id, now, now - record.succeeded_at, result.moved)
                record.forecast.learn(record.succeeded_at / HOUR, now / HOUR, result.moved)
            record.succeeded_at, record.source, record.reach = now, watch.source, watch.reach
        archive.prune(watch.keep)
        record.checked_at, record.tried = now, watch.source
        save_record(self._connection, record)
        # Digests close at round times, so watches with the same period share a message.
        due_at = now + -now % watch.digest if watch.digest else 0
        for event in events:
            event_id = log_event(self._connection, record.id, now, event)
            self._outbox.add(event_id, watch.notify, due_at)
        return events


async def _check_page(checker: PageChecker, state: PageState) -> Result:
    answer, capture = await checker.fetch(state)
    if capture is None:
        return Result(failure=failure_of(answer), gone=is_gone(answer))
    verdict = await checker.judge(state, answer, capture)
    return Result([verdict], failure=verdict.failure)


def _note_health(watch: Watch, record: Record, result: Result) -> list[Event]:
    """Count a failure or success in the record. Only an outage's start and end give an event."""
    record.error = result.failure
    if result.failure is None:
        failures, announced = record.failures, record.announced
        record.failures, record.announced = 0, None
        summary = f"it works again, after {failures} failed check{'s' * (failures != 1)}"
        return [Event("recovered", watch.url, summary)] if announced else []
    record.failures += 1
    # Most failures pass by themselves. A 404 for a page that was there is the site's own word.
    vanished = result.gone and record.source == watch.source
    if record.announced or record.failures < (watch.tries or (1 if vanished else _TRIES)):
        return []
    record.announced = "gone" if vanished else "failing"
    return [Event(record.announced, watch.url, result.failure)]
