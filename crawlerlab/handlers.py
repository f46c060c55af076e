"""The download handler for http and https."""

import time
from functools import lru_cache
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response

from crawlerlab.fetch.messages import FetchResult, PendingFetch, SendOptions, header_bytes
from crawlerlab.fetch.network import Network
from crawlerlab.fetch.transport import Transport
from crawlerlab.spiders.base import STOPPED, TransferError
from crawlerlab.stats import count_download
from crawlerlab.web.masking import Secrets, secrets_in
from crawlerlab.web.urls import host_of, resolve


class GuardedDownloadHandler:
    """Connects only where `network` allows, and never holds more than the size limit."""

    lazy = True

    def __init__(self, crawler: Crawler, network: Network) -> None:
        self._stats = crawler.stats
        self._counts_downloads = not crawler.settings.getbool("DOWNLOADER_STATS")
        self._http, self._pacer = network.http, network.pacer
        self._transport = Transport(
            network.resolver,
            network.policy.network,
            verify_tls=network.http.verify_tls,
            connections=network.http.connections,
            pacer=network.pacer,
        )

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler, crawler.spider.network)  # type: ignore[union-attr]

    async def download_request(self, request: Request) -> Response:
        pending = request.meta["pending_fetch"]
        if rendered := pending.request.rendered:
            lines = header_lines(rendered)
            return HtmlResponse(request.url, rendered.status, lines, rendered.body, ["rendered"])
        if request.cookies and self._http.cookies:
            request.headers["Cookie"] = header_bytes(_with_own_cookies(request))
        options = send_options(request, self._http.timeout_seconds, self._http.max_body_bytes)
        started = time.monotonic()
        result = (
            await pending.request.carrier(pending, options) if pending.request.carrier else None
        )
        result = result or await self._transport.send(pending, options)
        request.meta["download_latency"] = time.monotonic() - started
        result = _masked(result, pending, options)
        self._pacer.release(pending)
        # A probe is no part of the crawl, so it is taken off again where Scrapy counts it.
        if step := self._counts_downloads - pending.request.is_probe:
            count_download(self._stats, request.method, result, step)
        if result.error or result.status is None:
            result.whole = False
            raise TransferError(result)
        return (HtmlResponse if pending.request.frontier else Response)(
            request.url,
            status=result.status,
            headers=header_lines(result),
            body=result.body,
            flags=None if result.whole else [STOPPED],
        )

    async def close(self) -> None:
        await self._transport.close()


def send_options(request: Request, timeout_seconds: float, max_bytes: int) -> SendOptions:
    """Read how to send a request, now that the downloader middlewares have had their say."""
    headers = {
        name.decode(): values[-1].decode(errors="surrogateescape")
        for name, values in request.headers.items()
    }
    proxy = request.meta.get("proxy")
    return SendOptions(
        proxy_authorization=headers.pop("Proxy-Authorization", None),
        headers=headers,
        timeout_seconds=request.meta.get("download_timeout", timeout_seconds),
        max_bytes=max_bytes,
        proxy=proxy and resolve(proxy if "://" in proxy else f"http://{proxy}"),
    )


def _masked(result: FetchResult, pending: PendingFetch, options: SendOptions) -> FetchResult:
    """Mask the secrets in an answer. A browser gets the real body, and masks what comes of it."""
    masked = _proxy_secrets(options.proxy_authorization).mask(pending.secrets.mask(result))
    if pending.request.carrier:
        masked.body = result.body
    return masked


@lru_cache(maxsize=64)
def _proxy_secrets(authorization: str | None) -> Secrets:
    """Return the proxy's password, to be masked but never restored, since no site may have it."""
    parts = secrets_in([("Proxy-Authorization", authorization or "")])
    return Secrets(("proxy", value) for _, value in parts)


def _with_own_cookies(request: Request) -> str:
    """Return the Cookie header with what a downloader middleware has put in `request.cookies`."""
    own: Any = request.cookies
    if not isinstance(own, dict):
        host = f".{host_of(request.url)}"
        own = {
            cookie["name"]: cookie["value"]
            for cookie in own
            if host.endswith(f".{(cookie.get('domain') or host).lstrip('.')}")
        }
    pairs = (request.headers.get("Cookie") or b"").decode(errors="surrogateescape").split("; ")
    kept = [pair for pair in pairs if pair and pair.partition("=")[0] not in own]
    return "; ".join([*kept, *(f"{name}={value}" for name, value in own.items())])


def header_lines(result: FetchResult) -> dict[bytes, list[bytes]]:
    return {
        name.encode("latin-1"): header_bytes(value).split(b"\n")
        for name, value in result.headers.items()
    }
