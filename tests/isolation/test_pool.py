"""The pool, on work whose cost is known. It is made of the standard library's own functions."""

import asyncio
import gc
import os
import re
import signal
import time
import weakref
from contextlib import suppress
from functools import partial

import pytest

from crawlerlab.errors import WorkError
from crawlerlab.isolation import isolated, isolated_blocking, pool, worker
from crawlerlab.isolation.worker import WorkLimits
from crawlerlab.web.limits import LimitError

ENDLESS = partial(re.fullmatch, "(a*)*b", "a" * 100)


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(pool, "limits", WorkLimits(cpu_seconds=0.2, megabytes=50))


@pytest.mark.parametrize(
    ("work", "detail"),
    [
        (ENDLESS, "more than 0.2 s of processor time"),
        (partial(bytearray, 60 * 2**20), "more than 50 MiB"),
        (partial(os._exit, 1), "crashed"),
    ],
)
def test_only_the_cause_is_blamed_for_the_failure_of_a_batch(work, detail):
    async def batch():
        works = (partial(abs, -1), work, partial(abs, -3))
        jobs = (isolated(each, detail, 0) for each in works)
        return await asyncio.gather(*jobs, return_exceptions=True)

    before, error, after = asyncio.run(batch())
    assert (before, after) == (1, 3)
    assert isinstance(error, LimitError)
    assert error.reason == "too_complex"
    assert detail in error.detail


def test_time_off_the_processor_does_not_count():
    assert isolated_blocking(partial(time.sleep, 0.5), "site", 0) is None


def test_a_worker_that_is_killed_from_outside_costs_no_page():
    killed = isolated_blocking(os.getpid, "site", 0)
    os.kill(killed, signal.SIGKILL)
    assert isolated_blocking(os.getpid, "site", 0) != killed


def test_an_exception_comes_back_with_its_traceback():
    with pytest.raises(ValueError, match="In the worker"):
        isolated_blocking(partial(int, "x"), "site", 0)


def test_a_worker_that_dies_within_its_answer_hangs_nothing():
    """The alarm kills it while it writes 40 MB into the pipe, or just before or after."""
    code = "(__import__('signal').setitimer(0, 0.03), bytes(40 * 2**20))[1]"
    with suppress(LimitError):
        assert len(isolated_blocking(partial(eval, code), "site", 0)) == 40 * 2**20
    assert isolated_blocking(partial(abs, -1), "site", 0) == 1


@pytest.mark.parametrize("blocking", [False, True])
@pytest.mark.parametrize(
    "work", [(abs, -1), (int, "x"), (bytearray, 60 * 2**20)], ids=["result", "error", "limit"]
)
def test_the_input_of_a_job_is_freed_without_the_collector(work, blocking):
    async def do():
        job = partial(*work)
        with suppress(LimitError, ValueError):
            isolated_blocking(job, "site", 0) if blocking else await isolated(job, "site", 0)
        return weakref.ref(job)

    gc.disable()
    try:
        held = asyncio.run(do())
        isolated_blocking(int, "site", 0)  # it begins when the pool is done with the other
        assert held() is None
    finally:
        gc.enable()


def test_a_worker_that_blocks_is_replaced_and_no_site_is_blamed(monkeypatch):
    os.kill(stopped := isolated_blocking(os.getpid, "blocked", 0), signal.SIGSTOP)
    monkeypatch.setattr(worker, "_STALL_POLLS", 8)
    assert isolated_blocking(os.getpid, "blocked", 0) != stopped
    with pytest.raises(WorkError, match="stood still"):
        isolated_blocking(partial(time.sleep, 1000), "blocked", 0)
