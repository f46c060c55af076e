"""The change log as an Atom feed (RFC 4287)."""

import html
import sqlite3
import uuid
from xml.etree.ElementTree import Element, SubElement, tostring

from crawlerlab.watch.alerts.messages import describe, title_of
from crawlerlab.watch.content.view import tidy
from crawlerlab.watch.store.database import read_meta
from crawlerlab.watch.store.events import find_events
from crawlerlab.watch.times import iso

_ENTRIES = 200


def atom_feed(connection: sqlite3.Connection) -> bytes:
    events = find_events(connection, limit=_ENTRIES)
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
