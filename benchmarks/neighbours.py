"""Crawls a healthy site beside each bad neighbour, and measures its longest wait and our memory.

    python -m benchmarks.neighbours [NAME ...] [-a OPTION=VALUE]

The healthy site is a chain of pages that lasts as long as the neighbour does. Memory is the sum
over all our processes of what is resident, which counts shared pages more than once.
"""

import argparse
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import psutil

from benchmarks.support import Verdicts, crawl_command, peak_megabytes
from tests.support.neighbours import NEIGHBOURS, Neighbour
from tests.support.sites import Answer, Site, page

MAX_WAIT_SECONDS = 3
MAX_MEGABYTES = 1000


def _neighbours_are_done(path: Path) -> bool:
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as run:
        return run.execute("SELECT sum(outcome = 'pending') FROM sites").fetchone() == (1,)


def measure(neighbour: Neighbour, options: dict[str, str], folder: Path) -> tuple[float, float]:
    is_last = False

    def chain(seen):
        nonlocal is_last
        if seen.target in {"/robots.txt", "/sitemap.xml"}:
            return Answer(status=404)
        is_last = _neighbours_are_done(folder / "run.sqlite")
        return Answer(page() if is_last else page(f"/{len(good.requests)}"), delay=0.2)

    with closing(Site(neighbour.routes())) as bad, closing(Site({"*": chain})) as good:
        urls = [bad.at(f"bad{number}.localhost") for number in range(neighbour.sites)]
        (folder / "sites.txt").write_text("\n".join([good.url, *urls]))
        command = crawl_command(sites="sites.txt", **{**neighbour.options, **options})
        crawl = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        peak = peak_megabytes(crawl, poll_seconds=0.02)
    if crawl.returncode or not is_last:
        sys.exit(f"The crawl ended with status {crawl.returncode}, or the healthy site too early")
    return max(after.at - before.ended for before, after in pairwise(good.requests)), peak


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(NEIGHBOURS), help=", ".join(NEIGHBOURS))
    parser.add_argument("-a", action="append", default=[], dest="options")
    arguments = parser.parse_args()
    options = {"max_pages": "1000", **dict(each.split("=", 1) for each in arguments.options)}
    verdicts = Verdicts()
    for name in arguments.names:
        with tempfile.TemporaryDirectory() as folder:
            started = time.monotonic()
            wait, peak = measure(NEIGHBOURS[name], options, Path(folder))
            stored = Path(folder, "run.sqlite").stat().st_size / 1e6
        verdicts.hold(
            wait < MAX_WAIT_SECONDS and peak < MAX_MEGABYTES,
            f"{name}: longest wait {wait:.2f} s, peak {peak:.0f} MB,"
            f" run file {stored:.0f} MB, {time.monotonic() - started:.0f} s in all",
        )
    return verdicts.failed


if __name__ == "__main__":
    sys.exit(main())
