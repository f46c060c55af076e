"""Measures of screenshots: perceptual hashes, colour histograms, SSIM and SIFT."""

import math
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from crawlerlab.errors import WorkError
from crawlerlab.similarity import DistanceMeasure, T
from crawlerlab.similarity.hamming import HammingMeasure
from crawlerlab.web.page import Page

with suppress(ImportError):  # making a measure then says which extra to install
    import cv2

Image = NDArray[np.uint8]

THUMBNAIL_WIDTH = 320
_MAX_HEIGHT_IN_WIDTHS = 4


def screenshot(page: Page, max_width: int | None = None) -> Image:
    """Decode the screenshot to BGR pixels, shrunk by a whole factor to at most `max_width`."""
    data = page.screenshot
    decoded = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR) if data else None
    if decoded is None:
        raise WorkError(f"A visual measure needs a screenshot of {page.url}. Use render=true.")
    height, width = decoded.shape[:2]
    factor = math.ceil(width / (max_width or width))
    if max_width:
        height = min(height, _MAX_HEIGHT_IN_WIDTHS * width)
    size = width // factor, max(1, height // factor)
    return np.asarray(cv2.resize(decoded[:height], size, interpolation=cv2.INTER_AREA), np.uint8)


def grey(image: Image) -> Image:
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), np.uint8)


def to_png(image: Image) -> bytes:
    return bytes(cv2.imencode(".png", image, [cv2.IMWRITE_PNG_COMPRESSION, 6])[1])


def from_png(data: bytes) -> Image:
    return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE), np.uint8)


def overlap(first: Image, second: Image) -> tuple[Image, Image, int]:
    """Crop both images to their common top-left part, and count the pixels that are cut off."""
    height, width = map(min, first.shape, second.shape)
    outside = first.size + second.size - 2 * height * width
    return first[:height, :width], second[:height, :width], outside


def strips(start: int, stop: int, rows: int) -> list[slice]:
    """Split rows into bands, the top one last, since a site's pages differ least in the header."""
    bands = [slice(top, min(top + rows, stop)) for top in range(start, stop, rows)]
    return bands[1:] + bands[:1]


def share_up_to(limit: float, parts: Iterable[float], whole: float) -> float:
    """Divide the sum of non-negative parts by `whole`, stopping once that passes `limit`."""
    total = 0.0
    for part in parts:
        total += part
        if total / whole > limit:
            break
    return total / whole


class ScreenshotMeasure(DistanceMeasure[T]):
    """Compares the screenshots of pages, with OpenCV."""

    needs_screenshot = True
    slow = True
    requires: ClassVar[tuple[str, ...]] = ("cv2",)


class PHashMeasure(ScreenshotMeasure[bytes], HammingMeasure):
    """Compares 64-bit hashes of the screenshot's lowest frequencies."""

    feature = "phash"
    default_threshold = 2
    max_threshold = 64
    requires = ("cv2.img_hash",)

    def fingerprint(self, page: Page) -> bytes:
        # pHash shrinks to 32 × 32 by sampling, which on text would read single strokes.
        image = screenshot(page, THUMBNAIL_WIDTH)
        small = cv2.resize(image, (32, 32), interpolation=cv2.INTER_AREA)
        return bytes(cv2.img_hash.pHash(small))


class BlockMeanMeasure(ScreenshotMeasure[bytes], HammingMeasure):
    """Compares 256 bits that say which blocks of the screenshot are brighter than the whole."""

    feature = "blockmean"
    default_threshold = 8
    max_threshold = 256
    requires = ("cv2.img_hash",)

    def fingerprint(self, page: Page) -> bytes:
        return bytes(cv2.img_hash.blockMeanHash(screenshot(page, THUMBNAIL_WIDTH)))


_BINS_PER_CHANNEL = 8

Shares = NDArray[np.float32]


class HistogramMeasure(ScreenshotMeasure[Shares]):
    """Measures the symmetric χ² of colour histograms: 0 if equal, 1 if they share no colour."""

    feature = "histogram"
    default_threshold = 0.001
    max_threshold = 1

    def fingerprint(self, page: Page) -> bytes:
        bins = [_BINS_PER_CHANNEL] * 3
        counts = cv2.calcHist([screenshot(page)], [0, 1, 2], None, bins, [0, 256] * 3)
        return zlib.compress(counts.astype("<u4").tobytes())

    def load(self, fingerprint: bytes) -> Shares:
        counts = np.frombuffer(zlib.decompress(fingerprint), "<u4")
        return np.asarray(counts / counts.sum(), np.float32)

    def distance(self, new: Shares, state: Shares, limit: float = math.inf) -> float:
        return min(1.0, float(cv2.compareHist(new, state, cv2.HISTCMP_CHISQR_ALT)) / 4)


_SIGMA = 1.5
_WINDOW = 11
_MARGIN = _WINDOW // 2
_SSIM_STRIP_ROWS = 34


def _losses(first: Image, second: Image) -> Iterator[float]:
    """Yield the sum of 1 − SSIM (Wang et al., 2004) over the windows of each strip."""
    from skimage.metrics import structural_similarity

    height, width = first.shape
    for strip in strips(_MARGIN, height - _MARGIN, _SSIM_STRIP_ROWS):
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


class SsimMeasure(ScreenshotMeasure[Image]):
    """Measures 1 − the mean SSIM of grey thumbnails. What only one of them covers has SSIM 0."""

    feature = "ssim"
    default_threshold = 0.14
    max_threshold = 2
    requires = ("cv2", "skimage.metrics")

    def fingerprint(self, page: Page) -> bytes:
        return to_png(grey(screenshot(page, THUMBNAIL_WIDTH)))

    def load(self, fingerprint: bytes) -> Image:
        image = from_png(fingerprint)
        return np.pad(image, [(0, max(0, _WINDOW - side)) for side in image.shape], "edge")

    def distance(self, new: Image, state: Image, limit: float = math.inf) -> float:
        first, second, outside = overlap(new, state)
        windows = math.prod(side - 2 * _MARGIN for side in first.shape)
        return share_up_to(limit, chain([outside], _losses(first, second)), windows + outside)


Descriptors = NDArray[np.uint8]

_SIFT_WIDTH = 640
_MAX_FEATURES = 256
_DESCRIPTOR_BYTES = 128
_RATIO = 0.7
_SIFT_BATCH = 64


def _failures(new: Descriptors, state: Descriptors) -> Iterator[int]:
    """Count, batch by batch, the descriptors whose best match is not clearly the best."""
    targets = state.astype(np.float32)  # OpenCV is several times faster on floats
    for start in range(0, len(new), _SIFT_BATCH):
        batch = new[start : start + _SIFT_BATCH].astype(np.float32)
        nearest, _ = cv2.batchDistance(batch, targets, cv2.CV_32F, K=2)
        yield int(np.count_nonzero(nearest[:, 0] >= _RATIO * nearest[:, 1]))


class SiftMeasure(ScreenshotMeasure[Descriptors]):
    """Measures the share of the new page's SIFT descriptors that fail Lowe's ratio test.

    It finds the same things wherever they have moved to, and is not symmetric.
    """

    feature = "sift"
    default_threshold = 0.62
    max_threshold = 1

    def fingerprint(self, page: Page) -> bytes:
        image = grey(screenshot(page, _SIFT_WIDTH))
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
