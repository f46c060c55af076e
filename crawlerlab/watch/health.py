"""One alert when a watch fails, and one when it recovers."""

from crawlerlab.watch.options import Watch
from crawlerlab.watch.results import Result
from crawlerlab.watch.store.events import Event
from crawlerlab.watch.store.records import Record

_TRIES = 3


def note_health(watch: Watch, record: Record, result: Result) -> list[Event]:
    """Update the record, and return the event to report, if any."""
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
