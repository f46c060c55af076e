"""The items that a crawl yields: one of each kind for every visit, in the order of the visits."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

from crawlerlab.frontier.observation import Hop
from crawlerlab.web.links import Link
from crawlerlab.web.scripts import Script

__all__ = ["CoverageItem", "LinksItem", "PageItem", "ScriptsItem"]


class _ItemRow:
    """Lets `ItemAdapter.asdict`, which rebuilds a tuple from one iterable, make a dictionary."""

    __slots__ = ()

    def __new__(cls: Any, *values: Any, **named: Any) -> Any:
        if len(values) == 1 and not named:
            return dict(zip(cls._fields, values[0], strict=True))
        return super().__new__(cls, *values, **named)


class HopRow(_ItemRow, Hop): ...


class LinkRow(_ItemRow, Link): ...


class ScriptRow(_ItemRow, Script): ...


def as_rows(kind: Any, rows: Iterable[Hop | Link | Script]) -> list[Any]:
    """Copy what was observed into an item, as one of the three classes above."""
    return list(map(tuple.__new__, repeat(kind), rows))


def _as_objects(rows: Iterable[Any]) -> list[Any]:
    return [row._asdict() if hasattr(row, "_asdict") else row for row in rows]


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
    detail: str | None = None
    quiet: bool | None = None


@dataclass(slots=True)
class LinksItem:
    """The references that a page makes, of every kind and in document order."""

    site: str
    seq: int
    links: list[Link] = field(metadata=_ROWS)


@dataclass(slots=True)
class ScriptsItem:
    """The inline and external scripts of a page."""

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
