"""Holds a visit's items until every pipeline has delivered its own."""

from typing import Any, get_type_hints

from crawlerlab.errors import WorkError
from crawlerlab.store.items import Item, VisitItems

_KINDS = tuple(get_type_hints(VisitItems).values())


class Staging:
    def __init__(self) -> None:
        self._items: dict[tuple[str, int, type[Item]], Any] = {}

    def stage(self, kind: type[Item], item: Item) -> None:
        self._items[item.site, item.seq, kind] = item

    def take(self, site: str, seq: int) -> VisitItems:
        """A visit is stored whole or not at all, or the run could not resume from it."""
        for kind in _KINDS:
            if (site, seq, kind) not in self._items:
                raise WorkError(
                    f"The {kind.__name__} of visit {seq} of {site} did not get through the "
                    "pipelines. Keep crawlerlab's four enabled, and drop items only after them."
                )
        return VisitItems(*(self._items.pop((site, seq, kind)) for kind in _KINDS))
