import sys

import pytest

from crawlerlab.demo import serve
from crawlerlab.experiments.jobs import do_job
from tests.experiments.helpers import need_php, plan, write
from tests.support.commands import query

APP = """
source = "{here}"
health = "/robots.txt"
exclude = ["leave"]
start = ["php", "-c", "{probes}/php.ini", "-S", "127.0.0.1:{port}", "-t", "{here}",
    "{probes}/probe.php"]
"""
FILES = {
    "robots.txt": "",
    "index.php": '<script src="/code.php"></script><a href="/old.php">a</a><a href="/x">b</a>',
    "code.php": "<?php\necho 'run()';",
    "old.php": "<?php\nheader('Location: /new.php');",
    "new.php": '<?php\necho "<a href=/>home</a>";',
}
FETCHER = """
import sys, urllib.error, urllib.parse, urllib.request

for path in sys.argv[2:]:
    try:
        print(urllib.request.urlopen(urllib.parse.urljoin(sys.argv[1], path)).status, path)
    except urllib.error.HTTPError as error:
        print(error.status, path)
    sys.stdout.flush()
"""


def contest(folder, paths, policy="", script=FETCHER):
    need_php()
    for name, text in {**FILES, "own.toml": APP, "fetch.py": script}.items():
        write(folder, text, name)
    command = [sys.executable, str(folder / "fetch.py"), "{url}", *paths]
    text = f"""
        [policy]\n{policy}
        [[target]]\napp = "own.toml"
        [[contestant]]\nname = "fetcher"\ncommand = {command}
    """
    job = plan(folder, text).cells[-1].job
    return do_job(job, folder / "run.sqlite", folder / "log", lambda: False)


def test_hops_scripts_and_robots_txt_are_no_visits_and_the_budget_is_exact(tmp_path):
    paths = ["/robots.txt", "/", "/code.php", "/leave", "/old.php", "/new.php?more", "/?more"]
    assert contest(tmp_path, paths, "max_pages = 2") is None
    run = tmp_path / "run.sqlite"
    assert query(run, "SELECT outcome, pages FROM sites") == [("page_budget", 2)]
    assert query(run, "SELECT parent_seq, substr(final_url, -8) FROM pages WHERE seq = 2") == [
        (1, "/new.php")
    ]
    assert query(run, "SELECT links, scripts FROM coverage") == [(2, 1), (3, 1)]
    files = query(run, "SELECT DISTINCT file FROM source_line ORDER BY id")
    assert files == [("code.php",), ("index.php",), ("new.php",), ("old.php",)]
    assert sorted(query(run, "SELECT reason FROM skipped")) == [("excluded",), ("page_budget",)]
    assert "more" not in "".join(line for line in (tmp_path / "log").open() if "GET" in line)


def test_the_proxy_reaches_only_the_application(tmp_path):
    seen = []
    with serve(on_request=seen.append) as other:
        assert contest(tmp_path, ["/", f"http://127.0.0.1:{other.port}/"]) is None
    assert not seen
    assert f"403 http://127.0.0.1:{other.port}/" in (tmp_path / "log").read_text()
    assert query(tmp_path / "run.sqlite", "SELECT outcome, pages FROM sites") == [("exhausted", 1)]


@pytest.mark.parametrize("paths", [[], ["/"]])
def test_a_contestant_that_crashes_fails_its_cell(tmp_path, paths):
    failure = contest(tmp_path, paths, script=FETCHER + "sys.exit('out of memory')")
    assert failure.startswith(f"fetcher ended with status 1 after {len(paths)} visits")
    assert "out of memory" in (tmp_path / "log").read_text()


def test_an_application_that_crashes_fails_its_cell_without_a_wait(tmp_path):
    server = """
import http.server, os, sys

class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        os._exit(1) if self.path == "/crash" else super().do_GET()

os.chdir(sys.argv[2])
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""
    write(tmp_path, server, "server.py")
    write(tmp_path, '<a href="/crash">a</a>', "index.html")
    write(tmp_path, 'start = ["{python}", "{here}/server.py", "{port}", "{here}"]', "own.toml")
    job = plan(tmp_path, '[[target]]\napp = "own.toml"').cells[0].job
    failure = do_job(job, tmp_path / "run.sqlite", tmp_path / "log", lambda: False)
    assert failure.startswith("own stopped")
    assert "/robots.txt" in (tmp_path / "log").read_text()


def test_the_time_budget_ends_a_contestant(tmp_path):
    script = FETCHER + "import time; time.sleep(120)"
    assert contest(tmp_path, ["/"], "max_seconds = 1.5", script) is None
    assert query(tmp_path / "run.sqlite", "SELECT outcome FROM sites") == [("time_budget",)]
