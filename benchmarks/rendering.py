"""What a rendered page costs, against plain scrapy-playwright, and whether memory stays flat.

    python -m benchmarks.rendering cpu [--pages 60]
    python -m benchmarks.rendering memory [--pages 1020]   (a few visits are not pages)

Both need Linux. CPU is that of the whole process tree: Python, Playwright's driver and Chromium.
"""

import argparse
import ctypes
import os
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from statistics import median

import psutil

from benchmarks.support import crawl_command
from crawlerlab.browser.chromium import find_chromium
from crawlerlab.demo import DemoSite, serve

GREATEST_CPU_RATIO = 1.25
GREATEST_MEMORY_GROWTH = 1.1
_SET_CHILD_SUBREAPER = 36

PLAIN = """
import sys
from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess

chromium, *urls = sys.argv[1:]
titles = []

class Plain(Spider):
    name = "plain"

    async def start(self):
        for url in urls:
            yield Request(url, meta={"playwright": True}, dont_filter=True)

    def parse(self, response):
        titles.append(response.css("title::text").get())

process = CrawlerProcess({
    "DOWNLOAD_HANDLERS": {"http": "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"},
    "PLAYWRIGHT_LAUNCH_OPTIONS": {
        "executable_path": chromium,
        "args": ["--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND"],
    },
    "PLAYWRIGHT_DEFAULT_NAVIGATION_TIMEOUT": 0,
    "CONCURRENT_REQUESTS": 4,
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "LOG_LEVEL": "ERROR",
})
process.crawl(Plain)
process.start()
sys.exit(len(titles) != len(urls))
"""


def column(path: Path, query: str) -> list[str]:
    with closing(sqlite3.connect(path)) as connection:
        return [row[0] for row in connection.execute(query)]


def cpu_seconds(command: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    with suppress(ChildProcessError):
        while True:
            os.wait()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare_cpu(pages: int, folder: Path) -> bool:
    # Chromium orphans some of its processes, whose time would otherwise go uncounted.
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    rendered = "SELECT final_url FROM pages WHERE elements IS NOT NULL ORDER BY seq"
    costs = {}
    with serve() as server:
        for name, screenshots in (("crawlerlab", False), ("crawlerlab with screenshots", True)):
            out = folder / f"{screenshots}.sqlite"
            options = {"max_pages": pages, "screenshots": screenshots, "keep_bodies": True}
            costs[name] = cpu_seconds(
                crawl_command(url=server.url, out=out, render=True, **options)
            )
        urls = column(out, rendered)
        plain = cpu_seconds([sys.executable, "-c", PLAIN, find_chromium(None).path, *urls])
    print(f"{len(urls)} rendered pages of the demo site, start-up included")
    for name, seconds in {"plain scrapy-playwright": plain, **costs}.items():
        print(f"{name:<30}{1000 * seconds / len(urls):6.0f} ms a page {seconds / plain:6.2f}")
    return max(costs.values()) <= GREATEST_CPU_RATIO * plain


def tree_megabytes(process: psutil.Process) -> float:
    """Anonymous memory. Any share of mapped files would move with other browsers on the machine."""
    total = 0
    with suppress(psutil.Error):
        for member in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                memory = member.memory_info()
                total += memory.rss - memory.shared
    return total / 2**20


def watch_memory(pages: int, folder: Path) -> bool:
    out, answered = folder / "memory.sqlite", set()
    samples: dict[int, list[float]] = {}
    with serve(
        DemoSite(size=2 * pages), on_request=lambda seen: answered.add(seen.target)
    ) as server:
        crawl = psutil.Popen(
            crawl_command(url=server.url, out=out, render=True, max_pages=pages),
            stdout=subprocess.DEVNULL,
        )
        while crawl.poll() is None:
            time.sleep(3)
            with suppress(sqlite3.Error):
                done = len(column(out, "SELECT seq FROM pages")) if answered else 0
                if 0 < done < pages:
                    samples.setdefault(5 * done // pages, []).append(tree_megabytes(crawl))
    rendered = len(column(out, "SELECT seq FROM pages WHERE elements IS NOT NULL"))
    fifths = [median(samples[fifth]) for fifth in sorted(samples)]
    print(f"{rendered} rendered pages. Median MB in each fifth:", *(f"{mb:.0f}" for mb in fifths))
    print(f"The last fifth over the second: {fifths[-1] / fifths[1]:.2f}")
    return crawl.returncode == 0 and fifths[-1] <= GREATEST_MEMORY_GROWTH * fifths[1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["cpu", "memory"])
    parser.add_argument("--pages", type=int)
    arguments = parser.parse_args()
    run, pages = (compare_cpu, 60) if arguments.what == "cpu" else (watch_memory, 1020)
    with tempfile.TemporaryDirectory() as folder:
        return 0 if run(arguments.pages or pages, Path(folder)) else 1


if __name__ == "__main__":
    sys.exit(main())
