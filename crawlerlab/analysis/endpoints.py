"""Defines the table `endpoints`: what a run requested from its sites, by method and template."""

import json
import re
import sqlite3
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote_plus

from crawlerlab.analysis.sent import VISIT_COLUMNS, RecordedBody, sent_documents
from crawlerlab.store.reader import HREF, RunReader
from crawlerlab.web.calls import is_call
from crawlerlab.web.discovery import SOURCES
from crawlerlab.web.domains import belongs_to
from crawlerlab.web.form_fields import FilledField, is_token
from crawlerlab.web.links import GUESSED
from crawlerlab.web.path_templates import PLACEHOLDER, DescribedPaths, fold_ids
from crawlerlab.web.request_bodies import parameter_names
from crawlerlab.web.urls import as_http, is_web, origin_of, target_of

SENT = "_sent"
"""This table has a row for each request to an endpoint. `make_sent_table` makes it."""

_NO_SUCH_ENDPOINT = {404, 405, 410, 501}
_CALLED_KINDS = {"form", "fetch", "xhr", "ping", "eventsource", "websocket"}
"""The site itself asks for these, so a 404 is about the id that was sent, not about the path."""
FILE_KINDS = ("script", "stylesheet", "image", "font", "media")
_KINDS_BY_LINK = {"style": "stylesheet", "img": "image"} | {
    kind: kind for kind in ("api", "form", "script", "media")
}
_CREDENTIAL = re.compile(
    r"passw|pwd|api.?key|(?<![a-z])(auth|authorization|jwt|key|sig|tok)$", re.I
)
_PATH_SESSION = re.compile(r";\w*sess\w*=[^/]*", re.IGNORECASE)

_VISITS = f"SELECT seq, url_id, via, content_type, {VISIT_COLUMNS} FROM visit v WHERE site_id = ?"
# A request without an answer was sent all the same if it outlived its page, or is a handshake.
_REQUESTS = """
    SELECT seq, url, method, kind, q.status, q.content_type, body_type, body_outline
    FROM visit v CROSS JOIN subrequest q ON visit_id = v.id JOIN url u ON u.id = q.url_id
    WHERE v.site_id = ? AND NOT third_party AND kind != 'preflight' AND (
        q.status IS NOT NULL OR q.error = 'unfinished' OR kind = 'websocket' AND q.error = 'refused'
    ) ORDER BY seq, position"""
_SCRIPTS = """
    SELECT min(seq), u.url FROM visit v CROSS JOIN script_use x ON visit_id = v.id
    JOIN script c ON c.id = script_id JOIN url u ON u.id = coalesce(c.final_url_id, c.url_id)
    WHERE v.site_id = ? AND sha512 IS NOT NULL GROUP BY 2"""
_DESCRIBED = f"""
    SELECT site_id, json_group_array(json_array({HREF}, url)) FROM reference r
    JOIN url u ON u.id = url_id WHERE kind = 'api' AND rel GLOB '*OpenAPI' GROUP BY 1"""
_GUESSED = f"""
    SELECT url_id, action FROM reference
    WHERE action IS NOT NULL OR url_id NOT IN (SELECT url_id FROM sitemap_entry) GROUP BY 1, 2
    HAVING min(coalesce(rel GLOB '{GUESSED}*' AND rel NOT GLOB '*OpenAPI', 0))"""

RECIPES: dict[str, str] = {}

RECIPES["endpoint_parameters"] = """
CREATE TEMP TABLE endpoint_parameters AS
SELECT site, method, template, json_extract(p.value, '$[0]') AS location,
    json_extract(p.value, '$[1]') AS name, count(*) AS requests
FROM _sent, json_each(parameters) p GROUP BY site_id, template, method, 4, 5;
CREATE INDEX temp._parameter_by_endpoint ON endpoint_parameters (template, method, site)
"""

# With `min`, SQLite takes the other columns from the same row: the first request that succeeded.
RECIPES["endpoints"] = """
CREATE TEMP TABLE endpoints AS
SELECT site, method, template, (
        SELECT json_group_array(name) FROM (
            SELECT DISTINCT name FROM endpoint_parameters p
            WHERE (p.template, p.method, p.site) = (e.template, e.method, e.site) ORDER BY 1)
    ) AS parameters, body_type AS content_type, url AS example, seq, requests, kind, status,
    response_type
FROM (
    SELECT *, count(*) AS requests, min(rowid + iif(status BETWEEN 200 AND 399, 0, 1 << 40))
    FROM _sent GROUP BY site_id, template, method
) e ORDER BY site_id, template, method;
CREATE INDEX temp._endpoint_by_site ON endpoints (site)
"""

# A script such as `index.php` serves a whole application, so one URL of it would be too few.
RECIPES["_endpoint_url"] = """
CREATE TEMP TABLE _endpoint_url AS
SELECT url FROM (
    SELECT url, min(rowid + iif(status BETWEEN 200 AND 399, 0, 1 << 40))
    FROM _sent WHERE kind != 'websocket' GROUP BY site_id, template, method, parameters
) ORDER BY url
"""


class _SentRequest(NamedTuple):
    seq: int
    url: str
    method: str
    kind: str
    status: int | None
    response_type: str | None = None
    body: RecordedBody | None = None


def make_sent_table(run: RunReader) -> None:
    run.connection.execute(
        f"CREATE TEMP TABLE {SENT} (site_id, site, seq, method, template, url, kind, status,"
        " response_type, body_type, body, parameters)"
    )
    if "redacted" not in run.manifest:  # it has neither paths nor methods
        run.connection.executemany(f"INSERT INTO {SENT} VALUES ({'?, ' * 11}?)", _rows(run))


def _rows(run: RunReader) -> Iterator[tuple[Any, ...]]:
    query = run.connection.execute
    operations, guesses = dict(query(_DESCRIBED)), set(query(_GUESSED))
    for site_id, site, party in query("SELECT id, site, party FROM site WHERE party IS NOT NULL"):
        described = DescribedPaths(json.loads(operations.get(site_id, "[]")))
        for sent in _requests(run, site_id, guesses):
            url = as_http(sent.url)
            is_socket = url != sent.url
            if not (is_web(url) and belongs_to(url, party)):
                continue
            url = f"ws{_without_tokens(url)[4:]}" if is_socket else _without_tokens(url)
            address = url.partition("?")[0]
            own_template = None if sent.kind in FILE_KINDS else described.template_of(address)
            is_vouched_for = own_template if sent.kind == "api" else sent.kind in _CALLED_KINDS
            if sent.status in _NO_SUCH_ENDPOINT and not is_vouched_for:
                continue
            template = own_template or fold_ids(address)
            body_type, value, _ = sent.body or (None, None, None)
            yield (
                *(site_id, site, sent.seq, sent.method, template, url, sent.kind, sent.status),
                *(sent.response_type, body_type, None if value is None else json.dumps(value)),
                json.dumps(_parameters(template, url, value)),
            )


def _requests(
    run: RunReader, site_id: int, guesses: set[tuple[int, str | None]]
) -> Iterator[_SentRequest]:
    visits = run.connection.cursor()
    visits.row_factory = sqlite3.Row
    for visit in visits.execute(f"{_VISITS} ORDER BY seq", [site_id]):
        # A start URL is no guess, even if only guesses refer to it.
        is_guess = visit["via"] in SOURCES and (visit["url_id"], visit["action"]) in guesses
        yield from _documents(visit, is_guess=is_guess)
    for *start, body_type, outline in run.connection.execute(_REQUESTS, [site_id]):
        yield _SentRequest(*start)._replace(body=RecordedBody.of_outline(body_type, outline))
    if not run.policy.render:
        for seq, url in run.connection.execute(_SCRIPTS, [site_id]):
            yield _SentRequest(seq, url, "GET", "script", 200)


def _documents(visit: Any, *, is_guess: bool) -> Iterator[_SentRequest]:
    hops = list(sent_documents(visit))
    if visit["error"] and hops[1:] and hops[-1][:2] == hops[-2][:2]:
        hops.pop()  # the last redirect was not followed
    for hop in hops:
        kind = "document"
        if hop.method != "GET" and is_call(visit["action"]):
            kind = "api"
        elif hop.method == "POST":
            kind = "form"
        if is_guess:
            kind = "guess"
        elif hop is hops[0]:
            kind = _KINDS_BY_LINK.get(visit["via"], kind)
        leads_nowhere = kind not in {"api", "form"} and visit["status"] in _NO_SUCH_ENDPOINT
        if hop.requested_url and hop.status and not leads_nowhere:
            response_type = visit["content_type"] if hop is hops[-1] else None
            yield _SentRequest(
                visit["seq"],
                hop.requested_url,
                hop.method,
                kind,
                hop.status,
                response_type,
                hop.body,
            )


def _without_tokens(url: str) -> str:
    """Drop a URL's user and password, and empty each parameter that is named like a secret."""
    path, _, query = target_of(url).partition("?")
    pairs = []
    for pair in filter(None, query.split("&")):
        name = unquote_plus(written := pair.partition("=")[0])
        is_secret = is_token(FilledField(name, "")) or _CREDENTIAL.search(name)
        pairs.append(f"{written}=" if is_secret and "=" in pair else pair)
    return origin_of(url) + _PATH_SESSION.sub("", path) + f"?{'&'.join(pairs)}" * bool(pairs)


def query_values(url: str) -> dict[str, str]:
    """Return a URL's query parameters. A bare number is no name: it only defeats a cache."""
    pairs = parse_qsl(url.partition("?")[2], keep_blank_values=True)
    return {name: value for name, value in pairs if name and (value or not name[0].isdigit())}


def _parameters(template: str, url: str, body: Any) -> list[tuple[str, str]]:
    names = {
        "path": PLACEHOLDER.findall(template),
        "query": query_values(url) if "?" in url else (),
        # JSON can spell half a surrogate pair, which no file could hold.
        "body": (name.encode(errors="replace").decode() for name in parameter_names(body)),
    }
    return sorted({(location, name) for location, found in names.items() for name in found})
