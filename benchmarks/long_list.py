"""What a list of a million rows costs before the crawl, as ratios to release 1.0.

python -m benchmarks.long_list                  # it takes about three minutes
python -m benchmarks.long_list --rows 200000    # a quicker look
"""

import argparse
import random
import socket
import sqlite3
import string
import subprocess
import sys
import tempfile
import time
import zipfile
from contextlib import closing
from pathlib import Path

import psutil

from benchmarks.support import Cost, Verdicts, as_released, cost_of, crawl_command, median_cost
from crawlerlab.store.reader import RunReader
from tests.support.sites import Site, page

ROUNDS = 5
LOOPBACK_ROWS = 300
"""More than are open at once, so that a server that never answers keeps the crawl among them."""


def write_list(folder: str, rows: int, port: int) -> None:
    """Write a list as Tranco's. No other name is looked up, since the crawls have network=local."""
    chance = random.Random(0)
    names = [f"http://s{n}.localhost:{port}/" for n in range(LOOPBACK_ROWS)]
    for _ in range(rows - LOOPBACK_ROWS):
        label = "".join(chance.choices(string.ascii_lowercase, k=chance.randint(5, 16)))
        names.append(f"{label}.{chance.choice(['com', 'org', 'co.uk', 'de'])}")
    with zipfile.ZipFile(Path(folder, "list.zip"), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("list.csv", "".join(f"{n},{name}\r\n" for n, name in enumerate(names, 1)))


def top_ten(command: list[str], folder: str) -> tuple[Cost, tuple]:
    path = Path(folder, "run.sqlite")
    path.unlink(missing_ok=True)
    cost = cost_of(*command, folder=folder)
    with RunReader(path) as run:
        sites = run.connection.execute("SELECT site, rank, outcome FROM sites").fetchall()
        return cost, (run.manifest["input_hash"], sites)


def start(command: list[str], rows: int) -> tuple[Cost, int]:
    """Return the time to the first request, and the memory and the sites once all are stored."""
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as server:
        write_list(folder, rows, server.getsockname()[1])
        server.settimeout(600)
        began = time.perf_counter()
        with subprocess.Popen(command, cwd=folder) as child:
            try:
                with server.accept()[0]:
                    wall_seconds = time.perf_counter() - began
                    cpu_seconds = sum(psutil.Process(child.pid).cpu_times()[:2])
                    sites = sites_once_stored(Path(folder, "run.sqlite"), child)
                status = Path(f"/proc/{child.pid}/status").read_text()
            finally:
                child.kill()
    peak_megabytes = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return Cost(cpu_seconds, wall_seconds, peak_megabytes), sites


def sites_once_stored(path: Path, child: subprocess.Popen) -> int:
    sql = "SELECT (SELECT count(*) FROM site) FROM manifest WHERE key = 'input_hash' AND value > ''"
    with closing(sqlite3.connect(path)) as connection:
        while not (found := connection.execute(sql).fetchone()):
            if child.poll() is not None:
                sys.exit(f"The crawl ended with status {child.returncode}")
            time.sleep(0.5)
    return found[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows, verdicts = parser.parse_args().rows, Verdicts()

    with tempfile.TemporaryDirectory() as folder, closing(Site({"/": page()})) as site:
        write_list(folder, rows, site.port)
        command = crawl_command(sites="list.zip", top=10)
        turns = [
            (*top_ten(as_released(command), folder), *top_ten(command, folder))
            for _ in range(ROUNDS)
        ]
    old_costs, before, new_costs, now = zip(*turns, strict=True)
    old, new = median_cost(old_costs), median_cost(new_costs)
    verdicts.hold(now == before, "top=10 gives the release's sites, and its hash of the input")
    verdicts.hold(
        new.cpu_seconds < old.cpu_seconds / 4,
        f"top=10 takes under a quarter of the release's CPU: {new.cpu_seconds:.1f} s against "
        f"{old.cpu_seconds:.1f} s, or {new.cpu_seconds / old.cpu_seconds:.3f}",
    )

    command = crawl_command(sites="list.zip", DOWNLOAD_TIMEOUT=3600)
    short, _ = start(command, rows // 100)
    (old, before), (new, now) = start(as_released(command), rows), start(command, rows)
    verdicts.hold(now == before, f"without top, {now:,} sites are stored, as by the release")
    verdicts.hold(
        new.cpu_seconds < 1.5 * short.cpu_seconds,
        f"the first request goes out after {new.cpu_seconds:.1f} s of CPU, against "
        f"{short.cpu_seconds:.1f} s for a hundredth of the list, and {old.cpu_seconds:.1f} s for "
        f"the release, or {new.cpu_seconds / old.cpu_seconds:.2f}",
    )
    verdicts.hold(
        new.peak_megabytes < 1.5 * short.peak_megabytes,
        f"memory peaks at {new.peak_megabytes:.0f} MB, against {short.peak_megabytes:.0f} MB for a "
        f"hundredth of the list, and {old.peak_megabytes:.0f} MB for the release",
    )
    return verdicts.failed


if __name__ == "__main__":
    sys.exit(main())
