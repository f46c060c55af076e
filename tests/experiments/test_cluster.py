import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from crawlerlab.demo import serve
from crawlerlab.experiments.cluster import _PackedJob
from crawlerlab.experiments.testbed.description import read_app
from crawlerlab.experiments.testbed.instance import free_port
from tests.experiments.helpers import (
    command,
    eventually,
    experiment,
    figures,
    listening,
    plan,
    rows,
    running,
    write,
)
from tests.support.commands import query

PAGES = "SELECT site, seq, url, status FROM pages ORDER BY site, seq"


def dask(role, *arguments):
    module = f"distributed.cli.dask_{role}"
    return [sys.executable, "-m", module, *arguments, "--host", "127.0.0.1", "--no-dashboard"]


def test_an_experiment_survives_a_killed_worker_and_equals_one_on_this_machine(tmp_path):
    distributed = pytest.importorskip("distributed")
    port = free_port()
    address, unused = f"tcp://127.0.0.1:{port}", ["--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        server = stack.enter_context(serve(latency_seconds=0.01))
        sites = [f"http://site-{number}.localhost:{server.port}/" for number in range(1, 7)]
        write(tmp_path, "\n".join(sites), "list.txt")
        text = """
            [policy]\nmax_pages = 12\nnetwork = "local"\nstrategy = "rndbfs"
            [[target]]\napp = "demo"
            [[target]]\nsites = "list.txt"
        """
        experiment(write(tmp_path, text), tmp_path / "local", "--workers", "2")

        scheduler = stack.enter_context(running(dask("scheduler", "--port", str(port), *unused)))
        workers = {}
        for name in ("doomed", "survivor"):
            (scratch := tmp_path / name).mkdir()
            arguments = dask("worker", address, "--no-nanny", "--nthreads", "1", *unused)
            environment = {**os.environ, "TMPDIR": str(scratch)}
            workers[name] = stack.enter_context(running(arguments, env=environment))
        eventually(lambda: listening(port))
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)

        file = write(tmp_path, text + "shards = 3")
        runner = stack.enter_context(running(command(file, tmp_path / "out", "--cluster", address)))
        eventually(lambda: list(tmp_path.glob("doomed/crawlerlab-*/run.sqlite")))
        workers["doomed"].kill()
        assert runner.wait(timeout=240) == 0
        assert not list(tmp_path.glob("*/crawlerlab-*"))

        slow = f'[settings]\nDOWNLOAD_DELAY = 5\n[[target]]\nurl = "{sites[0]}"\nnetwork = "local"'
        arguments = command(write(tmp_path, slow), tmp_path / "lost", "--cluster", address)
        orphan = stack.enter_context(running(arguments, stderr=subprocess.PIPE, text=True))
        eventually(lambda: list(tmp_path.glob("survivor/crawlerlab-*/run.sqlite")))
        scheduler.kill()
        said = orphan.communicate(timeout=120)[1]
        assert (orphan.returncode, "Traceback" in said) == (1, False)
        assert "The cluster is gone" in said
        eventually(lambda: not list(tmp_path.glob("survivor/crawlerlab-*")))

    assert figures(tmp_path / "out") == figures(tmp_path / "local")
    merged, whole = (tmp_path / name / rows(tmp_path / name)[1]["run"] for name in ("out", "local"))
    assert query(merged, PAGES) == query(whole, PAGES)
    assert len(query(merged, PAGES)) == 6 * 12


def test_a_job_takes_its_files_along(tmp_path):
    (home := tmp_path / "home").mkdir()
    write(home, "/a", "starts.txt")
    (home / "seeds").mkdir()
    write(home, "seed", "seeds/first.sql")
    write(home, 'start = ["true"]\nfiles = ["seeds"]', "own.toml")
    (cell,) = plan(home, '[[target]]\napp = "own.toml"\nstarts = "starts.txt"').cells
    parcel = _PackedJob.pack(cell.job)
    home.rename(tmp_path / "out of reach")

    job = parcel.unpack(tmp_path / "worker")
    assert [file.read_text() for file in read_app(job.app_file).files] == ["seed"]
    assert read_app(job.app_file).fingerprint(own_only=True) == job.app_digest
    assert (job.app_file.parent / "starts.txt").samefile(job.options["starts"])


def test_filter_lists_are_found_beside_the_experiment_and_travel(tmp_path):
    for name in ("a.txt", "b.txt"):
        write(tmp_path, f"||{name}^", name)
    text = '[[target]]\nurl = "a.localhost"\nrender = true\nfilter_lists = ["a.txt", "b.txt"]'
    (cell,) = plan(tmp_path, text).cells
    job = _PackedJob.pack(cell.job).unpack(tmp_path / "worker")
    files = [Path(name) for name in job.options["filter_lists"].split(",")]
    assert [file.read_text() for file in files] == ["||a.txt^", "||b.txt^"]
    assert all(file.is_relative_to(tmp_path / "worker") for file in files)
    write(tmp_path, "||edited^", "a.txt")
    assert plan(tmp_path, text).cells[0].name != cell.name
