"""Reads a run back as the answers and observations that made it, for resume and replay."""

import json
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from crawlerlab.frontier.facts import PageFacts
from crawlerlab.frontier.observation import (
    ApiCallCount,
    ConsentAnswer,
    Fingerprinter,
    Hop,
    Observation,
)
from crawlerlab.frontier.page_record import (
    KeptResource,
    PostedDocument,
    StorageName,
    StoredCookie,
    Subrequest,
)
from crawlerlab.frontier.site_inputs import RobotsAnswer, RobotsRevision, SiteInputs, SitemapFile
from crawlerlab.inputs.entries import Entry
from crawlerlab.store.visit_writer import OBSERVED_COLUMNS, REQUEST_URLS
from crawlerlab.web.links import Link
from crawlerlab.web.scripts import Script

BLOCK_VISITS = 64
"""Visits are read this many at a time, since a query for each costs more than its replay."""

_SITES_AT_A_TIME = 500
_MAX_CACHED_ROWS = 100_000

_READ_COLUMNS = ("final_url", "size_bytes", "digest", *OBSERVED_COLUMNS)
_IN_BLOCK = "v.site_id = :site AND v.seq BETWEEN :first AND :last"
_IDS = """(
    SELECT json_group_array({0}) FROM (SELECT {0} FROM {1} WHERE visit_id = v.id ORDER BY position)
)"""
_VISITS = f"""
    SELECT v.seq, u.url, v.action, v.seconds, f.url, bytes, digest, {", ".join(OBSERVED_COLUMNS)},
        headers || ',' || {_IDS.format("reference_id", "link")} || ','
            || {_IDS.format("script_id", "script_use")}
    FROM visit v JOIN url u ON u.id = v.url_id JOIN url f ON f.id = v.final_url_id
    WHERE {_IN_BLOCK} ORDER BY v.seq"""
_LINKS = """
    SELECT r.id, kind, href, url, internal, text, rel, action
    FROM json_each(?) j CROSS JOIN reference r ON r.id = j.value LEFT JOIN url u ON u.id = url_id"""
_SCRIPTS = """
    SELECT s.id, url, sha512, bytes, third_party, (SELECT url FROM url WHERE id = final_url_id)
    FROM json_each(?) j CROSS JOIN script s ON s.id = j.value LEFT JOIN url u ON u.id = url_id"""
_CALLER = """
    (SELECT url FROM url WHERE id = script_url_id), (SELECT url FROM url WHERE id = frame_url_id)"""
_REQUEST = ", ".join(
    f"(SELECT url FROM url WHERE id = x.{REQUEST_URLS[name]})"
    if name in REQUEST_URLS
    else f"x.{name}"
    for name in Subrequest._fields
)
_RESOURCE_BODIES = """
    SELECT DISTINCT sha512, body FROM visit v JOIN resource ON visit_id = v.id
    JOIN resource_body USING (sha512) WHERE site_id = ? AND seq = ?"""
_CAPTURE = """
    SELECT body, screenshot FROM visit v JOIN capture ON visit_id = v.id
    WHERE site_id = ? AND seq = ?"""


class RecordedVisit(NamedTuple):
    seq: int
    url: str
    action: str | None
    seconds: float
    observation: Observation
    """It lacks the bodies and the screenshot. See `SiteReader.capture` and `resource_bodies`."""


@dataclass(frozen=True)
class SiteReader:
    """Reads one site of a run."""

    connection: sqlite3.Connection
    id: int
    entry: Entry
    start_url: str | None
    """The entry's URL that answered; until then, the first to try."""
    outcome: str
    _links: dict[int, Link] = field(default_factory=dict, repr=False)
    _scripts: dict[int, Script] = field(default_factory=dict, repr=False)
    _script_redirects: dict[int, tuple[str, str]] = field(default_factory=dict, repr=False)

    def visit_count(self) -> int:
        sql = "SELECT count(*) FROM visit WHERE site_id = ?"
        return int(self.connection.execute(sql, [self.id]).fetchone()[0])

    def inputs(self) -> SiteInputs:
        query = self.connection.execute
        starts, sitemaps_read = query(
            "SELECT starts, sitemaps_read FROM site WHERE id = ?", [self.id]
        ).fetchone()
        robots = query(
            "SELECT origin, status, error, body, detail, lenient FROM robots_answer"
            " WHERE site_id = ?",
            [self.id],
        )
        revisions = query(
            "SELECT after_seq, origin, status, error, body, detail FROM robots_revision"
            " WHERE site_id = ? ORDER BY position",
            [self.id],
        )
        return SiteInputs(
            starts=json.loads(starts or "[]"),
            robots={origin: RobotsAnswer(*answer) for origin, *answer in robots},
            sitemaps=self._sitemaps() if sitemaps_read else None,
            revisions=[RobotsRevision(row[0], row[1], RobotsAnswer(*row[2:])) for row in revisions],
        )

    def _sitemaps(self) -> list[SitemapFile]:
        listed: dict[str, list[str]] = defaultdict(list)
        for sitemap, url in self.connection.execute(
            "SELECT m.url, u.url FROM sitemap_entry e JOIN url u ON u.id = url_id"
            " JOIN url m ON m.id = sitemap_url_id WHERE e.site_id = ? ORDER BY position",
            [self.id],
        ):
            listed[sitemap].append(url)
        rows = self.connection.execute(
            "SELECT url, status, error FROM sitemap_file WHERE site_id = ?", [self.id]
        )
        files = {
            url: SitemapFile(url, status, error, listed.get(url, [])) for url, status, error in rows
        }
        return [files[url] for url in dict.fromkeys([*listed, *files])]

    def visits(self) -> Iterator[RecordedVisit]:
        for first in range(1, self.visit_count() + 1, BLOCK_VISITS):
            yield from self.between(first, first + BLOCK_VISITS - 1)

    def between(self, first_seq: int, last_seq: int) -> list[RecordedVisit]:
        """Read the visits from `first_seq` to `last_seq`, both included."""
        block = {"site": self.id, "first": first_seq, "last": last_seq}
        rows = self.connection.execute(_VISITS, block).fetchall()
        parts = json.loads(f"[{','.join([row[-1] for row in rows])}]")
        headers, link_ids, script_ids = parts[::3], parts[1::3], parts[2::3]
        self._read_shared(link_ids, script_ids)
        links = [list(map(self._links.__getitem__, ids)) for ids in link_ids]
        scripts = [list(map(self._scripts.__getitem__, ids)) for ids in script_ids]
        visits = list(map(_visit, rows, headers, links, scripts))
        if redirects := self._script_redirects:
            for visit, ids in zip(visits, script_ids, strict=True):
                visit.observation.script_redirects = dict(filter(None, map(redirects.get, ids)))
        by_seq = {visit.seq: visit.observation for visit in visits}
        self._add_extras(by_seq, block)
        self._add_consent_and_calls(by_seq, block)
        return visits

    def capture(self, seq: int) -> tuple[bytes | None, bytes | None]:
        """Return a visit's body and screenshot, where they were kept."""
        row = self.connection.execute(_CAPTURE, (self.id, seq)).fetchone()
        return (row[0] and zlib.decompress(row[0]), row[1]) if row else (None, None)

    def resource_bodies(self, seq: int) -> dict[str, bytes]:
        """Return the kept bodies of a visit's resources, by hash."""
        rows = self.connection.execute(_RESOURCE_BODIES, (self.id, seq))
        return {sha512: zlib.decompress(body) for sha512, body in rows}

    def _read_shared(self, link_ids: list[list[int]], script_ids: list[list[int]]) -> None:
        """Read each reference and script once, since menus and footers repeat on every page."""
        links, scripts = self._links, self._scripts
        rows = self._new_rows(_LINKS, link_ids, links)
        for number, kind, href, url, internal, text, rel, action in rows:
            written = href if isinstance(href, str) else url[-href:]
            links[number] = Link(kind, written, url, internal == 1, text, rel, action)
        rows = self._new_rows(_SCRIPTS, script_ids, scripts)
        for number, url, digest, size, third_party, final_url in rows:
            sha512 = digest.hex() if digest else None
            scripts[number] = Script(url, sha512, size, third_party == 1)
            if final_url:
                self._script_redirects[number] = url, final_url

    def _new_rows(self, sql: str, ids: list[list[int]], known: dict[int, Any]) -> Iterable[Any]:
        if len(known) > _MAX_CACHED_ROWS:
            known.clear()
        new = set(chain.from_iterable(ids)).difference(known)
        return self.connection.execute(sql, [json.dumps(sorted(new))])

    def _rows(self, block: dict[str, int], table: str, columns: str, order: str) -> Iterable[Any]:
        return self.connection.execute(
            f"SELECT v.seq, {columns} FROM visit v JOIN {table} x ON x.visit_id = v.id"
            f" WHERE {_IN_BLOCK} ORDER BY v.seq, x.{order}",
            block,
        )

    def _add_consent_and_calls(self, by_seq: dict[int, Observation], block: dict[str, int]) -> None:
        rows = partial(self._rows, block)
        answered = "platform, choice, result, method, x.detail"
        for seq, *answer in rows("consent_answer", answered, "visit_id"):
            by_seq[seq].consent = ConsentAnswer(*answer)
        for seq, *call in rows("api_call", f"{_CALLER}, api, calls", "position"):
            by_seq[seq].api_calls.append(ApiCallCount(*call))
        for seq, *found in rows("fingerprinter", f"{_CALLER}, technique, third_party", "position"):
            by_seq[seq].fingerprinters.append(Fingerprinter(*found))

    def _add_extras(self, by_seq: dict[int, Observation], block: dict[str, int]) -> None:
        rows = partial(self._rows, block)
        for seq, *hop in rows("hop", "x.url, x.status, location", "position"):
            by_seq[seq].hops.append(Hop(*hop))
        for seq, *request in rows("subrequest", _REQUEST, "position"):
            by_seq[seq].requests.append(Subrequest(*request))
        for seq, _, _, *post in rows("posted_document", "x.*", "position"):
            by_seq[seq].posts.append(PostedDocument(*post))
        for seq, _, _, *cookie in rows("stored_cookie", "x.*", "position"):
            by_seq[seq].stored_cookies.append(StoredCookie(*cookie))
        for seq, _, _, *name in rows("storage_name", "x.*", "position"):
            by_seq[seq].storage_names.append(StorageName(*name))
        for seq, _, _, *start, sent, received, sha512 in rows("resource", "x.*", "position"):
            resource = (*start, json.loads(sent), json.loads(received), sha512)
            by_seq[seq].resources.append(KeptResource(*resource))
        for seq, name in rows("cookie", "name", "name"):
            by_seq[seq].cookie_names.append(name)
        for seq, *facts in rows("fact", ", ".join(PageFacts._fields), "visit_id"):
            by_seq[seq].facts = PageFacts(*facts)
        for seq, name, value in rows("feature", "name, value", "name"):
            by_seq[seq].features[name] = value
        for seq, name, value in rows("measurement", "name, value", "name"):
            by_seq[seq].measurements[name] = json.loads(value)


def recorded_sites(
    connection: sqlite3.Connection,
    outcome: str | None = None,
    *,
    after: int = 0,
    at_a_time: int = _SITES_AT_A_TIME,
) -> Iterator[SiteReader]:
    """Yield the sites in list order, a page at a time, so that the file may be written between."""
    last_id = after
    while rows := connection.execute(
        "SELECT id, site, urls, rank, stratum, url, outcome, detail FROM site"
        " WHERE id > ? AND outcome = coalesce(?, outcome) ORDER BY id LIMIT ?",
        (last_id, outcome, at_a_time),
    ).fetchall():
        for last_id, site, urls, rank, stratum, url, stored_outcome, detail in rows:
            candidates = tuple(json.loads(urls))
            entry = Entry(site, candidates, rank, last_id, None if candidates else detail, stratum)
            yield SiteReader(connection, last_id, entry, url, stored_outcome)


def answering_urls(connection: sqlite3.Connection, count: int) -> list[str]:
    """Return the start URLs of some sites that gave a page, half from each end of the list."""
    sql = (
        "SELECT url FROM site WHERE EXISTS (SELECT 1 FROM visit WHERE site_id = site.id"
        " AND seq = 1 AND status < 500) ORDER BY id {} LIMIT ?"
    )
    ends = (connection.execute(sql.format(order), [count // 2]) for order in ("ASC", "DESC"))
    return [url for (url,) in chain(*ends)]


def _visit(
    row: tuple[Any, ...], headers: dict[str, str], links: list[Link], scripts: list[Script]
) -> RecordedVisit:
    seq, url, action, seconds, *values, _ = row
    observed = dict(zip(_READ_COLUMNS, values, strict=True))
    observation = Observation(**observed, headers=headers, links=links, scripts=scripts)
    observation.nofollow = bool(observation.nofollow)
    return RecordedVisit(seq, url, action, seconds, observation)
