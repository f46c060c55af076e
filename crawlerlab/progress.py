"""Shows a progress bar when standard error is a terminal."""

import logging
import sys
from typing import Self

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.utils.asyncio import create_looping_call

from crawlerlab.scheduler import work_ended
from crawlerlab.spiders.measure import MeasureSpider

_REFRESH_SECONDS = 0.2


class ProgressBar:
    """Counts sites for a list, pages for one site, and then the targets that are checked."""

    def __init__(self, spider: MeasureSpider) -> None:
        from tqdm import tqdm

        self._spider = spider
        connection = spider.opened.writer.connection
        if spider.policy.sites:
            sql = "SELECT count(*), total(outcome != 'pending') FROM site"
            total, self._earlier = map(int, connection.execute(sql).fetchone())
        else:
            total = spider.policy.max_pages or 0
            (self._earlier,) = connection.execute("SELECT count(*) FROM visit").fetchone()
        self._first_total = total
        unit = " sites" if spider.policy.sites else " pages"
        self._bar = tqdm(
            total=total or None,
            initial=self._earlier,
            unit=unit,
            leave=False,
            miniters=0,  # the pages and the clock go on while no site ends
            smoothing=0,
        )
        self._timer = create_looping_call(self._refresh)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not sys.stderr.isatty() or not isinstance(crawler.spider, MeasureSpider):
            raise NotConfigured
        extension = cls(crawler.spider)
        crawler.signals.connect(extension._start, signals.spider_opened)
        crawler.signals.connect(extension._stop, work_ended)
        return extension

    def _start(self) -> None:
        self._timer.start(_REFRESH_SECONDS)
        for handler in logging.root.handlers:
            if getattr(handler, "stream", None) is sys.stderr:
                handler.addFilter(self._make_way)

    def _make_way(self, record: logging.LogRecord) -> bool:
        """Wipe the bar before a line of the log. The next refresh draws it again."""
        self._bar.clear()
        return True

    def _refresh(self) -> None:
        crawl, visits = self._spider.crawl, self._spider.visits_made
        if crawl and crawl.checks:
            if self._bar.unit != " checks":
                self._bar.unit = " checks"
                self._bar.reset(crawl.checks.total)
            done = crawl.checks.done
        elif crawl and self._spider.policy.sites:
            self._bar.total = self._first_total + crawl.listing.added
            visits += crawl.team.visits_made if crawl.team else 0
            self._bar.set_postfix_str(f"{visits:,} pages", refresh=False)
            done = self._earlier + crawl.sites_finished
        else:
            done = self._earlier + visits
        self._bar.update(done - self._bar.n)

    def _stop(self) -> None:
        if self._timer.running:
            self._timer.stop()
        for handler in logging.root.handlers:
            handler.removeFilter(self._make_way)
        self._bar.close()
