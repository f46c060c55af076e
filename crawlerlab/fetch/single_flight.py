"""Lets callers who want the same thing wait for one task."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class SingleFlight(Generic[T]):
    """Shares a running task among those who ask for the same key. It does not keep results."""

    def __init__(self, work: Callable[..., Coroutine[Any, Any, T]]) -> None:
        self._work = work
        self._tasks: dict[str, asyncio.Task[T]] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._tasks

    def start(self, key: str, *more: object) -> "asyncio.Task[T]":
        if key not in self._tasks:
            self._tasks[key] = asyncio.create_task(self._work(key, *more))
            self._tasks[key].add_done_callback(lambda _: self._tasks.pop(key))
        return self._tasks[key]

    async def get(self, key: str, *more: object) -> T:
        return await asyncio.shield(self.start(key, *more))

    def cancel(self) -> None:
        for task in self._tasks.values():
            task.cancel()
