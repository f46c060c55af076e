"""What runs inside a worker process."""

import gc
import os
import signal
import stat
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from crawlerlab.web.limits import LimitError

Outcome = tuple[Any, Exception | None]
"""What a job returned, or else what it raised."""

_BATCH_SECONDS = 0.1
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGE_BLOCK_BYTES = 4 * 2**20
_THREAD_COUNTS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


class Usage(NamedTuple):
    cpu_seconds: float
    resident_bytes: int


def prepare(lifeline: Connection, inherited: dict[int, int]) -> None:
    """Part from the parent's signals and connections, and arrange to die when it does."""
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    gc.freeze()
    gc.set_threshold(50_000, 10, 10)
    return_large_blocks()
    # Each thread of a numerical library would count against both limits.
    os.environ.update(dict.fromkeys(_THREAD_COUNTS, "1"))
    if loky := sys.modules.get("loky.process_executor"):
        vars(loky)["_MAX_MEMORY_LEAK_SIZE"] = sys.maxsize  # replacing a worker is our own business
    if inherited:
        nothing = os.open(os.devnull, os.O_RDWR)
        for descriptor, _ in inherited.items() & open_channels().items():
            if descriptor != lifeline.fileno():
                os.dup2(nothing, descriptor)  # if it were closed, its number would be used again
    if sys.platform == "linux":
        import fcntl

        # The pipe's end then raises SIGIO, which kills even while a library holds the interpreter.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    threading.Thread(target=_end_with_parent, args=[lifeline], daemon=True).start()


def return_large_blocks() -> None:
    """Have glibc give a large block back to the system as soon as it is freed.

    Once it has seen one, it would put those of up to 32 MiB on its heaps, and keep their space.
    """
    if sys.platform == "linux":
        with suppress(ImportError, AttributeError):  # another C library, or no way to call it
            import ctypes

            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK_BYTES)
            mallopt(_M_TRIM_THRESHOLD, 4 * _LARGE_BLOCK_BYTES)


def _end_with_parent(lifeline: Connection) -> None:
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(1)


def open_channels() -> dict[int, int]:
    """Map this process's sockets and pipes to their inodes. A fork would keep them all open."""
    found = {}
    for descriptor in map(int, os.listdir("/proc/self/fd")):  # noqa: PTH208
        with suppress(OSError):
            status = os.fstat(descriptor)
            if descriptor > 2 and not stat.S_ISREG(status.st_mode):
                found[descriptor] = status.st_ino
    return found


def warm(warm_up: Callable[[], object]) -> Usage:
    with suppress(Exception):  # real work will meet it again, and report it
        warm_up()
    return usage()


def run(works: Sequence[Callable[[], Any]], max_bytes: int) -> tuple[list[Outcome], Usage]:
    """Do the works in order, but leave the rest once they have taken a while."""
    outcomes: list[Outcome] = []
    deadline = time.process_time() + _BATCH_SECONDS
    with _memory_limit(max_bytes):
        for work in works:
            try:
                outcomes.append((work(), None))
            except Exception as error:
                if _is_lack_of_memory(error):
                    raise MemoryError from None
                error.add_note("In the worker:\n" + "".join(traceback.format_exception(error)))
                outcomes.append((None, error))
            except BaseException as panic:  # which is how a library written in Rust crashes
                outcomes.append((None, LimitError("too_complex", f"reading it crashed: {panic}")))
            if time.process_time() > deadline:
                break
    return outcomes, usage()


def _is_lack_of_memory(error: BaseException | None) -> bool:
    """Look behind the error too, since a reader may take any exception for a damaged file."""
    while error and not isinstance(error, MemoryError):
        error = error.__context__
    return error is not None


@contextmanager
def _memory_limit(more_bytes: int) -> Iterator[None]:
    if sys.platform != "linux":
        yield
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    wanted = _memory_bytes()[5] + more_bytes
    resource.setrlimit(resource.RLIMIT_DATA, (wanted if soft < 0 else min(wanted, soft), hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))


def _memory_bytes() -> list[int]:
    """Return Linux's sizes of this process. The second is what is resident, the sixth its data."""
    with open("/proc/self/statm", "rb", buffering=0) as file:  # noqa: PTH123
        return [int(pages) * os.sysconf("SC_PAGE_SIZE") for pages in file.read(200).split()]


def usage() -> Usage:
    """Return what this process has used. On Linux that needs no import, which shortens a start."""
    if sys.platform == "linux":
        return Usage(time.process_time(), _memory_bytes()[1])
    return usage_of(os.getpid()) or Usage(0, 0)


def usage_of(pid: int | None) -> Usage | None:
    """Return what a process has used, or None if it has ended."""
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(pid)
        return Usage(sum(process.cpu_times()[:2]), process.memory_info().rss)
    return None
