"""Measures that decide which pages of a site are the same. Each loads only when chosen."""

import logging
import math
from collections.abc import Iterable
from hashlib import blake2b
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

from crawlerlab.errors import InputError, load_class, require

if TYPE_CHECKING:
    from crawlerlab.web.page import Page


__all__ = ["Measure"]

T = TypeVar("T")

DIGEST_BYTES = 16

SLOW_COMPARISONS = 300
"""A site gets a warning once its pages are compared with this many states each."""

_RECENT_WEIGHT = 0.02  # so the mean is that of about the last 50 pages

logger = logging.getLogger(__name__)


def digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=DIGEST_BYTES).digest()


class Measure:
    """Decides which pages of one site are the same. Each site gets an instance of its own.

    A URL measure overrides `url_key` and decides before the fetch. A content measure names its
    `feature`, and overrides `fingerprint` and `match`.
    """

    feature: ClassVar[str | None] = None
    """The name under which the run file keeps the fingerprints."""

    default_threshold: ClassVar[float | None] = None
    """The greatest distance that counts as a duplicate, or None if the measure tests equality."""

    max_threshold: ClassVar[float] = math.inf
    """The greatest distance there can be."""

    needs_screenshot: ClassVar[bool] = False

    slow: ClassVar[bool] = False
    """Whether a page can take long enough that the work belongs off the event loop."""

    def __init__(self, threshold: float | None = None) -> None:
        self.threshold = threshold if threshold is not None else self.default_threshold or 0.0
        if threshold is None:
            return
        if self.default_threshold is None:
            if threshold != 0:
                raise InputError(
                    f"threshold={threshold:g} does not apply: this similarity measure tests for "
                    "equality. Leave it out, or choose a measure with a distance, such as simhash."
                )
        elif not (math.isfinite(threshold) and 0 <= threshold <= self.max_threshold):
            allowed = "up" if math.isinf(self.max_threshold) else f"to {self.max_threshold:g}"
            raise InputError(
                f"threshold={threshold:g} is out of range for this similarity measure. "
                f"Give a distance from 0 {allowed}; the default is {self.default_threshold:g}."
            )

    def url_key(self, url: str) -> str:
        """Return the key of a URL. Of the links that share a key, only the first is visited."""
        return url

    def fingerprint(self, page: "Page") -> bytes:
        """Return all that `match` needs to know. It may depend on nothing but the page."""
        raise NotImplementedError

    def match(self, fingerprint: bytes, seq: int) -> int | None:
        """Return the earliest state within the threshold, or remember `seq` as a new state."""
        raise NotImplementedError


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
        self._matches: dict[bytes, int] = {}
        self._mean_comparisons = 0.0
        self._warned = False

    def load(self, fingerprint: bytes) -> T:
        """Convert a stored fingerprint to the form in which it is compared."""
        raise NotImplementedError

    def distance(self, new: T, state: T, limit: float = math.inf) -> float:
        """Return the distance, or any value above `limit` once it is known to exceed that."""
        raise NotImplementedError

    def match(self, fingerprint: bytes, seq: int) -> int | None:
        key = digest(fingerprint)
        if key in self._matches:
            return self._matches[key]
        new = self.load(fingerprint)
        earliest, comparisons = None, 0
        for state_seq, state in self._candidates(new):
            comparisons += 1
            if self.distance(new, state, self.threshold) <= self.threshold:
                earliest = state_seq
                break
        self._warn_if_slow(comparisons, seq)
        self._matches[key] = seq if earliest is None else earliest
        if earliest is None:
            self._remember(seq, new)
        return earliest

    def _warn_if_slow(self, comparisons: int, seq: int) -> None:
        self._mean_comparisons += _RECENT_WEIGHT * (comparisons - self._mean_comparisons)
        if self._mean_comparisons > SLOW_COMPARISONS and not self._warned:
            self._warned = True
            logger.warning(
                "After %d visits of one site, similarity=%s compares each page with about %d "
                "states, and will slow down further as they grow. The results stay exact. For a "
                "large crawl, try another threshold, or similarity=shapes.",
                seq,
                self.feature,
                self._mean_comparisons,
            )

    def _candidates(self, new: T) -> Iterable[tuple[int, T]]:
        """Return, oldest first, at least every state that is within the threshold."""
        return self._states

    def _remember(self, seq: int, new: T) -> None:
        self._states.append((seq, new))


MEASURES = {
    "url": "crawlerlab.similarity.equality.UrlMeasure",
    "url_path": "crawlerlab.similarity.equality.UrlPathMeasure",
    "url_query": "crawlerlab.similarity.equality.UrlQueryMeasure",
    "exact": "crawlerlab.similarity.equality.ExactMeasure",
    "simhash": "crawlerlab.similarity.hamming.SimHashMeasure",
    "tlsh": "crawlerlab.similarity.hamming.TlshMeasure",
    "minhash": "crawlerlab.similarity.hamming.MinHashMeasure",
    "shapes": "crawlerlab.similarity.shapes.ShapesMeasure",
    "widgets": "crawlerlab.similarity.shapes.WidgetsMeasure",
    "rted": "crawlerlab.similarity.rted.RtedMeasure",
    "rted_collapsed": "crawlerlab.similarity.rted.CollapsedRtedMeasure",
    "jaek": "crawlerlab.similarity.actions.JaekMeasure",
    "procrawl": "crawlerlab.similarity.actions.ProCrawlMeasure",
    "tree_equality": "crawlerlab.similarity.tags.TreeEqualityMeasure",
    "controls": "crawlerlab.similarity.navigation.ControlsMeasure",
    "link_paths": "crawlerlab.similarity.navigation.LinkPathsMeasure",
    "taf": "crawlerlab.similarity.tags.TafMeasure",
    "levenseq": "crawlerlab.similarity.tags.LevenSeqMeasure",
    "dagger": "crawlerlab.similarity.tags.DaggerMeasure",
    "ligre": "crawlerlab.similarity.navigation.LigreMeasure",
    "eots": "crawlerlab.similarity.navigation.EotsMeasure",
    "fetterly": "crawlerlab.similarity.addressed.FetterlyMeasure",
    "webexplor": "crawlerlab.similarity.addressed.WebExplorMeasure",
    "histogram": "crawlerlab.similarity.visual.HistogramMeasure",
    "phash": "crawlerlab.similarity.visual.PHashMeasure",
    "blockmean": "crawlerlab.similarity.visual.BlockMeanMeasure",
    "pdiff": "crawlerlab.similarity.pdiff.PDiffMeasure",
    "ssim": "crawlerlab.similarity.visual.SsimMeasure",
    "sift": "crawlerlab.similarity.visual.SiftMeasure",
}


def load_measure(name: str) -> type[Measure]:
    """Return the measure that a short name or an import path stands for."""
    return load_class("similarity", name, MEASURES, Measure)
