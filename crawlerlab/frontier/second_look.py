"""Offers listing pages again after the application has accepted a write, as they may show it."""

import re
from collections import Counter, deque
from typing import NamedTuple

from crawlerlab.frontier.observation import Observation
from crawlerlab.frontier.visits import Settled, Source
from crawlerlab.web.forms import attempt_of
from crawlerlab.web.links import LOOK_AGAIN, Link
from crawlerlab.web.urls import target_of

_OTHER_LISTINGS = 2  # for each write, besides the form's own page and the one that led to it
_REMEMBERED_PAGES = 200
_FRUITLESS_LOOKS = 2

_WORD = re.compile(r"[a-z]{3,}")
_LISTING_WORDS = re.compile(
    r"list|index|recent|latest|timeline|overview|archive|board|book|comment|forum|\ball\b"
)
_NUMBER = re.compile(r"\d+")


class _VisitedPage(NamedTuple):
    url: str
    stems: frozenset[str]
    is_listing: bool
    only_holds_forms: bool
    """It is no listing, and has no anchor to follow."""


class SecondLook:
    """Chooses the pages to visit again. Writes that come before such a visit share it."""

    def __init__(self) -> None:
        self._urls: dict[int | None, str] = {}
        self._latest: deque[_VisitedPage] = deque(maxlen=_REMEMBERED_PAGES)
        self._looks: Counter[str] = Counter()
        self._fruitless: Counter[str] = Counter()

    def after(self, settled: Settled, *, found_links: bool) -> list[Link]:
        """Take note of a visit, and return the pages that are worth another look after it."""
        visit, observation = settled.visit, settled.observation
        link = visit.candidate.link
        if link.kind == LOOK_AGAIN:
            self._looks[visit.url] += 1
            self._fruitless[visit.url] = 0 if found_links else self._fruitless[visit.url] + 1
        if observation.is_page and (link.kind == LOOK_AGAIN or not link.action or observation.hops):
            self._urls[visit.seq] = observation.final_url
            if not link.action:
                self._latest.append(_describe(settled))
        if not is_accepted_write(settled):
            return []
        near = self._way_to(visit.candidate.source)
        stems = _stems(visit.url).union(*map(_stems, near[:1]))
        others = [
            page
            for page in self._latest
            if (page.is_listing or page.stems & stems)
            and page.url not in near
            and self._may_pay(page.url)
        ]
        others.sort(key=lambda page: (len(page.stems & stems), page.is_listing), reverse=True)
        urls = [*filter(self._may_pay, near), *(page.url for page in others[:_OTHER_LISTINGS])]
        needless = {self._urls.get(visit.seq)}
        if observation.hops and any(p.only_holds_forms for p in self._latest if p.url == visit.url):
            needless.add(visit.url)  # such a page has sent its result on
        return [self._link(url) for url in dict.fromkeys(urls) if url not in needless]

    def _may_pay(self, url: str) -> bool:
        return self._fruitless[url] < _FRUITLESS_LOOKS

    def _way_to(self, source: Source | None) -> list[str]:
        """Return the last two pages on the way to a form that a GET brings back."""
        urls: list[str] = []
        while source and len(urls) < 2:
            if (url := self._urls.get(source.seq)) and url not in urls:
                urls.append(url)
            source = source.parent
        return urls

    def _link(self, url: str) -> Link:
        return Link(LOOK_AGAIN, url, url, True, action=f"{LOOK_AGAIN} {self._looks[url] + 1}")


def is_accepted_write(settled: Settled) -> bool:
    """Tell whether a visit sent data, and the answer neither failed nor led to another try."""
    action, observation = settled.visit.action or "", settled.observation
    writes = action.startswith(("POST ", "SUBMIT ", "CALL "))
    return writes and observation.succeeded and not offers_retry(observation)


def offers_retry(observation: Observation) -> bool:
    return any(attempt_of(link.action) for link in observation.links)


def _stems(url: str) -> frozenset[str]:
    return frozenset(word[:4] for word in _WORD.findall(target_of(url).lower()))


def _describe(settled: Settled) -> _VisitedPage:
    """A listing says so in its address or title, or links to several numbered pages of one kind."""
    url, title = settled.observation.final_url, settled.observation.title or ""
    kinds = Counter(_NUMBER.sub("#", link) for link in settled.links)
    says_so = _LISTING_WORDS.search(f"{target_of(url)} {title}".lower())
    is_listing = bool(says_so) or max(kinds.values(), default=0) > 1
    has_anchors = any(link.kind == "a" for link in settled.links.values())
    return _VisitedPage(url, _stems(url), is_listing, not (is_listing or has_anchors))
