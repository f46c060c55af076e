"""Checks the targets that a crawl records but does not visit."""

import asyncio
from collections.abc import Iterator

from crawlerlab.fetch.client import Client
from crawlerlab.fetch.messages import FetchRequest, FetchResult
from crawlerlab.fetch.network import Network
from crawlerlab.fetch.target import Target
from crawlerlab.store.checks import CheckList
from crawlerlab.web.cookies import Jar
from crawlerlab.web.urls import host_of

_GONE_ERRORS = {"dns", "refused", "redirect_loop", "bad_redirect"}
_PATIENCE = 3
"""After this many timeouts or 429s in a row, a host's other targets are left unverified."""


def verdict(reply: FetchResult) -> str:
    """Only plain evidence makes a target broken. Many a server just turns robots away."""
    if reply.ok:
        return "ok"
    gone = reply.error in _GONE_ERRORS if reply.error else reply.status in {404, 410}
    return "broken" if gone else "unverified"


async def check_targets(network: Network, checks: CheckList, home: Target | None) -> None:
    """`home` is the target of a one-site run, whose own resources may need its credentials."""
    parties = iter(checks.parties())
    async with asyncio.TaskGroup() as workers:
        for _ in range(network.http.connections):
            workers.create_task(_check_parties(network, checks, home, parties))


async def _check_parties(
    network: Network, checks: CheckList, home: Target | None, parties: Iterator[str]
) -> None:
    for party in parties:
        client = None
        failures: dict[str, int] = {}
        for url, internal in checks.targets(party):
            if client is None:
                target = Target(url, named_by="list" if internal else "page")
                client = Client(network, home if home and internal else target)
            if failures.get(host := host_of(url), 0) >= _PATIENCE:
                checks.record(url, "unverified", None, "given_up", None)
                continue
            reply = await _check(client, url, internal)
            wearying = reply.error == "timeout" or reply.status == 429
            failures[host] = failures.get(host, 0) + 1 if wearying else 0
            checks.record(url, verdict(reply), reply.status, reply.error, reply.url)


async def _check(client: Client, url: str, internal: bool) -> FetchResult:
    """A GET that stops at the headers: one request, where HEAD is often answered wrongly."""
    if internal and (reason := await client.refusal(url)):
        return FetchResult(url, error=reason)
    return await client.follow(FetchRequest(url, headers={"Accept": "*/*"}, wants="status"), Jar())
