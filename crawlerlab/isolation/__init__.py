"""Runs work on a stranger's bytes in worker processes, where it can be ended.

Work is a `functools.partial` of a module's function. Its arguments, its result and its exceptions
must pickle, and what it changes in its arguments is lost. Past a limit it raises `LimitError`.
"""

import asyncio
import os
from collections.abc import Callable
from typing import TypeVar

from crawlerlab.isolation.scheduling import QueuedWork, WorkerPool
from crawlerlab.isolation.worker import WarmUp

T = TypeVar("T")

pool = WorkerPool()
"""The one pool of this process, so that its memory is bounded whatever else runs."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=pool.forget)


async def isolated(
    work: Callable[[], T],
    site: str,
    size_bytes: int,
    patience: float = 1,
    warm_up: WarmUp | None = None,
    room: int = 1,
) -> T:
    """Do work in a worker, on `size_bytes` of input from `site`. Cancelling it ends the worker.

    `patience` multiplies the limit on time, for work that is slow by nature, and `room` that on
    memory. A worker calls `warm_up` once beforehand, without limits, so that no page is charged
    for loading a library.
    """
    job = QueuedWork(work, site, size_bytes, pool.limits.times(patience, room), warm_up)
    result = asyncio.wrap_future(job.result)
    pool.add(job)
    asyncio.get_running_loop().call_soon(pool.wake)  # pages that arrive together travel together
    try:
        return await result
    finally:
        del job, result  # they hold the error, whose traceback holds them and the caller's input


def isolated_blocking(
    work: Callable[[], T],
    site: str,
    size_bytes: int,
    patience: float = 1,
    warm_up: WarmUp | None = None,
    room: int = 1,
) -> T:
    """Do the same as `isolated`, for a caller that has no event loop."""
    job = QueuedWork(work, site, size_bytes, pool.limits.times(patience, room), warm_up)
    try:
        pool.add(job)
        pool.wake()
        return job.result.result()
    finally:
        job.result.cancel()  # on Ctrl-C
        del job
