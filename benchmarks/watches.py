"""Times whole sweeps over many watches on loopback, and then the dashboard's overview of them.

Exits with 1 if a sweep takes 60 s or more, or costs over 1.2 times the processor time of release
1.0's, workers included, or if the overview costs 1.5 times that of 100 watches.

    python -m benchmarks.watches [--watches 5000]

The pages are 12 KB each and lie on 50 hosts. The server shares the machine with the sweep.
"""

import argparse
import asyncio
import random
import shutil
import socket
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from aiohttp import web

from benchmarks.support import CRAWLERLAB, Cost, Verdicts, as_released, cost_of
from crawlerlab.watch.dashboard.access import AccessControl
from crawlerlab.watch.dashboard.app import create_app
from crawlerlab.watch.dashboard.context import SweepRunner, Workspace
from crawlerlab.watch.store.database import amending
from crawlerlab.watch.store.records import load_records, save_record

SWEEP = [*CRAWLERLAB, "crawl", "watch", "-a", "recheck=all", "-a", "network=local"]
HOSTS = 50
LIMIT_SECONDS = 60
SWEEP_RATIO = 1.2
PAGE_ROWS = 100
OVERVIEW_RATIO = 1.5
WORDS = "oak elm ash birch maple table chair shelf price order return delivery terms stock".split()
TOTALS = "SELECT (SELECT count(*) FROM changes), sum(failures), count(checked_at) FROM watches"


class Shop:
    def __init__(self) -> None:
        dice = random.Random(0)
        self.text = "".join(f"<p>{' '.join(dice.choices(WORDS, k=30))}</p>" for _ in range(60))
        self.round = 0
        self.changed_every = 0
        self.validates = False

    async def page(self, request: web.Request) -> web.Response:
        number = int(request.match_info["number"])
        price = self.round if self.changed_every and number % self.changed_every == 0 else 0
        if self.validates and request.headers.get("If-None-Match") == f'"{price}"':
            return web.Response(status=304)
        head = f"<!doctype html><title>Item {number}</title><script>round={self.round}</script>"
        html = f"{head}<main>{self.text}<p>Item {number}: €{price}</main>"
        return web.Response(text=html, content_type="text/html", headers={"ETag": f'"{price}"'})


def sweep(command: list[str], folder: Path, changes: int, count: int) -> Cost:
    cost = cost_of(*command, folder=str(folder))
    with closing(sqlite3.connect(folder / "watch.sqlite")) as history:
        found = history.execute(TOTALS).fetchone()
    if found != (changes, 0, count):
        sys.exit(f"Changes, failures and checks are {found}, not {(changes, 0, count)}.")
    return cost


async def measure(count: int, folder: Path, verdicts: Verdicts) -> None:
    shop, app = Shop(), web.Application()
    app.router.add_get(r"/{number:\d+}", shop.page)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    listener = socket.create_server(("127.0.0.1", 0))
    await web.SockSite(runner, listener, backlog=1024).start()
    port = listener.getsockname()[1]
    urls = (f"http://shop{number % HOSTS}.localhost:{port}/{number}" for number in range(count))
    released = folder / "released"
    released.mkdir()
    (folder / "watches.toml").write_text("".join(f'[[watch]]\nurl = "{url}"\n' for url in urls))
    shutil.copy(folder / "watches.toml", released)
    for name, shop.round, shop.validates, shop.changed_every, changes in (
        ("first sweep", 1, False, 0, 0),
        ("all are sent again unchanged", 1, False, 0, 0),
        ("all answer 304", 1, True, 0, 0),
        ("all differ in bytes, a tenth in text", 2, False, 10, len(range(0, count, 10))),
    ):
        before = await asyncio.to_thread(sweep, as_released(SWEEP), released, changes, count)
        cost = await asyncio.to_thread(sweep, SWEEP, folder, changes, count)
        ratio = cost.cpu_seconds / before.cpu_seconds
        verdicts.hold(
            cost.wall_seconds < LIMIT_SECONDS and ratio <= SWEEP_RATIO,
            f"{name}: {cost.wall_seconds:.1f} s < {LIMIT_SECONDS} s, and {ratio:.2f} <= "
            f"{SWEEP_RATIO} times the release's CPU ({cost.cpu_seconds:.1f} and "
            f"{before.cpu_seconds:.1f} s; {cost.peak_megabytes:.0f} MB, {changes} changes)",
        )
    await runner.cleanup()


def measure_overview(folder: Path, verdicts: Verdicts) -> None:
    """Compare the whole list with its first page alone. Before each request, a check is stored."""
    tables = (folder / "watches.toml").read_text().split("[[watch]]")
    (folder / "page.toml").write_text("[[watch]]".join(tables[: PAGE_ROWS + 1]))
    shutil.copy(folder / "watch.sqlite", folder / "page.sqlite")
    with amending(folder / "page.sqlite") as history:
        history.execute("DELETE FROM watches WHERE id > ?", (PAGE_ROWS,))
        record = load_records(history)[0]
    clients = {}
    for name, path in (("watches", folder / "watch.sqlite"), ("page", folder / "page.sqlite")):
        workspace = Workspace(folder / f"{name}.toml", path)
        runner = SweepRunner(workspace, [], scheduled=False)
        app = create_app(workspace, runner, AccessControl("127.0.0.1"), "local")
        clients[path] = app.test_client()
    for view in ("/", "/?sort=next", "/?q=shop&sort=name"):
        costs: dict[Path, list[float]] = {path: [] for path in clients}
        for _ in range(15):
            for path, client in clients.items():
                with amending(path) as history:
                    save_record(history, record)
                started = time.process_time()
                rows = client.get(view).text.count('class="name"')
                costs[path].append(1000 * (time.process_time() - started))
                if rows != min(PAGE_ROWS, len(tables) - 1):
                    sys.exit(f"{view} shows {rows} rows.")
        whole, page = map(statistics.median, costs.values())
        first = next(iter(costs.values()))[0]
        verdicts.hold(
            whole < OVERVIEW_RATIO * page,
            f"overview {view}: {whole / page:.2f} < {OVERVIEW_RATIO} times that of {PAGE_ROWS} "
            f"watches ({whole:.0f} and {page:.0f} ms of CPU; the first request {first:.0f} ms)",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--watches", type=int, default=5000)
    verdicts = Verdicts()
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(parser.parse_args().watches, Path(folder), verdicts))
        measure_overview(Path(folder), verdicts)
    sys.exit(verdicts.failed)


if __name__ == "__main__":
    main()
