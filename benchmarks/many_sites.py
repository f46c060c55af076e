"""A study of many loopback sites: its outcomes and memory, and its rate under latency.

python -m benchmarks.many_sites                  # 1,000 and 10,000 sites, then the rate
python -m benchmarks.many_sites --sites 2000     # a quicker look; 0 leaves only the rate
"""

import argparse
import asyncio
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.support import Cost, Verdicts, cost_of, crawl_command
from crawlerlab.store.reader import RunReader, read_totals

PAGES = 20
LATENCY_SECONDS = 0.1
REQUEST = re.compile(rb"GET (\S+) .*?\r\nHost: (\w+)-", re.DOTALL)


def answer(status: int, body: str = "", headers: str = "", length: int | None = None) -> bytes:
    head = f"Content-Type: text/html\r\nContent-Length: {length or len(body)}\r\n{headers}"
    return f"HTTP/1.1 {status} X\r\n{head}\r\n{body}".encode()


LINKS = "".join(f'<li><a href="/{number}">Page {number}</a>' for number in range(1, PAGES))
PAGE = answer(200, f"<!doctype html><title>A page</title><script>1</script><ul>{LINKS}</ul>")
SILENCE, HANG_UP = None, b""
FAULTS = {  # a host's first word: the path that goes wrong, how, and the outcome that it must give
    "closed": ("/robots.txt", answer(200, "User-agent: *\nDisallow: /"), "robots"),
    "erring": ("/robots.txt", answer(503), "robots"),
    "silent": ("/", SILENCE, "timeout"),
    "dropping": ("/", HANG_UP, "refused"),
    "guarded": ("/", answer(403, headers="cf-mitigated: challenge\r\n"), "blocked"),
    "failing": ("/", answer(500), "http_error"),
    "looping": ("/", answer(302, headers="Location: /\r\n"), "unreadable"),
    "huge": ("/", answer(200, length=2**30), "unreadable"),
    "moved": ("/", answer(301, headers="Location: http://gone.localhost/\r\n"), "redirected_away"),
    "-invalid": ("", None, "invalid"),
}


class Sites(asyncio.Protocol):
    def __init__(self, latency_seconds: float, arrivals: list[float]) -> None:
        self.latency_seconds, self.arrivals = latency_seconds, arrivals

    def connection_made(self, transport: asyncio.Transport) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        target, kind = (part.decode() for part in REQUEST.match(data).groups())
        self.arrivals.append(time.monotonic())
        path, reply, _ = FAULTS.get(kind, ("", None, ""))
        if target != path:
            reply = answer(404) if target == "/robots.txt" else PAGE
        if reply == HANG_UP:
            self.transport.close()
        elif reply is not SILENCE:
            asyncio.get_running_loop().call_later(self.latency_seconds, self.transport.write, reply)


async def study(kinds: list[str], latency_seconds: float, **settings: object) -> tuple:
    """The cost, the totals, and when each request arrived."""
    arrivals: list[float] = []
    server = await asyncio.get_running_loop().create_server(
        lambda: Sites(latency_seconds, arrivals), "127.0.0.1", 0, backlog=4096
    )
    port = server.sockets[0].getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        urls = [f"http://{kind}-{n}.localhost:{port}/" for n, kind in enumerate(kinds)]
        Path(folder, "sites.txt").write_text("\n".join(urls))
        command = crawl_command(sites="sites.txt", max_pages=PAGES, LOG_LEVEL="ERROR", **settings)
        cost: Cost = await asyncio.to_thread(cost_of, *command, folder=folder)
        server.close()
        with RunReader(Path(folder, "run.sqlite")) as run:
            return cost, read_totals(run.connection), arrivals


async def survive(sites: int, verdicts: Verdicts) -> float:
    faults = list(FAULTS)
    kinds = ["sound" if n % 10 else faults[n // 10 % len(faults)] for n in range(sites)]
    cost, totals, _ = await study(kinds, 0, DOWNLOAD_TIMEOUT=10)
    print(
        f"\n{sites:,} sites, {totals.visits:,} visits: {cost.cpu_seconds:.0f} s of CPU, "
        f"{cost.wall_seconds:.0f} s, {cost.peak_megabytes:.0f} MB\n{totals.outcomes}"
    )
    expected = Counter(FAULTS[kind][2] if kind in FAULTS else "exhausted" for kind in kinds)
    verdicts.hold(totals.outcomes == expected, "every site has the outcome that it was built for")
    verdicts.hold(cost.peak_megabytes < 400, "memory stays under 400 MB")
    return cost.peak_megabytes


async def keep_pace(verdicts: Verdicts, connections: int, delay_seconds: float) -> None:
    sites = 200
    *_, arrivals = await study(
        ["sound"] * sites,
        LATENCY_SECONDS,
        CONCURRENT_REQUESTS=connections,
        CONCURRENT_REQUESTS_PER_DOMAIN=1,
        DOWNLOAD_DELAY=delay_seconds,
    )
    gap_seconds = max(delay_seconds, LATENCY_SECONDS)
    allowed = min(connections / LATENCY_SECONDS, sites / gap_seconds)
    rate = len(arrivals) / (arrivals[-1] - arrivals[0] + gap_seconds)
    verdicts.hold(
        rate >= 0.9 * allowed,
        f"{connections} connections, {delay_seconds} s delay: {rate:.0f} requests a second, "
        f"{rate / allowed:.0%} of the {allowed:.0f} allowed",
    )


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=10_000)
    sites, verdicts = parser.parse_args().sites, Verdicts()
    if sites:
        small, large = await survive(sites // 10, verdicts), await survive(sites, verdicts)
        verdicts.hold(large < 1.15 * small, "ten times the sites take under 15% more memory")
    for connections, delay_seconds in ((128, 0.5), (16, 0), (32, 0), (32, 0.5)):
        await keep_pace(verdicts, connections, delay_seconds)
    return verdicts.failed


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
