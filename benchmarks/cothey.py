"""Cothey's whole experiment on a generated graph of his size. Exits 1 past ten minutes.

python benchmarks/cothey.py [-o FOLDER] [--trials N]
"""

import argparse
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random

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

    start = time.perf_counter()
    command = [sys.executable, "-m", "crawlerlab", "simulate", graph, "-o", arguments.output]
    subprocess.run([*command, "--trials", arguments.trials], check=True)
    seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"{seconds:.0f} s with reading and the report, {used.ru_utime + used.ru_stime:.0f} s of "
        f"CPU, {used.ru_maxrss / 1024:.0f} MB in the largest process"
    )
    return int(seconds > MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
