"""Lets the processes of one crawl take turns with a domain, and with a pace.

The leading process keeps the `LeaseTable`, and every process has its `Leases`. A domain's lease is
held while a site is crawled. A pace's is handed on between requests, as soon as another process
asks for it, so no two processes can wait for each other.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Mapping
from time import monotonic
from typing import Literal, NamedTuple

from crawlerlab.fetch.pace import HostQueue, Pacer

Key = tuple[Literal["domain", "pace"], str]
Send = Callable[..., object]
"""Calls a method of the other side, which is given by its name and its arguments."""

_REST_AFTER_DEATH_SECONDS = 1.0


class Rest(NamedTuple):
    """What the next holder of a pace must know."""

    until: float = 0.0
    """By the monotonic clock, which the processes of a machine share."""
    least_delay_seconds: float = 0.0


class LeaseTable:
    """Grants each lease to one process at a time, in the order of asking."""

    def __init__(self) -> None:
        self._lines: dict[Key, deque[Send]] = {}  # the first in a line holds the lease
        self._rests: dict[Key, Rest] = {}

    def ask(self, process: Send, key: Key) -> None:
        line = self._lines.setdefault(key, deque())
        line.append(process)
        if len(line) == 1:
            process("grant", key, self._rests.pop(key, Rest()))
        elif len(line) == 2:
            line[0]("recall", key)

    def give_back(self, process: Send, key: Key, rest: Rest) -> None:
        line = self._lines[key]
        line.remove(process)
        if line:
            line[0]("grant", key, rest)
            if len(line) > 1:
                line[0]("recall", key)
        else:
            del self._lines[key]
            if rest.until > monotonic():
                self._rests[key] = rest

    def drop(self, process: Send) -> None:
        """Take back all that a process held or asked for, since it has ended."""
        for key, line in list(self._lines.items()):
            if line[0] == process:
                self.give_back(process, key, Rest(monotonic() + _REST_AFTER_DEATH_SECONDS))
            elif process in line:
                line.remove(process)


class Leases:
    """Holds one process's leases. Its pacer sends nothing at a shared pace without one."""

    def __init__(self, table: Send, pacer: Pacer, queues: Mapping[str, HostQueue]) -> None:
        self._table = table
        self._pacer = pacer
        self._queues = queues
        self._asked: set[Key] = set()
        self._domains: dict[str, asyncio.Future[None]] = {}
        self._paces: dict[str, int] = {}  # with the requests that may begin in spite of a recall
        self._recalled: set[str] = set()

    async def take_domain(self, party: str) -> None:
        """Wait until no other process crawls a party. One site of this process asks at a time."""
        granted = self._domains[party] = asyncio.get_running_loop().create_future()
        self._ask(("domain", party))
        try:
            await granted
        except asyncio.CancelledError:
            self.leave_domain(party)
            raise

    def leave_domain(self, party: str) -> None:
        del self._domains[party]
        if ("domain", party) not in self._asked:
            self._table("give_back", ("domain", party), Rest())

    def allows(self, name: str) -> bool:
        return name in self._paces and (name not in self._recalled or self._paces[name] > 0)

    def note_start(self, name: str) -> None:
        self._paces[name] -= 1

    def note_change(self, name: str, queue: HostQueue) -> None:
        if name in self._recalled:  # the client must first have seen any Retry-After
            asyncio.get_running_loop().call_soon(self._review, name)
        elif name not in self._paces and self._pacer.has_work(queue):
            self._ask(("pace", name))

    def grant(self, key: Key, rest: Rest) -> None:
        kind, name = key
        self._asked.remove(key)
        if kind == "domain" and name in self._domains:
            if not self._domains[name].done():
                self._domains[name].set_result(None)
        elif kind == "pace" and (queue := self._queues.get(name)):
            self._paces[name] = queue.pace.connections
            queue.pause(rest.until - monotonic())
            queue.least_delay_seconds = max(queue.least_delay_seconds, rest.least_delay_seconds)
            queue.linger()
            self._pacer.consider(queue)
        else:
            self._table("give_back", key, rest)

    def recall(self, key: Key) -> None:
        kind, name = key
        if kind == "pace" and name in self._paces:
            self._recalled.add(name)
            self._review(name)

    def tidy(self) -> None:
        """Give back the paces that nothing here uses any more."""
        for name in list(self._paces):
            self._review(name)

    def close(self) -> None:
        for name in list(self._paces):
            self._give_back_pace(name)

    def _ask(self, key: Key) -> None:
        if key not in self._asked:
            self._asked.add(key)
            self._table("ask", key)

    def _review(self, name: str) -> None:
        if name not in self._paces:
            return
        if (queue := self._queues.get(name)) is None:
            self._give_back_pace(name)
        elif name in self._recalled and not (queue.sending or self._pacer.may_send(queue)):
            self._give_back_pace(name)
            self.note_change(name, queue)

    def _give_back_pace(self, name: str) -> None:
        del self._paces[name]
        self._recalled.discard(name)
        rest = Rest()
        if queue := self._queues.get(name):
            rest = Rest(monotonic() + queue.seconds_to_wait(), queue.least_delay_seconds)
        self._table("give_back", ("pace", name), rest)
