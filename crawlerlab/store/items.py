"""What is recorded of a visit: one item of each kind."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from crawlerlab.frontier.observation import Hop
from crawlerlab.frontier.visits import Settled
from crawlerlab.store.coverage import Coverage
from crawlerlab.web.links import Link
from crawlerlab.web.scripts import Script


def _as_objects(rows: Iterable[Hop | Link | Script]) -> list[dict[str, Any]]:
    return [row._asdict() for row in rows]


_ROWS = {"serializer": _as_objects}  # a feed would write a named tuple as a bare array


@dataclass(slots=True, kw_only=True)
class PageItem:
    """The visit itself, with the page's structural statistics."""

    site: str
    seq: int
    url: str
    action: str | None
    via: str
    final_url: str
    status: int | None
    error: str | None
    fetched_at: str | None
    depth: int
    parent_seq: int | None
    duplicate_of: int | None
    content_type: str | None
    bytes: int | None
    headers: dict[str, str]
    title: str | None
    elements: int | None
    tree_depth: int | None
    images: int | None
    forms: int | None
    external_links: int | None
    nofollow: bool
    hops: list[Hop] = field(metadata=_ROWS)
    measurements: dict[str, Any]


@dataclass(slots=True)
class LinksItem:
    site: str
    seq: int
    links: list[Link] = field(metadata=_ROWS)


@dataclass(slots=True)
class ScriptsItem:
    site: str
    seq: int
    scripts: list[Script] = field(metadata=_ROWS)


@dataclass(slots=True)
class CoverageItem:
    """What the site's visits have covered up to and including this one."""

    site: str
    seq: int
    seconds: float
    links: int
    scripts: int
    lines: int | None


Item = PageItem | LinksItem | ScriptsItem | CoverageItem


class VisitItems(NamedTuple):
    page: PageItem
    links: LinksItem
    scripts: ScriptsItem
    coverage: CoverageItem


def itemize(site: str, settled: Settled, coverage: Coverage, seconds: float) -> VisitItems:
    """`coverage` already includes this visit."""
    visit, observation = settled.visit, settled.observation
    page = PageItem(
        site=site,
        seq=visit.seq,
        url=visit.url,
        action=visit.action,
        via=visit.candidate.link.kind,
        final_url=observation.final_url,
        status=observation.status,
        error=observation.error,
        fetched_at=observation.fetched_at,
        depth=visit.candidate.depth,
        parent_seq=visit.candidate.source.seq,
        duplicate_of=settled.duplicate_of,
        content_type=observation.content_type,
        bytes=observation.size_bytes,
        headers=observation.headers,
        title=observation.title,
        elements=observation.elements,
        tree_depth=observation.tree_depth,
        images=observation.images,
        forms=observation.forms,
        external_links=observation.external_links if observation.is_page else None,
        nofollow=observation.nofollow,
        hops=observation.hops,
        measurements=observation.measurements,
    )
    return VisitItems(
        page,
        LinksItem(site, visit.seq, observation.links),
        ScriptsItem(site, visit.seq, observation.scripts),
        CoverageItem(
            site, visit.seq, round(seconds, 3), coverage.links, coverage.scripts, coverage.lines
        ),
    )
