"""Makes scratch folders beside an output file, and leaves none behind."""

import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType

from filelock import FileLock

_PREFIX = ".crawlerlab-"
_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield an empty folder inside `parent`, which is removed afterwards.

    Nothing can tidy up after `kill -9`, so this also removes those whose owner has died.
    """
    _remove_abandoned(parent)
    with (
        _exiting_on_signals(),
        tempfile.TemporaryDirectory(dir=parent, prefix=_PREFIX) as outer,
        FileLock(Path(outer, "lock")),
    ):
        (folder := Path(outer, "draft")).mkdir()  # only now, since it says that the lock was taken
        yield folder


def _remove_abandoned(parent: Path) -> None:
    for folder in list(parent.glob(f"{_PREFIX}*")):
        with suppress(OSError):  # the lock is held, or the folder is another user's
            if not folder.is_symlink() and (folder / "draft").is_dir():
                with FileLock(folder / "lock", timeout=0):
                    shutil.rmtree(folder / "draft")
                shutil.rmtree(folder)


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """Turn the signals that would end the process on the spot into `SystemExit`."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [n for n in _ENDING_SIGNALS if is_main and signal.getsignal(n) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, _exit)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _exit(number: int, frame: FrameType | None) -> None:
    raise SystemExit(128 + number)
