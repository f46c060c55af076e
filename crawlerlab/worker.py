"""A further process of a crawl with `workers`. It runs the same spider, on a share of the sites.

Its standard input and output are the channel to the leading process, which `live/team.py` tends.
"""

import logging
import os
import pickle
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from scrapy.crawler import AsyncCrawlerProcess

from crawlerlab.commands.crawl import CrawlCommand, run_crawler
from crawlerlab.dupefilters import SimilarityDupeFilter
from crawlerlab.errors import CrawlerlabError
from crawlerlab.live.channel import Channel
from crawlerlab.live.share import OpenedPart, Share
from crawlerlab.live.team import Assignment
from crawlerlab.policy import Policy
from crawlerlab.spiders.measure import MeasureSpider

_LEADERS_OWN = {
    "LOG_INSTALL_ROOT_HANDLER": False,
    "LOG_STDOUT": False,
    "STATS_DUMP": False,
    "LOGSTATS_INTERVAL": 0,
}
_LEADERS_EXTENSIONS = (
    "crawlerlab.progress.ProgressBar",
    "scrapy.extensions.closespider.CloseSpider",
)
_ABOVE_ALL = 1000
_SUMMED_STATS = ("downloader/", "scheduler/", "retry/", "httpcache/", "item_", "response_received")


class _LogRelay(logging.Handler):
    """Passes records on to the leading process, which has the log."""

    def __init__(self, channel: Channel) -> None:
        super().__init__(logging.ERROR)  # the leader has given the warnings of a start already
        self._channel = channel

    def emit(self, record: logging.LogRecord) -> None:
        self._channel.send("log", record.name, record.levelno, self.format(record))


class _WorkerSpider(MeasureSpider):
    """Comes between the user's spider and `MeasureSpider`, and writes a shard for a run file."""

    assignment: ClassVar[Assignment]
    channel: ClassVar[Channel]
    relay: ClassVar[_LogRelay]

    def connect(self, policy: Policy) -> None:
        """Go by what the leader has read, since a file may have changed, or have been a pipe."""
        super().connect(replace(self.assignment.policy, opt_out=None))
        self.network.opt_out = self.assignment.opt_out

    def _open(self, failures: Mapping[str, bool], notes: dict[str, object]) -> None:
        self.opened = OpenedPart(self.assignment)  # type: ignore[assignment]

    async def work(self, dupefilter: SimilarityDupeFilter) -> None:
        self.relay.setLevel(self.settings["LOG_LEVEL"])
        context = self._context(dupefilter)
        await Share(context, self.assignment, self.channel, lambda: self.visits_made).run()

    def closed(self, reason: str) -> None:
        self.relay.setLevel(logging.WARNING)
        stats = self.crawler.stats.get_stats()
        self.channel.send("stats", {k: v for k, v in stats.items() if k.startswith(_SUMMED_STATS)})
        try:
            self.opened.writer.close()
        except CrawlerlabError as error:
            self.fail(error)


def _work(channel: Channel, job: bytes, assignment: Assignment) -> int:
    spider, settings, arguments, script_classes = pickle.loads(job)
    vars(sys.modules["__main__"]).update(script_classes)  # where their paths lead
    extensions = settings.getdict("EXTENSIONS") | dict.fromkeys(_LEADERS_EXTENSIONS)
    settings.setdict({**_LEADERS_OWN, "EXTENSIONS": extensions}, _ABOVE_ALL)
    relay = _LogRelay(channel)
    logging.basicConfig(handlers=[relay], level=logging.NOTSET, format="%(message)s", force=True)
    bases = (_WorkerSpider,) if spider is MeasureSpider else (spider, _WorkerSpider)
    given = {"assignment": assignment, "channel": channel, "relay": relay}
    command = CrawlCommand()
    process = command.crawler_process = AsyncCrawlerProcess(settings)
    crawler = process.create_crawler(type(spider.__name__, bases, given))
    return run_crawler(command, crawler, arguments)


def main() -> None:
    channel = Channel(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # whatever a plug-in prints must stay out of the channel
    try:
        sys.exit(_work(channel, *start[1:]) if (start := channel.receive()) else 1)
    except CrawlerlabError as error:
        channel.send("failed", str(error))
        sys.exit(error.exit_status)
