"""`crawlerlab crawl`, with an exit status that tells the truth."""

import argparse
import asyncio
import gc
import logging
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from scrapy import Spider
from scrapy.commands import BaseRunSpiderCommand, ScrapyCommand
from scrapy.crawler import Crawler
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from crawlerlab import cli
from crawlerlab.errors import InputError, WorkError, suggest
from crawlerlab.policy import OPTIONS

_WANTED_OPEN_FILES = 16_384


class CrawlCommand(cli.DescribedCommand, BaseRunSpiderCommand):
    requires_project = True

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        with cli.reporting_errors(self):
            self.refuse_unknown_flags(args, [*OPTIONS, "policy"])
            crawler = self._create_crawler(self.find_spider(args))
            self.exitcode = run_crawler(self, crawler, opts.spargs)

    def find_spider(self, args: list[str]) -> str | type[Spider]:
        assert self.crawler_process is not None
        spiders = sorted(self.crawler_process.spider_loader.list())
        if args and re.match(r"[^=]*[.:]", args[-1]) and args[-1] not in spiders:
            raise InputError("Name a spider, such as measure, and give the site as -a url=URL.")
        if len(args) != 1:
            raise InputError(
                f"Name one spider ({', '.join(spiders)}), then each option as -a NAME=VALUE."
            )
        if args[0] not in spiders:
            raise InputError(f"Unknown spider {args[0]!r}. {suggest(args[0], spiders)}")
        return args[0]


def run_crawler(command: ScrapyCommand, crawler: Crawler, arguments: dict[str, str]) -> int:
    """Run a crawler to its end. Return the exit status, or raise what made it fail."""
    process = command.crawler_process
    assert process is not None
    _check_feeds(process.settings.getdict("FEEDS"))
    _prepare_process()
    # Scrapy would build a record for every response and item, only for the handler to drop it.
    logging.getLogger("scrapy").setLevel(crawler.settings["LOG_LEVEL"])
    failures: list[Failure] = []
    task = process.crawl(crawler, **arguments)
    if isinstance(task, asyncio.Task):
        task.add_done_callback(lambda _: task.cancelled() or task.exception())
    elif isinstance(task, Deferred):  # as under FORCE_CRAWLER_PROCESS
        task.addErrback(failures.append)
    if not failures:
        process.start()
    gc.freeze()  # the process is about to end, so a last collection would be for nothing
    if isinstance(task, asyncio.Task) and task.done():
        task.result()  # raises what kept the spider from starting
    if failures:
        failures[0].raiseException()
    if failure := getattr(crawler.spider, "failure", None):
        raise failure
    if any(key.startswith("feedexport/failed_count") for key in crawler.stats.get_stats()):
        raise WorkError("A feed could not be written; the log says why.")
    return getattr(crawler.spider, "exit_status", int(process.bootstrap_failed))


def _check_feeds(feeds: Iterable[object]) -> None:
    for path in (Path(str(uri)) for uri in feeds if ":" not in str(uri)):
        nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
        if nearest.is_dir() == (nearest == path) or not os.access(nearest, os.W_OK):
            raise InputError(f"Cannot write the feed {path}. Choose another place for it.")


def _prepare_process() -> None:
    # A crawl makes many small tuples and few cycles, so the collector's default pace is waste.
    gc.freeze()
    gc.set_threshold(50_000, 10, 10)
    # NumPy's idle threads would spin at its import, and a crawl gives them no work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _WANTED_OPEN_FILES if hard < 0 else min(_WANTED_OPEN_FILES, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
