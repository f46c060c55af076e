"""Crawls the demo site in each of the SoK's 6 × 17 configurations, with `preset=sok`.

    python -m benchmarks.sok_grid [--pages 5]

It fails unless every crawl spends its budget without a visit lost to the browser. So few pages
show that a configuration runs, and say nothing of which is best.
"""

import argparse
import multiprocessing
import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from crawlerlab.demo import serve

STRATEGIES = "bfs dfs rndbfs jaw rndstate feedex".split()
MEASURES = (
    "url url_path url_query simhash tlsh shapes widgets rted rted_collapsed jaek procrawl"
    " histogram phash blockmean pdiff ssim sift"
).split()

_PRELOADED = ["scrapy.cmdline", "crawlerlab.spiders.measure", "playwright.async_api"]
_SUMMARY = """
    SELECT (SELECT outcome FROM sites), count(*), sum(error IN ('browser', 'timeout', 'component')),
        sum(elements IS NOT NULL AND duplicate_of IS NULL) FROM pages"""


def crawl(options: dict[str, object]) -> None:
    from crawlerlab.__main__ import main

    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    pairs = [word for name, value in options.items() for word in ("-a", f"{name}={value}")]
    sys.argv = ["crawlerlab", "crawl", "measure", *pairs]
    main()


def states_found(options: dict[str, object]) -> int | None:
    """None if the crawl did not complete."""
    process = multiprocessing.Process(target=crawl, args=[options])
    process.start()
    process.join()
    if process.exitcode:
        return None
    with closing(sqlite3.connect(str(options["out"]))) as run:
        outcome, pages, lost, states = run.execute(_SUMMARY).fetchone()
    complete = (outcome, pages) == ("page_budget", options["max_pages"]) and not lost
    return states if complete else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=5)
    pages = parser.parse_args().pages
    multiprocessing.set_start_method("forkserver")
    multiprocessing.set_forkserver_preload(_PRELOADED)
    results = []
    print(f"{f'States in {pages} visits':<20}", *(f"{name:>9}" for name in STRATEGIES))
    with serve() as server, tempfile.TemporaryDirectory() as folder:
        common = {"url": server.url, "network": "local", "preset": "sok", "max_pages": pages}
        for measure in MEASURES:
            row = [
                states_found(common | {"strategy": strategy, "similarity": measure, "out": out})
                for strategy in STRATEGIES
                for out in [Path(folder, f"{strategy}-{measure}.sqlite")]
            ]
            print(f"{measure:<20}", *(f"{states or 'FAILED':>9}" for states in row), flush=True)
            results += row
    print(f"{sum(map(bool, results))} of {len(results)} configurations completed.")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
