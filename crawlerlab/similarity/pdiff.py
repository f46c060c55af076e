"""Yee's perceptual difference of screenshots, on luminance alone."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from crawlerlab.similarity import visual
from crawlerlab.similarity.visual import Image, ScreenshotMeasure, share_up_to
from crawlerlab.web.page import Page

with suppress(ImportError):  # making a measure then says which extra to install
    import cv2

Floats = NDArray[np.float32]

_GAMMA = 2.2
_WHITE_LUMINANCE = 20
_BGR_WEIGHTS = np.array([0.0753, 0.6273, 0.2974], np.float32)
_LINEAR = ((np.arange(256) / 255) ** _GAMMA).astype(np.float32)
_KERNEL = np.array([0.05, 0.25, 0.4, 0.25, 0.05], np.float32)
_BANDS = 6
_FIELD_OF_VIEW_FACTOR = 55
_PEAK_FREQUENCY = 3.248
_MAX_ELEVATION = 10
_FLOOR = 1e-5
_STRIP_ROWS = 30


def _pyramid(image: Image) -> Floats:
    levels = np.empty((_BANDS + 2, *image.shape), np.float32)
    levels[0] = cv2.LUT(image, _WHITE_LUMINANCE * _LINEAR)
    for level in range(1, len(levels)):
        cv2.sepFilter2D(levels[level - 1], -1, _KERNEL, _KERNEL, dst=levels[level])
    return levels


def _sensitivity(frequency: Floats, luminance: Floats) -> Floats:
    """Compute Barten's contrast sensitivity, arranged so that no term overflows in the dark."""
    a = 440 * (1 + 0.7 / luminance) ** -0.2
    decay = np.exp(-0.3 * (1 + 100 / luminance) ** 0.15 * frequency)
    return np.asarray(a * frequency * np.sqrt(decay * (decay + 0.06)), np.float32)


def _just_noticeable(adaptation: Floats) -> Floats:
    """Compute Ward Larson's threshold of visibility, less its top segment: white is too dim."""
    x = np.log10(adaptation)
    exponent = np.select(
        [x < -1.44, x < -0.0184],
        [np.maximum(0.405 * x + 1.6, 0) ** 2.18 - 2.86, x - 0.395],
        np.maximum(0.249 * x + 0.65, 0) ** 2.7 - 0.72,
    )
    return np.asarray(10**exponent, np.float32)


def _elevation(first: Floats, second: Floats, adaptation: Floats, width: int) -> Floats:
    """Compute how far texture raises each pixel's threshold. Arrays are by level and pixel."""
    steps = np.maximum(abs(np.diff(first[:-1], axis=0)), abs(np.diff(second[:-1], axis=0)))
    contrast = steps / np.maximum(np.maximum(first[2:], second[2:]), _FLOOR)
    halvings = 2 ** np.arange(_BANDS, dtype=np.float32)[:, np.newaxis]
    frequencies = np.asarray(width / _FIELD_OF_VIEW_FACTOR / halvings, np.float32)
    peak, bright = np.array([[_PEAK_FREQUENCY], [100]], np.float32)
    weights = _sensitivity(peak, bright) / _sensitivity(frequencies, bright)
    visible = 0.0153 * (392.498 * contrast * _sensitivity(frequencies, adaptation)) ** 0.7
    masking = np.sqrt(np.sqrt(1 + np.square(np.square(visible))))
    elevation = (contrast * weights * masking).sum(0) / np.maximum(contrast.sum(0), _FLOOR)
    return np.asarray(np.clip(elevation, 1, _MAX_ELEVATION), np.float32)


def _differing(first: Image, second: Image) -> Iterator[int]:
    """Count the pixels of each strip that differ visibly. Only doubtful ones get the full test."""
    height, width = first.shape
    ours, theirs = _pyramid(first), _pyramid(second)
    for strip in visual.strips(0, height, _STRIP_ROWS):
        a, b = (levels[:, strip].reshape(len(levels), -1) for levels in (ours, theirs))
        adaptation = np.maximum((a[_BANDS - 1] + b[_BANDS - 1]) / 2, _FLOOR)
        excess = abs(a[0] - b[0]) / _just_noticeable(adaptation)
        yield int(np.count_nonzero(excess > _MAX_ELEVATION))
        doubtful = np.flatnonzero((excess > 1) & (excess <= _MAX_ELEVATION))
        a, b = a.take(doubtful, axis=1), b.take(doubtful, axis=1)
        elevation = _elevation(a, b, adaptation[doubtful], width)
        yield int(np.count_nonzero(excess[doubtful] > elevation))


class PDiffMeasure(ScreenshotMeasure[Image]):
    """Measures the share of a thumbnail's pixels that visibly differ."""

    feature = "pdiff"
    default_threshold = 0.03
    max_threshold = 1

    def fingerprint(self, page: Page) -> bytes:
        """Store the luminance, with the gamma put back so that eight bits are enough."""
        luminance = _LINEAR[visual.screenshot(page, visual.THUMBNAIL_WIDTH)] @ _BGR_WEIGHTS
        return visual.to_png(np.rint(255 * luminance ** (1 / _GAMMA)).astype(np.uint8))

    def load(self, fingerprint: bytes) -> Image:
        return visual.from_png(fingerprint)

    def distance(self, new: Image, state: Image, limit: float = math.inf) -> float:
        first, second, outside = visual.overlap(new, state)
        parts = chain([outside], _differing(first, second))
        return share_up_to(limit, parts, first.size + outside)
