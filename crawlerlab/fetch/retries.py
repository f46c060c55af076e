"""Which answers are worth another try, and when."""

from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from crawlerlab.fetch.messages import FetchRequest, FetchResult
from crawlerlab.web.limits import MAX_RETRY_AFTER_SECONDS

_FIRST_BACK_OFF_SECONDS = 0.5
_LONGEST_BACK_OFF_SECONDS = 30.0
_TRANSIENT_ERRORS = {"timeout", "reset", "incomplete"}


def is_transient(call: FetchRequest, reply: FetchResult, *, site_was_up: bool) -> bool:
    if reply.status == 429 and not reply.error:
        return True
    if call.method not in {"GET", "HEAD"}:
        return False  # the server may have acted on it
    if reply.error:
        return reply.error in _TRANSIENT_ERRORS or (reply.error == "refused" and site_was_up)
    return 500 <= (reply.status or 0) < 600


def back_off_seconds(attempt: int) -> float:
    return min(_FIRST_BACK_OFF_SECONDS * 2.0 ** min(attempt, 16), _LONGEST_BACK_OFF_SECONDS)


def retry_after_seconds(reply: FetchResult) -> float | None:
    """How long the whole site asks us to stay away, up to the limit."""
    value = reply.headers.get("retry-after", "").strip()
    if reply.status not in {429, 503} or not value:
        return None
    if value.isdecimal():
        return min(float(value), MAX_RETRY_AFTER_SECONDS)
    if (until := _date(value)) is None:
        return None
    # The server's own clock, where it tells it, is the one that the date was written by.
    since = _date(reply.headers.get("date", "")) or datetime.now(UTC)
    return min(max((until - since).total_seconds(), 0.0), MAX_RETRY_AFTER_SECONDS)


def _date(value: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(value)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
