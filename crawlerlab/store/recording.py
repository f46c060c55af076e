"""Reads a run back as the answers and observations that made it, for resume and replay."""

import json
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from crawlerlab.frontier.answers import Answers, RobotsAnswer, SitemapFile
from crawlerlab.frontier.observation import Hop, Observation, Subrequest
from crawlerlab.web.links import Link
from crawlerlab.web.scripts import Script
from crawlerlab.web.sitelists import Entry

T = TypeVar("T")

_SITES_AT_A_TIME = 500
_MAX_CACHED_ROWS = 100_000

_OBSERVED = (
    "status error fetched_at content_type title elements tree_depth images forms nofollow digest"
).split()
_IDS = """
    (SELECT group_concat({0}) FROM (SELECT {0} FROM {1} WHERE visit_id = v.id ORDER BY position))"""
_HAS_EXTRAS = " OR ".join(
    f"EXISTS (SELECT 1 FROM {table} WHERE visit_id = v.id)"
    for table in ("hop", "subrequest", "cookie", "measurement", "feature")
)
_VISIT = f"""
    SELECT v.id, u.url, v.action, v.seconds, {_IDS.format("reference_id", "link")},
        {_IDS.format("script_id", "script_use")}, {_HAS_EXTRAS},
        f.url, v.bytes, v.headers, {", ".join(_OBSERVED)}
    FROM visit v JOIN url u ON u.id = v.url_id JOIN url f ON f.id = v.final_url_id
    WHERE v.site_id = ? AND v.seq = ?"""
_LINKS = """
    SELECT CAST(r.id AS TEXT), kind, href, url, internal, text, rel, action
    FROM json_each(?) j CROSS JOIN reference r ON r.id = j.value LEFT JOIN url u ON u.id = url_id"""
_SCRIPTS = """
    SELECT CAST(s.id AS TEXT), url, sha512, bytes, third_party
    FROM json_each(?) j CROSS JOIN script s ON s.id = j.value LEFT JOIN url u ON u.id = url_id"""
_HOPS = "SELECT url, status, location FROM hop WHERE visit_id = ? ORDER BY position"
_REQUESTS = """
    SELECT url, method, kind, status, third_party FROM subrequest JOIN url u ON u.id = url_id
    WHERE visit_id = ? ORDER BY position"""


@dataclass(frozen=True, slots=True)
class RecordedVisit:
    seq: int
    url: str
    action: str | None
    seconds: float
    observation: Observation


@dataclass(frozen=True)
class RecordedSite:
    connection: sqlite3.Connection
    id: int
    entry: Entry
    start_url: str | None
    """The entry's URL that answered; until then, the first to try."""
    outcome: str
    _links: dict[str, Link] = field(default_factory=dict, repr=False)
    _scripts: dict[str, Script] = field(default_factory=dict, repr=False)

    def visit_count(self) -> int:
        sql = "SELECT count(*) FROM visit WHERE site_id = ?"
        return int(self.connection.execute(sql, [self.id]).fetchone()[0])

    def answers(self) -> Answers:
        query = self.connection.execute
        starts, sitemaps_read = query(
            "SELECT starts, sitemaps_read FROM site WHERE id = ?", [self.id]
        ).fetchone()
        robots = query(
            "SELECT origin, status, error, body FROM robots_answer WHERE site_id = ?", [self.id]
        )
        return Answers(
            starts=json.loads(starts or "[]"),
            robots={origin: RobotsAnswer(*answer) for origin, *answer in robots},
            sitemaps=self._sitemaps() if sitemaps_read else None,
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

    def visits(self, *, captures: bool = False) -> Iterator[RecordedVisit]:
        for seq in range(1, self.visit_count() + 1):
            yield self.visit(seq, captures=captures)

    def visit(self, seq: int, *, captures: bool = False) -> RecordedVisit:
        """`captures` also loads the body and the screenshot, where they were kept."""
        query = self.connection.execute
        row = query(_VISIT, (self.id, seq)).fetchone()
        visit_id, url, action, seconds, links, scripts, has_extras = row[:7]
        final_url, size_bytes, headers, *observed = row[7:]
        key = [visit_id]
        observation = Observation(
            final_url=final_url,
            size_bytes=size_bytes,
            headers=json.loads(headers),
            links=self._shared(links, self._links, _LINKS, _link),
            scripts=self._shared(scripts, self._scripts, _SCRIPTS, _script),
            **dict(zip(_OBSERVED, observed, strict=True)),
        )
        observation.nofollow = bool(observation.nofollow)
        if has_extras:
            self._add_extras(observation, key)
        if captures:
            for body, screenshot in query(
                "SELECT body, screenshot FROM capture WHERE visit_id = ?", key
            ):
                observation.body = body and zlib.decompress(body)
                observation.screenshot = screenshot
        return RecordedVisit(seq, url, action, seconds, observation)

    def _shared(
        self, ids: str | None, known: dict[str, T], sql: str, build: Callable[..., T]
    ) -> list[T]:
        """Menus and footers repeat on every page, so each of their rows is read once."""
        if len(known) > _MAX_CACHED_ROWS:
            known.clear()
        wanted = ids.split(",") if ids else []
        if new := ",".join(set(wanted).difference(known)):
            for row in self.connection.execute(sql, [f"[{new}]"]):
                known[row[0]] = build(*row[1:])
        return [known[number] for number in wanted]

    def _add_extras(self, observation: Observation, key: list[int]) -> None:
        query = self.connection.execute
        observation.hops = [Hop(*hop) for hop in query(_HOPS, key)]
        observation.requests = [Subrequest(*request) for request in query(_REQUESTS, key)]
        cookies = query("SELECT name FROM cookie WHERE visit_id = ?", key)
        observation.cookie_names = [name for (name,) in cookies]
        observation.features = dict(
            query("SELECT name, value FROM feature WHERE visit_id = ?", key)
        )
        measurements = query("SELECT name, value FROM measurement WHERE visit_id = ?", key)
        observation.measurements = {name: json.loads(value) for name, value in measurements}


def recorded_sites(
    connection: sqlite3.Connection, outcome: str | None = None
) -> Iterator[RecordedSite]:
    """The sites in list order, read in pages so that the file may be written in between."""
    last_id = 0
    while rows := connection.execute(
        "SELECT id, site, urls, rank, stratum, url, outcome, detail FROM site"
        " WHERE id > ? AND outcome = coalesce(?, outcome) ORDER BY id LIMIT ?",
        (last_id, outcome, _SITES_AT_A_TIME),
    ).fetchall():
        for last_id, site, urls, rank, stratum, url, stored_outcome, detail in rows:
            candidates = tuple(json.loads(urls))
            entry = Entry(site, candidates, rank, last_id, None if candidates else detail, stratum)
            yield RecordedSite(connection, last_id, entry, url, stored_outcome)


def _link(
    kind: str,
    href: str | int,
    url: str | None,
    internal: int,
    text: str,
    rel: str | None,
    action: str | None,
) -> Link:
    written = href if isinstance(href, str) else (url or "")[-href:]
    return Link(kind, written, url, bool(internal), text, rel, action)


def _script(url: str | None, digest: bytes | None, size: int | None, third_party: int) -> Script:
    return Script(url, digest.hex() if digest else None, size, bool(third_party))
