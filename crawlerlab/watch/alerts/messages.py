"""Words events for people: as alerts, as digests and as an Atom feed (RFC 4287)."""

import html
import math
import sqlite3
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from crawlerlab.watch.content.view import tidy
from crawlerlab.watch.store.database import read_meta
from crawlerlab.watch.store.events import LoggedEvent, PendingAlert, find_events
from crawlerlab.watch.times import clock, iso

_TONES = {"gone": "failure", "failing": "warning", "recovered": "success"}
_DIFF_LINES = 40
_DIFF_LINES_IN_DIGEST = 10
_LINE_CHARACTERS = 600
_PAGES_NAMED = 10
_EVENTS_PER_MESSAGE = 100
_SMS_CHARACTERS = 500
_UNESCAPED_SHARE = 0.75  # Escaping for HTML or Markdown takes the rest.
_GAP = "\n\n\n"
_FEED_ENTRIES = 200


class Message(NamedTuple):
    title: str
    body: str
    tone: str = "info"


TEST_MESSAGE = Message("crawlerlab: test alert", "This channel works. Alerts will arrive here.")


def portions(events: list[PendingAlert], most_characters: int) -> Iterator[list[PendingAlert]]:
    """Cut a digest into messages that fit. An SMS is too short for that, so it only counts."""
    room = most_characters * _UNESCAPED_SHARE if most_characters > _SMS_CHARACTERS else math.inf
    start = used = 0
    for index, event in enumerate(events):
        size = len(f"{title_of(event)}\n{describe(event, _DIFF_LINES_IN_DIGEST)}{_GAP}")
        if index > start and (used + size > room or index - start == _EVENTS_PER_MESSAGE):
            yield events[start:index]
            start, used = index, 0
        used += size
    yield events[start:]


def compose(events: Sequence[LoggedEvent], most_characters: int) -> Message:
    """Write one event's alert, or a digest of several."""
    first = events[0]
    if len(events) == 1:
        is_brief = most_characters <= _SMS_CHARACTERS and first.diff
        body = f"{first.diff}\n{first.url}" if is_brief else describe(first)
        return Message(title_of(first), body, _TONES.get(first.kind, "info"))
    labels = {event.label for event in events}
    subject = first.label if len(labels) == 1 else f"{len(labels)} watches"
    kinds = Counter(event.kind for event in events)
    sections = (
        (f"{title_of(event)}\n" if len(labels) > 1 else "") + describe(event, _DIFF_LINES_IN_DIGEST)
        for event in events
    )
    counts = ", ".join(f"{count} {kind}" for kind, count in kinds.items())
    return Message(f"{subject}: {counts}", _GAP.join(sections))


def title_of(event: LoggedEvent) -> str:
    return f"{event.label}: {event.kind}"


def describe(event: LoggedEvent, most_lines: int = _DIFF_LINES) -> str:
    parts = [f"{event.url}\n{clock(event.at)}: {event.summary}"]
    if event.diff:
        parts.append(abridge(event.diff.split("\n"), most_lines))
    if event.other_urls:
        parts.append(f"Also on:\n{abridge(event.other_urls, _PAGES_NAMED)}")
    return "\n\n".join(parts)


def abridge(lines: Sequence[str], most: int) -> str:
    kept = [
        line if len(line) <= _LINE_CHARACTERS else f"{line[:_LINE_CHARACTERS]}…"
        for line in lines[:most]
    ]
    return "\n".join([*kept, "… and more"] if len(lines) > most else kept)


def atom_feed(connection: sqlite3.Connection) -> bytes:
    events = find_events(connection, limit=_FEED_ENTRIES)
    identity = uuid.UUID(read_meta(connection, "identity"))
    feed = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    SubElement(feed, "id").text = identity.urn
    SubElement(feed, "title").text = "Changes found by crawlerlab"
    SubElement(feed, "updated").text = iso(events[0].at if events else 0)
    SubElement(SubElement(feed, "author"), "name").text = "crawlerlab"
    for event in events:
        entry = SubElement(feed, "entry")
        SubElement(entry, "id").text = uuid.uuid5(identity, str(event.id)).urn
        SubElement(entry, "title").text = tidy(title_of(event))
        SubElement(entry, "updated").text = iso(event.at)
        SubElement(entry, "link", href=tidy(event.url))
        SubElement(entry, "category", term=event.kind)
        # Readers fold the line breaks of plain text, so it goes as escaped HTML.
        lines = (html.escape(tidy(line)) for line in describe(event).split("\n"))
        SubElement(entry, "content", type="html").text = "<br>".join(lines)
    return bytes(tostring(feed, encoding="utf-8", xml_declaration=True))
