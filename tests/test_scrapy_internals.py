"""Fails when Scrapy changes one of the private names that we use."""

import inspect
import re
from pathlib import Path

from scrapy.core import engine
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


def test_no_other_module_reaches_into_scrapy():
    private = re.compile(r"engine\._|engine\.scraper|from scrapy\S*\._|from scrapy\S* import _")
    package = Path(crawlerlab.__file__).parent
    users = [path.name for path in package.rglob("*.py") if private.search(path.read_text())]
    assert users == ["scrapy_internals.py"]
