"""A forgiving HTTP/1.1 client, for the exchanges that browsers manage and aiohttp does not.

Such are a repeated or wrong Content-Length, a header line with no colon, and a cookie that is
not UTF-8.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
from yarl import URL

from crawlerlab.fetch.connections import HeadersTooLarge
from crawlerlab.fetch.messages import FetchRequest, header_bytes, read_headers
from crawlerlab.web.codings import ACCEPTED
from crawlerlab.web.limits import MAX_HEADER_BYTES, MAX_HEADERS
from crawlerlab.web.urls import origin_of, target_of

_STATUS = re.compile(rb"\s*HTTP/\S*\s+([1-9]\d\d)", re.IGNORECASE)
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_CHUNK_BYTES = 64 * 1024


def is_needed_for(headers: Mapping[str, str]) -> bool:
    """Tell whether a request has a cookie whose bytes aiohttp cannot write."""
    return _NOT_UTF8.search(headers.get("Cookie", "")) is not None


@asynccontextmanager
async def exchange(
    session: aiohttp.ClientSession,
    url: URL,
    request: FetchRequest,
    headers: Mapping[str, str],
    route: Mapping[str, Any],
) -> AsyncIterator[asyncio.StreamReader]:
    """Send a request, and yield the answer's bytes.

    aiohttp makes the connection, so that the guard, the proxy and TLS are the usual ones.
    """
    assert session.connector
    plan = aiohttp.ClientRequest(request.method, url, loop=asyncio.get_running_loop(), **route)
    connection = await session.connector.connect(plan, [], session.timeout)
    try:
        if (transport := connection.transport) is None:
            raise aiohttp.ServerDisconnectedError
        reader = asyncio.StreamReader(MAX_HEADER_BYTES)
        transport.set_protocol(protocol := asyncio.StreamReaderProtocol(reader))
        protocol.connection_made(transport)
        to_proxy = "proxy" in route and url.scheme == "http"
        transport.write(_request_bytes(request, headers, to_proxy=to_proxy))
        yield reader
    finally:
        connection.close()


def _request_bytes(request: FetchRequest, headers: Mapping[str, str], *, to_proxy: bool) -> bytes:
    origin = origin_of(request.url)
    fields = {"Host": origin.partition("://")[2], "Accept-Encoding": ACCEPTED, **headers}
    fields["Connection"] = "close"
    if request.body is not None:
        fields["Content-Length"] = str(len(request.body))
    lines = [f"{request.method} {origin if to_proxy else ''}{target_of(request.url)} HTTP/1.1"]
    lines += [f"{name}: {value}" for name, value in fields.items()]
    if any("\r" in line or "\n" in line for line in lines):
        raise ValueError("A header of the request holds a line break")
    return header_bytes("\r\n".join([*lines, "", ""])) + (request.body or b"")


async def read_head(reader: asyncio.StreamReader) -> tuple[int, dict[str, str]]:
    """Read the final status and its headers. Raises ValueError if the answer is not HTTP."""
    status, room_bytes = None, MAX_HEADER_BYTES
    headers: list[tuple[bytes, bytes]] = []
    for _ in range(MAX_HEADERS):
        try:
            line = await reader.readline()
        except ValueError:  # the line is longer than the reader's limit
            break
        if (room_bytes := room_bytes - len(line)) < 0:
            break
        name, colon, value = line.partition(b":")
        if status is None:
            if (match := _STATUS.match(line)) is None:
                raise ValueError("The answer is not HTTP" if line else "The server sent nothing")
            status = int(match[1])
        elif not line.strip():
            if status >= 200 or status == 101:
                return status, read_headers(headers)
            status, headers = None, []  # it was an interim answer, such as 103 Early Hints
        elif headers and line.startswith((b" ", b"\t")):
            headers[-1] = headers[-1][0], headers[-1][1] + b" " + line.strip()
        elif colon:
            headers.append((name.strip(), value.strip()))
    raise HeadersTooLarge


async def read_body(
    reader: asyncio.StreamReader, method: str, status: int, headers: Mapping[str, str]
) -> AsyncIterator[bytes]:
    """Yield the body in chunks. Raises ValueError or EOFError if it ends early."""
    if method == "HEAD" or status in {101, 204, 304}:
        return
    if "chunked" in headers.get("transfer-encoding", "").lower():
        while size := int((await reader.readline()).partition(b";")[0], 16):
            if size < 0:
                raise ValueError("A chunk of the body has a negative size")
            async for chunk in _read_exactly(reader, size):
                yield chunk
            await reader.readline()
    elif (length := headers.get("content-length", "").partition(",")[0]).isdecimal():
        async for chunk in _read_exactly(reader, int(length)):
            yield chunk
    else:
        while chunk := await reader.read(_CHUNK_BYTES):
            yield chunk


async def _read_exactly(reader: asyncio.StreamReader, size: int) -> AsyncIterator[bytes]:
    for start in range(0, size, _CHUNK_BYTES):
        yield await reader.readexactly(min(_CHUNK_BYTES, size - start))
