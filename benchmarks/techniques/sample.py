"""A recorded application with its screenshots, and the pairs of its pages with their labels."""

import shutil
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING

import numpy as np

from benchmarks.measures import CHROMIUM_FLAGS
from benchmarks.novelty.crawling import RecordedApp, Visited
from crawlerlab.frontier.batch import Batch
from crawlerlab.frontier.frontier import make_observer
from crawlerlab.frontier.observer import Observer
from crawlerlab.frontier.rules import LinkRules
from crawlerlab.similarity import digest
from crawlerlab.web.page import Page

if TYPE_CHECKING:
    from playwright import sync_api

CRAWL_PAGES = 120
RENDERED_PAGES = 48
PAIRS = 2_000
SAME_JOB = 0.85
"""The least Jaccard index of the server lines of two pages that do the same job."""
_COMMON = 0.9
"""Lines that this share of the pages run only start the application, and are left out."""


@dataclass(kw_only=True)
class SampledApp(RecordedApp):
    folder: Path
    rendering: bool = False
    """Whether pages come with a screenshot."""
    _batches: dict[str, Batch] = field(default_factory=dict)

    @cached_property
    def urls(self) -> list[str]:
        """The HTML pages of a `rndbfs` crawl, which has the common kinds, and of `novelty`."""
        policies = (self.policy(strategy=s, max_pages=CRAWL_PAGES) for s in ("rndbfs", "novelty"))
        plain = replace(self, rendering=False)
        seen = (visited.observation for policy in policies for visited in plain.visits(policy))
        return list(dict.fromkeys(each.final_url for each in seen if each.is_page))

    def sample(self) -> list[int]:
        """Return the positions in `urls` of the pages to judge: fewer, if they must be rendered."""
        everything = range(len(self.urls))
        return sorted(
            Random(0).sample(everything, RENDERED_PAGES) if self.rendering else everything
        )

    def pairs(self) -> list[tuple[int, int]]:
        pairs = list(combinations(self.sample(), 2))
        return Random(0).sample(pairs, min(PAIRS, len(pairs)))

    @cached_property
    def same_job(self) -> list[list[bool]]:
        """The label of each pair of `urls`."""
        lines = [self.recording.answer(url).lines for url in self.urls]
        size = max(lines).bit_length() // 8 + 1
        ran = np.array([np.unpackbits(np.frombuffer(n.to_bytes(size), np.uint8)) for n in lines])
        own = ran[:, ran.mean(axis=0) < _COMMON].astype(np.float32)
        shared, counts = own @ own.T, own.sum(axis=1)
        return list((shared >= SAME_JOB * (counts + counts[:, np.newaxis] - shared)).tolist())

    def batch(self, visited: Visited, rules: LinkRules) -> Batch:
        """Apply the link rules to a page only once, since they are the same in every crawl here."""
        url = visited.observation.final_url
        if url not in self._batches:
            self._batches[url] = super().batch(visited, rules)
        return self._batches[url]

    def visit(self, url: str, observer: Observer) -> Visited:
        super().visit(url, self._plain)  # so that every feature comes from `page`
        return super().visit(url, observer)

    @cached_property
    def _plain(self) -> Observer:
        return make_observer(self.policy())

    def page(self, url: str) -> Page:
        page = super().page(url)
        if self.rendering:
            file = self.folder / f"{digest(url.encode()).hex()}.png"
            if not file.exists():
                self._tab.goto(url)
                file.write_bytes(self._tab.screenshot())
            page.screenshot = file.read_bytes()
        return page

    @cached_property
    def _tab(self) -> "sync_api.Page":
        """A tab that gets every answer from the recording, and closes with it."""
        from playwright.sync_api import sync_playwright

        chromium = self.recording.enter_context(sync_playwright()).chromium
        browser = chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
        self.recording.callback(browser.close)
        tab = browser.new_page(viewport={"width": 1280, "height": 720})
        tab.set_default_timeout(120_000)
        tab.route("**/*", self._answer)
        self.recording.callback(tab.unroute_all, behavior="ignoreErrors")
        return tab

    def _answer(self, route: "sync_api.Route") -> None:
        asked = route.request.method == "GET" and self._is_own(route.request.url)
        if asked and (found := self.recording.answer(route.request.url)).status == 200:
            route.fulfill(body=found.body, content_type=found.headers.get("content-type"))
        else:
            route.abort()
