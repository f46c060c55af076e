"""Four pipelines stage a visit's rows. The run's one writer stores the visit when all are there."""

from typing import ClassVar, Self

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.statscollectors import StatsCollector

from crawlerlab.items import CoverageItem, LinksItem, PageItem, ScriptsItem
from crawlerlab.store.items import Item
from crawlerlab.store.staging import Staging


class _StagingPipeline:
    kind: ClassVar[type[Item]]

    def __init__(self, staging: Staging, stats: StatsCollector) -> None:
        self._stats = stats
        self._staging = staging

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        staging = getattr(crawler.spider, "staging", None)
        if not isinstance(staging, Staging):
            raise NotConfigured  # this spider writes no run file
        return cls(staging, crawler.stats)

    def process_item(self, item: object) -> object:
        if isinstance(item, self.kind):
            self._staging.stage(self.kind, item)
            self._stats.inc_value("item_scraped_count")
        return item


class StructurePipeline(_StagingPipeline):
    """The visit and its structural statistics: the `pages` view."""

    kind = PageItem


class LinksPipeline(_StagingPipeline):
    """References of every kind: the `links` view."""

    kind = LinksItem


class ScriptsPipeline(_StagingPipeline):
    """Hashes of inline and external scripts: the `scripts` view."""

    kind = ScriptsItem


class CoveragePipeline(_StagingPipeline):
    """Cumulative link and script coverage: the `coverage` view."""

    kind = CoverageItem
