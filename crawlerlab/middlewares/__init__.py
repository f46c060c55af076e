"""Spider middlewares: the link rules, and the one that hands a response back to its visit.

A link rule is listed in `SPIDER_MIDDLEWARES`, but the frontier calls it, when a page settles. So it
sees pages in one order, and works on resume and in a replay, where no response passes Scrapy.
"""

from collections.abc import Mapping
from typing import NoReturn, cast

from crawlerlab.errors import InputError
from crawlerlab.frontier.batch import Batch
from crawlerlab.frontier.rules import LinkRule, LinkRules
from crawlerlab.web.links import Link

__all__ = ["LinkMiddleware"]


class _NoSpider:
    def __getattr__(self, name: str) -> NoReturn:
        raise InputError(
            f"A link middleware reads spider.{name}, which a replay lacks. Use a setting."
        )


class LinkMiddleware(LinkRule):
    """Decides which links are followed. Override `keep`, and list it in `SPIDER_MIDDLEWARES`."""

    def keep(self, link: Link, page_url: str) -> bool:
        """Tell whether to follow a link of a page. One that is not kept is skipped as `middleware`.

        The same links in the same order must get the same answers, or the run cannot resume.
        """
        return True

    def apply(self, rules: LinkRules, batch: Batch) -> None:
        page_url = batch.observation.final_url
        batch.keep_any(lambda link: self.keep(link, page_url), "middleware")

    @classmethod
    def build(cls, source: object) -> LinkRule:
        """Call `from_crawler` if there is one. A replay makes a crawler from recorded settings."""
        if not (from_crawler := getattr(cls, "from_crawler", None)):
            return cls()
        from scrapy import Spider
        from scrapy.crawler import Crawler
        from scrapy.exceptions import NotConfigured
        from scrapy.statscollectors import DummyStatsCollector

        from crawlerlab.user_settings import read_secrets

        if not isinstance(source, Crawler):
            source = Crawler(Spider, dict(source) if isinstance(source, Mapping) else {})
            source.stats, source.spider = DummyStatsCollector(source), cast(Spider, _NoSpider())
            read_secrets(source.settings)
        try:
            rule: LinkRule = from_crawler(source)
        except NotConfigured:
            return LinkRule()
        return rule
