"""Inventories a generated site at two sizes, and checks that the cost a page stays flat.

    python -m benchmarks.inventory                  # 15,000 and 150,000 pages
    python -m benchmarks.inventory --pages 10000    # a quick look
    python -m benchmarks.inventory --pages 6000 --against-release

The exit status is 1 if a limit is broken. Run it on an otherwise idle Linux or macOS machine.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from operator import truediv
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.support import CRAWLERLAB, Cost, Verdicts, as_released, cost_of
from crawlerlab.reports.wording import text_table
from crawlerlab.store.reader import RunReader

MAX_MEGABYTES = 500
MAX_BYTES_A_REFERENCE = 100
MAX_SLOWDOWN = 1.3
MAX_REPORT_SECONDS = 60
MAX_CPU_AGAINST_RELEASE = 1.3
ROUNDS = 3


class Result(NamedTuple):
    pages: int
    references: int
    file_bytes: int
    crawl: Cost
    report: Cost
    start_up: Cost
    """Of a crawl of one page. Left in, it would flatter the larger site."""

    @property
    def wall_ms_a_page(self) -> float:
        return 1000 * (self.crawl.wall_seconds - self.start_up.wall_seconds) / self.pages

    @property
    def cpu_ms_a_page(self) -> float:
        return 1000 * (self.crawl.cpu_seconds - self.start_up.cpu_seconds) / self.pages


@contextmanager
def demo_site(pages: int, links: int) -> Iterator[str]:
    """The site has a process of its own, so its cost is not counted as the crawler's."""
    command = [sys.executable, "-m", "crawlerlab.demo", f"--size={pages}", f"--links={links}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not server.stdout or not (url := server.stdout.readline().strip()):
                sys.exit("The demo site did not start.")
            yield url
        finally:
            server.terminate()


def measure(pages: int, links: int, folder: Path) -> Result:
    path = folder / f"inventory-{pages}.sqlite"
    with demo_site(pages, links) as url:
        options = (f"url={url}", "network=local", f"out={path}", "overwrite=true")
        inventory = [*CRAWLERLAB, "crawl", "inventory", *(f"-a{each}" for each in options)]
        start_up = cost_of(*inventory, "-a", "max_pages=1")
        crawl = cost_of(*inventory)
    report = cost_of(*CRAWLERLAB, "report", path, "-o", path.with_suffix(".html"))
    with RunReader(path) as run:
        visits, references, outcome = run.connection.execute(
            "SELECT pages, (SELECT count(*) FROM link), outcome FROM sites"
        ).fetchone()
    if outcome != "exhausted":
        sys.exit(f"The crawl ended as {outcome}, so it did not cover the site.")
    return Result(visits, references, path.stat().st_size, crawl, report, start_up)


def compare_with_release(pages: int, links: int) -> int:
    """Crawl in turn as release 1.0, with the audit and without, and compare the CPU time a page."""
    with tempfile.TemporaryDirectory() as folder, demo_site(pages, links) as url:
        options = (f"url={url}", "network=local", "out=run.sqlite", "overwrite=true")
        inventory = [*CRAWLERLAB, "crawl", "inventory", *(f"-a{each}" for each in options)]
        commands = {
            "release 1.0": as_released(inventory),
            "with the audit": inventory,
            "with audit=false": [*inventory, "-aaudit=false"],
        }
        seconds: dict[str, list[float]] = {name: [] for name in commands}
        for _ in range(ROUNDS):
            for name, command in commands.items():
                Path(folder, "run.sqlite").unlink(missing_ok=True)  # of another format
                start_up = cost_of(*command, "-amax_pages=1", folder=folder).cpu_seconds
                seconds[name].append(cost_of(*command, folder=folder).cpu_seconds - start_up)
    ratios = {
        name: median(map(truediv, each, seconds["release 1.0"])) for name, each in seconds.items()
    }
    rows = ((name, 1000 * median(seconds[name]) / pages, ratios[name]) for name in commands)
    print(text_table([("", "CPU a page, ms", "ratio"), *rows]))
    verdicts, ratio = Verdicts(), ratios["with the audit"]
    claim = f"CPU against the release: {ratio:.3g}, of at most {MAX_CPU_AGAINST_RELEASE}"
    verdicts.hold(ratio <= MAX_CPU_AGAINST_RELEASE, claim)
    return int(verdicts.failed)


def figures(result: Result) -> dict[str, float]:
    return {
        "Pages": result.pages,
        "References": result.references,
        "Crawl, s": result.crawl.wall_seconds,
        "Wall time a page, ms": result.wall_ms_a_page,
        "CPU time a page, ms": result.cpu_ms_a_page,
        "Peak memory, MB": result.crawl.peak_megabytes,
        "File, MB": result.file_bytes / 1e6,
        "Bytes a reference": result.file_bytes / result.references,
        "Report, s": result.report.wall_seconds,
        "Report's peak memory, MB": result.report.peak_megabytes,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    add = parser.add_argument
    add("--pages", type=int, default=150_000, help="of the large site; the small has a tenth")
    add("--links", type=int, default=44, help="anchors a page (%(default)s)")
    add("--keep", type=Path, metavar="FOLDER", help="leave the runs and reports here")
    add("--against-release", action="store_true", help="only compare the CPU time with 1.0's")
    options = parser.parse_args()
    if options.against_release:
        return compare_with_release(options.pages, options.links)
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        small, large = (
            measure(pages, options.links, folder) for pages in (options.pages // 10, options.pages)
        )
    before, after = figures(small), figures(large)
    print(text_table([("", "small", "large"), *((n, before[n], after[n]) for n in before)]))
    limits = [
        ("Peak memory, MB", large.crawl.peak_megabytes, MAX_MEGABYTES),
        ("Bytes a reference", after["Bytes a reference"], MAX_BYTES_A_REFERENCE),
        ("Wall time a page, ratio", large.wall_ms_a_page / small.wall_ms_a_page, MAX_SLOWDOWN),
        ("CPU time a page, ratio", large.cpu_ms_a_page / small.cpu_ms_a_page, MAX_SLOWDOWN),
        ("Report, s", large.report.wall_seconds, MAX_REPORT_SECONDS),
    ]
    verdicts = Verdicts()
    for name, value, limit in limits:
        verdicts.hold(value <= limit, f"{name}: {value:.3g}, of at most {limit}")
    return int(verdicts.failed)


if __name__ == "__main__":
    sys.exit(main())
