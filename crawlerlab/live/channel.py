"""Carries messages between the process that leads a crawl and one of its workers."""

import asyncio
import pickle
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import IO, Any

Message = tuple[Any, ...]
"""A name, and then arguments."""


class Channel:
    """Joins two pipes. A thread reads, so that a busy receiver never blocks the sender."""

    def __init__(self, reader: IO[bytes], writer: IO[bytes]) -> None:
        self._reader, self._writer = reader, writer
        self._sending = threading.Lock()  # any thread may log

    def send(self, *message: object) -> None:
        """Send a message, unless the other side has ended. Reading finds that out."""
        with self._sending, suppress(OSError, ValueError):
            self._writer.write(pickle.dumps(message))
            self._writer.flush()

    def receive(self) -> Message | None:
        """Wait for a message. Return None once the other side has ended."""
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            return tuple(pickle.load(self._reader))
        return None

    async def messages(self, on_end: Callable[[], object] = bool) -> AsyncIterator[Message]:
        """Yield messages until the other side ends. `on_end` does not wait for the event loop."""
        loop, arrived = asyncio.get_running_loop(), asyncio.Queue[Message | None]()

        def read() -> None:
            with self._reader:
                while message := self.receive():
                    pass_on(message)
            on_end()
            pass_on(None)

        def pass_on(message: Message | None) -> None:
            with suppress(RuntimeError):  # the loop is closed
                loop.call_soon_threadsafe(arrived.put_nowait, message)

        threading.Thread(target=read, name="channel", daemon=True).start()
        while message := await arrived.get():
            yield message

    def close(self) -> None:
        with self._sending, suppress(OSError):
            self._writer.close()
