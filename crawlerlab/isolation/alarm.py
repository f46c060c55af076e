"""Ends a user's own code that blocks this process, where no worker's limits apply."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _Alarm(BaseException):
    """Is no `Exception`, so that the code's own retries do not swallow it."""


def _ring(*_: object) -> None:
    raise _Alarm


@contextmanager
def wall_limit(seconds: float, error: Exception) -> Iterator[None]:
    """Interrupt the block with `error` after so many seconds, also in a sleep or a read.

    That takes a signal, so there is no limit on Windows, outside the main thread, or in a program
    that has its own use for `SIGALRM`.
    """
    if (
        sys.platform == "win32"
        or threading.current_thread() is not threading.main_thread()
        or signal.getsignal(signal.SIGALRM) != signal.SIG_DFL
    ):
        yield
        return
    signal.signal(signal.SIGALRM, _ring)
    signal.setitimer(signal.ITIMER_REAL, min(seconds, 2**30))
    try:
        yield
    except _Alarm:
        raise error from None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
