"""Reduces a page to the observation that a policy needs."""

from collections.abc import Callable

from crawlerlab.frontier.observation import Observation
from crawlerlab.frontier.strategies import Strategy
from crawlerlab.frontier.topic import Topic
from crawlerlab.policy import Policy
from crawlerlab.similarity import Measure
from crawlerlab.web.links import Link
from crawlerlab.web.page import Page
from crawlerlab.web.robots import says_nofollow

AGENT = "crawlerlab"
"""The product token that robots.txt groups and meta tags address."""


class Observer:
    def __init__(self, policy: Policy, measure: Measure, strategy: Strategy) -> None:
        self._policy = policy
        self.slow = measure.slow
        self.extractors: dict[str, Callable[[Page], bytes]] = {}
        """How to derive each feature that the policy needs, by its name."""
        if measure.feature:
            self.extractors[measure.feature] = measure.fingerprint
        if strategy.feature:
            self.extractors[strategy.feature] = strategy.describe
        if policy.topic:  # under any strategy, so that each has a harvest rate
            topic = Topic(policy.topic)
            self.extractors[topic.feature] = topic.describe

    def observe(self, page: Page, robots_header: str | None = None) -> Observation:
        """The part of an observation that comes from the document. May raise `LimitError`."""
        directives = page.meta("name", "robots", AGENT) + (robots_header or "").splitlines()
        return Observation(
            final_url=page.url,
            title=page.title,
            elements=page.elements,
            tree_depth=page.tree_depth,
            images=page.count("img"),
            forms=page.count("form"),
            nofollow=bool(directives) and says_nofollow(directives, AGENT),
            links=self._links(page),
            scripts=page.scripts,
            features={name: extract(page) for name, extract in self.extractors.items()},
        )

    def _links(self, page: Page) -> list[Link]:
        if self._policy.forms == "none":
            return page.links
        from crawlerlab.web.forms import form_links

        return page.links + form_links(page, self._policy.forms, self._policy.seed)
