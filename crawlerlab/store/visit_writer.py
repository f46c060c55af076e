"""Writes the rows of one visit, in the four parts that the pipelines ask for."""

import json
import zlib
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from crawlerlab.errors import WorkError
from crawlerlab.frontier.page_record import Subrequest
from crawlerlab.frontier.visits import Settled
from crawlerlab.store.site_writer import SiteWriter
from crawlerlab.web.urls import is_web

OBSERVED_COLUMNS = (
    "status error detail fetched_at content_type title elements tree_depth images forms nofollow"
    " quiet"
).split()
"""The fields of an observation that the `visit` table and `PageItem` hold under the same name."""

REQUEST_URLS = {
    "url": "url_id",
    "initiator": "initiator_url_id",
    "frame": "frame_url_id",
    "redirected_from": "redirected_from_url_id",
}
"""The fields of a request that are stored as pointers into `url`, with their columns."""

_NOT_COLUMNS = ("final_url", "hops", "measurements", "headers")
_COVERAGE_COLUMNS = ("seconds", "links_so_far", "scripts_so_far", "lines_so_far")

_json = json.JSONEncoder(separators=(",", ":"), default=str).encode


class VisitWriter:
    """Writes each part of a settled visit once. A visit that is begun is committed whole."""

    def __init__(
        self, site: SiteWriter, settled: Settled, seconds: float, skips: Mapping[str, str]
    ) -> None:
        """Visits of a site come in order, and `finish` must be called before the next is made."""
        visit, observation = settled.visit, settled.observation
        self.site, self.seq, self.observation = site.name, visit.seq, observation
        self.page: dict[str, Any] = {
            "seq": visit.seq,
            "url": visit.url,
            "action": visit.action,
            "via": visit.candidate.link.kind,
            "depth": visit.candidate.depth,
            "parent_seq": visit.candidate.source.seq,
            "duplicate_of": settled.duplicate_of,
            "bytes": observation.size_bytes,
            "external_links": observation.external_links if observation.is_page else None,
            **{name: getattr(observation, name) for name in (*OBSERVED_COLUMNS, *_NOT_COLUMNS)},
        }
        covered = site.coverage
        covered.add(observation)
        self.coverage = (round(seconds, 3), covered.links, covered.scripts, covered.lines)
        self.takes_edits = False
        """Whether the order is known not to depend on titles and measurements."""
        self.as_one_row = False
        self.failure: WorkError | None = None
        """Why a pipeline of ours could not write its part."""
        self.id = 0
        """The id of the visit's row, once it is written."""
        self._writer, self._run, self._skips = site, site.run, skips
        self._written: set[str] = set()

    def write_page(self) -> None:
        """Write the visit's own row, with all else that was observed but links and scripts."""
        if not self.id:
            self._insert_page((0, 0, 0))

    def _insert_page(self, coverage: tuple[object, ...]) -> None:
        page, site = self.page, self._writer
        row = {name: value for name, value in page.items() if name not in _NOT_COLUMNS}
        row.update(site_id=site.id, headers=_json(page["headers"]), digest=self.observation.digest)
        row.update(zip(_COVERAGE_COLUMNS, coverage, strict=False))
        with self._run.writing() as connection:
            row.update(
                url_id=site.url_id(row.pop("url")), final_url_id=site.url_id(page["final_url"])
            )
            sql = f"INSERT INTO visit ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
            self.id = connection.execute(sql, [*row.values()]).lastrowid or 0
            self._write_details()
            site.add_skips(self._skips)
            connection.execute(
                "DELETE FROM skip WHERE url_id = ? AND action = ?",
                (row["url_id"], page["action"] or ""),
            )
        self._run.before_commit.add(self.finish)

    def write_links(self) -> None:
        if self._is_due("links"):
            with self._run.writing():
                self._writer.add_links(self.id, self.observation.links)

    def write_scripts(self) -> None:
        if self._is_due("scripts"):
            with self._run.writing():
                found = self.observation
                self._writer.add_scripts(self.id, found.scripts, found.script_redirects)

    def write_coverage(self) -> None:
        if self._is_due("coverage"):
            with self._run.writing() as connection:
                connection.execute(
                    "UPDATE visit SET seconds = ?, links_so_far = ?, scripts_so_far = ?,"
                    " lines_so_far = ? WHERE id = ?",
                    (*self.coverage, self.id),
                )

    def finish(self) -> None:
        """Write the parts that no pipeline has asked for."""
        if not self.id:  # the coverage can go into the row at once
            self._insert_page(self.coverage)
            self._written.add("coverage")
        self.write_links()
        self.write_scripts()
        self.write_coverage()
        self._run.before_commit.discard(self.finish)

    def _is_due(self, part: str) -> bool:
        self.write_page()
        is_due = part not in self._written
        self._written.add(part)
        return is_due

    def _write_details(self) -> None:
        site, found = self._writer, self.observation
        details: dict[str, Collection[tuple[object, ...]]] = {
            "hop": _numbered(found.hops),
            "measurement": [(str(n), _json(v)) for n, v in self.page["measurements"].items()],
            "fact": [found.facts] if found.facts else [],
            "feature": found.features.items(),
            "cookie": [(name,) for name in sorted({*found.cookie_names})],
            "subrequest": _numbered(map(self._request_row, found.requests)),
            "posted_document": _numbered(found.posts),
            "stored_cookie": _numbered(found.stored_cookies),
            "storage_name": _numbered(found.storage_names),
            "resource": _numbered(
                (*start, _json(sent), _json(received), sha512)
                for *start, sent, received, sha512 in found.resources
            ),
        }
        details["consent_answer"] = [found.consent] if found.consent else []
        for table, uses in (("api_call", found.api_calls), ("fingerprinter", found.fingerprinters)):
            details[table] = [
                (place, script and site.url_id(script), site.url_id(frame), *rest)
                for place, (script, frame, *rest) in enumerate(uses, start=1)
            ]
        site.add_resource_bodies(found.resource_bodies)
        if found.body is not None or found.screenshot is not None:
            body = None if found.body is None else zlib.compress(found.body)
            details["capture"] = [(body, found.screenshot)]
        for table, rows in details.items():
            if rows:
                site.insert(table, [(self.id, *row) for row in rows])

    def _request_row(self, request: Subrequest) -> tuple[object, ...]:
        lists, frame = self._run.lists, request.frame or ""
        if "filter_lists" in lists.hashes:
            frame = frame if is_web(frame) else self.observation.final_url
            request = request._replace(filter=lists.filter_of(request.url, frame, request.kind))
        if "entities" in lists.hashes:
            request = request._replace(entity=lists.entity_of(request.url))
        return tuple(
            self._writer.url_id(value) if value and name in REQUEST_URLS else value
            for name, value in request._asdict().items()
        )


def _numbered(rows: Iterable[tuple[object, ...]]) -> list[tuple[object, ...]]:
    return [(position, *row) for position, row in enumerate(rows, start=1)]
