"""Time a page of a live loopback crawl against a page of its replay. Exits 1 below the ratios.

python benchmarks/replay.py [--pages N] [--cpu]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from crawlerlab.demo import DemoSite, serve
from crawlerlab.replay import Recording, replay_totals, write_replay

LEAST_FILE_RATIO = 3
LEAST_TOTALS_RATIO = 20
REPEATS = 3


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.thread_time() + children.ru_utime + children.ru_stime  # without the server


def fastest(work: Callable[[], object], clock: Callable[[], float]) -> float:
    def timed() -> float:
        start = clock()
        work()
        return clock() - start

    return min(timed() for _ in range(REPEATS))


def crawl(url: str, pages: int, run: Path) -> None:
    options = [f"url={url}", f"max_pages={pages}", f"out={run}", "overwrite=true", "network=local"]
    command = [sys.executable, "-m", "crawlerlab", "crawl", "measure"]
    subprocess.run([*command, *(f"-a{each}" for each in options)], check=True, capture_output=True)


def replay_to_file(run: Path) -> None:
    with Recording(run, reuse=False) as recording:
        write_replay(recording, recording.policy({"overwrite": True}), run.with_stem("replayed"))


def totals_once(run: Path) -> None:
    with Recording(run, reuse=False) as recording:
        replay_totals(recording, recording.policy())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=2000)
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a machine that is busy")
    arguments = parser.parse_args()
    clock, pages = cpu_seconds if arguments.cpu else time.perf_counter, arguments.pages
    with tempfile.TemporaryDirectory() as folder, serve(DemoSite(size=2 * pages)) as server:
        run = Path(folder, "recorded.sqlite")
        start_up = fastest(lambda: crawl(server.url, 1, run), clock)
        live = fastest(lambda: crawl(server.url, pages, run), clock) - start_up
        with Recording(run) as recording:
            assert replay_totals(recording, recording.policy()).visits == pages
            again = fastest(lambda: replay_totals(recording, recording.policy()), clock)
        rows = [
            ("live crawl, start-up aside", live, 1),
            (
                "replay into a run file",
                fastest(lambda: replay_to_file(run), clock),
                LEAST_FILE_RATIO,
            ),
            (
                "totals, reading the file",
                fastest(lambda: totals_once(run), clock),
                LEAST_TOTALS_RATIO,
            ),
            ("totals, from memory", again, LEAST_TOTALS_RATIO),
        ]
    for name, seconds, least in rows:
        verdict = "" if live / seconds >= least else f"  BELOW {least}"
        print(f"{name:28}{seconds / pages * 1e6:7.0f} µs a page{live / seconds:7.1f}×{verdict}")
    return int(any(live / seconds < least for _, seconds, least in rows))


if __name__ == "__main__":
    sys.exit(main())
