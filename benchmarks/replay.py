"""Time a page of a live loopback crawl against a page of its replay. Exits 1 below the ratios.

python -m benchmarks.replay [--pages N] [--cpu]
"""

import argparse
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

from benchmarks.support import Verdicts, cost_of, crawl_command
from crawlerlab.demo import DemoSite, serve
from crawlerlab.replay.recording import ReplaySource
from crawlerlab.replay.results import replay_totals, write_replay

LEAST_FILE_RATIO = 3
LEAST_TOTALS_RATIO = 20
REPEATS = 3


def crawl_seconds(url: str, pages: int, run: Path, *, cpu: bool) -> float:
    costs = [cost_of(*crawl_command(url=url, max_pages=pages, out=run)) for _ in range(REPEATS)]
    return min(cost.cpu_seconds if cpu else cost.wall_seconds for cost in costs)


def replay_to_file(run: Path) -> None:
    with ReplaySource(run, reuse=False) as recording:
        write_replay(recording, recording.policy({"overwrite": True}), run.with_stem("replayed"))


def totals_once(run: Path) -> None:
    with ReplaySource(run, reuse=False) as recording:
        replay_totals(recording, recording.policy())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=2000)
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a machine that is busy")
    arguments = parser.parse_args()
    pages, cpu, verdicts = arguments.pages, arguments.cpu, Verdicts()

    def compare(name: str, work: Callable[[], object], least: int) -> None:
        clock = time.process_time if cpu else time.perf_counter
        # timeit turns the garbage collector off, which a user's replay has on.
        seconds = min(timeit.repeat(work, "import gc; gc.enable()", clock, REPEATS, number=1))
        figures = f"{seconds / pages * 1e6:.0f} µs a page, {live / seconds:.1f} times faster"
        verdicts.hold(live / seconds >= least, f"{name}: {figures} (at least {least})")

    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder, "recorded.sqlite")
        with serve(DemoSite(size=2 * pages)) as server:
            start_up = crawl_seconds(server.url, 1, run, cpu=cpu)
            live = crawl_seconds(server.url, pages, run, cpu=cpu) - start_up
        print(f"live crawl, start-up aside: {live / pages * 1e6:.0f} µs a page")
        compare("replay into a run file", lambda: replay_to_file(run), LEAST_FILE_RATIO)
        compare("totals, reading the file", lambda: totals_once(run), LEAST_TOTALS_RATIO)
        with ReplaySource(run) as kept:
            assert replay_totals(kept, kept.policy()).visits == pages
            compare(
                "totals, from memory",
                lambda: replay_totals(kept, kept.policy()),
                LEAST_TOTALS_RATIO,
            )
    return verdicts.failed


if __name__ == "__main__":
    sys.exit(main())
