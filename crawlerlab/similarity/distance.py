"""The search for the earliest state within a threshold, which every distance shares."""

import math
from collections.abc import Iterable
from typing import ClassVar, Generic, TypeVar

from crawlerlab.errors import require
from crawlerlab.similarity.base import Measure
from crawlerlab.similarity.equality import digest

T = TypeVar("T")


class DistanceMeasure(Measure, Generic[T]):
    """Compares a page with the states in order. A subclass supplies `load` and `distance`."""

    requires: ClassVar[tuple[str, ...]] = ()
    """Modules of the vision extra that must be installed."""

    def __init__(self, threshold: float | None = None) -> None:
        super().__init__(threshold)
        for module in self.requires:
            require(module, extra="vision", purpose=f"similarity={self.feature}")
        self._states: list[tuple[int, T]] = []
        # States are only ever appended, so the answer to a fingerprint never changes.
        self._answers: dict[bytes, int] = {}

    def load(self, fingerprint: bytes) -> T:
        """The form in which a fingerprint is compared, and kept if it is a state's."""
        raise NotImplementedError

    def distance(self, new: T, state: T, limit: float = math.inf) -> float:
        """Once the distance is known to exceed `limit`, any value above `limit` will do."""
        raise NotImplementedError

    def match(self, fingerprint: bytes, seq: int) -> int | None:
        key = digest(fingerprint)
        if key in self._answers:
            return self._answers[key]
        new = self.load(fingerprint)
        for state_seq, state in self._candidates(new):
            if self.distance(new, state, self.threshold) <= self.threshold:
                self._answers[key] = state_seq
                return state_seq
        self._answers[key] = seq
        self._remember(seq, new)
        return None

    def _candidates(self, new: T) -> Iterable[tuple[int, T]]:
        """In order, at least every state that is within the threshold."""
        return self._states

    def _remember(self, seq: int, new: T) -> None:
        self._states.append((seq, new))


def share_up_to(limit: float, parts: Iterable[float], whole: float) -> float:
    """The sum of parts that are never negative over `whole`, stopping once it passes `limit`."""
    total = 0.0
    for part in parts:
        total += part
        if total / whole > limit:
            break
    return total / whole
