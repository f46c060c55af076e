"""Strategies: the order in which pending links are visited."""

from crawlerlab.errors import load_class
from crawlerlab.frontier.strategies.base import Strategy

__all__ = ["STRATEGIES", "Strategy", "load_strategy"]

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
}


def load_strategy(name: str) -> type[Strategy]:
    return load_class("strategy", name, STRATEGIES, Strategy)
