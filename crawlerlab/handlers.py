"""The download handler for http and https."""

from collections.abc import Sequence
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response

from crawlerlab.fetch.messages import FetchResult, read_headers
from crawlerlab.fetch.network import Network
from crawlerlab.fetch.transport import SendOptions, Transport
from crawlerlab.spiders.base import STOPPED, TransferError
from crawlerlab.web.urls import resolve


class GuardedDownloadHandler:
    """Connects only where `network` allows, and never holds more than the size limit."""

    lazy = True

    def __init__(self, network: Network) -> None:
        self._http, self._pacer = network.http, network.pacer
        self._transport = Transport(
            network.resolver, network.policy.network, verify_tls=network.http.verify_tls
        )

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler.spider.network)  # type: ignore[union-attr]

    async def download_request(self, request: Request) -> Response:
        exchange = request.meta["exchange"]
        if rendered := exchange.call.rendered:
            lines = {name: value.split("\n") for name, value in rendered.headers.items()}
            return HtmlResponse(request.url, rendered.status, lines, rendered.body, ["rendered"])
        send = exchange.call.carrier or self._transport.send
        transfer = await send(exchange, self._route(request))
        self._pacer.release(exchange)
        if transfer.error or transfer.status is None:
            headers = read_headers(transfer.headers)
            raise TransferError(
                FetchResult(
                    request.url, transfer.status, headers, whole=False, error=transfer.error
                )
            )
        return (HtmlResponse if exchange.call.frontier else Response)(
            request.url,
            status=transfer.status,
            headers=_grouped(transfer.headers),
            body=transfer.body,
            flags=None if transfer.whole else [STOPPED],
        )

    def _route(self, request: Request) -> SendOptions:
        headers = {name.decode(): values[-1].decode() for name, values in request.headers.items()}
        proxy = request.meta.get("proxy")
        return SendOptions(
            proxy_authorization=headers.pop("Proxy-Authorization", None),
            headers=headers,
            timeout_seconds=request.meta.get("download_timeout", self._http.timeout_seconds),
            max_bytes=self._http.max_body_bytes,
            proxy=proxy and resolve(proxy if "://" in proxy else f"http://{proxy}"),
        )

    async def close(self) -> None:
        await self._transport.close()


def _grouped(headers: Sequence[tuple[bytes, bytes]]) -> dict[bytes, list[bytes]]:
    grouped: dict[bytes, list[bytes]] = {}
    for name, value in headers:
        grouped.setdefault(name.lower(), []).append(value)
    return grouped
