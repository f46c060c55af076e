"""What the fork server does once, so that each of the tests' commands need not.

The tests that start a new interpreter show that a command also loads all this by itself.
"""

import gc
from contextlib import suppress
from functools import cache
from importlib import import_module

from scrapy import cmdline
from scrapy.settings import default_settings
from scrapy.utils.misc import load_object, walk_modules_iter

from crawlerlab.__main__ import main as main
from crawlerlab.user_settings import is_unknown
from crawlerlab.web.domains import party_of

_PACKAGES = ["scrapy.commands", "crawlerlab.commands", "crawlerlab.spiders"]
_MODULES = """
    scrapy.core.downloader scrapy.logformatter scrapy.resolver scrapy.responsetypes
    multiprocessing.popen_fork multiprocessing.synchronize
    crawlerlab.addon crawlerlab.handlers crawlerlab.middlewares.rules
    crawlerlab.progress crawlerlab.scheduler crawlerlab.similarity.equality
    crawlerlab.reports.exports crawlerlab.reports.run_report crawlerlab.replay.results
    crawlerlab.demo tests.conftest tqdm
""".split()
_OF_EXTRAS = ["apprise", "crawlerlab.watch.sweep", "playwright.async_api"]

gc.disable()
for package in _PACKAGES:
    list(walk_modules_iter(package))
for module in _MODULES:
    import_module(module)
for component in [*default_settings.EXTENSIONS_BASE, *default_settings.DOWNLOADER_MIDDLEWARES_BASE]:
    load_object(component)
for module in _OF_EXTRAS:
    with suppress(ImportError):
        import_module(module)
cmdline.entry_points = cache(cmdline.entry_points)
cmdline.entry_points(group="scrapy.commands")  # reads a file of every installed package
party_of("http://example.org/")  # reads the list of suffixes
is_unknown("X")  # compiles the patterns of all settings
gc.freeze()  # or a child's first collection would copy every page of memory
gc.enable()
