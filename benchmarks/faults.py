"""Healthy sites in outages and beside bad neighbours: each run must equal a calm one.

python -m benchmarks.faults                       # every scenario
python -m benchmarks.faults route large_answers   # some of them

Routes and the resolver break inside the crawl's process, and no name is really looked up.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.support import Verdicts, crawl_command
from tests.support.commands import findings, query
from tests.support.faults import BROKEN_MACHINE, Farm, fault
from tests.support.neighbours import NEIGHBOURS
from tests.support.sites import Site

DELAY_SECONDS = 0.25
OUTAGE_SECONDS = {"outage": 60, "route": 8, "resolver": 8}
SCENARIOS = [*OUTAGE_SECONDS, "descriptors", *NEIGHBOURS]


class Trial(NamedTuple):
    status: int
    healthy: dict
    """The findings on the healthy sites."""
    outages: int
    longest_wait_seconds: float
    """The longest time between two requests of one healthy site."""
    peak_megabytes: float
    wall_seconds: float


def peak_megabytes(process: psutil.Process, ended: threading.Event) -> float:
    """Sample the resident memory of a process and all below it. Shared pages count in each."""
    peak, family, listed_at = 0, [process], 0.0
    while not ended.wait(0.05):
        with suppress(psutil.Error):
            # A listing reads every process of the machine, which would slow the servers.
            if time.monotonic() > listed_at + 2 or not all(each.is_running() for each in family):
                family, listed_at = [process, *process.children(recursive=True)], time.monotonic()
            peak = max(peak, sum(each.memory_info().rss for each in family))
    return peak / 1e6


def count_outages(path: Path) -> int:
    sql = "SELECT total(json_array_length(value)) FROM manifest WHERE key = 'outages'"
    return int(query(path, sql)[0][0])


def trial(scenario: str, farm: Farm, sites: int) -> Trial:
    farm.arrivals.clear()
    farm.requests = 0
    urls, options = farm.urls(sites, "test"), {}
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        path = Path(folder, "run.sqlite")
        if neighbour := NEIGHBOURS.get(scenario):
            server = stack.enter_context(closing(Site(neighbour.routes())))
            # Among the first, so that healthy sites are under way for as long as possible.
            urls[50:50] = [server.at(f"bad{n}.localhost") for n in range(neighbour.sites)]
            options = neighbour.options
        Path(folder, "sites.txt").write_text("\n".join(urls))
        options = {"network": "any", "max_pages": farm.pages + 1, "LOG_LEVEL": "ERROR", **options}
        command = crawl_command(
            sites="sites.txt", DOWNLOAD_DELAY=DELAY_SECONDS, **BROKEN_MACHINE, **options
        )
        if scenario == "descriptors":
            command = ["sh", "-c", 'ulimit -n 256 && exec "$@"', "sh", *command]
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent.parent)}
        started, ended = time.monotonic(), threading.Event()
        crawl = psutil.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
        memory = stack.enter_context(ThreadPoolExecutor()).submit(peak_megabytes, crawl, ended)
        stack.callback(ended.set)
        stack.callback(lambda: crawl.poll() is None and crawl.kill())
        if seconds := OUTAGE_SECONDS.get(scenario):
            farm.wait_for(sites // 4)
            with farm.stopped() if scenario == "outage" else fault(folder, scenario):
                time.sleep(seconds)
                # On a busy machine, the crawl may not have met the fault yet.
                while crawl.poll() is None and not count_outages(path):
                    time.sleep(1)
        status = crawl.wait()
        ended.set()
        healthy = {
            view: [row for row in rows if ".test:" in row[0]]
            for view, rows in findings(path).items()
        }
        waits = (b - a for times in farm.arrivals.values() for a, b in pairwise(times))
        figures = max(waits), memory.result(), time.monotonic() - started
        return Trial(status, healthy, count_outages(path), *figures)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", help=f"any of {', '.join(SCENARIOS)}")
    parser.add_argument("--sites", type=int, default=1_000)
    parser.add_argument("--pages", type=int, default=5, help="of each site")
    arguments, verdicts = parser.parse_args(), Verdicts()
    if unknown := set(arguments.scenarios) - set(SCENARIOS):
        parser.error(f"unknown scenario {unknown.pop()}")
    with closing(Farm(arguments.pages)) as farm:
        calm = trial("calm", farm, arguments.sites)
        visits = len(calm.healthy["pages"])
        verdicts.hold(
            visits == arguments.sites * arguments.pages and not calm.outages,
            f"calm: {visits:,} visits in {calm.wall_seconds:.0f} s, longest wait "
            f"{calm.longest_wait_seconds:.1f} s, {calm.peak_megabytes:.0f} MB",
        )
        for scenario in arguments.scenarios or SCENARIOS:
            run = trial(scenario, farm, arguments.sites)
            verdicts.hold(
                run.status == 0 and run.healthy == calm.healthy,
                f"{scenario}: the healthy sites' visits equal the calm run's "
                f"({run.wall_seconds:.0f} s, {run.outages} outages, {run.peak_megabytes:.0f} MB)",
            )
            if scenario in OUTAGE_SECONDS:
                verdicts.hold(run.outages > 0, f"{scenario}: the manifest has the outage")
            elif scenario in NEIGHBOURS:
                wait = run.longest_wait_seconds
                verdicts.hold(wait < 3, f"{scenario}: the longest wait is {wait:.1f} s, under 3 s")
                verdicts.hold(run.peak_megabytes < 1000, f"{scenario}: memory stays under 1 GB")
    return verdicts.failed


if __name__ == "__main__":
    sys.exit(main())
