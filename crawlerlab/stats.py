"""Scrapy's core statistics, with items counted more cheaply."""

from typing import Self

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.extensions.corestats import CoreStats


class LeanCoreStats(CoreStats):
    """A receiver of `item_scraped` costs a task for every item, a tenth of a fast crawl's time.

    So the pipelines count their items instead.
    """

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        extension = super().from_crawler(crawler)
        if hasattr(crawler.spider, "staging"):
            crawler.signals.disconnect(extension.item_scraped, signals.item_scraped)
        return extension
