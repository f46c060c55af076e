"""Runs child processes that never outlive their owner, with one log and one scratch folder."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from crawlerlab.errors import InputError, WorkError

Process = subprocess.Popen[bytes]

_REAPER = Path(__file__).with_name("reaper.py")
_POLL_SECONDS = 0.03


class Cancelled(Exception):
    """Whoever asked for this work no longer wants it."""


def check_system() -> None:
    """Refuse a system that has no process groups, with which children are ended for certain."""
    if not (hasattr(os, "killpg") and hasattr(os, "fork")):
        raise InputError("Experiments and the testbed need Linux or macOS. On Windows, use WSL.")


class ProcessGroup:
    """Everything started here is ended on leaving the `with` block, or when this process dies.

    Every wait gives up with `Cancelled` as soon as `cancelled()` is true.
    """

    def __init__(self, log: Path, cancelled: Callable[[], bool] = lambda: False) -> None:
        check_system()
        self.log = log
        self.scratch = Path(tempfile.mkdtemp(prefix="crawlerlab-")).resolve()
        self.cancelled = cancelled
        self._output = log.open("ab", buffering=0)
        self._children: list[Process] = []
        self._reaper = subprocess.Popen(
            [sys.executable, "-I", "-S", _REAPER, self.scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output,
            process_group=0,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        assert self._reaper.stdin
        assert self._reaper.stdout
        self._reaper.stdin.close()
        for process in (self._reaper, *self._children):
            process.wait()
        with self._output, self._reaper.stdout as finished:
            finished.read()

    def note(self, text: str) -> None:
        self._output.write(f"{text}\n".encode(errors="replace"))

    def start(
        self,
        command: Sequence[str],
        environment: Mapping[str, str] | None = None,
        folder: Path | None = None,
    ) -> Process:
        try:
            process = subprocess.Popen(
                command,
                env={**os.environ, **(environment or {})},
                cwd=folder or self.scratch,
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                process_group=self._reaper.pid,
            )
        except OSError as error:
            raise WorkError(f"Cannot run {command[0]}: {error.strerror}.") from error
        self._children.append(process)
        return process

    def run(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        folder: Path,
        check: Callable[[], None] = lambda: None,
    ) -> int:
        """Run a command to its end, and return its exit status. `check` may raise meanwhile."""
        process = self.start(command, environment, folder)

        def has_ended() -> bool:
            check()
            return process.poll() is not None

        self.wait_until(has_ended)
        return process.returncode

    def run_last(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        """Have a command run after the others are ended, for what a signal cannot reach."""
        assert self._reaper.stdin
        options = {"args": command, "env": {**os.environ, **environment}, "cwd": str(self.scratch)}
        self._reaper.stdin.write(json.dumps(options).encode() + b"\n")
        self._reaper.stdin.flush()

    def wait_until(self, condition: Callable[[], bool], seconds: float = float("inf")) -> bool:
        """Wait for a condition, and return whether it came true in time."""
        deadline = time.monotonic() + seconds
        while not self.cancelled():
            if condition():
                return True
            if time.monotonic() > deadline:
                return False
            time.sleep(_POLL_SECONDS)
        raise Cancelled

    def last_log_line(self) -> str:
        """Return the last line of the log, which is usually the cause of a failure."""
        with self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - 4096))
            lines = log.read().decode(errors="replace").strip().splitlines()
        return lines[-1].strip()[:400] if lines else "It printed nothing."
