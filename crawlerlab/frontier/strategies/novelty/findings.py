"""All that a site has shown so far, and so what is new in each further answer."""

from collections.abc import Hashable
from typing import NamedTuple

from crawlerlab.frontier.observation import Observation
from crawlerlab.frontier.strategies.novelty.traits import Sketch, path_words
from crawlerlab.web.urls import is_web

_HALF_REWARD = 3
"""So many new things earn half of the greatest reward, as does a new status or type of answer."""


class News(NamedTuple):
    structures: int
    text: bool

    def reward(self, parameter_names: int) -> float:
        """From 0 to 1, so that one rich page does not decide the rest of the crawl."""
        things = self.structures + parameter_names
        return things / (things + _HALF_REWARD)


class Findings:
    def __init__(self) -> None:
        self._structures: set[Hashable] = set()
        self._answers: set[tuple[int | None, str | None]] = set()
        self._passages: set[int] = set()

    def add(self, observation: Observation, sketch: Sketch) -> News:
        """Inline scripts do not count: many pages have one of their own."""
        urls = [script.url for script in observation.scripts if script.url and is_web(script.url)]
        structures = {*sketch.structure, *map(path_words, urls)} - self._structures
        answers = {(observation.status, observation.content_type)} - self._answers
        passages = sketch.passages - self._passages
        self._structures |= structures
        self._answers |= answers
        self._passages |= passages
        return News(len(structures) + _HALF_REWARD * len(answers), bool(passages))
