"""A corpus as one web that crawls enter from any set of seeds, by way of the frontier."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from crawlerlab.analysis.simulation.corpus import Corpus
from crawlerlab.frontier.observation import Observation
from crawlerlab.frontier.site_inputs import SiteInputs
from crawlerlab.policy import Policy
from crawlerlab.replay import NOT_RECORDED, SiteReplay, VisitIndex
from crawlerlab.replay.batches import BatchCache
from crawlerlab.replay.site import VisitPath
from crawlerlab.web.domains import party_of
from crawlerlab.web.urls import origin_of, without_port


class Discovery(NamedTuple):
    """What one crawl found."""

    source_nodes: int
    """The HTML pages whose links it read."""
    cited_nodes: int
    """The distinct targets, of any kind, that they name."""
    not_recorded_share: float
    """Of the URLs that it asked for on the recorded sites."""


class Web:
    def __init__(self, corpus: Corpus) -> None:
        self.site = _join(list(corpus.sites.values()))
        pages: dict[str, Observation] = {}
        for seq in self.site.routes:
            if (observation := self.site.load(seq)).is_page:
                pages.setdefault(observation.final_url, observation)
        self.pages = [pages[url] for url in sorted(pages, key=lambda url: (without_port(url), url))]
        """Sorted, so that seeds depend neither on the order of a file nor on a free port."""
        has_gaps = corpus.kind != "edge list"  # there, a target without links is a mere target
        self.parties = frozenset(map(party_of, pages) if has_gaps else ())
        self._batches: dict[Policy, BatchCache] = {}

    def crawl(self, policy: Policy, seeds: Sequence[int], seed: int) -> Discovery:
        """`seeds` index `pages`, and `seed` is for the policy's own random choices."""
        batches = self._batches.setdefault(policy, BatchCache())
        # The entrance is a visit too, which the budget must not feel.
        policy = replace(policy, seed=seed, max_pages=policy.max_pages and policy.max_pages + 1)
        starts = [self.pages[index].final_url for index in seeds]
        sources: set[str] = set()
        cited: set[str | None] = set()
        asked = missing = 0
        for settled in SiteReplay(self.site, policy, starts, batches):
            observation = settled.observation
            if settled.expanded:
                sources.add(observation.final_url)
                cited.update([link.url for link in observation.links])
            if observation.error != NOT_RECORDED:
                asked += not settled.visit.lands
            elif party_of(observation.final_url) in self.parties:
                asked += 1
                missing += 1
        return Discovery(len(sources), len(cited - {None}), missing / max(asked, 1))


def _join(sites: list[VisitIndex]) -> VisitIndex:
    """The first visit is an empty entrance that anchors the scope, so all seeds fare alike."""
    first = next(site for site in sites if site.routes)
    home = first.routes[1].final_url
    anchor = first.start_url if origin_of(first.start_url) == origin_of(home) else home
    entrance = f"{anchor.partition('#')[0]}#seeds"
    routes = {1: VisitPath(entrance, None, [], entrance, None, 0)}
    observations = {1: Observation(final_url=entrance, status=204)}
    answers = SiteInputs(sitemaps=[file for site in sites for file in site.answers.sitemaps or []])
    for site in sites:
        answers.robots.update(site.answers.robots)
        for seq, route in site.routes.items():
            if route.action is None:  # a click or a POST cannot be a seed, or be cited
                observation = site.load(seq)
                if any(link.action for link in observation.links):
                    plain = [link for link in observation.links if not link.action]
                    observation = replace(observation, links=plain)
                observations[len(routes) + 1] = observation
                routes[len(routes) + 1] = route
    return VisitIndex(entrance, answers, routes, observations.__getitem__)
