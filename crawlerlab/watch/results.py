"""Turns what the check of one watch found into events: changes, failures and recoveries."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from crawlerlab.watch.alerts.messages import abridge
from crawlerlab.watch.diff.comparison import cluster
from crawlerlab.watch.options import Watch
from crawlerlab.watch.pages import Verdict
from crawlerlab.watch.store.events import Event
from crawlerlab.watch.store.records import Record

_STORED_DIFF_LINES = 200
_TRIES = 3


@dataclass
class Result:
    """Holds what the check of one watch found, until the sweep commits it."""

    verdicts: list[Verdict] = field(default_factory=list)
    """There is one for every page that the watch should remember."""
    events: list[Event] = field(default_factory=list)
    """These tell of pages that were added or removed. `changes` derives the other events."""
    failure: str | None = None
    gone: bool = False

    @property
    def moved(self) -> bool:
        return bool(self.events) or any(verdict.moved for verdict in self.verdicts)

    def changes(self) -> Iterator[Event]:
        changed = {v.state.url: (v, v.change) for v in self.verdicts if v.change}
        clusters = cluster({url: change.findings for url, (_, change) in changed.items()})
        for (url, *other_urls), findings in clusters.items():
            verdict, change = changed[url]
            kinds = " and ".join(dict.fromkeys(finding.kind for finding in findings))
            extent = f" on {len(other_urls) + 1} pages" if other_urls else ""
            summary = f"{kinds} change{extent}, score {change.score:.2g}"
            diff = abridge([line for found in findings for line in found.lines], _STORED_DIFF_LINES)
            old, new = verdict.old_version, verdict.state.baseline
            yield Event("changed", url, summary, change.score, diff, tuple(other_urls), old, new)


def note_health(watch: Watch, record: Record, result: Result) -> list[Event]:
    """Count a failure or success in the record. Only an outage's start and end give an event."""
    record.error = result.failure
    if result.failure is None:
        failures, announced = record.failures, record.announced
        record.failures, record.announced = 0, None
        summary = f"it works again, after {failures} failed check{'s' * (failures != 1)}"
        return [Event("recovered", watch.url, summary)] if announced else []
    record.failures += 1
    # Most failures pass by themselves. A 404 for a page that was there is the site's own word.
    is_gone = result.gone and record.source == watch.source
    if record.announced or record.failures < (watch.tries or (1 if is_gone else _TRIES)):
        return []
    record.announced = "gone" if is_gone else "failing"
    return [Event(record.announced, watch.url, result.failure)]
