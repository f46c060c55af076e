"""The dupefilter: "seen this link?" and "seen this page?", by the policy's similarity measure."""

from typing import Self

from scrapy.crawler import Crawler
from scrapy.dupefilters import BaseDupeFilter

from crawlerlab.frontier.frontier import make_seen
from crawlerlab.frontier.seen import Seen
from crawlerlab.policy import Policy


class SimilarityDupeFilter(BaseDupeFilter):
    """Gives each site a memory of its own, which its frontier asks when a visit settles.

    Asking any earlier, as `request_seen` would, lets timing decide which page offered a link first.
    """

    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler.spider.policy)  # type: ignore[union-attr]

    def open_site(self) -> Seen:
        return make_seen(self._policy)
