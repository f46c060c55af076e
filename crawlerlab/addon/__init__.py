"""Our ordering, budgets, duplicate filter and sampling for any Scrapy spider."""

from typing import Self

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.settings import Settings

from crawlerlab import settings as project
from crawlerlab.spiders.base import PacedSpider

__all__ = ["Addon"]

_COMPONENT_TABLES = ("DOWNLOAD_HANDLERS", "DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES")


class Addon:
    """Enable it with `ADDONS = {"crawlerlab.addon.Addon": 0}`, and set options as `CRAWLERLAB_*`.

    The spider's requests travel through the frontier as links. Downloading, retries, robots.txt
    and items stay as the project has them. No run file is written, so the crawl cannot resume.
    """

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if isinstance(crawler.spider, PacedSpider):
            raise NotConfigured  # it has all this already
        return cls()

    def update_settings(self, settings: Settings) -> None:
        priority = "addon"
        if settings["SCHEDULER"] == project.SCHEDULER:
            # In crawlerlab's own project: give the spider Scrapy's usual components back.
            priority = "project"
            for name in _COMPONENT_TABLES:
                for component in getattr(project, name):
                    settings[name].pop(component, None)
        settings.set("SCHEDULER", f"{__name__}.scheduler.RequestScheduler", priority)
        settings["SPIDER_MIDDLEWARES"][f"{__name__}.middleware.LinkMiddleware"] = 10
