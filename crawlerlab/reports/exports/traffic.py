"""Reads each visit's requests and responses from a run, for the HAR and WARC exports."""

import json
import sqlite3
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from crawlerlab.analysis.sent import VISIT_COLUMNS, RecordedBody, sent_documents
from crawlerlab.analysis.tables import as_objects
from crawlerlab.store.reader import RunReader

_VISITS = f"""
    SELECT v.id, site, seq, headers, title, content_type, bytes, {VISIT_COLUMNS},
        coalesce(fetched_at, ?) AS started_at
    FROM visit v JOIN site s ON s.id = v.site_id
    ORDER BY v.site_id, seq"""


@dataclass
class RecordedHop:
    """One request with its response, as far as the run recorded them."""

    url: str
    started_at: str
    status: int | None
    method: str = "GET"
    request_headers: dict[str, str] = field(default_factory=dict)
    response_headers: dict[str, str] = field(default_factory=dict)
    protocol: str | None = None
    seconds: float = 0
    body: bytes | None = None
    is_dom: bool = False
    """Whether `body` is a rendered DOM, which no server sent."""
    request: dict[str, Any] = field(default_factory=dict)
    """Its row of the view `requests`, or as much as applies to a page."""
    request_body: RecordedBody | None = None


def recorded_visits(run: RunReader) -> Iterator[dict[str, Any]]:
    cursor = run.connection.cursor()
    cursor.row_factory = sqlite3.Row
    return map(dict, cursor.execute(_VISITS, [run.manifest["start"]]))


def kept_body(run: RunReader, visit: dict[str, Any]) -> bytes | None:
    """Return the body of a visit's page: as it was sent, or its DOM if it was rendered."""
    return _inflated(run, "SELECT body FROM capture WHERE visit_id = ?", visit["id"])


def recorded_hops(run: RunReader, visit: dict[str, Any]) -> Iterator[RecordedHop]:
    """Yield the hops of a visit's page, and then those of all that the page asked for."""
    query = run.connection.execute
    resources = as_objects(
        query("SELECT * FROM resource WHERE visit_id = ? ORDER BY position", [visit["id"]])
    )
    if documents := [each for each in resources if each["request"] is None]:
        bodies = {(hop.method, hop.requested_url): hop.body for hop in sent_documents(visit)}
        for each in documents:
            body = bodies.get((each["method"], each["url"]))
            yield _kept_hop(run, each, {"kind": "document"}, body)
    else:
        yield from _page_hops(run, visit)
    kept = {each["request"]: each for each in resources}
    requests = "SELECT * FROM requests WHERE site = :site AND seq = :seq ORDER BY position"
    for request in as_objects(query(requests, visit)):
        body = RecordedBody.of_outline(request["body_type"], request["body_outline"])
        if resource := kept.get(request["position"]):
            yield _kept_hop(run, resource, request, body)
        else:
            start = (request["url"], visit["started_at"], request["status"], request["method"])
            yield RecordedHop(*start, request=request, request_body=body)


def _page_hops(run: RunReader, visit: dict[str, Any]) -> Iterator[RecordedHop]:
    *redirects, last = sent_documents(visit)
    for hop in redirects:
        headers = {"location": hop.location or ""} if (hop.status or 0) // 100 == 3 else {}
        start = (hop.url, visit["started_at"], hop.status, hop.method)
        yield RecordedHop(*start, response_headers=headers, request_body=hop.body)
    yield RecordedHop(
        *(visit["url"], visit["started_at"], visit["status"], last.method),
        request_body=last.body,
        response_headers=json.loads(visit["headers"]),
        body=kept_body(run, visit),
        is_dom=run.policy.render,
        request={"kind": "document", **{k: visit[k] for k in ("error", "content_type", "bytes")}},
    )


def _kept_hop(
    run: RunReader,
    resource: dict[str, Any],
    request: dict[str, Any],
    sent_body: RecordedBody | None,
) -> RecordedHop:
    sent, received = (json.loads(resource[f"{side}_headers"]) for side in ("request", "response"))
    return RecordedHop(
        *(resource["url"], resource["started_at"], resource["status"], resource["method"]),
        request_headers=sent,
        response_headers=received,
        protocol=resource["protocol"],
        seconds=resource["seconds"],
        body=_inflated(run, "SELECT body FROM resource_body WHERE sha512 = ?", resource["sha512"]),
        request=request,
        request_body=sent_body,
    )


def _inflated(run: RunReader, sql: str, key: object) -> bytes | None:
    (body,) = run.connection.execute(sql, [key]).fetchone() or (None,)
    return None if body is None else zlib.decompress(body)


def header_lines(headers: dict[str, str]) -> list[tuple[str, str]]:
    """Return a pair for each value, since a run keeps a repeated header as several lines."""
    return [(name, line) for name, text in headers.items() for line in text.splitlines() or [""]]
