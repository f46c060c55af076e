"""Cothey's whole experiment on a generated graph of his size. Exits 1 past ten minutes.

python -m benchmarks.cothey [-o FOLDER] [--trials N]
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from random import Random

from benchmarks.support import CRAWLERLAB, Verdicts, cost_of

SOURCE_NODES = 123_000
CITED_NODES = 339_000
MOST_SECONDS = 600

_HOSTS = 60
_PAGES_A_FOLDER = 12
_EXTERNAL_NODES = 36_000
_ISOLATED_SHARE = 0.3


def edges(random: Random) -> Iterator[tuple[str, str]]:
    """A university's hosts: trees of folders with listings that no page links to, as in the paper.

    About 1% of the pages have a query, and 1.5% are on another port.
    """
    hosts = [f"http://host{n}.example.org{':8080' if n == 1 else ''}/" for n in range(_HOSTS)]
    folders = {host: [host] for host in hosts}
    pages: dict[str, list[str]] = {host: [] for host in hosts}
    count = len(hosts)
    while count < SOURCE_NODES:
        host = random.choice(hosts)
        if random.randrange(_PAGES_A_FOLDER) == 0:
            parent = random.choice(folders[host])
            folders[host].append(f"{parent}folder{count}/")
            yield parent, folders[host][-1]
            yield folders[host][-1], parent
        else:
            folder, earlier = random.choice(folders[host]), pages[host]
            page = f"{folder}page{count}.html{'?view=all' if random.random() < 0.01 else ''}"
            yield folder, page
            yield page, earlier[0] if earlier else page
            if earlier and random.random() > _ISOLATED_SHARE:
                yield random.choice(earlier), page
                yield from ((page, random.choice(earlier[:200])) for _ in range(6))
                if random.random() < 0.01:
                    yield page, random.choice(pages[random.choice(hosts)] or earlier)
            earlier.append(page)
        count += 1
    every_page = [page for of_host in pages.values() for page in of_host]
    for number in range(CITED_NODES - SOURCE_NODES):
        page = random.choice(every_page)
        image = f"{page.rpartition('/')[0]}/image{number}.gif"
        yield page, f"http://site{number}.example.net/" if number < _EXTERNAL_NODES else image


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/cothey"))
    parser.add_argument("--trials", default="30")
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    graph = arguments.output / "graph.tsv"
    lines = [f"{source}\t{target}\n" for source, target in edges(Random(0))]
    graph.write_text("".join(lines))
    print(f"{len(lines):,} edges")

    flags = ("-o", arguments.output, "--trials", arguments.trials)
    cost, verdicts = cost_of(*CRAWLERLAB, "simulate", graph, *flags), Verdicts()
    verdicts.hold(
        cost.wall_seconds <= MOST_SECONDS,
        f"{cost.wall_seconds:.0f} s with reading and the report (at most {MOST_SECONDS}), "
        f"{cost.cpu_seconds:.0f} s of CPU, {cost.peak_megabytes:.0f} MB in the largest process",
    )
    print(f"Report: {arguments.output / 'report.html'}")
    return verdicts.failed


if __name__ == "__main__":
    sys.exit(main())
