import signal
import subprocess
from itertools import groupby

import pytest

from crawlerlab.demo import serve
from crawlerlab.errors import InputError
from crawlerlab.experiments.jobs import do_job
from crawlerlab.experiments.processes import ProcessGroup
from crawlerlab.experiments.testbed.instance import free_port
from crawlerlab.policy import make_policy
from crawlerlab.store.format import new_manifest
from crawlerlab.store.writer import RunWriter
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

DEMO = """
repeats = 2
[policy]
max_pages = 25
[grid]
strategy = ["rndbfs", "dfs"]
[[target]]
app = "demo"
"""


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    experiment(write(folder, DEMO), folder, "--workers", "2")
    return folder


def test_results_have_a_row_for_each_cell(unbroken):
    header = "target,strategy,similarity,repeat,seed,outcome,pages,links,scripts,lines,seconds,run"
    assert list(rows(unbroken)[0]) == header.split(",")
    assert [(row["strategy"], row["seed"], row["pages"]) for row in rows(unbroken)] == [
        (strategy, seed, "25") for seed in "01" for strategy in ("rndbfs", "dfs")
    ]
    for row in rows(unbroken):
        last = query(unbroken / row["run"], "SELECT links, scripts, lines FROM coverage")[-1]
        assert last == (int(row["links"]), int(row["scripts"]), int(row["lines"]))


def test_an_experiment_killed_halfway_ends_like_an_unbroken_one(unbroken, tmp_path):
    file = unbroken / "experiment.toml"
    with running(command(file, tmp_path, "--workers", "1")):
        eventually(lambda: len(list(tmp_path.glob("runs/*"))) >= 2)
        eventually(lambda: list(tmp_path.glob("unfinished/*.sqlite")))
    finished = {run: run.stat().st_mtime_ns for run in tmp_path.glob("runs/*")}
    assert len(finished) < 4
    assert f"{4 - len(finished)} to run." in experiment(file, tmp_path, "--workers", "2").err
    assert figures(tmp_path) == figures(unbroken)
    assert finished == {run: run.stat().st_mtime_ns for run in finished}


def test_a_replayed_cell_has_the_figures_of_its_recording(unbroken, tmp_path):
    target = f'[[target]]\nrun = "{unbroken / rows(unbroken)[0]["run"]}"\nname = "demo"\n'
    grid = '[grid]\nstrategy = ["rndbfs", "dfs"]'
    said = experiment(write(tmp_path, target + grid), tmp_path).err.splitlines()
    assert figures(tmp_path)[0] == figures(unbroken)[0]
    same, other = rows(tmp_path)
    missing = query(tmp_path / other["run"], "SELECT 1 FROM pages WHERE error = 'not_recorded'")
    assert missing
    assert same["not_recorded_share"] == "0"
    assert float(other["not_recorded_share"]) == pytest.approx(
        len(missing) / int(other["pages"]), abs=1e-6
    )
    assert sum("% of visits not recorded" in line for line in said) == 2

    with pytest.raises(InputError, match=r"grid\.similarity = simhash, target\[1\]: .*keep_bodies"):
        plan(tmp_path, target + '[grid]\nsimilarity = ["simhash"]')


def test_a_dry_run_lists_the_cells_and_a_mistake_starts_nothing(tmp_path):
    listed = experiment(write(tmp_path, DEMO), tmp_path / "out", "--dry-run").out.splitlines()
    assert listed[1].split() == ["demo", "rndbfs", "url", "0", "0", "to", "run"]
    assert listed[-1] == "4 cells, 4 to run."
    wrong = experiment(write(tmp_path, DEMO.replace('"dfs"', '"dsf"')), tmp_path / "out", status=2)
    assert "grid.strategy" in wrong.err
    assert not (tmp_path / "out").exists()


def test_live_cells_take_turns_and_a_failed_one_stops_no_other(tmp_path):
    requests = []
    with serve(on_request=requests.append, latency_seconds=0.02) as server:
        text = f"""
            [policy]\nmax_pages = 15\nnetwork = "local"
            [settings]\nRETRY_ENABLED = false
            [grid]\nUSER_AGENT = ["one", "two"]
            [[target]]\nurl = "http://127.0.0.1:{free_port()}/"
            [[target]]\nurl = "{server.url}"\ncookies = "session=hunter2"
        """
        result = experiment(write(tmp_path, text), tmp_path / "out", "--workers", "4", status=1)
    agents = [agent for agent, _ in groupby(r.headers["user-agent"] for r in requests)]
    assert agents == ["one", "two"]
    assert [(r["outcome"], r["pages"], r["USER_AGENT"]) for r in rows(tmp_path / "out")] == [
        (*ending, agent) for ending in [("refused", ""), ("page_budget", "15")] for agent in agents
    ]
    assert "2 of 4 cells failed" in result.err
    assert all(log.stat().st_size for log in tmp_path.glob("out/logs/*"))

    assert any("hunter2" in request.headers.get("cookie", "") for request in requests)
    written = [file.read_bytes() for file in tmp_path.glob("out/**/*") if file.is_file()]
    assert not any(b"hunter2" in data for data in [*written, (result.err + result.out).encode()])


def test_ctrl_c_leaves_nothing_running(tmp_path):
    app = """
        reset = ["sh", "-c", "echo {port} > '{here}/port'"]
        start = ["{python}", "-m", "crawlerlab.demo", "--port", "{port}", "--latency", "0.2"]
    """
    write(tmp_path, app, "slow.toml")
    file = write(tmp_path, '[[target]]\napp = "slow.toml"')
    with running(command(file, tmp_path), stderr=subprocess.PIPE, text=True) as runner:
        eventually(lambda: list(tmp_path.glob("unfinished/*.sqlite")))
        port = int((tmp_path / "port").read_text())
        assert listening(port)
        assert "Another experiment is running" in experiment(file, tmp_path, status=2).err
        runner.send_signal(signal.SIGINT)
        assert "Traceback" not in runner.communicate(timeout=60)[1]
    assert runner.returncode == 130
    assert not listening(port)
    assert rows(tmp_path) == []


def test_a_crawler_that_leaves_early_with_status_0_gives_no_result(tmp_path, monkeypatch):
    (cell,) = plan(tmp_path, '[[target]]\nurl = "a.localhost"').cells
    with RunWriter(tmp_path / "run.sqlite") as writer:
        writer.create(new_manifest("measure", make_policy({})), [])
        writer.commit()
    monkeypatch.setattr(ProcessGroup, "run", lambda *_: 0)
    assert "before its end" in do_job(cell.job, writer.path, tmp_path / "log", lambda: False)


def test_an_application_and_a_crawler_beside_the_file_need_no_installing(tmp_path):
    shop = """def application(environ, start_response):
    start_response("200 OK", [("Content-Type", "text/html")])
    return [b"<a href=/more>more</a>"]
"""
    write(tmp_path, shop, "shop.py")
    app = 'source = "{here}"\nstart = ["{python}", "{probes}/wsgi.py", "shop:application"]'
    write(tmp_path, app, "shop.toml")
    write(tmp_path, "import sys, urllib.request as u\nu.urlopen(sys.argv[1]).read()", "mine.py")
    text = """
        [[target]]\napp = "shop.toml"
        [[contestant]]\nname = "mine"\ncommand = ["{python}", "{here}/mine.py", "{url}"]
    """
    experiment(write(tmp_path, text), tmp_path, "--workers", "2")
    assert [(row["strategy"], row["pages"], row["lines"]) for row in rows(tmp_path)] == [
        ("bfs", "2", "2"),
        ("mine", "1", "2"),
    ]
