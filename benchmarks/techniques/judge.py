"""Precision, recall and cost of each measure, by whether two pages run the same server lines."""

import time
from collections.abc import Iterable
from functools import cache
from statistics import fmean
from typing import Any, NamedTuple

from benchmarks.measures import fingerprint
from benchmarks.techniques.sample import SampledApp
from crawlerlab.similarity import DistanceMeasure, load_measure

TUNING = ("dokuwiki", "mediawiki", "adminer")
HELD_OUT = ("trac", "wordpress")

_SHARES = (0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)
_BITS = (0, 2, 3, 5, 7, 8, 10, 14, 18)
_THRESHOLDS = {
    "simhash": _BITS,
    "fetterly": _BITS,
    "phash": _BITS,
    "blockmean": (*_BITS, 24, 33),
    "tlsh": (10, 20, 30, 40, 50, 63, 80),
    "rted": (0, 0.01, 0.02, 0.041, 0.06),
    "rted_collapsed": (0, 0.01, 0.02, 0.041, 0.06),
    "histogram": (0.0001, 0.0003, 0.001, 0.003, 0.01),
    "pdiff": (0.005, 0.01, 0.02, 0.03, 0.05),
    "ssim": (0.02, 0.05, 0.1, 0.14, 0.2),
    "sift": (0.1, 0.2, 0.3, 0.4, 0.5, 0.62),
}

_FEWER_PAIRS = dict.fromkeys(("pdiff", "ssim", "sift"), 400)

Verdicts = dict[str, Any]
"""One measure on one application: the milliseconds a page, and each pair's distance and label."""


def thresholds(name: str) -> list[float]:
    default = load_measure(name).default_threshold
    return [0] if default is None else sorted({default, *_THRESHOLDS.get(name, _SHARES)})


def judge(app: SampledApp, name: str) -> Verdicts:
    measure, limit = load_measure(name)(), thresholds(name)[-1]
    fingerprint(measure, app.page(app.urls[app.sample()[0]]))  # imports are not charged to pages
    prints, seconds = {}, 0.0
    for seq, number in enumerate(app.sample(), 1):
        page = app.page(app.urls[number])
        start = time.process_time()
        prints[number] = fingerprint(measure, page)
        if measure.feature:
            measure.match(prints[number], seq)
        seconds += time.process_time() - start
    load = cache(measure.load) if isinstance(measure, DistanceMeasure) else bytes

    @cache
    def distance(state: bytes, new: bytes) -> float:
        if state != new and isinstance(measure, DistanceMeasure):
            return float(measure.distance(load(new), load(state), limit))
        return float(state != new)

    drawn = app.pairs()[: _FEWER_PAIRS.get(name)]
    pairs = [(distance(prints[a], prints[b]), app.same_job[a][b]) for a, b in drawn]
    return {"milliseconds": 1000 * seconds / len(prints), "pairs": pairs}


class Tally(NamedTuple):
    """Counts the pairs that were merged, that do the same job, and both."""

    merged: int
    alike: int
    right: int

    @property
    def merit(self) -> float:
        """The F-score that puts precision above recall, since a wrong merge loses pages."""
        return 1.25 * self.right / (self.merged + 0.25 * self.alike)

    def __str__(self) -> str:
        precision = f"{self.right / self.merged:.2f}" if self.merged else "–"
        return f"{precision} / {self.right / self.alike:.2f}"


def tally(verdicts: dict[str, Verdicts], apps: Iterable[str], threshold: float) -> Tally:
    pairs = [(far <= threshold, alike) for app in apps for far, alike in verdicts[app]["pairs"]]
    return Tally(sum(m for m, _ in pairs), sum(a for _, a in pairs), sum(map(all, pairs)))


def cells(name: str, verdicts: dict[str, Verdicts]) -> list[str]:
    """Return the threshold, the cost, the two scores, and any better threshold with its score."""
    default = load_measure(name).default_threshold
    own = default or 0
    best = max(thresholds(name), key=lambda t: (tally(verdicts, TUNING, t).merit, t == own))
    cost = fmean(each["milliseconds"] for each in verdicts.values())
    return [
        "" if default is None else f"{default:g}",
        f"{cost:.1f}" if cost < 10 else f"{cost:.0f}",
        *(str(tally(verdicts, apps, own)) for apps in (TUNING, HELD_OUT)),
        "" if best == own else f"{best:g}: {tally(verdicts, HELD_OUT, best)}",
    ]
