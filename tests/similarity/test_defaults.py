"""At its default, each threshold keeps the demo's templates apart and still merges pages."""

import pytest

from benchmarks import measures as benchmark
from crawlerlab.demo import DemoSite
from crawlerlab.similarity import MEASURES, load_measure
from tests.support.programs import need

WITH_THRESHOLD = [
    name
    for name in MEASURES
    if load_measure(name).default_threshold is not None and name not in benchmark.POOR_ON_THE_DEMO
]


@pytest.fixture(scope="module")
def pages():
    return benchmark.samples(DemoSite())


@pytest.fixture(scope="module")
def screenshots(pages):
    chromium = need("chromium", "apt-get install chromium")
    return benchmark.with_screenshots(DemoSite(), pages[::11], chromium)


@pytest.mark.parametrize("name", WITH_THRESHOLD)
def test_precision_and_recall(name, pages, request):
    measure = load_measure(name)()
    if measure.needs_screenshot:
        pages = request.getfixturevalue("screenshots")
    elif measure.slow:
        pages = pages[::5]
    prints = [measure.fingerprint(sample.page()) for sample in pages]
    precision, recall = benchmark.score(pages, benchmark.merged_pairs(measure, prints))
    assert precision >= 0.9
    assert recall >= 0.3
