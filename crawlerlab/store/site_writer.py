"""Writes the rows of one site."""

import json
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import count, islice

from crawlerlab.frontier.frontier import SLICE_LINKS, Frontier
from crawlerlab.frontier.site_inputs import RobotsAnswer, RobotsRevision, SitemapFile
from crawlerlab.store.coverage import Coverage
from crawlerlab.store.writer import RunWriter
from crawlerlab.web.domains import party_of
from crawlerlab.web.link_list import rows_of
from crawlerlab.web.links import Link
from crawlerlab.web.scripts import Script

_MAX_CACHED_ROWS = 100_000
"""Past this the caches start afresh. A repeat is then stored twice, which costs only space."""

# Python's sqlite3 binds None and True several times slower than 0 and 1.
_ANY_REFERENCE = "(?, ?, ?, nullif(?, 0), ?, ?, nullif(?, 0), nullif(?, 0))"
_PLAIN_ANCHOR = "(?, 'a', ?, ?, ?, ?, NULL, NULL)"
_ROWS_A_STATEMENT = (64, 8, 1)
"""A statement of many rows costs a third less for each."""
_DELETE_BUDGET_SKIPS = """
    DELETE FROM skip WHERE url_id IN (SELECT id FROM url WHERE site_id = ?)
    AND reason IN ('page_budget', 'time_budget')"""


class SiteWriter:
    """Writes a site's own rows, and the URLs, references and scripts that its visits share."""

    def __init__(self, run: RunWriter, site_id: int, name: str) -> None:
        self.name = name
        self.coverage = Coverage()
        self.run = run
        self._connection = run.connection
        self.id = site_id
        self._url_ids: dict[str, int] = dict(
            run.connection.execute("SELECT url, id FROM url WHERE site_id = ?", [site_id])
        )
        self._reference_ids: dict[tuple[object, ...], int] = {}
        self._script_ids: dict[tuple[Script, str | None], int] = {}

    def begin(self, start_url: str, starts: Sequence[str] = ()) -> None:
        """Record the start URL that answered, and any further ones."""
        self._update(url=start_url, starts=json.dumps(starts) if starts else None)
        if self._url_ids:  # an earlier run may have been stopped while it wrote why the site ended
            with self.run.writing() as connection:
                connection.execute(_DELETE_BUDGET_SKIPS, [self.id])

    def add_robots(self, origin: str, answer: RobotsAnswer) -> None:
        row = (self.id, origin, answer.status, answer.error, answer.body, answer.detail)
        with self.run.writing():
            self.insert("robots_answer", [(*row, answer.lenient)], conflict="OR REPLACE")

    def add_revision(self, position: int, revision: RobotsRevision) -> None:
        answer = revision.answer
        row = (self.id, position, revision.after_seq, revision.origin, answer.status, answer.error)
        with self.run.writing():
            self.insert("robots_revision", [(*row, answer.body, answer.detail)])

    def add_sitemaps(self, files: Sequence[SitemapFile]) -> None:
        for _ in self.sitemap_work(files):
            pass

    def sitemap_work(self, files: Sequence[SitemapFile]) -> Iterator[None]:
        """Write the sitemaps, with a yield after each slice. They count once all are written."""
        with self.run.writing() as connection:
            for table in ("sitemap_file", "sitemap_entry"):  # of a run that was stopped halfway
                connection.execute(f"DELETE FROM {table} WHERE site_id = ?", [self.id])
        positions = count(1)
        for file in files:
            with self.run.writing():
                row = (self.id, file.url, file.status, file.error, len(file.urls))
                self.insert("sitemap_file", [row])
            for start in range(0, len(file.urls), SLICE_LINKS):
                with self.run.writing():
                    entries = [
                        (self.id, next(positions), self.url_id(url), self.url_id(file.url))
                        for url in file.urls[start : start + SLICE_LINKS]
                    ]
                    self.insert("sitemap_entry", entries)
                yield
            yield
        self._update(sitemaps_read=True)

    def skip_work(self, skips: Mapping[str, str]) -> Iterator[None]:
        """Write very many skips, with a yield after each slice."""
        left = iter(skips.items())
        while part := dict(islice(left, SLICE_LINKS)):
            with self.run.writing():
                self.add_skips(part)
            yield

    def close(self, frontier: Frontier, outcome: str, detail: str | None = None) -> None:
        """Record how a frontier's crawl ended, and the party on which the site landed."""
        away = frontier.moved_to if outcome == "redirected_away" else None
        party = party_of(away) if away else frontier.rules.scope.party
        self.finish(outcome, frontier.skips.drain(), party, away or detail or frontier.detail)

    def finish(
        self,
        outcome: str,
        skips: Mapping[str, str],
        party: str | None = None,
        detail: str | None = None,
    ) -> None:
        with self.run.writing():
            self.add_skips(skips)
            self._update(outcome=outcome, detail=detail, **({"party": party} if party else {}))

    def add_links(self, visit_id: int, links: Sequence[Link]) -> None:
        known = self._reference_ids
        if len(known) > _MAX_CACHED_ROWS:
            known.clear()
        next_id, url_ids = self._next_id("reference"), self._url_ids
        on_this_page: dict[tuple[object, ...], int] = {}  # no other page repeats a link to `#place`
        ids = []
        anchors: list[object] = []
        others: list[object] = []
        for link in rows_of(links):
            known_id = (on_this_page if link[1][:1] == "#" else known).setdefault(link, next_id)
            ids.append(known_id)
            if known_id == next_id:
                kind, href, url, internal, text, rel, action = link
                url_id = (url_ids.get(url) or self.url_id(url)) if url else 0
                stored = len(href) if url and href and url.endswith(href) else href
                if kind == "a" and url_id and rel is None and not action:
                    anchors += next_id, stored, url_id, +internal, text
                else:
                    named = 0 if rel is None else rel
                    others += next_id, kind, stored, url_id, +internal, text, named, action or 0
                next_id += 1
        self._insert_references(_PLAIN_ANCHOR, anchors)
        self._insert_references(_ANY_REFERENCE, others)
        self._connection.execute(
            "INSERT INTO link SELECT ?, key + 1, value FROM json_each(?)", (visit_id, str(ids))
        )

    def _insert_references(self, row: str, values: list[object]) -> None:
        done, width = 0, row.count("?")
        for rows in _ROWS_A_STATEMENT:
            while (end := done + rows * width) <= len(values):
                self._connection.execute(_reference_statement(row, rows), values[done:end])
                done = end

    def add_scripts(
        self, visit_id: int, scripts: Iterable[Script], redirects: Mapping[str, str]
    ) -> None:
        known = self._script_ids
        if len(known) > _MAX_CACHED_ROWS:
            known.clear()
        rows = []
        for position, script in enumerate(scripts, start=1):
            final_url = script.url and redirects.get(script.url)
            if (key := (script, final_url)) not in known:
                known[key] = self._next_id("script")
                url_id = script.url and self.url_id(script.url)
                digest = script.sha512 and bytes.fromhex(script.sha512)
                final_url_id = final_url and self.url_id(final_url)
                row = (url_id, digest, script.bytes, script.third_party, final_url_id)
                self.insert("script", [(known[key], *row)])
            rows.append((visit_id, position, known[key]))
        self.insert("script_use", rows)

    def add_resource_bodies(self, bodies: Mapping[str, bytes]) -> None:
        """Keep the bodies whose hashes are new to the run."""
        is_kept = "SELECT 1 FROM resource_body WHERE sha512 = ?"
        for sha512, body in bodies.items():
            if not self._connection.execute(is_kept, [sha512]).fetchone():
                self.insert("resource_body", [(sha512, zlib.compress(body))])

    def add_skips(self, skips: Mapping[str, str]) -> None:
        rows = []
        for identity, reason in skips.items():
            url, _, action = identity.partition(" ")
            rows.append((self.url_id(url), action, reason))
        self.insert("skip", rows, conflict="OR IGNORE")

    def url_id(self, url: str) -> int:
        if url not in self._url_ids:
            cursor = self._connection.execute(
                "INSERT INTO url (site_id, url) VALUES (?, ?)", (self.id, url)
            )
            self._url_ids[url] = cursor.lastrowid or 0
        return self._url_ids[url]

    def _next_id(self, table: str) -> int:
        (last,) = self._connection.execute(f"SELECT max(id) FROM {table}").fetchone()
        return int(last or 0) + 1

    def insert(self, table: str, rows: Sequence[Sequence[object]], conflict: str = "") -> None:
        if rows:
            marks = ", ".join("?" * len(rows[0]))
            self._connection.executemany(f"INSERT {conflict} INTO {table} VALUES ({marks})", rows)

    def _update(self, **columns: object) -> None:
        assignments = ", ".join(f"{name} = ?" for name in columns)
        with self.run.writing() as connection:
            connection.execute(
                f"UPDATE site SET {assignments} WHERE id = ?", (*columns.values(), self.id)
            )


@cache
def _reference_statement(row: str, rows: int) -> str:
    return f"INSERT INTO reference VALUES {', '.join([row] * rows)}"
