"""`scrapy crawl`, with an exit status that tells the truth."""

import argparse
import asyncio
import gc
import logging
from contextlib import suppress

from scrapy.commands import BaseRunSpiderCommand

from crawlerlab.cli import reporting_errors
from crawlerlab.errors import InputError, suggest

_WANTED_OPEN_FILES = 16_384


class Command(BaseRunSpiderCommand):
    requires_project = True

    def syntax(self) -> str:
        return "measure|inventory|watch [-a NAME=VALUE]..."

    def short_desc(self) -> str:
        return "Run a spider; docs/options.md lists the options"

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        with reporting_errors(self):
            self._crawl(args, opts.spargs)

    def _crawl(self, args: list[str], arguments: dict[str, str]) -> None:
        process = self.crawler_process
        assert process is not None
        spiders = sorted(process.spider_loader.list())
        if len(args) != 1:
            raise InputError(f"Name one spider ({', '.join(spiders)}), then -a NAME=VALUE.")
        if args[0] not in spiders:
            raise InputError(f"Unknown spider {args[0]!r}. {suggest(args[0], spiders)}")
        _prepare_process()
        crawler = self._create_crawler(args[0])
        # Scrapy would build a record for every response and item, only for the handler to drop it.
        logging.getLogger("scrapy").setLevel(crawler.settings["LOG_LEVEL"])
        task = process.crawl(crawler, **arguments)
        if isinstance(task, asyncio.Task):
            task.add_done_callback(lambda _: task.cancelled() or task.exception())
        process.start()
        if isinstance(task, asyncio.Task) and task.done():
            task.result()  # raises what kept the spider from starting
        if failure := getattr(crawler.spider, "failure", None):
            raise failure
        self.exitcode = getattr(crawler.spider, "exit_status", int(process.bootstrap_failed))


def _prepare_process() -> None:
    # A crawl makes many small tuples and few cycles, so the collector's default pace is waste.
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _WANTED_OPEN_FILES if hard < 0 else min(_WANTED_OPEN_FILES, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
