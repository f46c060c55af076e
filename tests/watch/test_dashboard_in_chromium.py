"""`crawlerlab dashboard` as a process, used through a real browser."""

import html
import re
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from crawlerlab.fetch.messages import FetchResult
from tests.support.programs import need
from tests.watch.helpers import HOME, png

PATIENCE_MILLISECONDS = 60_000


@pytest.fixture(scope="module")
def browser():
    program = need("chromium", "apt-get install chromium")
    rules = "--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        expect.set_options(timeout=PATIENCE_MILLISECONDS)
        yield playwright.chromium.launch(executable_path=program, args=[rules])


@pytest.fixture
def tab(browser):
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MILLISECONDS)
        yield context.new_page()


@contextmanager
def dashboard(lab, *arguments):
    command = [sys.executable, "-m", "crawlerlab", "dashboard", "watches.toml", "--port", "0"]
    command += ["-a", "network=local", *arguments]
    with subprocess.Popen(command, cwd=lab.list_path.parent, stdout=subprocess.PIPE) as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline().decode())[0]
        finally:
            process.terminate()
    assert process.returncode == 0


def test_add_check_compare_and_pause(lab, tab, serve):
    site = serve({"/": "<nav>Menu</nav><main>The oak table costs €120 today.</main>"})
    lab.list_path.write_text("# My watches\n")
    with dashboard(lab) as address:
        tab.goto(address)
        tab.get_by_role("link", name="Add a watch").click()
        tab.get_by_label("Address").fill(site.url)
        tab.get_by_label("Part").fill("main[")
        tab.get_by_role("button", name="Save").click()
        expect(tab.get_by_role("alert")).to_contain_text("select has 'main['")
        tab.get_by_label("Part").fill("main")
        tab.get_by_role("button", name="Save").click()
        expect(tab.locator("h1 .badge")).to_have_text("ok")  # It was due, so it was checked.

        site.routes["/"] = "<nav>New menu</nav><main>The oak table costs €125 today.</main>"
        tab.get_by_role("button", name="Check now").click()
        expect(tab.locator(".versions tbody tr")).to_have_count(2)
        tab.get_by_role("button", name="Compare").click()
        expect(tab.locator(".diff del")).to_have_text("€120")
        expect(tab.locator(".diff ins")).to_have_text("€125")
        expect(tab.locator(".diff del")).to_have_css("color", "rgb(166, 27, 41)")
        expect(tab.locator(".diff ins")).to_have_css("color", "rgb(17, 99, 43)")

        tab.goto(address)
        tab.get_by_role("button", name="Pause").click()
        expect(tab.locator("tbody .badge")).to_have_text("paused")
    written = f'# My watches\n\n[[watch]]\nurl = "{site.url}"\nselect = "main"\npaused = true\n'
    assert lab.list_path.read_text() == written


def test_other_sites_and_watched_pages_get_nothing_done(lab, tab, serve):
    site = serve({})
    script = f"<script>fetch('{site.url}ran')</script><img src='{site.url}loaded'>"
    lab.write(f'name = "{script}"')
    lab.serve("<p>a", f"<p>{html.escape(script)}{script}")
    before = lab.list_path.read_text()
    with dashboard(lab, "--no-checks") as address:
        for path in ("", "watches/1", "watches/1/edit", "changes", "changes/1"):
            tab.goto(address + path)
            expect(tab.locator("main")).to_contain_text(script)
        with tab.expect_download() as download:
            tab.evaluate("location = '/raw?version=2'")
        assert download.value.suggested_filename == "version-2.txt"
        assert site.requests == []

        # Even with the form's secrets, which it could not have read.
        tab.goto(address)
        fields = tab.locator("form[action*=pause]").inner_html()
        site.routes["/"] = f"<form method=post action={address}watches/1/pause>{fields}</form>"
        tab.goto(site.url)
        tab.get_by_role("button").click()
        expect(tab.get_by_role("alert")).to_contain_text("another site")
        assert tab.goto(address.replace("127.0.0.1", "rebound.localhost")).status == 400
    assert lab.list_path.read_text() == before


def test_logging_in_and_sliding_between_two_pictures(lab, tab):
    for box in (None, (0, 0, 400, 50)):
        body = png(box, size=(400, 200))
        lab.sweep(FetchResult(HOME, 200, headers={"content-type": "image/png"}, body=body))
    with dashboard(lab, "--no-checks", "--token", "correct-horse-battery") as address:
        tab.goto(address)
        tab.get_by_label("Token").fill("correct-horse-battery")
        tab.get_by_role("button", name="Log in").click()
        tab.get_by_role("link", name="changed").click()
        tab.get_by_role("slider").fill("20")
        expect(tab.locator(".slider .old")).to_have_css("clip-path", re.compile("80%"))
        tab.get_by_role("button", name="Side by side").click()
        expect(tab.locator(".slider")).to_be_hidden()
        expect(tab.locator(".pair img").last).to_have_js_property("naturalWidth", 400)
        tab.get_by_role("button", name="Differences").click()
        expect(tab.locator(".marks img")).to_have_js_property("naturalWidth", 400)
