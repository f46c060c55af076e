"""The colours of a screenshot, wherever they are."""

import math
import zlib

import numpy as np
from numpy.typing import NDArray

from crawlerlab.similarity.distance import DistanceMeasure
from crawlerlab.similarity.visual.images import screenshot
from crawlerlab.web.page import Page

_BINS_PER_CHANNEL = 8

Shares = NDArray[np.float32]


class HistogramMeasure(DistanceMeasure[Shares]):
    """The symmetric χ² of two colour histograms: 0 if they are equal, 1 if they share no colour."""

    feature = "histogram"
    default_threshold = 0.001
    max_threshold = 1
    needs_screenshot = True
    slow = True
    requires = ("cv2",)

    def fingerprint(self, page: Page) -> bytes:
        import cv2

        bins = [_BINS_PER_CHANNEL] * 3
        counts = cv2.calcHist([screenshot(page)], [0, 1, 2], None, bins, [0, 256] * 3)
        return zlib.compress(counts.astype("<u4").tobytes())

    def load(self, fingerprint: bytes) -> Shares:
        counts = np.frombuffer(zlib.decompress(fingerprint), "<u4")
        return np.asarray(counts / counts.sum(), np.float32)

    def distance(self, new: Shares, state: Shares, limit: float = math.inf) -> float:
        import cv2

        return min(1.0, float(cv2.compareHist(new, state, cv2.HISTCMP_CHISQR_ALT)) / 4)
