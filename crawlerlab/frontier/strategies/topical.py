"""Best-first by similarity to the `topic`."""

from random import Random

from crawlerlab.errors import InputError
from crawlerlab.frontier.strategies.best_first import BestFirst
from crawlerlab.frontier.topic import RELEVANT, Relevance, Topic
from crawlerlab.frontier.visits import Settled, Source
from crawlerlab.policy import Policy
from crawlerlab.web.page import Page

_DECAY = 0.5
_ANCHOR_WEIGHT = 0.8
_INHERITED_WEIGHT = 0.5


class Focused(BestFirst):
    """A link scores as the most similar page that offers it. Start URLs go first."""

    def __init__(self, policy: Policy, random: Random) -> None:
        super().__init__(policy, random)
        if not policy.topic:
            raise InputError(
                f"strategy={policy.strategy} needs a topic. Add -a topic='some words'."
            )
        self._topic = Topic(policy.topic)
        self.feature = self._topic.feature

    def describe(self, page: Page) -> bytes:
        return self._topic.describe(page)

    def add(self, source: Source, settled: Settled | None) -> None:
        self.enter(source, 0.0 if settled else 1.0)
        if settled and settled.expanded:
            relevance = Relevance.unpack(settled.observation.features[self._topic.feature])
            self._score_links(settled, relevance)

    def _score_links(self, settled: Settled, relevance: Relevance) -> None:
        for identity in settled.links:
            self.raise_score(identity, relevance.page)


class Shark(Focused):
    """Shark-Search (Hersovici et al., 1998): inherited score, anchor text and its context.

    The paper gives up a path after some irrelevant pages. Here such links only sink in the queue.
    """

    def __init__(self, policy: Policy, random: Random) -> None:
        super().__init__(policy, random)
        self._inherited: dict[str, float] = {}

    def _score_links(self, settled: Settled, relevance: Relevance) -> None:
        own = self._inherited.get(settled.visit.candidate.identity, 0.0)
        inherited = _DECAY * (relevance.page if relevance.page >= RELEVANT else own)
        for identity in settled.links:
            anchor, context = relevance.links.get(identity, (0.0, 0.0))
            nearby = _ANCHOR_WEIGHT * anchor + (1 - _ANCHOR_WEIGHT) * (1.0 if anchor else context)
            self.raise_score(
                identity, _INHERITED_WEIGHT * inherited + (1 - _INHERITED_WEIGHT) * nearby
            )
            if inherited > self._inherited.get(identity, 0.0):
                self._inherited[identity] = inherited
