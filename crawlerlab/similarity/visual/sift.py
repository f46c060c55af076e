"""Lowe's scale-invariant features, which find the same things wherever they have moved to."""

import math
import zlib
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from crawlerlab.similarity.distance import DistanceMeasure, share_up_to
from crawlerlab.similarity.visual import images
from crawlerlab.web.page import Page

Descriptors = NDArray[np.uint8]

_WIDTH = 640
_MAX_FEATURES = 256
_DESCRIPTOR_BYTES = 128
_RATIO = 0.7
_BATCH = 64


def _failures(new: Descriptors, state: Descriptors) -> Iterator[int]:
    """For each batch, the descriptors whose best match is not clearly better than the next."""
    import cv2

    targets = state.astype(np.float32)  # OpenCV is several times faster on floats
    for start in range(0, len(new), _BATCH):
        batch = new[start : start + _BATCH].astype(np.float32)
        nearest, _ = cv2.batchDistance(batch, targets, cv2.CV_32F, K=2)
        yield int(np.count_nonzero(nearest[:, 0] >= _RATIO * nearest[:, 1]))


class SiftMeasure(DistanceMeasure[Descriptors]):
    """The share of the new page's descriptors that fail the ratio test. It is not symmetric."""

    feature = "sift"
    default_threshold = 0.62
    max_threshold = 1
    needs_screenshot = True
    slow = True
    requires = ("cv2",)

    def fingerprint(self, page: Page) -> bytes:
        import cv2

        image = images.grey(images.screenshot(page, _WIDTH))
        _, found = cv2.SIFT.create(_MAX_FEATURES).detectAndCompute(image, None)
        if found is None:
            return zlib.compress(b"")
        # A repeated descriptor would fail the ratio test even against its own page.
        distinct = np.unique(found.astype(np.uint8), axis=0)
        return zlib.compress(distinct[:_MAX_FEATURES].tobytes())

    def load(self, fingerprint: bytes) -> Descriptors:
        return np.frombuffer(zlib.decompress(fingerprint), np.uint8).reshape(-1, _DESCRIPTOR_BYTES)

    def distance(self, new: Descriptors, state: Descriptors, limit: float = math.inf) -> float:
        if len(new) == 0 or len(state) < 2:
            return 0 if np.array_equal(new, state) else 1
        return share_up_to(limit, _failures(new, state), len(new))
