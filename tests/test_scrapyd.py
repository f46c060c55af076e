"""The project deploys to a real scrapyd, whose jobs give the runs that the command gives."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.conftest import ROOT
from tests.support.commands import findings, query
from tests.support.servers import free_port, listening
from tests.support.sites import Answer, page

BIN = Path(sys.executable).parent


class Scrapyd:
    def __init__(self, port, folder):
        self.url, self.folder = f"http://127.0.0.1:{port}/", folder

    def call(self, endpoint, **fields):
        data = urlencode({"project": "crawlerlab", **fields}, doseq=True)
        request = (f"{self.url}{endpoint}?{data}",)
        if endpoint in {"schedule.json", "cancel.json"}:
            request = (self.url + endpoint, data.encode())
        with build_opener(ProxyHandler({})).open(*request, timeout=60) as response:
            answer = json.load(response)
        assert answer["status"] == "ok", answer
        return answer

    def schedule(self, spider, **fields):
        return self.call("schedule.json", spider=spider, network="local", **fields)["jobid"]

    def wait(self, job):
        wait_for(lambda: self.call("status.json", job=job)["currstate"] == "finished")
        return next(self.folder.glob(f"logs/crawlerlab/*/{job}.log")).read_text()


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture(scope="module")
def scrapyd(tmp_path_factory):
    folder, checkout, port = *map(tmp_path_factory.mktemp, ("scrapyd", "checkout")), free_port()
    (folder / "scrapyd.conf").write_text(
        f"[scrapyd]\nbind_address = 127.0.0.1\nhttp_port = {port}\npoll_interval = 0.2\n"
    )
    shutil.copytree(ROOT / "crawlerlab", checkout / "crawlerlab")
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, checkout)
    configuration = (ROOT / "scrapy.cfg").read_text()
    (checkout / "scrapy.cfg").write_text(configuration.replace(":6800", f":{port}"))
    with listening([BIN / "scrapyd", "--logfile=scrapyd.log"], port, cwd=folder):
        done = subprocess.run(
            [BIN / "scrapyd-deploy"], cwd=checkout, capture_output=True, text=True
        )
        assert '"status": "ok"' in done.stdout, done.stdout + done.stderr
        yield Scrapyd(port, folder)


def test_all_three_spiders_run_and_equal_the_command(scrapyd, serve, crawl, tmp_path):
    site = serve({"/robots.txt": "", "*": page(*range(30), body="<script>1</script>")})
    assert scrapyd.call("listspiders.json")["spiders"] == ["inventory", "measure", "watch"]
    (tmp_path / "watches.toml").write_text(f'[[watch]]\nurl = "{site.at("watched.localhost")}"')
    (tmp_path / "policy.toml").write_text(f'url = "{site.url}"\nstrategy = "rndbfs"')
    settings = ["CRAWLERLAB_MAX_PAGES=12", "USER_AGENT=audit/1"]
    jobs = [
        scrapyd.schedule("measure", policy=tmp_path / "policy.toml", setting=settings),
        scrapyd.schedule("inventory", url=site.url, out="inventory.sqlite"),
        scrapyd.schedule("watch", watches=tmp_path / "watches.toml", out="watch.sqlite"),
    ]
    logs = list(map(scrapyd.wait, jobs))
    assert "12 visited" in logs[0]
    assert "audit/1" in {seen.headers["User-Agent"] for seen in site.requests}
    assert site.targets("watched.localhost") == ["/"]
    (measured,) = scrapyd.folder.glob("runs/*rndbfs*.sqlite")
    assert findings(measured) == findings(crawl(site.url, strategy="rndbfs", max_pages=12).path)
    inventory = crawl(site.url, spider="inventory").path
    assert findings(scrapyd.folder / "inventory.sqlite") == findings(inventory)


def test_a_cancelled_job_resumes_when_it_is_scheduled_again(scrapyd, serve):
    site = serve({"/": page("/a", "/stuck"), "/a": "a", "/stuck": Answer(delay=600)})
    job = scrapyd.schedule("measure", url=site.url, strategy="dfs")
    wait_for(lambda: "/stuck" in site.targets())
    scrapyd.call("cancel.json", job=job)
    scrapyd.wait(job)
    site.routes["/stuck"] = "free"
    scrapyd.wait(scrapyd.schedule("measure", url=site.url, strategy="dfs"))
    assert site.targets() == ["/", "/a", "/stuck", "/stuck"]
    (run,) = scrapyd.folder.glob("runs/*dfs*.sqlite")
    assert query(run, "SELECT outcome, pages FROM sites") == [("exhausted", 3)]


def test_a_job_with_a_bad_option_says_so_in_its_log(scrapyd):
    assert "Did you mean max_pages" in scrapyd.wait(scrapyd.schedule("measure", max_page=1))


def test_a_job_may_have_workers(scrapyd, serve, tmp_path):
    site, out = serve({"/": page("/a"), "/a": "leaf"}), tmp_path / "run.sqlite"
    (tmp_path / "list.txt").write_text("\n".join(site.at(f"{name}.localhost") for name in "ab"))
    log = scrapyd.wait(scrapyd.schedule("measure", sites=tmp_path / "list.txt", workers=2, out=out))
    assert query(out, "SELECT outcome, pages FROM sites") == [("exhausted", 2)] * 2
    assert log.count("Run file") == 1
