"""Gives any Scrapy spider our order, budgets, duplicate filter and sampling."""

import asyncio
import inspect
import logging
from typing import Self

from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.crawler import Crawler
from scrapy.exceptions import DownloadFailedError, IgnoreRequest, NotConfigured
from scrapy.http import Headers, Request, Response
from scrapy.responsetypes import responsetypes
from scrapy.settings import Settings
from scrapy.utils.spider import DefaultSpider

from crawlerlab import scrapy_internals
from crawlerlab import settings as project
from crawlerlab.configuration import given_options
from crawlerlab.errors import InputError
from crawlerlab.fetch.messages import FetchRequest, PendingFetch
from crawlerlab.fetch.resolver import Resolver
from crawlerlab.fetch.transport import Transport
from crawlerlab.frontier.frontier import checked
from crawlerlab.frontier.vocabulary import ERRORS
from crawlerlab.handlers import header_lines, send_options
from crawlerlab.inputs.options import Trait
from crawlerlab.policy import LINK_RULES, OPTIONS, make_policy, options_with
from crawlerlab.policy_file import POLICY, with_policy_file
from crawlerlab.spiders.base import PacedSpider
from crawlerlab.user_settings import link_rules
from crawlerlab.web.urls import host_of, resolve

__all__ = ["Addon"]

logger = logging.getLogger(__name__)

_COMPONENT_TABLES = (
    "DOWNLOAD_HANDLERS",
    "DOWNLOADER_MIDDLEWARES",
    "SPIDER_MIDDLEWARES",
    "FEED_EXPORTERS",
)
_REMEDY = "Subclass MeasureSpider to use it."

# The spider has already chosen its links, and its project deals with robots.txt.
_DEFAULTS = {"scope": "all", "skip_extensions": (), "max_pages": None, "robots": "ignore"}


class Addon:
    """Enable it with `ADDONS = {"crawlerlab.addon.Addon": 0}`, and set options as `CRAWLERLAB_*`.

    The spider's requests travel through the frontier as links. Downloading, retries, robots.txt
    and items stay as the project has them. No run file is written, so the crawl cannot resume.
    """

    def __init__(self, given: dict[str, object], rules: tuple[str, ...], *, guarded: bool) -> None:
        for name in given.keys() & OPTIONS.keys() - {*options_with(Trait.ADDON)}:
            raise InputError(f"The add-on has no option {name}. {_REMEDY}")
        self.policy = checked(make_policy(given, _DEFAULTS | {"link_rules": rules}))
        self.named_hosts: set[str] = set()  # those of the start requests, which may be private
        self._guarded = guarded

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if issubclass(crawler.spidercls, PacedSpider):
            raise NotConfigured  # it has all this already
        given = with_policy_file(given_options(crawler.settings, _arguments(crawler)))
        # `fetch` and `shell` run the default spider.
        is_ours = crawler.settings["SCHEDULER"] == project.SCHEDULER
        is_default = is_ours and crawler.spidercls is DefaultSpider
        rules = link_rules(crawler.settings) or LINK_RULES
        return cls(given, rules, guarded=is_default or "network" in given)

    @classmethod
    def of(cls, crawler: Crawler) -> Self:
        return next(addon for addon in crawler.addons.addons if isinstance(addon, cls))

    def update_settings(self, settings: Settings) -> None:
        priority = "addon"
        if settings["SCHEDULER"] == project.SCHEDULER:
            # In crawlerlab's own project: give the spider Scrapy's usual components back.
            priority = "project"
            settings.set("DOWNLOADER_STATS", True, priority)
            for name in _COMPONENT_TABLES:
                for component in getattr(project, name):
                    settings[name].pop(component, None)
        settings.set("SCHEDULER", f"{__name__}.scheduler.RequestScheduler", priority)
        settings["SPIDER_MIDDLEWARES"][f"{__name__}.scheduler.RequestCollector"] = 10
        if settings["JOBDIR"]:
            logger.warning("JOBDIR does not resume the add-on's crawl. Subclass MeasureSpider.")
        if self._guarded or priority == "project":
            scrapy_internals.use_bundled_suffix_list()
        handlers = settings["DOWNLOAD_HANDLERS"]
        if self._guarded and not (handlers.get("http") or handlers.get("https")):
            guard = f"{__name__}.GuardedRequestHandler"
            handlers.update({"http": guard, "https": guard, "ftp": None, "s3": None}, "cmdline")
        elif self._guarded and self.policy.network != "any":
            raise InputError("network cannot guard your DOWNLOAD_HANDLERS. Set it to any.")


class GuardedRequestHandler(BaseDownloadHandler):
    """Downloads any Scrapy request under the `network` guard, for Scrapy's own middlewares."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._addon, settings = Addon.of(crawler), crawler.settings
        network = self._addon.policy.network
        verify = settings.getbool("DOWNLOAD_VERIFY_CERTIFICATES")
        self._transport = Transport(Resolver(network), network, verify_tls=verify)
        self._timeout_seconds = settings.getfloat("DOWNLOAD_TIMEOUT")
        self._max_bytes = settings.getint("DOWNLOAD_MAXSIZE") or 2**31

    async def download_request(self, request: Request) -> Response:
        url = resolve(request.url) or request.url
        fetch = FetchRequest(url, request.method, body=request.body or None)
        pending = PendingFetch(fetch, host_of(url) in self._addon.named_hosts, asyncio.Future())
        options = send_options(request, self._timeout_seconds, self._max_bytes)
        result = await self._transport.send(pending, options)
        pending.finish(result)  # from here on, Scrapy's own limit bounds the bodies in memory
        pending.result.result()  # raises a fault of ours
        if result.error == "network":
            logger.error("network=%s forbids the address of %s", self._addon.policy.network, url)
            raise IgnoreRequest
        if result.error or result.status is None:
            raise DownloadFailedError(ERRORS[result.error or "reset"])
        headers = Headers(header_lines(result))
        headers.pop(b"Content-Encoding", None)  # the transport has undone it
        kind = responsetypes.from_args(headers, request.url, body=result.body)
        return kind(request.url, result.status, headers, result.body)

    async def close(self) -> None:
        await self._transport.close()


def _arguments(crawler: Crawler) -> dict[str, object]:
    """Return the `-a` arguments that are options, less those that the spider itself declares."""
    spider, arguments = crawler.spidercls, {}
    methods = [vars(base)["__init__"] for base in spider.__mro__ if "__init__" in vars(base)]
    declared = {name for method in methods for name in inspect.signature(method).parameters}
    for name, value in scrapy_internals.spider_arguments(crawler).items():
        is_file = name == POLICY and str(value).endswith(".toml")
        if not (is_file or name in OPTIONS) or name in declared or hasattr(spider, name):
            continue
        if is_file or name in options_with(Trait.ADDON):
            arguments[name] = value
        else:
            logger.warning("The add-on leaves -a %s to the spider. %s", name, _REMEDY)
    return arguments
