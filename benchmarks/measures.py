"""Cost, precision and recall of the similarity measures on the demo site, and look-ups at scale.

python -m benchmarks.measures [--seed N] [--threshold T] [--states N] [MEASURE ...]
"""

import argparse
import os
import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import combinations
from typing import NamedTuple

from crawlerlab.demo import DemoSite, serve
from crawlerlab.similarity import MEASURES, DistanceMeasure, Measure, load_measure
from crawlerlab.web.page import Page

MIN_PRECISION = 0.9
MIN_RECALL = 0.3
POOR_ON_THE_DEMO = ("controls", "ligre", "fetterly", "webexplor")
"""These are scored but not held to the limits. docs/measures.md says why each falls short."""
INDEXED = ("exact", "shapes", "procrawl", "simhash", "minhash", "tlsh")

_ORIGIN = "http://demo.localhost"
_LOOK_UPS = 500
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND",
]


class Sample(NamedTuple):
    template: str
    path: str
    body: bytes
    screenshot: bytes | None = None

    def page(self) -> Page:
        page = Page(_ORIGIN + self.path, self.body)
        page.screenshot = self.screenshot
        return page


class Score(NamedTuple):
    precision: float
    recall: float


def samples(site: DemoSite) -> list[Sample]:
    """Every page that answers 200, in breadth-first order."""
    return [
        Sample(page.template, path, page.body.encode())
        for path, page in site.truth().walk()
        if page.status == 200 and page.template
    ]


def with_screenshots(site: DemoSite, pages: list[Sample], chromium: str | None) -> list[Sample]:
    from playwright.sync_api import sync_playwright

    with serve(site) as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        tab = browser.new_page(viewport={"width": 1280, "height": 720})
        shot = []
        for sample in pages:
            tab.goto(server.url + sample.path[1:])
            shot.append(sample._replace(screenshot=tab.screenshot()))
        browser.close()
    return shot


def fingerprint(measure: Measure, page: Page) -> bytes:
    return measure.fingerprint(page) if measure.feature else measure.url_key(page.url).encode()


def merged_pairs(measure: Measure, fingerprints: list[bytes]) -> list[tuple[int, int]]:
    """The pairs of which the later page would be a duplicate if the earlier were a state."""
    pairs = combinations(range(len(fingerprints)), 2)
    if not isinstance(measure, DistanceMeasure):
        return [(a, b) for a, b in pairs if fingerprints[a] == fingerprints[b]]
    loaded, limit = [measure.load(each) for each in fingerprints], measure.threshold
    return [(a, b) for a, b in pairs if measure.distance(loaded[b], loaded[a], limit) <= limit]


def score(pages: list[Sample], merged: Iterable[tuple[int, int]], without: str = "") -> Score:
    """A merged pair is right if its pages have the same template."""
    labels = [(pages[a].template, pages[b].template) for a, b in merged]
    verdicts = [first == second for first, second in labels if without not in (first, second)]
    sizes = Counter(page.template for page in pages if page.template != without)
    alike = sum(size * (size - 1) // 2 for size in sizes.values())
    return Score(sum(verdicts) / len(verdicts) if verdicts else float("nan"), sum(verdicts) / alike)


def _milliseconds(work: Callable[[], object], count: int) -> float:
    start = time.process_time()
    work()
    return (time.process_time() - start) * 1000 / count


def _row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def _assess(name: str, threshold: float | None, pages: list[Sample]) -> bool:
    measure = load_measure(name)(threshold)
    warm = fingerprint(measure, pages[0].page())
    if measure.feature:  # so that imports are not charged to the pages
        merged_pairs(measure, [warm, fingerprint(measure, pages[1].page())])
    parsed = [sample.page() for sample in pages]
    prints: list[bytes] = []
    cost = _milliseconds(lambda: prints.extend(fingerprint(measure, p) for p in parsed), len(pages))
    states = set(prints)
    if measure.feature:
        states.clear()
        new = (each for seq, each in enumerate(prints, 1) if measure.match(each, seq) is None)
        cost += _milliseconds(lambda: states.update(new), len(pages))
    merged = merged_pairs(measure, prints)
    overall = score(pages, merged)
    has_threshold = measure.default_threshold is not None
    _row(
        f"`{name}`",
        f"{measure.threshold:g}" if has_threshold else "",
        f"{cost:.2f}" if cost < 10 else f"{cost:.0f}",
        f"{sum(map(len, prints)) // len(prints):,}" if measure.feature else "",
        len(states),
        *(f"{v:.2f}".replace("nan", "") for v in (*overall, *score(pages, merged, "calendar"))),
    )
    return (
        not has_threshold
        or name in POOR_ON_THE_DEMO
        or (overall.precision >= MIN_PRECISION and overall.recall >= MIN_RECALL)
    )


def _look_up(name: str, length: int, states: int) -> None:
    """Random fingerprints match nothing, so each look-up has to rule out every state."""
    measure = load_measure(name)()
    seqs = iter(range(1, states + 3 * _LOOK_UPS))

    def add(count: int) -> None:
        for _ in range(count):
            measure.match(os.urandom(length), next(seqs))

    costs = []
    for more in (states // 100, states - states // 100 - _LOOK_UPS):
        add(more)
        costs.append(f"{_milliseconds(lambda: add(_LOOK_UPS), _LOOK_UPS):.3f}")
    _row(f"`{name}`", *costs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measures", nargs="*", default=list(MEASURES), metavar="MEASURE")
    parser.add_argument("--seed", type=int, default=0, help="of the demo site")
    parser.add_argument("--threshold", type=float, help="instead of each measure's default")
    parser.add_argument("--states", type=int, default=100_000, help="for look-ups; 0 skips them")
    options = parser.parse_args()

    site = DemoSite(options.seed)
    pages = samples(site)
    if any(load_measure(name).needs_screenshot for name in options.measures):
        pages = with_screenshots(site, pages, shutil.which("chromium"))
    print(f"{len(pages)} pages of {len({page.template for page in pages})} templates\n")
    columns = ("Measure", "Threshold", "ms a page", "Bytes", "States", "Precision", "Recall")
    _row(*columns, "Precision, no calendar", "Recall, no calendar")
    _row("---", *["--:"] * (len(columns) + 1))
    failed = [name for name in options.measures if not _assess(name, options.threshold, pages)]

    if options.states and (indexed := [name for name in INDEXED if name in options.measures]):
        print()
        _row("Measure", *(f"ms at {n:,} states" for n in (options.states // 100, options.states)))
        _row("---", "--:", "--:")
        for name in indexed:
            _look_up(name, len(load_measure(name)().fingerprint(pages[0].page())), options.states)
    if failed:
        print(f"\nBelow precision {MIN_PRECISION} or recall {MIN_RECALL}: {', '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    raise SystemExit(main())
