"""Checks the targets that a crawl records but does not visit."""

import asyncio
from collections.abc import Iterator

from crawlerlab.fetch.client import Client
from crawlerlab.fetch.messages import FetchRequest, FetchResult
from crawlerlab.fetch.network import Network
from crawlerlab.fetch.target import Target
from crawlerlab.store.checks import CheckList, PendingCheck
from crawlerlab.web.cookies import Jar
from crawlerlab.web.targets import is_scripted
from crawlerlab.web.urls import host_of, origin_of

_GONE_ERRORS = {"dns", "refused", "redirect_loop", "bad_redirect"}
_MAX_STALLS = 3
"""After this many timeouts or 429s in a row, a host's other targets are left unverified."""


def verdict(result: FetchResult, check: PendingCheck) -> str:
    """Call a target broken only on plain evidence, since many a server just turns robots away."""
    if result.ok or (check.by_post and result.status == 405):
        return "ok"
    # Many frameworks answer 404 to a GET of what only takes a POST.
    if result.status == 404 and (check.by_post or is_scripted(check.url)):
        return "unverified"
    gone = result.error in _GONE_ERRORS if result.error else result.status in {404, 410}
    return "broken" if gone else "unverified"


async def check_targets(network: Network, checks: CheckList, home: Target | None) -> None:
    """Check every target. `home` is a one-site run's, whose resources may need its credentials."""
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
        for check in checks.targets(party):
            url, internal = check.url, check.internal
            if client is None:
                target = Target(url, named_by="list" if internal else "page")
                client = Client(network, home if home and internal else target)
            if failures.get(host := host_of(url), 0) >= _MAX_STALLS:
                checks.record(url, "unverified", None, "given_up", None)
                continue
            result = await _check(client, check)
            is_stalling = result.error == "timeout" or result.status == 429
            failures[host] = failures.get(host, 0) + 1 if is_stalling else 0
            # That a host was up a moment ago is a reason to doubt that its pages are gone.
            found = "unverified" if origin_of(result.url) in client.lost else verdict(result, check)
            checks.record(url, found, result.status, result.error, result.url, result.detail)


async def _check(client: Client, check: PendingCheck) -> FetchResult:
    """Send a GET that stops at the headers, since HEAD is often answered wrongly."""
    if check.internal and (reason := await client.refusal(check.url)):
        return FetchResult(check.url, error=reason)
    request = FetchRequest(check.url, headers={"Accept": check.accept}, wants="status")
    return await client.follow(request, Jar())
