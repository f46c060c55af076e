"""A list of sites with large pages, crawled by release 1.0, by one process and by several.

    python -m benchmarks.workers                  # 24 sites of 150 pages, on two cores
    python -m benchmarks.workers --workers 2 4 8

The release also crawls the list in two shards at once, with no merge. That shows what the second
core can give at most.

It needs an idle machine, and: apt-get install nginx-light python3.11-doc
"""

import argparse
import shutil
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.support import Cost, Verdicts, as_released, cost_of, crawl_command, median_cost
from crawlerlab.reports.wording import text_table
from crawlerlab.store.reader import RunReader
from tests.support.servers import DOCUMENTATION, nginx

SITES = 24
MOST_WALL_TIME = 0.7


def crawl(command: list[str], folder: str) -> tuple[Cost, list[tuple]]:
    path = Path(folder, "run.sqlite")
    path.unlink(missing_ok=True)  # it may be of a newer format
    cost = cost_of(*command, folder=folder)
    with RunReader(path) as run:
        sql = "SELECT site, seq, url, status, digest FROM pages ORDER BY site, seq"
        return cost, run.connection.execute(sql).fetchall()


def in_two_shards(options: dict[str, object], folder: str) -> Cost:
    def shard(number: int) -> Cost:
        command = crawl_command(**options, shard=f"{number}/2", out=f"part{number}.sqlite")
        return cost_of(*as_released(command), folder=folder)

    with ThreadPoolExecutor() as threads:
        cpu_seconds, wall_seconds, megabytes = zip(*threads.map(shard, (1, 2)), strict=True)
    return Cost(sum(cpu_seconds), max(wall_seconds), sum(megabytes))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--pages", type=int, default=150, help="of each site")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--runs", type=int, default=3, help="of each, in turns")
    arguments, verdicts = parser.parse_args(), Verdicts()
    options = {"sites": "sites.txt", "max_pages": arguments.pages}
    commands = {"release": as_released(crawl_command(**options))}
    commands |= {f"workers={n}": crawl_command(**options, workers=n) for n in arguments.workers}
    program = shutil.which("nginx") or "/usr/sbin/nginx"
    with (
        tempfile.TemporaryDirectory() as folder,
        nginx(program, DOCUMENTATION["python3.11-doc"]) as site,
    ):
        urls = (site.url.replace("127.0.0.1", f"s{n}.localhost") for n in range(SITES))
        Path(folder, "sites.txt").write_text("\n".join(urls))
        runs: dict[str, list[Cost]] = defaultdict(list)
        made = []
        for _ in range(arguments.runs):
            for name, command in commands.items():
                cost, visits = crawl(command, folder)
                runs[name].append(cost)
                made.append(visits)
            runs["release, two shards"].append(in_two_shards(options, folder))

    costs = {name: median_cost(each) for name, each in runs.items()}
    released = costs["release"]
    rows = [[f"{len(visits):,} visits", "CPU s", "ratio", "wall s", "ratio"]]
    for name, cost in costs.items():
        pairs = zip(cost[:2], released, strict=False)
        rows.append([name, *(f"{n:.2f}" for ours, old in pairs for n in (ours, ours / old))])
    print(text_table(rows))
    is_whole = len(visits) == SITES * arguments.pages
    is_same = all(each == visits for each in made)
    verdicts.hold(is_whole and is_same, "all make the same visits, as many as were asked for")
    if "workers=2" in costs:
        verdicts.hold(
            costs["workers=2"].wall_seconds <= MOST_WALL_TIME * released.wall_seconds,
            f"workers=2 takes at most {MOST_WALL_TIME} of the release's wall time",
        )
    return verdicts.failed


if __name__ == "__main__":
    sys.exit(main())
