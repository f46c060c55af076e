"""The Python interface, from a test, a running event loop and a real notebook."""

import asyncio
import signal
import subprocess
import sys

import pytest

import crawlerlab
from crawlerlab.middlewares import LinkMiddleware
from crawlerlab.spiders.measure import MeasureSpider
from tests.conftest import ROOT
from tests.crawls.test_resume import wait_for
from tests.support.sites import Answer, page


def test_importing_the_package_loads_nothing_else():
    code = "import sys, crawlerlab; print([m for m in sys.modules if m[:4] in ('craw', 'scra')])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "['crawlerlab']\n"


class NoB(LinkMiddleware):
    def keep(self, link, page_url):
        return not link.url.endswith("b")


def test_crawls_in_a_running_loop_give_every_table(serve, tmp_path):
    site = serve({"/": page("/a", "/b", "/gone", body="<h1>Home</h1>"), "/a": "a", "/b": "b"})
    given = {"url": site.url, "network": "local", "out": tmp_path / "run.sqlite"}

    class Counting(MeasureSpider):
        def measure(self, page):
            return {'odd "name"': len(page.links)}

    async def twice():
        options = {"extract": {"heading": "h1"}, "headers": {"X-Key": "hunter22"}, **given}
        settings = {"SPIDER_MIDDLEWARES": {NoB: 500}}
        first = crawlerlab.crawl(Counting, settings, max_pages=1, **options)
        assert len(list(first.table("pages"))) == 1
        return crawlerlab.crawl(Counting, settings, max_pages=9, **options)

    run = asyncio.run(twice())
    assert site.requests[-1].headers["x-key"] == "hunter22"
    assert (run.finished, run.policy["max_pages"], run.caveats) == (True, 9, [])
    assert "hunter22" not in f"{run.policy} {run.manifest} {run.methods} {run.command}"
    assert "We crawled" in run.methods
    assert [(row["heading"], row['odd "name"']) for row in run.table("extracted")] == [
        ("Home", 3),
        (None, 0),
    ]
    sql = "SELECT detail FROM issues, broken_targets t WHERE detail = t.url AND issue = ?"
    assert list(run.sql(sql, ["broken_link"])) == [{"detail": f"{site.url}gone"}]
    assert {"issues", "links", "manifest"} <= set(run.tables)
    assert all(isinstance(row, dict) for name in run.tables for row in run.table(name))
    with pytest.raises(crawlerlab.InputError, match="Did you mean severity"):
        run.sql("SELECT i.severty FROM issues i")
    with pytest.raises(crawlerlab.InputError, match="Did you mean issues"):
        crawlerlab.open_run(run.path).table("isues")
    with pytest.raises(crawlerlab.InputError, match="readonly"):
        run.sql("DELETE FROM visit")


def test_failures_are_our_own_errors(serve, tmp_path):
    with pytest.raises(crawlerlab.InputError, match="give the site as url=URL"):
        crawlerlab.crawl("site.localhost", network="local")
    with pytest.raises(crawlerlab.InputError, match="Did you mean max_pages"):
        crawlerlab.crawl(max_page=1)
    site = serve({"/": Answer(status=404)})
    with pytest.raises(crawlerlab.WorkError, match="gave no page"):
        crawlerlab.crawl(url=site.url, network="local", out=tmp_path / "run.sqlite")
    with pytest.raises(crawlerlab.InputError, match="no run file"):
        crawlerlab.open_run(tmp_path / "other.sqlite")


def test_an_interrupt_stops_the_crawl_and_the_same_call_resumes(serve, tmp_path):
    site = serve({"/": page("/stuck"), "/stuck": Answer("late", delay=60)})
    options = {"url": site.url, "network": "local", "out": str(tmp_path / "run.sqlite")}
    code = f"import crawlerlab; crawlerlab.crawl(**{options})"
    caller = subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE, text=True)
    wait_for(lambda: "/stuck" in site.targets())
    caller.send_signal(signal.SIGINT)
    assert caller.communicate(timeout=30)[1].endswith("KeyboardInterrupt\n")
    assert not crawlerlab.open_run(options["out"]).finished
    site.routes["/stuck"] = "free"
    assert [row["status"] for row in crawlerlab.crawl(**options).table("pages")] == [200, 200]


def test_the_example_notebook_runs(tmp_path):
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(ROOT / "examples" / "two_strategies.ipynb", as_version=4)
    NotebookClient(notebook, timeout=180, resources={"metadata": {"path": tmp_path}}).execute()
    assert "strategy=novelty" in str(notebook.cells[-1].outputs)
    assert "<table" in str(notebook.cells[3].outputs)
    assert "both" in str(notebook.cells[5].outputs)
    assert "'both': 0" not in str(notebook.cells[5].outputs)
