"""`crawlerlab parse`: Scrapy's command, which here also serves our own spiders."""

import argparse
from pprint import pprint
from tempfile import TemporaryDirectory

from itemadapter import ItemAdapter
from scrapy import signals
from scrapy.commands import parse

from crawlerlab.cli import reporting_errors
from crawlerlab.commands.crawl import run_crawler


class ParseCommand(parse.Command):
    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        """Crawl to `--depth` and print the items. Scrapy would send a request of its own."""
        from crawlerlab.spiders.measure import MeasureSpider

        assert self.crawler_process is not None
        loader, name = self.crawler_process.spider_loader, opts.spider
        spider = loader.load(name) if name in loader.list() else None
        if not (spider and issubclass(spider, MeasureSpider) and len(args) == 1 and opts.depth > 0):
            super().run(args, opts)
            return
        with reporting_errors(self), TemporaryDirectory() as folder:
            crawler = self._create_crawler(spider)
            if not opts.noitems:
                crawler.signals.connect(self._print, signals.item_scraped)
            options = {"out": f"{folder}/run.sqlite", "max_depth": opts.depth - 1, "url": args[0]}
            self.exitcode = run_crawler(self, crawler, options | opts.spargs)

    def _print(self, item: object) -> None:
        pprint(dict(ItemAdapter(item)), sort_dicts=False)
