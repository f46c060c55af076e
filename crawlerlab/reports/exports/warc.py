"""Exports the kept bodies as a WARC 1.1 archive.

A run holds decoded bodies and headers without cookie values, so the records are rebuilt from those.
They are not the bytes that were on the wire, and the archive's first record says so.
"""

import json
import re
import zlib
from http.client import responses
from io import BytesIO
from pathlib import Path
from typing import Any

from crawlerlab import __version__
from crawlerlab.analysis.tables import RunTables
from crawlerlab.errors import InputError
from crawlerlab.reports.methods import methods_statement
from crawlerlab.reports.wording import counted, printable

_ABOUT_THE_WIRE = {"content-encoding", "content-length", "transfer-encoding"}
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_REBUILT = (
    "Bodies are decoded, cookie values are removed, and of a redirect only the status and the"
    " location are kept."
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
    visits = query(
        "SELECT visit.id, url, status, headers, coalesce(fetched_at, ?), body FROM visit"
        " JOIN url ON url.id = final_url_id LEFT JOIN capture ON visit_id = visit.id"
        " ORDER BY visit.site_id, seq",
        [run.manifest["start"]],
    )
    hops = "SELECT url, status, location FROM hop WHERE visit_id = ? AND status / 100 = 3"
    bodies = redirects = bodiless = 0
    with path.open("wb") as file:
        writer = WARCWriter(file, gzip=path.suffix.lower() == ".gz", warc_version="1.1")
        writer.write_record(writer.create_warcinfo_record(path.name, about))
        for visit_id, url, status, headers, date, body in visits:
            for hop_url, hop_status, location in query(hops, [visit_id]):
                _write(writer, hop_url, date, b"", (hop_status, {"Location": location or ""}))
                redirects += 1
            if body is None:
                bodiless += 1
                continue
            answer = None if run.policy.render else (status, json.loads(headers))
            _write(writer, url, date, zlib.decompress(body), answer)
            bodies += 1
    written = f"{counted(bodies, 'body', 'bodies')} and {counted(redirects, 'redirect')}"
    return written + (f"; no body was kept of {counted(bodiless, 'visit')}" if bodiless else "")


def _write(
    writer: Any, url: str, date: str, body: bytes, answer: tuple[int, dict[str, str]] | None
) -> None:
    """Write one record. Without an `answer`, the body is a rendered DOM, which no server sent."""
    from warcio.statusandheaders import StatusAndHeaders

    record = {"payload": BytesIO(body), "length": len(body)}
    if answer is None:
        kind, record["warc_content_type"] = "resource", "text/html; charset=utf-8"
    else:
        status, headers = answer
        lines = [
            (name, value)
            for name, values in headers.items()
            if name.lower() not in _ABOUT_THE_WIRE and _TOKEN.fullmatch(name)
            for value in values.splitlines()
        ]
        lines.append(("Content-Length", str(len(body))))
        status_line = f"{status} {responses.get(status, 'Unknown')}"
        kind, record["http_headers"] = "response", StatusAndHeaders(status_line, lines, "HTTP/1.1")
    writer.write_record(
        writer.create_warc_record(url, kind, warc_headers_dict={"WARC-Date": date}, **record)
    )
