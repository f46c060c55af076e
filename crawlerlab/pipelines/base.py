"""What the four pipelines share.

An item is a copy, and rows are written from the observation that the frontier settled. So a user's
pipeline may edit, replace or drop any item, and the run still resumes and replays.
"""

import logging
from contextvars import ContextVar
from typing import Any, ClassVar, Self

from scrapy.crawler import Crawler
from scrapy.statscollectors import StatsCollector

from crawlerlab.errors import WorkError
from crawlerlab.settings import ITEM_PIPELINES as OURS
from crawlerlab.store.visit_writer import VisitWriter

logger = logging.getLogger(__name__)

current_visit: ContextVar[VisitWriter | None] = ContextVar("current_visit", default=None)
"""The visit whose items this task is sending. An item cannot say so, since it may be edited."""

_EDITED = (
    "A pipeline has edited a %s. Feeds get the edit, but the run file keeps what was observed, so"
    " that it can resume. To refuse links, subclass LinkMiddleware."
)


class VisitPipeline:
    """Makes one kind of item, and writes its rows when the item reaches this pipeline."""

    item_class: ClassVar[type]

    def __init__(self, stats: StatsCollector, *, has_company: bool) -> None:
        self._stats = stats
        self._has_company = has_company  # looking for edits costs as much as making the item

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler.stats, has_company=crawler.settings.getdict("ITEM_PIPELINES") != OURS)

    @staticmethod
    def make_item(visit: VisitWriter) -> Any:
        raise NotImplementedError

    def write(self, visit: VisitWriter, item: Any) -> None:
        raise NotImplementedError

    def process_item(self, item: object) -> object:
        if isinstance(item, self.item_class) and (visit := current_visit.get()):
            try:
                self.write(visit, item)
            except WorkError as error:  # such as a full disk, which needs no traceback
                visit.failure = error
                return item
            self._stats.inc_value("item_scraped_count")
            if self._has_company and item != self.make_item(visit):
                name = self.item_class.__name__
                if not self._stats.get_value(f"crawlerlab/edited/{name}"):
                    logger.warning(_EDITED, name)
                self._stats.inc_value(f"crawlerlab/edited/{name}")
        return item
