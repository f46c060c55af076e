"""Fails when Scrapy changes one of the private names that we use."""

import inspect
import re
from pathlib import Path

from scrapy.core import engine
from scrapy.core.downloader import Downloader
from scrapy.core.scraper import Scraper
from scrapy.utils.reactor import CallLaterOnce

import crawlerlab


def test_the_engine_still_has_its_slot():
    assert "self._slot = _Slot(" in inspect.getsource(engine.ExecutionEngine)
    slot = engine._Slot.__init__
    assert {"nextcall", "closing"} <= set(slot.__code__.co_names)
    assert "CallLaterOnce" in inspect.signature(slot).parameters["nextcall"].annotation
    assert callable(CallLaterOnce.schedule)


def test_the_scraper_still_takes_an_item_without_a_response():
    parameters = inspect.signature(Scraper.start_itemproc_async).parameters
    assert list(parameters) == ["self", "item", "response"]
    assert "None" in parameters["response"].annotation
    assert "self.slot.closing.callback" in inspect.getsource(Scraper._check_if_closing)


def test_the_queues_that_we_pass_by_still_do_nothing_else():
    def attributes(method):
        return set(method.__code__.co_names)

    assert attributes(Downloader._enqueue_request) == set(
        """_get_slot meta DOWNLOAD_SLOT active add signals send_catch_log
        request_reached_downloader crawler spider Deferred queue append _process_queue
        maybe_deferred_to_future remove""".split()
    )
    assert attributes(Scraper.handle_spider_output_async) == set(
        """is_asyncio_available isinstance AsyncIterator aiter_errback handle_spider_error
        iter_errback _parallel_asyncio concurrent_items _process_spidermw_output_async
        maybe_deferred_to_future parallel_async _process_spidermw_output parallel""".split()
    )


def test_no_other_module_reaches_into_scrapy():
    private = re.compile(r"engine\._|engine\.scraper|from scrapy\S*\._|from scrapy\S* import _")
    package = Path(crawlerlab.__file__).parent
    users = [path.name for path in package.rglob("*.py") if private.search(path.read_text())]
    assert users == ["scrapy_internals.py"]
