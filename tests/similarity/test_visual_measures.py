import cv2
import numpy as np
import pytest
from scipy.ndimage import convolve1d
from skimage.metrics import structural_similarity

from crawlerlab.errors import WorkError
from crawlerlab.similarity import load_measure
from tests.similarity.pages import distance, page, same

VISUAL = ["histogram", "phash", "blockmean", "pdiff", "ssim", "sift"]


def shown(image):
    rendered = page("")
    rendered.screenshot = cv2.imencode(".png", image)[1].tobytes()
    return rendered


def drawing(seed, height=180, width=320):
    random = np.random.default_rng(seed)
    image = np.full((height, width), 255, np.uint8)
    for _ in range(40):
        centre = int(random.integers(width)), int(random.integers(height))
        cv2.circle(image, centre, int(random.integers(3, 40)), int(random.integers(256)), -1)
    return image


@pytest.mark.parametrize("name", VISUAL)
def test_a_speck_is_no_change_but_another_picture_is(name):
    specked = drawing(1)
    specked[90:92, 100:102] //= 2
    assert same(name, shown(drawing(1)), shown(specked))
    assert not same(name, shown(drawing(1)), shown(drawing(2)))


@pytest.mark.parametrize("name", VISUAL)
def test_blank_tiny_and_very_tall_screenshots(name):
    ordinary = shown(drawing(1))
    for shape, shade in (((1, 1), 0), ((180, 320), 255), ((9000, 200), 0)):
        blank = shown(np.full(shape, shade, np.uint8))
        assert distance(name, blank, blank) == pytest.approx(0, abs=1e-9)
        assert not same(name, blank, ordinary)
        assert not same(name, ordinary, blank)


@pytest.mark.parametrize("data", [None, b"not an image"])
def test_a_missing_screenshot_is_explained(data):
    unrendered = page("")
    unrendered.screenshot = data
    with pytest.raises(WorkError, match="render=true"):
        load_measure("phash")().fingerprint(unrendered)


@pytest.mark.parametrize("name", ["pdiff", "ssim", "sift"])
def test_stopping_early_keeps_the_verdict(name):
    changed = drawing(1)
    changed[:70] = drawing(2)[:70]
    pair = shown(drawing(1)), shown(changed)
    exact = distance(name, *pair)
    assert same(name, *pair, threshold=exact)
    assert not same(name, *pair, threshold=exact * 0.999)


def test_histograms_with_no_colour_in_common_are_one_apart():
    black, white = (shown(np.full((20, 20), shade, np.uint8)) for shade in (0, 255))
    assert distance("histogram", black, white) == pytest.approx(1)


def test_ssim_by_strips_equals_ssim_of_the_whole():
    first, second = drawing(1), drawing(2)
    whole = structural_similarity(
        first, second, gaussian_weights=True, sigma=1.5, use_sample_covariance=False
    )
    assert distance("ssim", shown(first), shown(second)) == pytest.approx(1 - whole)


def plain_pdiff(first, second):
    def pyramid(image):
        levels = [20 * (image / 255) ** 2.2]
        for _ in range(7):
            level = levels[-1]
            for axis in (0, 1):
                level = convolve1d(level, [0.05, 0.25, 0.4, 0.25, 0.05], axis, mode="mirror")
            levels.append(level)
        return levels

    def csf(f, luminance):
        a, b = 440 * (1 + 0.7 / luminance) ** -0.2, 0.3 * (1 + 100 / luminance) ** 0.15
        return a * f * np.exp(-b * f) * np.sqrt(1 + 0.06 * np.exp(b * f))

    def threshold(x):
        if x < -3.94:
            return -2.86
        if x < -1.44:
            return (0.405 * x + 1.6) ** 2.18 - 2.86
        return x - 0.395 if x < -0.0184 else (0.249 * x + 0.65) ** 2.7 - 0.72

    a, b = pyramid(first), pyramid(second)
    adaptation = np.maximum((a[5] + b[5]) / 2, 1e-5)
    weighted = total = 0
    for i in range(6):
        f = first.shape[1] / 55 / 2**i
        c = np.maximum(abs(a[i] - a[i + 1]), abs(b[i] - b[i + 1]))
        c /= np.maximum(np.maximum(a[i + 2], b[i + 2]), 1e-5)
        mask = (1 + (0.0153 * (392.498 * c * csf(f, adaptation)) ** 0.7) ** 4) ** 0.25
        weighted += c * csf(3.248, 100) / csf(f, 100) * mask
        total += c
    factor = np.clip(weighted / np.maximum(total, 1e-5), 1, 10)
    return np.mean(abs(a[0] - b[0]) > factor * 10 ** np.vectorize(threshold)(np.log10(adaptation)))


@pytest.mark.parametrize("dimming", [1, 5, 40])
def test_pdiff_equals_the_plain_formulas(dimming):
    first, second = drawing(1) // dimming, drawing(2) // dimming
    expected = plain_pdiff(first, second)
    assert 0 < expected < 1
    # The measure works in single precision, which tips a few pixels that lie on the threshold.
    assert distance("pdiff", shown(first), shown(second)) == pytest.approx(expected, abs=1e-3)


def test_pdiff_counts_what_only_one_screenshot_covers():
    assert distance("pdiff", shown(drawing(1)), shown(drawing(1)[:135])) == 0.25
