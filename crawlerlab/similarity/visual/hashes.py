"""OpenCV's perceptual hashes, compared by Hamming distance."""

from crawlerlab.similarity.hamming import HammingMeasure
from crawlerlab.similarity.visual.images import THUMBNAIL_WIDTH, screenshot
from crawlerlab.web.page import Page


class PHashMeasure(HammingMeasure):
    """64 bits from the lowest frequencies of the screenshot."""

    feature = "phash"
    default_threshold = 2
    max_threshold = 64
    needs_screenshot = True
    slow = True
    requires = ("cv2.img_hash",)

    def fingerprint(self, page: Page) -> bytes:
        import cv2

        # pHash shrinks to 32 × 32 by sampling, which on text would read single strokes.
        image = screenshot(page, THUMBNAIL_WIDTH)
        small = cv2.resize(image, (32, 32), interpolation=cv2.INTER_AREA)
        return bytes(cv2.img_hash.pHash(small))


class BlockMeanMeasure(HammingMeasure):
    """256 bits that say which blocks of the screenshot are brighter than the whole."""

    feature = "blockmean"
    default_threshold = 8
    max_threshold = 256
    needs_screenshot = True
    slow = True
    requires = ("cv2.img_hash",)

    def fingerprint(self, page: Page) -> bytes:
        import cv2

        return bytes(cv2.img_hash.blockMeanHash(screenshot(page, THUMBNAIL_WIDTH)))
