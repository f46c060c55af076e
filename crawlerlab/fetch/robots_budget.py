"""Bounds the memory that the large robots.txt files of all open sites take together."""

import asyncio
import pickle
import threading
import weakref
from collections import deque
from functools import lru_cache
from typing import cast

from crawlerlab.fetch.bodies import BLOCK_BYTES, Spool
from crawlerlab.frontier.site_inputs import RobotsAnswer
from crawlerlab.web.robots import Robots

_SMALL_BYTES = 32 * 1024
"""A file up to this size is parsed at once, and always stays in memory."""
_MEMORY_BYTES = 32 * 2**20
_RECENT_FILES = 8

_Keys = tuple[bytes | int, ...]


class RobotsBudget:
    """Keeps large answers in memory while there is room, and the others in a temporary file.

    No site waits for room, since it needs its rules for as long as it is open.
    """

    def __init__(self, memory_bytes: int = _MEMORY_BYTES) -> None:
        self._room_bytes = memory_bytes
        self._spool = Spool(0)
        self._lock = threading.Lock()  # a frontier may work in a thread
        # A finalizer may interrupt any code, so it only leaves a note.
        self._dropped: deque[tuple[int, _Keys]] = deque()
        self._load = lru_cache(_RECENT_FILES)(self._read)

    async def keep(self, answer: RobotsAnswer) -> RobotsAnswer:
        """Return the answer to use from now on. It counts until nothing refers to it."""
        if len(answer.body) <= _SMALL_BYTES:
            return answer
        # The longest takes half a second to parse.
        packed = await asyncio.to_thread(lambda: pickle.dumps((answer.body, answer.rules)))
        with self._lock:
            self._free_dropped()
            if len(packed) <= self._room_bytes:
                self._room_bytes -= len(packed)
                weakref.finalize(answer, self._dropped.append, (len(packed), ()))
                return answer
            starts = range(0, len(packed), BLOCK_BYTES)
            keys = tuple(self._spool.put(packed[n : n + BLOCK_BYTES]) for n in starts)
        spooled = _SpooledAnswer(answer, self, keys)
        weakref.finalize(spooled, self._dropped.append, (0, keys))
        return spooled

    def _free_dropped(self) -> None:
        while self._dropped:
            size_bytes, keys = self._dropped.popleft()
            self._room_bytes += size_bytes
            for key in keys:
                self._spool.free(key)
                self._load.cache_clear()  # the key will stand for another file

    def _read(self, keys: _Keys) -> tuple[bytes, Robots]:
        with self._lock:
            packed = b"".join(map(self._spool.get, keys))
        return cast("tuple[bytes, Robots]", pickle.loads(packed))


class _SpooledAnswer(RobotsAnswer):
    """Reads its body and its rules from the budget's file when they are needed."""

    _budget: RobotsBudget
    _keys: _Keys

    def __init__(self, answer: RobotsAnswer, budget: RobotsBudget, keys: _Keys) -> None:
        small = {name: v for name, v in vars(answer).items() if name not in {"body", "rules"}}
        vars(self).update(small, _budget=budget, _keys=keys)

    @property
    def body(self) -> bytes:
        return self._budget._load(self._keys)[0]

    @property
    def rules(self) -> Robots:
        return self._budget._load(self._keys)[1]
