"""Exports the kept bodies and resources, with their requests, as a WARC 1.1 archive.

A run holds decoded bodies and headers without cookie values, so the records are rebuilt from those.
They are not the bytes that were on the wire, and the archive's first record says so.
"""

from collections import Counter
from http.client import responses
from io import BytesIO
from pathlib import Path
from typing import Any

from crawlerlab import __version__
from crawlerlab.analysis.tables import RunTables
from crawlerlab.errors import InputError
from crawlerlab.reports.exports.traffic import (
    RecordedHop,
    header_lines,
    kept_body,
    recorded_hops,
    recorded_visits,
)
from crawlerlab.reports.methods import methods_statement
from crawlerlab.reports.wording import counted, printable
from crawlerlab.web.headers import TOKEN
from crawlerlab.web.urls import origin_of, target_of

_ABOUT_THE_WIRE = {"content-encoding", "content-length", "transfer-encoding"}
_DOM_TYPE = "text/html; charset=utf-8"
_REBUILT = (
    "Bodies are decoded, and cookie values, credentials and request bodies are removed. Without a"
    " browser, a request has only its Host, and a redirect only its status and location."
)


def write_warc(tables: RunTables, _table: str | None, path: Path) -> str:
    from warcio.warcwriter import WARCWriter

    run, query = tables.run, tables.run.connection.execute
    if not query("SELECT 1 FROM capture WHERE body IS NOT NULL LIMIT 1").fetchall():
        raise InputError(
            f"{run.path} has no bodies to archive. Crawl again with -a keep_bodies=true."
        )
    about = {
        "software": f"crawlerlab {__version__}",
        "format": "WARC File Format 1.1",
        "robots": run.policy.robots,
        "description": f"{printable(' '.join(methods_statement(run).split()))} {_REBUILT}",
    }
    counts = Counter[str]()
    with path.open("wb") as file:
        writer = WARCWriter(file, gzip=path.suffix.lower() == ".gz", warc_version="1.1")
        writer.write_record(writer.create_warcinfo_record(path.name, about))
        archive = _Archive(writer)
        for visit in recorded_visits(run):
            has_page = False
            for hop in recorded_hops(run, visit):
                is_redirect = "location" in hop.response_headers and (hop.status or 0) // 100 == 3
                is_empty = hop.protocol and hop.request.get("bytes") == 0
                is_whole = hop.body is not None or is_redirect or is_empty
                if is_whole and hop.status not in (None, 304) and not hop.is_dom:
                    archive.add_hop(hop)
                    counts["redirects" if is_redirect else "bodies"] += 1
                    is_page = not is_redirect and "position" not in hop.request
                    has_page |= is_page and hop.url == visit["url"].partition("#")[0]
            if (body := kept_body(run, visit)) is None:
                counts["bodiless"] += 1
            elif run.policy.render:
                # Under the page's own URL, a replay might show it in place of what was sent.
                archive.add_dom(f"{'urn:dom:' * has_page}{visit['url']}", visit["started_at"], body)
                counts["bodies"] += 1
    bodies, redirects, bodiless = (counts[name] for name in ("bodies", "redirects", "bodiless"))
    written = f"{counted(bodies, 'body', 'bodies')} and {counted(redirects, 'redirect')}"
    return written + (f"; no body was kept of {counted(bodiless, 'visit')}" if bodiless else "")


class _Archive:
    """Writes the records. A resource that repeats becomes a `revisit` of its first record."""

    def __init__(self, writer: Any) -> None:
        self._writer = writer
        self._first_dates: dict[tuple[str, str], str] = {}

    def add_dom(self, url: str, date: str, body: bytes) -> None:
        record = self._record(url, "resource", date, body, warc_content_type=_DOM_TYPE)
        self._writer.write_record(record)

    def add_hop(self, hop: RecordedHop) -> None:
        from warcio.statusandheaders import StatusAndHeaders

        url, date, body = hop.url, hop.started_at, hop.body or b""
        lines = [*_lines(hop.response_headers), ("Content-Length", str(len(body)))]
        status_line = f"{hop.status} {responses.get(hop.status or 0, 'Unknown')}"
        headers = StatusAndHeaders(status_line, lines, "HTTP/1.1")
        response = self._record(url, "response", date, body, http_headers=headers)
        key = url, response.rec_headers["WARC-Payload-Digest"]
        if key in self._first_dates:
            response = self._writer.create_revisit_record(
                *(url, key[1], url, self._first_dates[key]),
                http_headers=headers,
                warc_headers_dict={"WARC-Date": date},
            )
        elif body and "position" in hop.request:
            self._first_dates[key] = date
        lines = _lines({"host": origin_of(url).partition("://")[2]} | hop.request_headers)
        request_line = f"{hop.method} {target_of(url)} HTTP/1.1"
        headers = StatusAndHeaders(request_line, lines, is_http_request=True)
        request = self._record(url, "request", date, b"", http_headers=headers)
        self._writer.write_request_response_pair(request, response)

    def _record(self, url: str, kind: str, date: str, body: bytes, **more: object) -> Any:
        return self._writer.create_warc_record(
            url, kind, BytesIO(body), len(body), warc_headers_dict={"WARC-Date": date}, **more
        )


def _lines(headers: dict[str, str]) -> list[tuple[str, str]]:
    return [
        (name, value)
        for name, value in header_lines(headers)
        if name.lower() not in _ABOUT_THE_WIRE and TOKEN.fullmatch(name)
    ]
