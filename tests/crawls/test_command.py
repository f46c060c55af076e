"""What a person sees at the terminal, and the exit status."""

import os
import pty
import socket
import subprocess
import sys
import termios
from contextlib import suppress

import pytest

from crawlerlab.demo import DemoSite
from crawlerlab.web.urls import target_of
from tests.conftest import ROOT
from tests.support.sites import page


def test_the_demo_needs_no_argument_and_finds_the_ground_truth(command, tmp_path):
    run = command("crawl", "measure", "-a", "strategy=rndbfs")
    assert (run.status, run.err) == (0, "")
    (run.path,) = (tmp_path / "runs").iterdir()
    for words in (
        "built-in demo site",
        "States",
        "Scripts",
        "exhausted",
        "crawlerlab report runs/",
    ):
        assert words in run.out
    truth = DemoSite().truth()
    hops = run.column("SELECT location FROM redirects WHERE location LIKE 'http://demo.%'")
    assert {*run.visited, *map(target_of, hops)} == set(truth.pages)
    assert run.column("SELECT max(links) FROM coverage") == [len(truth.hrefs)]


def test_scrapy_in_the_checkout_is_the_same_command_and_shows_progress_on_a_terminal(tmp_path):
    terminal, attached = pty.openpty()
    termios.tcsetwinsize(attached, (24, 100))
    arguments = ["crawl", "measure", "-a", "max_pages=50", "-a", f"out={tmp_path}/run.sqlite"]
    with subprocess.Popen(
        [sys.executable, "-m", "scrapy", *arguments], cwd=ROOT, stdout=attached, stderr=attached
    ) as process:
        os.close(attached)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(terminal, 4096):
                shown += chunk
    os.close(terminal)
    assert process.returncode == 0
    assert b"/50 [" in shown
    assert b"50 visited" in shown


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"max_page": 5}, "Did you mean max_pages"),
        ({"settings": {"CRAWLERLAB_STRATEGIE": "dfs"}}, "Did you mean strategy"),
        ({"strategy": "rndbsf"}, "Did you mean rndbfs"),
        ({"sample": "every:0"}, "every:3"),
        ({"threshold": 3}, "has no threshold"),
        ({"settings": {"DOWNLOAD_DELAY": "slow"}}, "DOWNLOAD_DELAY"),
        ({"out": "/proc/nowhere/run.sqlite"}, "Cannot write"),
        ({"out": "."}, "not a file"),
        ({"opt_out": "missing.txt"}, "missing.txt"),
        ({"flags": ["-O", "/dev/null/items.jsonl"]}, "Cannot write the feed"),
        ({"spider": "mesure"}, "Did you mean measure"),
    ],
)
def test_a_mistake_gets_a_short_message_before_any_request(serve, crawl, tmp_path, options, words):
    site = serve({"/": "home"})
    run = crawl(site.url, status=2, **options)
    assert words in run.err
    assert len(run.err.splitlines()) <= 2
    assert site.requests == []
    assert not list(tmp_path.glob("*.sqlite*"))


def test_an_argument_wins_over_a_setting(serve, crawl):
    site = serve({"*": page(1, 2, 3, 4)})
    settings = {"CRAWLERLAB_MAX_PAGES": 2}
    assert len(crawl(site.url, settings=settings).visited) == 2
    assert len(crawl(site.url, settings=settings, max_pages=3).visited) == 3


def test_an_unreachable_site_fails_the_command(crawl):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        run = crawl(f"http://127.0.0.1:{unused.getsockname()[1]}/", status=1)
    assert run.outcomes == ["refused"]
    assert "Traceback" not in run.err


class RaisingMiddleware:
    async def process_spider_output(self, response, result):
        async for output in result:
            if response.url.endswith("/bad"):
                raise RuntimeError("on purpose")
            yield output


class RaisingPipeline:
    def process_item(self, item):
        if item.seq == 2:
            raise RuntimeError("on purpose")
        return item


def test_a_component_that_raises_fails_the_command(serve, crawl):
    site = serve({"/": page("/bad", "/good"), "*": "leaf"})
    middleware = {"SPIDER_MIDDLEWARES": f'{{"{__name__}.RaisingMiddleware": 500}}'}
    run = crawl(site.url, settings=middleware, status=1)
    assert run.pages == {"/": (200, None), "/bad": (None, "component"), "/good": (200, None)}

    pipeline = {"ITEM_PIPELINES": f'{{"{__name__}.RaisingPipeline": 100}}'}
    run = crawl(site.url, settings=pipeline, status=1)
    assert run.visited == ["/"]
    assert crawl(site.url, out=run.path).visited == ["/", "/bad", "/good"]
