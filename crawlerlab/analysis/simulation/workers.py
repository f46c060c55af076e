"""Runs the trials of a study on several cores."""

import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from multiprocessing import parent_process
from typing import Any, TypeVar

from tqdm import tqdm

from crawlerlab.errors import WorkError

Task = TypeVar("Task")
Row = TypeVar("Row")

_work: Callable[[Any], Any]


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_trials(
    label: str, work: Callable[[Task], list[Row]], tasks: Sequence[Task], workers: int
) -> list[Row]:
    """Return the rows of all tasks, in the order of the tasks whatever the number of workers."""
    if min(workers, len(tasks)) <= 1:
        return [row for task in _progress(tasks, label, len(tasks)) for row in work(task)]
    pool = ProcessPoolExecutor(min(workers, len(tasks)), initializer=_start, initargs=(work,))
    try:
        results = _progress(pool.map(_run, tasks), label, len(tasks))
        return [row for rows in results for row in rows]
    except BrokenExecutor:
        raise WorkError("A worker died, perhaps for lack of memory. Try --workers 1.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _progress(items: Any, label: str, total: int) -> Any:
    """Show a progress bar. In a log file, a line every ten seconds is enough."""
    return tqdm(items, label, total, unit=" trials", mininterval=0.2 if os.isatty(2) else 10)


def _start(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)


def _run(task: Any) -> Any:
    return _work(task)
