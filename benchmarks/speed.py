"""Runs crawlerlab and its rivals in turn over the same sites, and prints their costs as ratios.

    python -m benchmarks.speed --crawlee ENV/bin/python        # everything; it takes hours
    python -m benchmarks.speed --sites postgresql python --rivals stock release

It needs: apt-get install nginx-light wget2 postgresql-doc-15 python3.11-doc
and for Crawlee, in an environment of its own: pip install 'crawlee[parsel]'
"""

import argparse
import random
import shutil
import sys
import tempfile
from contextlib import ExitStack
from itertools import product
from pathlib import Path

from benchmarks.support import Cost, Verdicts, as_released, cost_of, crawl_command, median_cost
from crawlerlab.reports.wording import text_table
from tests.support.servers import DOCUMENTATION, nginx

RIVALS = Path(__file__).parent / "rivals"
REAL_SITES = dict(zip(("postgresql", "python"), DOCUMENTATION.values(), strict=True))
LEAST_GAIN_ON_STOCK = {"postgresql": 2.2, "python": 4.8}
MOST_COST_ON_RELEASE = 1.2
SCRAPY_SETTINGS = [
    *("-sCONCURRENT_REQUESTS=16", "-sCONCURRENT_REQUESTS_PER_DOMAIN=16", "-sLOG_LEVEL=WARNING"),
    *("-sTELNETCONSOLE_ENABLED=0", "-sREMOTE_CONTROL_ENABLED=0"),
]


def generate_site(folder: Path, pages: int) -> None:
    """A menu, a binary tree that reaches every page, and twenty links at random."""
    chance = random.Random(0)
    names = ["index.html", *(f"{number % 100}/{number}.html" for number in range(1, pages))]
    for number, name in enumerate(names):
        children = [child for child in (2 * number + 1, 2 * number + 2) if child < pages]
        targets = [*range(min(8, pages)), *children, *chance.choices(range(pages), k=20)]
        items = "".join(
            f'<li><a href="/{names[n]}">Page {n}</a> and some words</li>' for n in targets
        )
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"<!doctype html><title>{number}</title><ul>{items}</ul>")


def commands(url: str, crawlee: str | None) -> dict[str, list[object]]:
    scrapy = [sys.executable, "-m", "scrapy", "runspider", *SCRAPY_SETTINGS]
    ours = crawl_command(url=url, max_pages="none")
    return {
        "crawlerlab": [*ours],
        "release": [*as_released(ours)],
        "stock": [*scrapy, RIVALS / "stock.py", f"-aurl={url}"],
        "crawlee": [crawlee, RIVALS / "with_crawlee.py", url],
        "wget2": ["wget2", "-q", "-r", "-l0", "--max-threads=16", "--delete-after", url],
        "floor": [*scrapy, RIVALS / "floor.py", "-aurls=urls.txt"],
    }


class Race:
    """The runs of every crawler over one site, which is served until `stack` closes."""

    def __init__(self, name: str, stack: ExitStack) -> None:
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        root = REAL_SITES.get(name, self.folder / "site")
        if name not in REAL_SITES:
            generate_site(self.folder / "site", int(name))
        self.site = stack.enter_context(nginx(shutil.which("nginx") or "/usr/sbin/nginx", root))
        self.pages: set[str] = set()
        self.costs: dict[str, list[Cost]] = {}

    def run(self, crawler: str, crawlee: str | None, verdicts: Verdicts) -> None:
        command = commands(self.site.url, crawlee)[crawler]
        (self.folder / "run.sqlite").unlink(missing_ok=True)  # It may be of a newer format.
        cost = cost_of(*command, folder=str(self.folder), statuses=(0, 8))  # 8: wget's 404
        self.costs.setdefault(crawler, []).append(cost)
        pages = set(self.site.take_pages())
        if not self.pages:
            self.pages, origin = pages, self.site.url.removesuffix("/index.html")
            (self.folder / "urls.txt").write_text("\n".join(origin + page for page in pages))
        if pages != self.pages:
            verdicts.hold(False, f"{crawler} differs in {len(pages ^ self.pages)} pages")

    def medians(self) -> dict[str, Cost]:
        return {crawler: median_cost(costs) for crawler, costs in self.costs.items()}


def show(site: str, pages: int, costs: dict[str, Cost]) -> None:
    rows = [[f"{site}, {pages:,} pages", "CPU s", "ratio", "wall s", "ratio", "peak MB", "ratio"]]
    for name, cost in costs.items():
        pairs = zip(cost, costs["crawlerlab"], strict=True)
        rows.append(
            [name, *(f"{n:.2f}" for theirs, ours in pairs for n in (theirs, theirs / ours))]
        )
    print(f"\n{text_table(rows)}", flush=True)


def judge(site: str, costs: dict[str, Cost], verdicts: Verdicts) -> None:
    gains = {
        name: cost.cpu_seconds / costs["crawlerlab"].cpu_seconds for name, cost in costs.items()
    }
    if site in REAL_SITES:
        verdicts.hold(costs["crawlerlab"].peak_megabytes < 200, "we stay under 200 MB")
        for name, least in (("stock", LEAST_GAIN_ON_STOCK[site]), ("crawlee", 1)):
            if name in gains:
                verdicts.hold(gains[name] >= least, f"{name} uses at least {least} times our CPU")
        if "release" in gains:
            ratio = 1 / gains["release"]
            claim = f"we use at most {MOST_COST_ON_RELEASE} times the release's CPU: {ratio:.2f}"
            verdicts.hold(ratio <= MOST_COST_ON_RELEASE, claim)
    if site == "1" and "floor" in gains:
        verdicts.hold(1 / gains["floor"] <= 1.3, "one page costs at most 1.3 of Scrapy's start-up")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    sites = [*REAL_SITES, "1", "10000", "100000"]
    parser.add_argument("--sites", nargs="+", default=sites, help="a number generates a site")
    parser.add_argument("--rivals", nargs="*", default=["stock", "crawlee", "wget2", "floor"])
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--crawlee", metavar="PYTHON", help="an interpreter that has Crawlee")
    arguments = parser.parse_args()
    if "crawlee" in arguments.rivals and not arguments.crawlee:
        print("Crawlee is left out; to include it, see --help.")
        arguments.rivals.remove("crawlee")

    verdicts, ours = Verdicts(), {}
    with ExitStack() as stack:
        races = {site: Race(site, stack) for site in arguments.sites}
        # Sites take turns as crawlers do, so that a slow spell of the machine falls on all alike.
        crawlers = ("crawlerlab", *arguments.rivals)
        for _, race, crawler in product(range(arguments.runs), races.values(), crawlers):
            race.run(crawler, arguments.crawlee, verdicts)
    for site, race in races.items():
        costs = race.medians()
        show(site, len(race.pages), costs)
        judge(site, costs, verdicts)
        ours[site] = costs["crawlerlab"].cpu_seconds
    if {"1", "10000", "100000"} <= ours.keys():
        small, large = ((ours[site] - ours["1"]) / int(site) for site in ("10000", "100000"))
        figures = f"{1000 * large:.2f} ms against {1000 * small:.2f} ms, start-up aside"
        verdicts.hold(
            large <= 1.2 * small, f"a page costs at most 1.2 times more at 100,000: {figures}"
        )
    return verdicts.failed


if __name__ == "__main__":
    sys.exit(main())
