"""Serves the demo site, its third parties and any number of sibling sites on one loopback port."""

import asyncio
import re
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from http import HTTPStatus
from urllib.parse import parse_qsl

from crawlerlab.demo import assets, consent, services
from crawlerlab.demo.model import HTML, PORT_MARK, Resource
from crawlerlab.demo.site import HOST, DemoSite

_MAX_BODY_BYTES = 1 << 20
_BACKLOG = 4096
_HOST_HEADER = re.compile(r"([a-z0-9.-]+)(:\d{1,5})?")
_SIBLING = re.compile(r"site-(\d{1,18})\.localhost")
_NUMBERED = re.compile(r"-\d{1,18}(?=\.localhost$)")
_MULTIPART_FIELD = re.compile(r'; name="([^"]*)"\r\n\r\n(.*?)\r\n--', re.DOTALL)


@dataclass(frozen=True)
class DemoServer:
    site: DemoSite
    port: int

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}/"


@dataclass(slots=True)
class HttpRequest:
    method: str
    target: str
    headers: dict[str, str]
    """The names are in lower case."""
    body: bytes
    keep_alive: bool

    def form(self) -> dict[str, str]:
        text = self.body.decode(errors="replace")
        multipart = self.headers.get("content-type", "").startswith("multipart/")
        return dict(_MULTIPART_FIELD.findall(text) if multipart else parse_qsl(text))


async def _read(reader: asyncio.StreamReader) -> HttpRequest:
    """Read one request, and raise ValueError if it is not one that this site could answer."""
    first, *lines = (await reader.readuntil(b"\r\n\r\n"))[:-4].decode("latin-1").split("\r\n")
    method, target, version = first.split(" ")
    fields = (line.partition(":") for line in lines)
    headers = {name.lower(): value.strip() for name, _, value in fields}
    length = int(headers.get("content-length", 0))
    if not 0 <= length <= _MAX_BODY_BYTES or "transfer-encoding" in headers:
        raise ValueError("unsupported body")
    keep_alive = version == "HTTP/1.1" and headers.get("connection", "").lower() != "close"
    return HttpRequest(method, target, headers, await reader.readexactly(length), keep_alive)


def _answer(site: DemoSite, request: HttpRequest, host: str, port: str) -> Resource:
    if request.method not in ("GET", "HEAD", "POST"):
        return Resource(status=501)
    if host in assets.THIRD_PARTY_HOSTS:
        url = f"http://{host}{request.target}"
        found = services.PARTNER_PAGE if url == assets.PARTNER else assets.script(url)
        return found or Resource(status=404)
    if host in consent.HOSTS:
        return consent.answer(host, request.target)
    if (original := _NUMBERED.sub("", host)) in consent.SITES:
        return consent.answer(original, request.target)
    if sibling := _SIBLING.fullmatch(host):
        site = replace(site, seed=int(sibling[1]))
    member = services.SESSION_COOKIE in request.headers.get("cookie", "").split("; ")
    form = request.form() if request.method == "POST" else None
    return site.answer(request.target, form=form, member=member, origin=f"http://{host}{port}")


def _respond(site: DemoSite, request: HttpRequest) -> bytes:
    named = _HOST_HEADER.fullmatch(request.headers.get("host", "").lower())
    host, port = named.groups("") if named else (HOST, "")
    resource = _answer(site, request, host, port)
    body = resource.body.replace(PORT_MARK, port).encode()
    head = [
        f"HTTP/1.1 {resource.status} {HTTPStatus(resource.status).phrase}",
        f"Content-Type: {resource.content_type}",
        f"Content-Length: {len(body)}",
    ]
    if resource.location:
        head.append(f"Location: {resource.location.replace('.localhost', '.localhost' + port)}")
    if resource.cookie:
        head.append(f"Set-Cookie: {resource.cookie}")
    if resource.status == 200 and resource.content_type != HTML:
        head.append("Cache-Control: max-age=3600")
    if not request.keep_alive:
        head.append("Connection: close")
    return "\r\n".join([*head, "", ""]).encode() + (b"" if request.method == "HEAD" else body)


@contextmanager
def serve(
    site: DemoSite | None = None,
    port: int = 0,
    *,
    latency_seconds: float = 0.0,
    on_request: Callable[[HttpRequest], object] | None = None,
) -> Iterator[DemoServer]:
    """Serve on 127.0.0.1 from a background thread. A busy port raises OSError."""
    site = site or DemoSite()
    with socket.create_server(("127.0.0.1", port), backlog=_BACKLOG) as bound:
        # asyncio recognises a TCP socket by its protocol number, which `create_server` leaves 0.
        listener = socket.socket(proto=socket.IPPROTO_TCP, fileno=bound.detach())
    loop, stop = asyncio.SelectorEventLoop(), asyncio.Event()

    async def serve_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # Cancellation is how the server stops, and Python 3.11 would log it for each connection.
        with closing(writer), suppress(OSError, EOFError, asyncio.CancelledError):
            while True:
                try:
                    request = await _read(reader)
                except (ValueError, asyncio.LimitOverrunError):
                    writer.write(b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n")
                    return
                if on_request:
                    on_request(request)
                if latency_seconds:
                    await asyncio.sleep(latency_seconds)
                writer.write(_respond(site, request))
                if not request.keep_alive:
                    return
                await writer.drain()

    def run() -> None:
        with listener, asyncio.Runner(loop_factory=lambda: loop) as runner:
            # asyncio sets TCP_NODELAY on each connection.
            starting = asyncio.start_server(serve_connection, sock=listener, backlog=_BACKLOG)
            with closing(runner.run(starting)):
                runner.run(stop.wait())

    server = DemoServer(site, listener.getsockname()[1])
    thread = threading.Thread(target=run, name="demo site", daemon=True)
    thread.start()
    try:
        yield server
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join()
