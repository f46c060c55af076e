"""The structural similarity index of Wang, Bovik, Sheikh and Simoncelli."""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np

from crawlerlab.similarity.distance import DistanceMeasure, share_up_to
from crawlerlab.similarity.visual import images
from crawlerlab.similarity.visual.images import Image
from crawlerlab.web.page import Page

_SIGMA = 1.5
_WINDOW = 11
_MARGIN = _WINDOW // 2
_STRIP_ROWS = 34


def _losses(first: Image, second: Image) -> Iterator[float]:
    """The sum of 1 − SSIM over the windows of each strip."""
    from skimage.metrics import structural_similarity

    height, width = first.shape
    for strip in images.strips(_MARGIN, height - _MARGIN, _STRIP_ROWS):
        rows = slice(strip.start - _MARGIN, strip.stop + _MARGIN)
        mean = structural_similarity(
            first[rows],
            second[rows],
            gaussian_weights=True,
            sigma=_SIGMA,
            use_sample_covariance=False,
            data_range=255,
        )
        yield (1 - float(mean)) * (strip.stop - strip.start) * (width - 2 * _MARGIN)


class SsimMeasure(DistanceMeasure[Image]):
    """1 − the mean SSIM of grey thumbnails. What only one of them covers counts as SSIM 0."""

    feature = "ssim"
    default_threshold = 0.14
    max_threshold = 2
    needs_screenshot = True
    slow = True
    requires = ("cv2", "skimage.metrics")

    def fingerprint(self, page: Page) -> bytes:
        return images.to_png(images.grey(images.screenshot(page, images.THUMBNAIL_WIDTH)))

    def load(self, fingerprint: bytes) -> Image:
        image = images.from_png(fingerprint)
        return np.pad(image, [(0, max(0, _WINDOW - side)) for side in image.shape], "edge")

    def distance(self, new: Image, state: Image, limit: float = math.inf) -> float:
        first, second, outside = images.overlap(new, state)
        windows = math.prod(side - 2 * _MARGIN for side in first.shape)
        return share_up_to(limit, chain([outside], _losses(first, second)), windows + outside)
