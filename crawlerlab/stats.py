"""Scrapy's usual statistics, counted more cheaply."""

from typing import Self

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.extensions.corestats import CoreStats
from scrapy.statscollectors import MemoryStatsCollector, StatsCollector

from crawlerlab.fetch.messages import FetchResult


class LeanStatsCollector(MemoryStatsCollector):
    """Counts without Scrapy's look-out for a deprecated argument, which costs more than a count."""

    __getattribute__ = object.__getattribute__


class LeanCoreStats(CoreStats):
    """Leaves the counting of a crawl's items to our pipelines.

    A receiver of `item_scraped` would cost a task for every item, a tenth of a fast crawl's time.
    """

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        extension = super().from_crawler(crawler)
        if hasattr(crawler.spider, "visits_made"):
            crawler.signals.disconnect(extension.item_scraped, signals.item_scraped)
        return extension


def count_download(stats: StatsCollector, method: str, result: FetchResult, step: int = 1) -> None:
    """Count as Scrapy's `DownloaderStats` does, but without the cost of sizing the headers."""
    stats.inc_value("downloader/request_count", step)
    stats.inc_value(f"downloader/request_method_count/{method}", step)
    if result.error:
        stats.inc_value("downloader/exception_count", step)
        stats.inc_value(f"downloader/exception_type_count/{result.error}", step)
    else:
        stats.inc_value("downloader/response_count", step)
        stats.inc_value(f"downloader/response_status_count/{result.status}", step)
        stats.inc_value("downloader/response_bytes", step * len(result.body))
