"""Times whole sweeps over many watches on loopback. Exits with 1 if one takes 60 s or more.

    python -m benchmarks.watches [--watches 5000]

The pages are 12 KB each and lie on 50 hosts. The server shares the machine with the sweep.
"""

import argparse
import asyncio
import random
import socket
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from aiohttp import web

from benchmarks.support import CRAWLERLAB, Verdicts, cost_of

SWEEP = (*CRAWLERLAB, "crawl", "watch", "-a", "recheck=all", "-a", "network=local")
HOSTS = 50
LIMIT_SECONDS = 60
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


async def measure(count: int, folder: Path, verdicts: Verdicts) -> None:
    shop, app = Shop(), web.Application()
    app.router.add_get(r"/{number:\d+}", shop.page)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    listener = socket.create_server(("127.0.0.1", 0))
    await web.SockSite(runner, listener, backlog=1024).start()
    port = listener.getsockname()[1]
    urls = (f"http://shop{number % HOSTS}.localhost:{port}/{number}" for number in range(count))
    (folder / "watches.toml").write_text("".join(f'[[watch]]\nurl = "{url}"\n' for url in urls))
    for name, shop.validates, shop.changed_every, changes in (
        ("first sweep", False, 0, 0),
        ("all answer 304", True, 0, 0),
        ("all differ in bytes, a tenth in text", False, 10, len(range(0, count, 10))),
    ):
        shop.round += 1
        cost = await asyncio.to_thread(cost_of, *SWEEP, folder=str(folder))
        with closing(sqlite3.connect(folder / "watch.sqlite")) as history:
            found = history.execute(TOTALS).fetchone()
        if found != (changes, 0, count):
            sys.exit(f"Changes, failures and checks are {found}, not {(changes, 0, count)}.")
        verdicts.hold(
            cost.wall_seconds < LIMIT_SECONDS,
            f"{name}: {cost.wall_seconds:.1f} s < {LIMIT_SECONDS} s "
            f"({cost.cpu_seconds:.1f} s of CPU, {cost.peak_megabytes:.0f} MB, {changes} changes)",
        )
    await runner.cleanup()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--watches", type=int, default=5000)
    verdicts = Verdicts()
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(parser.parse_args().watches, Path(folder), verdicts))
    sys.exit(verdicts.failed)


if __name__ == "__main__":
    main()
