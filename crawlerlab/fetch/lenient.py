"""A forgiving HTTP/1.1 reader, for the answers that browsers show but aiohttp's parser rejects.

Such are a repeated or wrong Content-Length, and a header line with no colon.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping

from crawlerlab.fetch.messages import read_headers
from crawlerlab.web.urls import origin_of, target_of

_STATUS = re.compile(rb"\s*HTTP/\S*\s+(\d{3})", re.IGNORECASE)
_MAX_HEADERS = 1000
_CHUNK_BYTES = 64 * 1024


def request_head(url: str, headers: Mapping[str, str]) -> bytes:
    fields = {"Host": origin_of(url).partition("://")[2], **headers, "Connection": "close"}
    lines = [f"GET {target_of(url)} HTTP/1.1", *(f"{n}: {value}" for n, value in fields.items())]
    return "\r\n".join([*lines, "", ""]).encode()


async def read_head(reader: asyncio.StreamReader) -> tuple[int, dict[str, str]]:
    """Read the status and the headers. Raises ValueError if the response is not HTTP at all."""
    if (status := _STATUS.match(await reader.readline())) is None:
        raise ValueError("no status line")
    headers: list[tuple[bytes, bytes]] = []
    for _ in range(_MAX_HEADERS):
        if not (line := (await reader.readline()).strip()):
            return int(status[1]), read_headers(headers)
        name, colon, value = line.partition(b":")
        if colon:
            headers.append((name.strip(), value.strip()))
    raise ValueError("too many headers")


async def read_body(
    reader: asyncio.StreamReader, headers: Mapping[str, str]
) -> AsyncIterator[bytes]:
    """Yield the body in chunks. Raises ValueError or EOFError if it ends early."""
    if "chunked" in headers.get("transfer-encoding", "").lower():
        while size := int((await reader.readline()).partition(b";")[0], 16):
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
