"""The download handler for http and https."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response

from crawlerlab.fetch.messages import FetchResult, SendOptions
from crawlerlab.fetch.network import Network
from crawlerlab.fetch.transport import Transport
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
            lines = _header_lines(rendered)
            return HtmlResponse(request.url, rendered.status, lines, rendered.body, ["rendered"])
        send = exchange.call.carrier or self._transport.send
        result = await send(exchange, self._route(request))
        self._pacer.release(exchange)
        if result.error or result.status is None:
            result.whole = False
            raise TransferError(result)
        return (HtmlResponse if exchange.call.frontier else Response)(
            request.url,
            status=result.status,
            headers=_header_lines(result),
            body=result.body,
            flags=None if result.whole else [STOPPED],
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


def _header_lines(result: FetchResult) -> dict[bytes, list[str]]:
    return {name.encode("latin-1"): value.split("\n") for name, value in result.headers.items()}
