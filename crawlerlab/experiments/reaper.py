"""Ends a group of processes when their owner is done with them, or dies.

`ProcessGroup` runs this file as the leader of a new process group, with a pipe as standard
input. The kernel closes that pipe however the owner ends, `kill -9` included. Each line that
came through it is one last command to run, as JSON. The argument is a folder to remove.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

GRACE_SECONDS = 2.0
LAST_COMMAND_SECONDS = 120


def end_group(group: int) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    with suppress(ProcessLookupError, PermissionError):  # both mean that nobody is left
        os.killpg(group, signal.SIGTERM)
        while time.monotonic() < deadline:
            time.sleep(0.01)
            os.killpg(group, 0)
        os.killpg(group, signal.SIGKILL)


def main(scratch: str) -> None:
    last_commands = [json.loads(line) for line in sys.stdin]
    group = os.getpid()
    if os.fork():  # a leader cannot leave its group, but its child can
        os._exit(0)
    os.setsid()
    end_group(group)
    for options in last_commands:
        try:
            subprocess.run(**options, stdout=sys.stderr, timeout=LAST_COMMAND_SECONDS)
        except (OSError, subprocess.TimeoutExpired) as error:
            print(f"The stop step failed: {error}", file=sys.stderr)
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
