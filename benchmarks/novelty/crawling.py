"""Drives the real frontier over a growing recording."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from benchmarks.novelty.recording import Recording
from crawlerlab.experiments.values import read_policy
from crawlerlab.frontier.batch import Batch
from crawlerlab.frontier.frontier import Frontier, checked, make_observer
from crawlerlab.frontier.observation import Hop, HttpResponse, Observation
from crawlerlab.frontier.observer import Observer
from crawlerlab.frontier.rules import LinkRules
from crawlerlab.frontier.site_inputs import SiteInputs
from crawlerlab.policy import Policy, make_policy
from crawlerlab.web.page import Page
from crawlerlab.web.scripts import Script, hash_script
from crawlerlab.web.urls import resolve

_MAX_HOPS = 10


class Covered(NamedTuple):
    lines: int
    links: int
    scripts: int
    external_scripts: int


@dataclass
class Visited:
    observation: Observation
    lines: int


@dataclass
class RecordedApp:
    recording: Recording
    _visited: dict[str, Visited] = field(default_factory=dict)
    _scripts: dict[str, tuple[Script, int]] = field(default_factory=dict)

    def policy(self, **options: object) -> Policy:
        """The options as `crawlerlab experiment` would complete them."""
        app = self.recording.app
        given = {"window": 1, "exclude": "|".join(app.exclude) or None, **read_policy(app.policy)}
        if app.login:
            given["cookies"] = "session=recorded"  # keeps the crawl off the logout link
        return checked(make_policy(given | options))

    def visits(self, policy: Policy) -> Iterator[Visited]:
        start = self.recording.origin + self.recording.app.home
        frontier, observer = Frontier(policy, start, SiteInputs()), make_observer(policy)
        for visit in frontier.steps():
            visited = self.visit(visit.url, observer)
            frontier.settle(visited.observation, partial(self.batch, visited))
            yield visited

    def batch(self, visited: Visited, rules: LinkRules) -> Batch:
        return rules.apply(Batch.of(visited.observation, discover=rules.policy.discover))

    def crawl(self, policy: Policy) -> list[Covered]:
        """What had been covered after each visit."""
        lines, hrefs, scripts, external, curve = 0, set(), set(), set(), []
        for visited in self.visits(policy):
            observation = visited.observation
            lines |= visited.lines
            hrefs.update([link.href for link in observation.links if link.kind == "a"])
            hashed = [script for script in observation.scripts if script.sha512]
            scripts.update(script.sha512 for script in hashed)
            external.update(script.sha512 for script in hashed if script.url)
            curve.append(Covered(lines.bit_count(), len(hrefs), len(scripts), len(external)))
        return curve

    def visit(self, url: str, observer: Observer) -> Visited:
        if url not in self._visited:
            self._visited[url] = self._follow(url, observer)
        observation = self._visited[url].observation
        missing = observer.extractors.keys() - observation.features.keys()
        if missing and observation.is_page:
            page = self.page(observation.final_url)
            observation.features.update({name: observer.extractors[name](page) for name in missing})
        return self._visited[url]

    def page(self, url: str) -> Page:
        answer = self.recording.answer(url)
        return Page(url, answer.body, answer.headers.get("content-type"))

    def _is_own(self, url: str | None) -> bool:
        return url is not None and url.startswith(f"{self.recording.origin}/")

    def _follow(self, url: str, observer: Observer) -> Visited:
        hops: list[Hop] = []
        lines = 0
        while True:
            answer = self.recording.answer(url)
            lines |= answer.lines
            location = answer.headers.get("location") if 300 <= answer.status < 400 else None
            target = resolve(location, url) if location else None
            if not target or not self._is_own(target) or len(hops) == _MAX_HOPS:
                break
            hops.append(Hop(url, answer.status, target))
            url = target
        response = HttpResponse(url, answer.status, answer.headers, answer.body, hops=hops)
        observation = observer.observe(response)
        fetched = [self._script(script) for script in observation.scripts]
        observation.scripts = [script for script, _ in fetched]
        for _, script_lines in fetched:
            lines |= script_lines
        return Visited(observation, lines)

    def _script(self, script: Script) -> tuple[Script, int]:
        if script.url is None or not self._is_own(script.url):
            return script, 0
        if script.url not in self._scripts:
            answer = self.recording.answer(script.url)
            hashed = hash_script(script.url, answer.body) if answer.status == 200 else script
            self._scripts[script.url] = hashed, answer.lines
        return self._scripts[script.url]
