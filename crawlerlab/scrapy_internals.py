"""Every use of a name that Scrapy does not promise to keep."""

import argparse
import logging
import sys
import traceback
from collections.abc import Callable
from typing import Any

from pydispatch import dispatcher
from scrapy import Request, signals
from scrapy.core.engine import ExecutionEngine
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.pipelines import ItemPipelineManager
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.defer import aiter_errback
from twisted.python.failure import Failure

from crawlerlab.web.domains import suffix_extractor


def command_names() -> list[str]:
    """Return the name of every command that Scrapy would find, those of plug-ins included."""
    from scrapy import cmdline
    from scrapy.utils.project import get_project_settings

    return list(cmdline._get_commands_dict(get_project_settings(), inproject=True))


def on_each_parser(prepare: Callable[[argparse.ArgumentParser], None]) -> None:
    """Let `prepare` change the parser of a command, which Scrapy makes with its own name in it."""
    from scrapy import cmdline

    class PreparedParser(cmdline.ScrapyArgumentParser):
        def __init__(self, **arguments: Any) -> None:
            super().__init__(**arguments)
            prepare(self)

    cmdline.ScrapyArgumentParser = PreparedParser  # type: ignore[assignment, misc]


def spider_arguments(crawler: Crawler) -> dict[str, object]:
    """Return the `-a` arguments, while add-ons load. Only the running `crawl()` still has them."""
    for frame, _ in traceback.walk_stack(None):
        if frame.f_locals.get("self") is crawler and "kwargs" in frame.f_locals:
            return dict(frame.f_locals["kwargs"])
    return {}


def use_bundled_suffix_list() -> None:
    """Keep Scrapy's cookie middleware from downloading the Public Suffix List, past the guard."""
    from scrapy.downloadermiddlewares import cookies

    cookies._split_domain = suffix_extractor()


def wake(engine: ExecutionEngine) -> None:
    """Make the engine ask the scheduler now. Left alone, it would sleep for five seconds."""
    if engine._slot:
        engine._slot.nextcall.schedule()


def lift_download_limit(engine: ExecutionEngine) -> None:
    """The pacer keeps `CONCURRENT_REQUESTS`. The downloader would free a connection later."""
    engine.downloader.total_concurrency = 0
    if engine.scraper.slot:  # or one large page that waits for a worker would stop all sites
        engine.scraper.slot.max_active_size = sys.maxsize


def skip_queues(engine: ExecutionEngine) -> None:
    """Pass by two queues that never hold anything back here, but cost three tasks a request.

    The downloader's is for a pace that the scheduler has set already. The scraper's shares out a
    callback's items, and ours yield none.
    """
    downloader, scraper = engine.downloader, engine.scraper
    enqueue = downloader._enqueue_request

    async def download_at_once(request: Request) -> Response:
        _, slot = downloader._get_slot(request)
        if slot.delay or slot.free_transfer_slots() < 1:  # a middleware has chosen another slot
            return await enqueue(request)
        slot.active.add(request)
        downloader.signals.send_catch_log(
            signals.request_reached_downloader, request=request, spider=engine.spider
        )
        try:
            return await downloader._download(slot, request)
        finally:
            slot.active.remove(request)

    async def handle_in_turn(outputs: Any, request: Request, response: Response | Failure) -> None:
        on_error = scraper.handle_spider_error
        async for output in aiter_errback(as_async_generator(outputs), on_error, request, response):
            await scraper._process_spidermw_output_async(output, response)

    downloader._enqueue_request = download_at_once  # type: ignore[method-assign]
    scraper.handle_spider_output_async = handle_in_turn  # type: ignore[method-assign, assignment]


def skip_unheard_signals(crawler: Crawler) -> None:
    """Return at once from a signal that has no receiver, as most of each request's have none."""
    manager, send = crawler.signals, crawler.signals.send_catch_log

    def send_if_heard(signal: Any, **kwargs: Any) -> list[tuple[Any, Any]]:
        is_heard = _is_heard(kwargs.get("sender", manager.sender), signal)
        return send(signal, **kwargs) if is_heard else []

    manager.send_catch_log = send_if_heard  # type: ignore[method-assign]


def _is_heard(sender: object, signal: object) -> bool:
    for each in (sender, dispatcher.Any):
        receivers = dispatcher.connections.get(id(each))
        if receivers and (receivers.get(signal) or receivers.get(dispatcher.Any)):
            return True
    return False


def requests_in_progress(engine: ExecutionEngine) -> set[Request]:
    return engine._slot.inprogress if engine._slot else set()


def is_closing(engine: ExecutionEngine) -> bool:
    """Whether the spider is being closed. No signal says so until all downloads have ended."""
    return engine._slot is None or engine._slot.closing is not None


def watches_items(crawler: Crawler) -> bool:
    """Whether anything but the pipelines would see an item: a feed, an extension or the log."""
    return (
        _is_heard(crawler.signals.sender, signals.item_scraped)
        or type(crawler.engine.scraper.itemproc) is not ItemPipelineManager
        or crawler.settings["LOG_LEVEL"] in ("DEBUG", logging.DEBUG)
    )


async def process_item(engine: ExecutionEngine, item: object) -> None:
    """Send an item through the pipelines and feeds, outside any callback."""
    scraper = engine.scraper
    try:
        await scraper.start_itemproc_async(item, response=None)
    finally:
        # A closing scraper waits for its items, but looks again only after a response.
        if scraper.slot and scraper.slot.closing and not scraper.slot.closing.called:
            scraper._check_if_closing()
