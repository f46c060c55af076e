"""A list of links that is cheap to send between processes, to count and to store.

A large page has thousands of links, and a crawl follows few of them. Making a `Link` of each, on
both sides of a worker's pipe, would cost more than parsing the page.
"""

from collections import UserList, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress, count, repeat
from operator import attrgetter
from typing import Any, Self

from crawlerlab.web.links import Link

_WIDTH = len(Link._fields)
_TEXT_COLUMNS = ("href", "text")


class LinkList(UserList[Link]):
    """Acts as a list, but holds only a column for each field until a `Link` is asked for."""

    _columns: dict[str, list[Any]] | None = None

    @classmethod
    def of_fields(cls, fields: list[Any]) -> Self:
        """Make one from the fields of all links, one link after another."""
        return cls._of_columns({name: fields[n::_WIDTH] for n, name in enumerate(Link._fields)})

    @classmethod
    def _of_columns(cls, columns: dict[str, Any]) -> Self:
        links = cls.__new__(cls)
        links._columns = {k: v.split("\0") if isinstance(v, str) else v for k, v in columns.items()}
        return links

    @cached_property
    def data(self) -> list[Link]:  # type: ignore[override]
        links = list(map(tuple.__new__, repeat(Link), rows_of(self)))
        self._columns = None
        return links

    def __iter__(self) -> Iterator[Link]:
        return iter(self.data)

    def __len__(self) -> int:
        return len(self._columns["kind"] if self._columns else self.data)

    def __iadd__(self, links: Iterable[Link]) -> Self:
        if not self._columns:
            return super().__iadd__(links)
        for column, more in zip(self._columns.values(), zip(*links, strict=True), strict=False):
            column += more
        return self

    def __copy__(self) -> Self:
        return type(self)(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle a column of texts as one string, which is three times as fast."""
        columns: dict[str, Any] = {name: column_of(self, name) for name in Link._fields}
        for name in _TEXT_COLUMNS:
            joined = "\0".join(columns[name])
            if joined.count("\0") == len(self) - 1:
                columns[name] = joined
        return self._of_columns, (columns,)


def column_of(links: Sequence[Link], name: str) -> list[Any]:
    """Return one field of every link. The caller must not change the list."""
    columns = _columns_of(links)
    return columns[name] if columns else list(map(attrgetter(name), links))


def rows_of(links: Sequence[Link]) -> Iterable[tuple[Any, ...]]:
    """Yield tuples that equal the links, but may lack the names of their fields."""
    columns = _columns_of(links)
    return zip(*columns.values(), strict=True) if columns else links


def of_kinds(links: Sequence[Link], kinds: Collection[str]) -> list[Link]:
    """Return the links of some kinds, in order. Later mentions of a URL may be left out."""
    columns = _columns_of(links)
    if not columns or any(columns["action"]):
        return [link for link in links if link.kind in kinds]
    kind, href, url, internal, text, rel, action = columns.values()
    is_wanted = list(map(kinds.__contains__, kind))
    first: dict[str | None, int] = {}
    deque(map(first.setdefault, compress(url, is_wanted), compress(count(), is_wanted)), maxlen=0)
    return [
        tuple.__new__(Link, (kind[n], href[n], url[n], internal[n], text[n], rel[n], action[n]))
        for n in first.values()
    ]


def _columns_of(links: Sequence[Link]) -> dict[str, list[Any]] | None:
    return links._columns if type(links) is LinkList else None
