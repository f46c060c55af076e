import subprocess
import sys
from pathlib import Path

import pytest

from crawlerlab.errors import InputError
from crawlerlab.experiments.processes import Cancelled, ProcessGroup
from crawlerlab.experiments.runner import run_experiment
from crawlerlab.experiments.testbed.instance import free_port
from tests.experiments.helpers import eventually, listening, running

OWNER = """
import pathlib, sys, time
from crawlerlab.experiments.processes import ProcessGroup

folder, port = pathlib.Path(sys.argv[1]), sys.argv[2]
with ProcessGroup(folder / "log") as group:
    stubborn = 'trap "" TERM; "$0" -m http.server --bind 127.0.0.1 "$1" & wait'
    group.start(["sh", "-c", stubborn, sys.executable, port])
    group.run_last(["touch", str(folder / "stopped")], {})
    print(group.scratch, flush=True)
    time.sleep(120)
"""


def test_kill_9_of_the_owner_ends_even_a_grandchild_that_ignores_sigterm(tmp_path):
    port = free_port()
    with running(
        [sys.executable, "-c", OWNER, tmp_path, str(port)], stdout=subprocess.PIPE
    ) as owner:
        scratch = Path(owner.stdout.readline().decode().strip())
        eventually(lambda: listening(port))
        assert scratch.is_dir()
    eventually(lambda: not scratch.exists())
    eventually(lambda: not listening(port), seconds=10)
    assert (tmp_path / "stopped").exists()


def test_a_cancelled_wait_ends_the_process(tmp_path):
    with ProcessGroup(tmp_path / "log", cancelled=lambda: True) as group:
        process = group.start(["sleep", "120"])
        with pytest.raises(Cancelled):
            group.wait_until(lambda: False)
    assert process.returncode < 0


def test_a_system_without_process_groups_is_refused(monkeypatch, tmp_path):
    monkeypatch.delattr("os.killpg")
    with pytest.raises(InputError, match="On Windows, use WSL"):
        ProcessGroup(tmp_path / "log")
    with pytest.raises(InputError, match="On Windows, use WSL"):
        run_experiment(None, tmp_path / "results", None, None)
    assert list(tmp_path.iterdir()) == []
