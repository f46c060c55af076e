"""One worker process as its parent sees it: started, watched, and ended past a limit."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, Self
from weakref import WeakSet

from crawlerlab.isolation import child
from crawlerlab.web.limits import MAX_PARSE_MEGABYTES, MAX_PARSE_SECONDS, LimitError

WarmUp = Callable[[], object]

_POLL_SECONDS = 0.1
_STALL_POLLS = 600
_STALL_CPU_SECONDS = 0.1
"""A worker that has used less than this in so many polls is blocked, and not just slow."""
_MAX_FORKED_BYTES = 200 * 2**20
_MAX_KEPT_BYTES = 100 * 2**20
"""A worker that keeps more than this after a job is replaced, which returns the memory."""

_starting = threading.Lock()


@dataclass(frozen=True, slots=True)
class WorkLimits:
    """What one job may use. Time is the processor's, so the machine's load does not count."""

    cpu_seconds: float = MAX_PARSE_SECONDS
    megabytes: int = MAX_PARSE_MEGABYTES

    def times(self, patience: float, room: int = 1) -> Self:
        if patience == room == 1:
            return self
        return type(self)(self.cpu_seconds * patience, self.megabytes * room)

    def out_of_time(self) -> LimitError:
        detail = f"reading it takes more than {self.cpu_seconds:g} s of processor time"
        return LimitError("too_complex", detail)

    def out_of_memory(self) -> LimitError:
        return LimitError("too_complex", f"reading it takes more than {self.megabytes} MiB")


class StalledError(Exception):
    """A worker has stood still for a minute, which is never blamed on a page."""


def can_fork() -> bool:
    """Tell whether this process suits a fork, which starts fifty times faster than a new one.

    A fork would inherit the locks of other threads, and keep a copy of all memory.
    """
    is_alone = sys.platform == "linux" and threading.active_count() == 1
    return is_alone and child.usage().resident_bytes < _MAX_FORKED_BYTES


class Worker:
    """Holds an executor of one process, since the death of a process breaks its whole executor."""

    def __init__(self) -> None:
        self._executor: Executor | None = None
        self._process: BaseProcess
        self._lifeline: Connection
        self._greeting: Future[child.Usage] | None = None
        self._usage = child.Usage(0, 0)
        self._kept_bytes = 0  # by the interpreter and its libraries
        self._warmed_up: WeakSet[WarmUp] = WeakSet()

    @property
    def is_started(self) -> bool:
        return self._executor is not None

    def start(self, *, fork: bool = False) -> Executor:
        with _starting, warnings.catch_warnings():
            # The only other threads are those that wait for our earlier workers.
            warnings.filterwarnings("ignore", ".*multi-threaded.*fork", DeprecationWarning)
            reader, self._lifeline = multiprocessing.Pipe(duplex=False)
            if fork:
                context = multiprocessing.get_context("fork")
                arguments = (reader, child.open_channels())
                executor = ProcessPoolExecutor(1, context, child.prepare, arguments)
            else:
                import loky  # unlike `multiprocessing`, it does not run the user's script again

                executor = loky.ProcessPoolExecutor(
                    1, initializer=child.prepare, initargs=(reader, {})
                )
            # A daemon may not have children, lest they outlive it. Ours cannot.
            this, before = multiprocessing.current_process(), multiprocessing.active_children()
            is_daemon, this.daemon = this.daemon, False
            try:
                self._greeting = executor.submit(child.usage)
            finally:
                this.daemon = is_daemon
            self._process = next(p for p in multiprocessing.active_children() if p not in before)
        self._executor, self._warmed_up = executor, WeakSet()
        return executor

    def prepare(self, warm_up: WarmUp | None) -> None:
        """Make the process ready for `run`, or raise `OSError`."""
        executor = self._executor or self.start()
        if self._greeting:
            try:
                self._usage, self._greeting = self._greeting.result(), None
            except BrokenExecutor as error:
                raise ChildProcessError("it ended at once") from error
            self._kept_bytes = self._usage.resident_bytes
            _close_far_ends(executor)
            _widen_pipes(executor)
        if warm_up and warm_up not in self._warmed_up:
            before, self._usage = self._usage, executor.submit(child.warm, warm_up).result()
            self._kept_bytes += self._usage.resident_bytes - before.resident_bytes
            self._warmed_up.add(warm_up)

    def run(
        self, works: Sequence[Callable[[], Any]], limits: WorkLimits, is_wanted: Callable[[], bool]
    ) -> list[child.Outcome]:
        """Return how the first of the works ended, and as many more as took little time.

        Raises `LimitError` past a limit, `BrokenExecutor` if the process dies, and `StalledError`
        if it blocks. After any exception the worker must be stopped.
        """
        if self._executor is None:  # the program is ending
            raise CancelledError
        before = progress = self._usage
        idle_polls = 0  # unlike a clock, they do not pass while this process is suspended too
        future = self._executor.submit(child.run, works, limits.megabytes * 2**20)
        while True:
            try:
                outcomes, self._usage = future.result(_POLL_SECONDS)
                break
            except MemoryError:
                raise limits.out_of_memory() from None
            except TimeoutError:
                if not is_wanted():
                    raise CancelledError from None
            now = self._check(before, limits) or progress
            if now.cpu_seconds - progress.cpu_seconds >= _STALL_CPU_SECONDS:
                progress, idle_polls = now, 0
            elif (idle_polls := idle_polls + 1) >= _STALL_POLLS:
                raise StalledError
        if self._usage.cpu_seconds - before.cpu_seconds > limits.cpu_seconds:
            raise limits.out_of_time()  # the verdict must not depend on when we looked
        if self._usage.resident_bytes - self._kept_bytes > _MAX_KEPT_BYTES:
            self.stop()
        elif progress is not before and (executor := self._executor):
            executor.submit(int)  # its queue keeps the last message, which may have been large
        return outcomes

    def _check(self, before: child.Usage, limits: WorkLimits) -> child.Usage | None:
        if now := child.usage_of(self._process.pid):
            if now.cpu_seconds - before.cpu_seconds > limits.cpu_seconds:
                raise limits.out_of_time()
            grown = now.resident_bytes - before.resident_bytes  # which only Linux can refuse
            if sys.platform != "linux" and grown > limits.megabytes * 2**20:
                raise limits.out_of_memory()
        return now

    def stop(self) -> None:
        executor, self._executor = self._executor, None
        if executor:
            self._process.terminate()
            if sys.platform != "win32" and self._process.pid:
                with suppress(OSError):  # a suspended process takes the signal only when it goes on
                    os.kill(self._process.pid, signal.SIGCONT)
            executor.shutdown()
            self._lifeline.close()


def _close_far_ends(executor: Any) -> None:
    """Close our copies of the worker's ends of its pipes, for which executors have no method.

    While they are open, the rest of a message that the worker's death cut is awaited for ever.
    """
    executor._result_queue._writer.close()
    executor._call_queue._reader.close()


def _widen_pipes(executor: Any) -> None:
    """Let a batch pass in one piece, and not with a switch of processes every 64 KiB."""
    if sys.platform == "linux":
        import fcntl

        for end in (executor._result_queue._reader, executor._call_queue._writer):
            with suppress(OSError):  # the user's share of pipe buffers is used up
                fcntl.fcntl(end, fcntl.F_SETPIPE_SZ, 2**20)
