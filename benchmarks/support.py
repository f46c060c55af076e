"""What the benchmarks share: the cost of a whole process, and a verdict on a figure."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil

CRAWLERLAB = (sys.executable, "-m", "crawlerlab")

RELEASE = "df6d0b9"

_RSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024


class Cost(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    peak_megabytes: float


def median_cost(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def cost_of(*command: object, folder: str | None = None, statuses: tuple[int, ...] = (0,)) -> Cost:
    started = time.perf_counter()
    process = subprocess.Popen(
        [str(part) for part in command], cwd=folder, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in statuses:
        sys.exit(f"{command} ended with status {process.returncode}")
    return Cost(
        usage.ru_utime + usage.ru_stime,
        time.perf_counter() - started,
        usage.ru_maxrss * _RSS_UNIT_BYTES / 1e6,
    )


def peak_megabytes(process: psutil.Popen, poll_seconds: float = 0.05) -> float:
    """Wait for a process, and return the most resident memory of it and all below it together.

    Shared pages count in each process.
    """
    peak = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        time.sleep(poll_seconds)
    return peak / 1e6


def crawl_command(**options: object) -> list[str]:
    """Upper-case names are Scrapy settings."""
    options = {"network": "local", "out": "run.sqlite", "overwrite": True, **options}
    flags = [f"-{'s' if name.isupper() else 'a'}{name}={value}" for name, value in options.items()]
    return [*CRAWLERLAB, "crawl", "measure", *flags]


@cache
def _release_folder() -> tempfile.TemporaryDirectory[str]:
    folder, checkout = tempfile.TemporaryDirectory(), Path(__file__).parent.parent
    archive = subprocess.check_output(["git", "-C", checkout, "archive", RELEASE, "crawlerlab"])
    subprocess.run(["tar", "-x", "-C", folder.name], input=archive, check=True)
    # Where Python may write no bytecode, either side would otherwise compile at every start.
    both = folder.name, checkout / "crawlerlab"
    subprocess.run([sys.executable, "-m", "compileall", "-q", *both], check=True)
    return folder


def as_released(command: list[str]) -> list[str]:
    """Return the same command for release 1.0. Run it outside the checkout."""
    return ["env", f"PYTHONPATH={_release_folder().name}", *command]


class Verdicts:
    def __init__(self) -> None:
        self.failed = False

    def hold(self, holds: bool, claim: str) -> None:
        print(f"{'holds' if holds else 'FAILS'}  {claim}", flush=True)
        self.failed |= not holds
