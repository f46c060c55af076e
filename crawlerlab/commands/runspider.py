"""`crawlerlab runspider`, with the messages and the exit status of our `crawl`."""

import importlib
import sys
from pathlib import Path

from scrapy import Spider
from scrapy.utils.spider import iter_spider_classes

from crawlerlab.commands import crawl
from crawlerlab.errors import InputError


class RunspiderCommand(crawl.CrawlCommand):
    def find_spider(self, args: list[str]) -> type[Spider]:
        if len(args) != 1 or not args[0].endswith(".py") or not Path(args[0]).is_file():
            raise self.misuse("Name one Python file that exists")
        path = Path(args[0]).resolve()
        sys.path.insert(0, str(path.parent))
        if spiders := list(iter_spider_classes(importlib.import_module(path.stem))):
            return spiders[-1]
        raise InputError(f"{path} defines no spider. Give its class a `name`.")
