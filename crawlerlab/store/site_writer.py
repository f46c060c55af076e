"""Writes the rows of one site."""

import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import count

from crawlerlab.frontier.observation import Observation
from crawlerlab.frontier.site_inputs import RobotsAnswer, SitemapFile
from crawlerlab.store.items import VisitItems
from crawlerlab.store.writer import RunWriter
from crawlerlab.web.links import Link
from crawlerlab.web.scripts import Script

_MAX_CACHED_ROWS = 100_000
"""Past this the caches start afresh. A repeat is then stored twice, which costs only space."""

_PAGE_COLUMNS = (
    "seq action via status error fetched_at depth parent_seq duplicate_of content_type bytes title"
    " elements tree_depth images forms external_links nofollow"
).split()
_INSERT_VISIT = (
    "INSERT INTO visit (site_id, url_id, final_url_id, headers, seconds, links_so_far,"
    f" scripts_so_far, lines_so_far, digest, {', '.join(_PAGE_COLUMNS)})"
    f" VALUES ({', '.join('?' * (9 + len(_PAGE_COLUMNS)))})"
)
# Python's sqlite3 binds None and True several times slower than 0 and 1.
_INSERT_REFERENCE = (
    "INSERT INTO reference VALUES (?, ?, ?, nullif(?, 0), ?, ?, nullif(?, 0), nullif(?, 0))"
)


class SiteWriter:
    def __init__(self, run: RunWriter, site_id: int) -> None:
        self._run = run
        self._connection = run.connection
        self._site_id = site_id
        self._url_ids: dict[str, int] = dict(
            run.connection.execute("SELECT url, id FROM url WHERE site_id = ?", [site_id])
        )
        self._reference_ids: dict[Link, int] = {}
        self._script_ids: dict[Script, int] = {}

    def begin(self, start_url: str, starts: Sequence[str] = ()) -> None:
        """Record the start URL that answered, and any further ones."""
        self._update(url=start_url, starts=json.dumps(starts) if starts else None)

    def add_robots(self, origin: str, answer: RobotsAnswer) -> None:
        row = (self._site_id, origin, answer.status, answer.error, answer.body)
        with self._run.writing():
            self._insert("robots_answer", [row], conflict="OR REPLACE")

    def add_sitemaps(self, files: Sequence[SitemapFile]) -> None:
        with self._run.writing():
            positions = count(1)
            for file in files:
                row = (self._site_id, file.url, file.status, file.error, len(file.urls))
                self._insert("sitemap_file", [row])
                entries = [
                    (self._site_id, next(positions), self._url_id(url), self._url_id(file.url))
                    for url in file.urls
                ]
                self._insert("sitemap_entry", entries)
            self._update(sitemaps_read=True)

    def add_visit(
        self, items: VisitItems, observation: Observation, skips: Mapping[str, str]
    ) -> None:
        """Visits come in order. The observation gives what items cannot carry, such as bytes."""
        page, coverage = items.page, items.coverage
        with self._run.writing() as connection:
            url_id = self._url_id(page.url)
            row = (
                *(self._site_id, url_id, self._url_id(page.final_url), _json(page.headers)),
                *(coverage.seconds, coverage.links, coverage.scripts, coverage.lines),
                observation.digest,
                *(getattr(page, column) for column in _PAGE_COLUMNS),
            )
            visit_id = connection.execute(_INSERT_VISIT, row).lastrowid or 0
            self._add_links(visit_id, items.links.links)
            self._add_scripts(visit_id, items.scripts.scripts)
            self._insert("hop", [(visit_id, n, *hop) for n, hop in enumerate(page.hops, start=1)])
            self._insert(
                "measurement", [(visit_id, n, _json(v)) for n, v in page.measurements.items()]
            )
            self._add_captures(visit_id, observation)
            self._add_skips(skips)
            connection.execute(
                "DELETE FROM skip WHERE url_id = ? AND action = ?", (url_id, page.action or "")
            )

    def finish(
        self,
        outcome: str,
        skips: Mapping[str, str],
        party: str | None = None,
        detail: str | None = None,
    ) -> None:
        with self._run.writing():
            self._add_skips(skips)
            self._update(outcome=outcome, detail=detail, **({"party": party} if party else {}))

    def _add_links(self, visit_id: int, links: Sequence[Link]) -> None:
        known = self._reference_ids
        if len(known) > _MAX_CACHED_ROWS:
            known.clear()
        next_id, url_ids = self._next_id("reference"), self._url_ids
        on_this_page: dict[Link, int] = {}  # no other page repeats a link to `#place`
        ids, rows = [], []
        for link in links:
            known_id = (on_this_page if link[1][:1] == "#" else known).setdefault(link, next_id)
            ids.append(known_id)
            if known_id == next_id:
                kind, href, url, internal, text, rel, action = link
                url_id = (url_ids.get(url) or self._url_id(url)) if url else 0
                stored = len(href) if url and href and url.endswith(href) else href
                named = 0 if rel is None else rel
                rows.append((next_id, kind, stored, url_id, +internal, text, named, action or 0))
                next_id += 1
        self._connection.executemany(_INSERT_REFERENCE, rows)
        self._connection.execute(
            "INSERT INTO link SELECT ?, key + 1, value FROM json_each(?)", (visit_id, str(ids))
        )

    def _add_scripts(self, visit_id: int, scripts: Iterable[Script]) -> None:
        known = self._script_ids
        if len(known) > _MAX_CACHED_ROWS:
            known.clear()
        rows = []
        for position, script in enumerate(scripts, start=1):
            if script not in known:
                known[script] = self._next_id("script")
                url_id = script.url and self._url_id(script.url)
                digest = script.sha512 and bytes.fromhex(script.sha512)
                self._insert("script", [(known[script], url_id, digest, *script[2:])])
            rows.append((visit_id, position, known[script]))
        self._insert("script_use", rows)

    def _add_captures(self, visit_id: int, observation: Observation) -> None:
        self._insert("feature", [(visit_id, *pair) for pair in observation.features.items()])
        self._insert("cookie", [(visit_id, name) for name in sorted({*observation.cookie_names})])
        requests = [
            (visit_id, position, self._url_id(request.url), *request[1:])
            for position, request in enumerate(observation.requests, start=1)
        ]
        self._insert("subrequest", requests)
        if observation.body is not None or observation.screenshot is not None:
            body = None if observation.body is None else zlib.compress(observation.body)
            self._insert("capture", [(visit_id, body, observation.screenshot)])

    def _add_skips(self, skips: Mapping[str, str]) -> None:
        rows = []
        for identity, reason in skips.items():
            url, _, action = identity.partition(" ")
            rows.append((self._url_id(url), action, reason))
        self._insert("skip", rows, conflict="OR IGNORE")

    def _url_id(self, url: str) -> int:
        if url not in self._url_ids:
            cursor = self._connection.execute(
                "INSERT INTO url (site_id, url) VALUES (?, ?)", (self._site_id, url)
            )
            self._url_ids[url] = cursor.lastrowid or 0
        return self._url_ids[url]

    def _next_id(self, table: str) -> int:
        (last,) = self._connection.execute(f"SELECT max(id) FROM {table}").fetchone()
        return int(last or 0) + 1

    def _insert(self, table: str, rows: Sequence[Sequence[object]], conflict: str = "") -> None:
        if rows:
            marks = ", ".join("?" * len(rows[0]))
            self._connection.executemany(f"INSERT {conflict} INTO {table} VALUES ({marks})", rows)

    def _update(self, **columns: object) -> None:
        assignments = ", ".join(f"{name} = ?" for name in columns)
        with self._run.writing() as connection:
            connection.execute(
                f"UPDATE site SET {assignments} WHERE id = ?", (*columns.values(), self._site_id)
            )


_json = json.JSONEncoder(separators=(",", ":"), default=str).encode
