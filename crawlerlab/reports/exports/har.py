"""Exports a run's traffic as HAR 1.2. Fields that start with an underscore are our own."""

import base64
import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from http.client import responses
from pathlib import Path
from typing import IO, Any
from urllib.parse import parse_qsl

from crawlerlab import __version__
from crawlerlab.analysis.sent import RecordedBody
from crawlerlab.analysis.tables import RunTables
from crawlerlab.reports.exports.traffic import (
    RecordedHop,
    header_lines,
    recorded_hops,
    recorded_visits,
)
from crawlerlab.reports.methods import methods_statement
from crawlerlab.reports.wording import counted
from crawlerlab.store.reader import RunReader
from crawlerlab.web.calls import FORM, MULTIPART, as_text

_LIMITS = (
    "Cookie values and credentials are not recorded. A request's body is rebuilt, with empty "
    "values in place of the page's own. Its whole time is given as its wait. Without keep_bodies, "
    "it has no headers but its content type, and the time of its page."
)
_OWN_FIELDS = "frame redirected_from third_party after_consent filter entity error".split()


def write_har(tables: RunTables, _table: str | None, path: Path) -> str:
    run = tables.run
    about = {
        "version": "1.2",
        "creator": {"name": "crawlerlab", "version": __version__},
        "comment": f"{methods_statement(run)} {_LIMITS}",
    }
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(f'{{"log": {json.dumps(about).removesuffix("}")}')
        pages = _write_array(file, "pages", map(_page, recorded_visits(run)))
        entries = _write_array(file, "entries", _entries(run))
        file.write("}}\n")
    return f"{counted(entries, 'request')} of {counted(pages, 'visit')}"


def _write_array(file: IO[str], key: str, items: Iterable[object]) -> int:
    count = 0
    file.write(f',\n"{key}": [')
    for count, item in enumerate(items, start=1):
        file.write(f"{',' * (count > 1)}\n{json.dumps(item)}")
    file.write("\n]")
    return count


def _page(visit: dict[str, Any]) -> dict[str, Any]:
    return {
        "startedDateTime": _moment(visit["started_at"]),
        "id": f"page_{visit['id']}",
        "title": visit["title"] or visit["url"],
        "pageTimings": {},
        "_site": visit["site"],
        "_seq": visit["seq"],
    }


def _moment(text: str) -> str:
    """Return a whole timestamp, though a redacted run has only the day."""
    return datetime.fromisoformat(text).replace(tzinfo=UTC).isoformat(timespec="milliseconds")


def _entries(run: RunReader) -> Iterator[dict[str, Any]]:
    for visit in recorded_visits(run):
        for hop in recorded_hops(run, visit):
            yield {"pageref": f"page_{visit['id']}", **_entry(hop)}


def _entry(hop: RecordedHop) -> dict[str, Any]:
    milliseconds, known = max(round(hop.seconds * 1000), 0), hop.request
    url = hop.url.partition("#")[0]
    sent = hop.request_headers.get("cookie", "").split("; ")
    received = hop.response_headers.get("set-cookie", "").splitlines()
    headers, posted = dict(hop.request_headers), hop.request_body and _post_data(hop.request_body)
    if posted and posted["mimeType"]:
        headers["content-type"] = posted["mimeType"]
        headers.pop("content-length", None)  # it is that of the body with its values
    own = {f"_{name}": known.get(name) for name in _OWN_FIELDS}
    own["_resourceType"] = known.get("kind")
    own["_initiator"] = known.get("initiator") and {"type": "other", "url": known["initiator"]}
    return {
        "startedDateTime": _moment(hop.started_at),
        "time": milliseconds,
        "request": {
            "method": hop.method,
            "url": url,
            "queryString": _pairs(parse_qsl(url.partition("?")[2], keep_blank_values=True)),
            **_message(hop, headers, sent),
            **({"postData": posted} if posted else {}),
        },
        "response": {
            "status": hop.status or 0,
            "statusText": responses.get(hop.status or 0, ""),
            "content": _content(hop),
            "redirectURL": hop.response_headers.get("location", ""),
            **_message(hop, hop.response_headers, received),
        },
        "cache": {},
        "timings": {"send": 0, "wait": milliseconds, "receive": 0},
        **{name: value for name, value in own.items() if value is not None},
    }


def _post_data(body: RecordedBody) -> dict[str, Any]:
    """Give a form both as text and as fields, as browsers do, since importers read either."""
    content_type, text = body.encode()
    posted: dict[str, Any] = {"mimeType": content_type, "text": text}
    if body.media_type in {FORM, MULTIPART} and isinstance(body.value, dict):
        posted["params"] = _pairs((name, as_text(value)) for name, value in body.value.items())
    return posted


def _message(hop: RecordedHop, headers: dict[str, str], cookies: list[str]) -> dict[str, Any]:
    return {
        "httpVersion": hop.protocol or "",
        "headers": _pairs(header_lines(headers)),
        "cookies": _pairs((cookie.partition("=")[0], "") for cookie in cookies if cookie),
        "headersSize": -1,
        "bodySize": -1,
    }


def _pairs(pairs: Iterable[tuple[str, str]]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in pairs]


def _content(hop: RecordedHop) -> dict[str, Any]:
    media_type = hop.response_headers.get("content-type") or hop.request.get("content_type")
    content = {"size": hop.request.get("bytes") or 0, "mimeType": media_type or ""}
    if hop.body is None:
        return content
    content |= {"size": len(hop.body)} | ({"comment": "The rendered DOM."} if hop.is_dom else {})
    try:
        return content | {"text": hop.body.decode()}
    except UnicodeDecodeError:
        return content | {"text": base64.b64encode(hop.body).decode(), "encoding": "base64"}
