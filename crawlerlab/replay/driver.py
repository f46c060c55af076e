"""Drives a frontier with a recording in place of the network."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from crawlerlab.frontier.batch import Batch
from crawlerlab.frontier.frontier import Frontier
from crawlerlab.frontier.rules import LinkRules, build_chain
from crawlerlab.frontier.site_inputs import MissingInput, RobotsAnswer
from crawlerlab.frontier.visits import Settled, Visit
from crawlerlab.inputs.options import Trait
from crawlerlab.policy import LINK_RULES, Policy, options_with
from crawlerlab.replay.site import ReplayedVisit, VisitIndex
from crawlerlab.web.urls import origin_of


class BatchCache:
    """Remembers what the link rules made of a site's pages, for replays that share those rules."""

    def __init__(self) -> None:
        self._rules: LinkRules | None = None
        self._key: tuple[Policy, str] | None = None
        self._batches: dict[int | None, Batch] = {}

    def __reduce__(self) -> tuple[type["BatchCache"], tuple[()]]:
        return BatchCache, ()  # rules cannot be pickled, so a spawned worker starts afresh

    def apply(self, visit: ReplayedVisit, rules: LinkRules) -> Batch:
        if rules is not self._rules:
            self._rules = rules
            blank = {name: getattr(Policy, name) for name in options_with(Trait.ORDER)}
            if (key := (replace(rules.policy, **blank), rules.scope.home)) != self._key:
                self._key, self._batches = key, {}
                self._unsampled = LinkRules(rules.policy, rules.scope, None, rules.chain)
        if (kept := self._batches.get(visit.seq)) is None:
            whole = Batch.of(visit.observation, discover=self._unsampled.policy.discover)
            kept = self._batches[visit.seq] = self._unsampled.apply(whole)
        if not rules.sampler:
            return Batch(visit.observation, kept.links, kept.refused)
        batch = Batch(visit.observation, dict(kept.links), dict(kept.refused))
        rules.chain[-1].apply(rules, batch)  # the last of the four rules samples
        return batch


class SiteReplay:
    """Yields the settled visits of one site's replay. After the last, `outcome` is known."""

    def __init__(
        self,
        site: VisitIndex,
        policy: Policy,
        starts: list[str] | None = None,
        batches: BatchCache | None = None,
    ) -> None:
        self._site = site
        # A user's rule may remember the pages before, so its answers cannot be reused.
        self._batches = batches if policy.link_rules == LINK_RULES else None
        self._policy = policy
        inputs = replace(site.inputs, robots={}, sitemaps=None)
        if starts is not None:
            inputs.starts = starts
        chain = build_chain(policy, site.manifest.get("settings", {}) | policy.own_settings)
        self.frontier = Frontier(policy, site.start_url, inputs, None, chain)
        self.outcome = "pending"
        self.recorded_seq: int | None = None
        """The recorded visit that answered the latest one."""
        self._milliseconds = 0

    @property
    def seconds(self) -> float:
        """The time that the visits so far took when they were recorded."""
        return self._milliseconds / 1000

    def __iter__(self) -> Iterator[Settled]:
        frontier, site = self.frontier, self._site
        for step in frontier.steps():
            if isinstance(step, MissingInput):
                self._supply(step)
                continue
            found = site.replay(step.url, step.action, partial(self._hop_refusal, step))
            milliseconds = self._milliseconds + site.milliseconds(step.url, step.action, found)
            if self._is_too_late(step, milliseconds):
                self.outcome = frontier.close(out_of_time=True)
                return
            self._milliseconds, self.recorded_seq = milliseconds, found.seq
            cached = partial(self._batches.apply, found) if self._batches and found.seq else None
            yield frontier.settle(found.observation, cached)
        self.outcome = frontier.close()

    def _is_too_late(self, visit: Visit, milliseconds: int) -> bool:
        limit, site = self._policy.max_seconds, self._site
        if limit is None:
            return False
        if limit == site.cut_at_seconds:  # the recording shows exactly what fitted
            return visit.seq > len(site.paths) or milliseconds > site.total_milliseconds
        return milliseconds / 1000 > limit

    def _supply(self, missing: MissingInput) -> None:
        if missing.robots_origin:
            self._robots(missing.robots_origin)
        else:
            self.frontier.inputs.sitemaps = self._site.inputs.sitemaps or []

    def _robots(self, origin: str) -> RobotsAnswer:
        return self.frontier.inputs.robots.setdefault(origin, self._site.robots(origin))

    def _hop_refusal(self, visit: Visit, url: str) -> str | None:
        if not self.frontier.may_follow(visit, url):
            return "redirected_away"
        return (
            self._robots(origin_of(url)).refusal(url) if self._policy.robots != "ignore" else None
        )
