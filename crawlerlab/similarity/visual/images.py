"""Screenshots as arrays."""

import math

import numpy as np
from numpy.typing import NDArray

from crawlerlab.errors import WorkError
from crawlerlab.web.page import Page

Image = NDArray[np.uint8]

THUMBNAIL_WIDTH = 320
_MAX_HEIGHT_IN_WIDTHS = 4


def screenshot(page: Page, max_width: int | None = None) -> Image:
    """In OpenCV's BGR order, shrunk by a whole factor to at most `max_width`."""
    import cv2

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
    import cv2

    return np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), np.uint8)


def to_png(image: Image) -> bytes:
    import cv2

    return bytes(cv2.imencode(".png", image, [cv2.IMWRITE_PNG_COMPRESSION, 6])[1])


def from_png(data: bytes) -> Image:
    import cv2

    return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE), np.uint8)


def overlap(first: Image, second: Image) -> tuple[Image, Image, int]:
    """The common top-left rectangle of each, and how many pixels of either lie outside it."""
    height, width = map(min, first.shape, second.shape)
    outside = first.size + second.size - 2 * height * width
    return first[:height, :width], second[:height, :width], outside


def strips(start: int, stop: int, rows: int) -> list[slice]:
    """Bands of rows, the top one last, since a site's pages differ least in their header."""
    bands = [slice(top, min(top + rows, stop)) for top in range(start, stop, rows)]
    return bands[1:] + bands[:1]
