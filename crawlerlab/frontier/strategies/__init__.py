"""Strategies: the order in which pending links are visited."""

from random import Random
from typing import ClassVar

from crawlerlab.errors import load_class
from crawlerlab.frontier.visits import Candidate, Settled, Source
from crawlerlab.policy import Policy
from crawlerlab.web.page import Page

__all__ = ["Strategy"]


class Strategy:
    """Chooses the next visit of one site. All chance must come from `self.random`."""

    max_depth: ClassVar[int | None] = None

    wants_execution: ClassVar[bool] = False
    """Whether the browser should record which code each visit has run."""
    wants_handlers: ClassVar[bool] = False
    """Whether the browser should find out which code each click would start."""

    feature: str | None = None
    """The key in `observation.features` under which the result of `describe` comes back."""

    def __init__(self, policy: Policy, random: Random) -> None:
        self.policy = policy
        self.random = random

    def add(self, source: Source, settled: Settled | None) -> None:
        """Learn of a settled visit and its new links, `source.pending`, which may be none.

        Start URLs and sitemaps come without `settled`.
        """
        raise NotImplementedError

    def choose(self) -> Candidate:
        """Return a candidate that is still `pending`. Called only when there is one."""
        raise NotImplementedError

    def discard(self, candidate: Candidate) -> None:
        """Learn that a candidate has left: it was chosen, or a redirect reached it first."""

    def follows(self, settled: Settled) -> bool:
        """Tell whether to go on from a visit. If not, its new links are skipped as `depth`."""
        return True

    def describe(self, page: Page) -> bytes:
        """Return what the strategy needs to know of a page. It may depend on nothing else."""
        raise NotImplementedError


STRATEGIES = {
    "bfs": f"{__name__}.classic.BreadthFirst",
    "dfs": f"{__name__}.classic.DepthFirst",
    "rndbfs": f"{__name__}.classic.RandomBreadthFirst",
    "rndstate": f"{__name__}.classic.RandomState",
    "jaw": f"{__name__}.classic.Jaw",
    "feedex": f"{__name__}.feedex.FeedEx",
    "pagerank": f"{__name__}.best_first.PageRank",
    "focused": f"{__name__}.best_first.Focused",
    "shark": f"{__name__}.best_first.Shark",
    "novelty": f"{__name__}.novelty.Novelty",
    "explorer": f"{__name__}.explorer.Explorer",
    "curiosity": f"{__name__}.curiosity.Curiosity",
    "artemis": f"{__name__}.artemis.Artemis",
    "fish": f"{__name__}.best_first.Fish",
}


def load_strategy(name: str) -> type[Strategy]:
    return load_class("strategy", name, STRATEGIES, Strategy)
