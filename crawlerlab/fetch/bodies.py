"""Reads the bodies of answers, and bounds the memory that they all take together.

A download never waits for memory, since its server would give up on us: what does not fit goes
to a temporary file. A large body then waits there until earlier ones have been dealt with.
"""

import asyncio
import gc
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from typing import IO, Any

from crawlerlab.errors import WorkError
from crawlerlab.fetch.messages import FetchRequest, FetchResult, PendingFetch, SendOptions
from crawlerlab.web.codings import undo_codings

BLOCK_BYTES = 2**20
"""A body up to this size stays in memory and never waits."""
UNWANTED_BYTES = 128 * 1024
"""An unwanted body up to this size is read all the same, since that keeps the connection."""
_ARRIVING_BYTES = 32 * 2**20
_LOADED_BYTES = 100 * 2**20


class Spool:
    """Keeps the blocks of bodies that are arriving: the first in memory, the rest in one file."""

    def __init__(self, memory_bytes: int = _ARRIVING_BYTES) -> None:
        self._room_bytes = memory_bytes
        self._file: IO[bytes] | None = None
        self._free_offsets: list[int] = []
        self._end = 0

    def put(self, block: bytes) -> bytes | int:
        """Keep a block of `BLOCK_BYTES`, and return what `get` and `free` know it by."""
        if self._room_bytes >= BLOCK_BYTES:
            self._room_bytes -= BLOCK_BYTES
            return block
        if not self._free_offsets:
            self._free_offsets.append(self._end)
            self._end += BLOCK_BYTES
        with self._file_at(self._free_offsets[-1]) as file:
            file.write(block)
            file.flush()
        return self._free_offsets.pop()

    def get(self, key: bytes | int) -> bytes:
        if isinstance(key, bytes):
            return key
        with self._file_at(key) as file:
            return file.read(BLOCK_BYTES)

    def free(self, key: bytes | int) -> None:
        if isinstance(key, bytes):
            self._room_bytes += BLOCK_BYTES
            return
        self._free_offsets.append(key)
        if self._file and len(self._free_offsets) * BLOCK_BYTES == self._end:
            with suppress(OSError):  # it would only repeat the failure of a write
                self._file.close()
            self._file, self._free_offsets, self._end = None, [], 0

    @contextmanager
    def _file_at(self, offset: int) -> Iterator[IO[bytes]]:
        try:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115 (`free` closes it)
            self._file.seek(offset)
            yield self._file
        except OSError as error:
            raise WorkError(
                f"Cannot keep a large answer in a temporary file: {error.strerror}. Make room, or "
                "name another folder in TMPDIR, and run the same command again to resume."
            ) from None


class ArrivingBody:
    """Collects one body as it comes over the wire. `close` gives its space back."""

    def __init__(self, spool: Spool) -> None:
        self.size_bytes = 0
        self._spool = spool
        self._blocks: list[bytes | int] = []
        self._tail = BytesIO()  # it gives its bytes away without a copy

    def add(self, chunk: bytes) -> None:
        self.size_bytes += len(chunk)
        left = memoryview(chunk)
        while len(left) > (room := BLOCK_BYTES - self._tail.tell()):
            self._tail.write(left[:room])
            self._blocks.append(self._spool.put(self._tail.getvalue()))
            self._tail, left = BytesIO(), left[room:]
        self._tail.write(left)

    def read(self) -> bytes:
        return b"".join([*map(self._spool.get, self._blocks), self._tail.getvalue()])

    def close(self) -> None:
        while self._blocks:
            self._spool.free(self._blocks.pop())
        self._tail = BytesIO()


class BodyBudget:
    """Lets large bodies into memory a few at a time. Each is charged until its `owner` is done."""

    def __init__(self, limit_bytes: float = _LOADED_BYTES) -> None:
        self._limit_bytes = limit_bytes
        self._charges: dict[asyncio.Future[Any], int] = {}
        self._released_bytes = 0
        self._changed = asyncio.Event()
        self._unpacking = asyncio.Lock()

    async def load(
        self,
        arrived: ArrivingBody,
        coding: str,
        limit: int,
        *,
        whole: bool,
        owner: PendingFetch,
    ) -> tuple[bytes, bool]:
        """Return up to `limit` bytes of the decompressed body, and whether that is all of it."""
        if arrived.size_bytes <= BLOCK_BYTES:
            body, is_all = undo_codings(
                arrived.read(), coding, min(limit, BLOCK_BYTES), whole=whole
            )
            if len(body) < BLOCK_BYTES or limit <= BLOCK_BYTES:
                return body, is_all
            del body

        async def unpack() -> tuple[bytes, bool]:
            async with self._unpacking:
                packed = b"" if owner.result.done() else arrived.read()
                return await asyncio.to_thread(undo_codings, packed, coding, limit, whole=whole)

        # Only decompressing tells the size, and the result may not be kept while it waits.
        await self._charge(owner, len((await unpack())[0]) if coding else arrived.size_bytes)
        return await unpack()

    async def _charge(self, owner: PendingFetch, size_bytes: int) -> None:
        self._release(owner.result)  # a middleware may have sent the request again
        owner.result.add_done_callback(self._release)
        while not owner.result.done():
            # Each leaves as much again free, so that larger bodies never hold up a smaller one.
            if (
                not self._charges
                or sum(self._charges.values()) + 2 * size_bytes <= self._limit_bytes
            ):
                self._charges[owner.result] = size_bytes
                self._collect_released()
                return
            with owner.waiting():
                await self._changed.wait()

    def _collect_released(self) -> None:
        """Free the bodies that a cycle still holds, as the traceback of any failure may.

        The collector goes by the number of objects, to which a body adds only one.
        """
        if self._released_bytes >= self._limit_bytes:
            self._released_bytes = 0
            gc.collect()

    def _release(self, result: asyncio.Future[Any]) -> None:
        self._released_bytes += self._charges.pop(result, 0)
        self._changed.set()
        self._changed.clear()


class BodyReader:
    """Reads bodies in two steps: `receive` at the server's pace, and `load` when there is room."""

    def __init__(self, spool: Spool, budget: BodyBudget) -> None:
        self._spool = spool
        self._budget = budget

    async def receive(
        self,
        request: FetchRequest,
        options: SendOptions,
        result: FetchResult,
        stream: AsyncIterator[bytes],
        on_large: Callable[[], None],
    ) -> ArrivingBody | None:
        """Download as much of the body as the request wants and the limit allows."""
        wanted, cut_at = _wanted_part(request, result)
        limit = cut_at or options.max_bytes
        length = result.headers.get("content-length", "")
        too_long = request.method != "HEAD" and length.isdecimal() and float(length) > limit
        if too_long and not (wanted and cut_at):
            _note_cut(result, cut_at, limit)
            return None
        body = ArrivingBody(self._spool)
        try:
            async for chunk in stream:
                room_bytes = limit - body.size_bytes
                body.add(chunk[:room_bytes])
                if body.size_bytes > BLOCK_BYTES:
                    on_large()
                if len(chunk) > room_bytes:
                    _note_cut(result, cut_at, limit)
                    break
        except BaseException:
            body.close()
            raise
        return body

    async def load(
        self, body: ArrivingBody, pending: PendingFetch, options: SendOptions, result: FetchResult
    ) -> None:
        """Give the result its body, decompressed, as soon as there is memory for it."""
        if result.error:
            return
        _, cut_at = _wanted_part(pending.request, result)
        limit, coding = cut_at or options.max_bytes, result.headers.get("content-encoding", "")
        result.body, whole = await self._budget.load(
            body, coding, limit, whole=result.whole, owner=pending
        )
        if not whole:
            _note_cut(result, cut_at, limit)


def _wanted_part(request: FetchRequest, result: FetchResult) -> tuple[bool, int | None]:
    """Tell whether the body is wanted, and the size at which it is cut and not refused."""
    wanted = request.wants_body(result.headers)
    return wanted, request.cut_at_bytes if wanted else UNWANTED_BYTES


def _note_cut(result: FetchResult, cut_at: int | None, limit: int) -> None:
    result.whole = False
    if not cut_at:
        result.body, result.error = b"", "too_large"
        result.detail = f"The body is larger than {limit:,} bytes"
