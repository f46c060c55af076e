"""`crawlerlab crawl watch` itself, against real servers."""

import json
import threading
from contextlib import closing

import pytest

from tests.support.faults import Farm
from tests.support.programs import need
from tests.support.sites import DROP, Answer, page, redirect


@pytest.fixture
def site(serve):
    return serve({"/": "<p>one"})


@pytest.fixture
def options(tmp_path):
    out = tmp_path / "watch.sqlite"
    return {"spider": "watch", "watches": tmp_path / "watches.toml", "out": out, "recheck": "all"}


@pytest.fixture
def write(options, site):
    def write_list(keys="", notify=()):
        top = f"notify = {[channel.url for channel in notify]}"
        options["watches"].write_text(f'{top}\n[[watch]]\nurl = "{site.url}"\n{keys}')

    return write_list


@pytest.fixture
def sweep(crawl, options, site):
    """Sweeps once for each answer of the root, and gives the last result."""

    def run(*answers, **more):
        for answer in answers or [site.routes["/"]]:
            site.routes["/"] = answer
            result = crawl(**options | more)
        return result

    return run


def trees(*names):
    return f"<h1>Trees</h1><ul>{''.join(f'<li>{name}</li>' for name in names)}</ul>"


def test_failures_and_order_give_no_alert_but_a_new_item_does(write, sweep, hook):
    write('select = "ul"\nignore_order = true', [hook])
    unchanged = [
        trees("oak", "elm"),
        "<h1>Trees</h1>",
        "",
        trees("oak", "elm"),
        trees("elm", "oak"),
    ]
    result = sweep(*unchanged, trees("elm", "oak", "ash"))
    assert result.rows("SELECT kind, diff FROM changes") == [("changed", "+ ash")]
    assert [payload["message"].rpartition("\n")[2] for payload in hook.received] == ["+ ash"]


def test_a_wall_that_answers_200_is_no_change(write, sweep, hook):
    write(notify=[hook])
    wall = '<title>Client Challenge</title><link href="/_fs-ch-1T/assets/styles.css"><p>Loading'
    result = sweep("<p>one", wall, "<p>one")
    assert (result.rows("SELECT * FROM changes"), hook.received) == ([], [])


def test_each_webhook_gets_one_gone_and_one_recovered(write, sweep, hook, other_hook):
    write(notify=[hook, other_hook])
    failures = [True]
    hook.refuse = lambda payload: failures and failures.pop()
    result = sweep("<p>one", *[Answer("<p>Not found", 404)] * 3, "<p>one")
    assert hook.kinds == other_hook.kinds == ["gone", "recovered"]
    assert result.column("SELECT kind FROM changes") == ["gone", "recovered"]
    assert failures == []


def test_one_page_with_two_selectors_is_two_watches(write, sweep, site, tmp_path):
    write(f'select = "h1"\n[[watch]]\nurl = "{site.url}"\nselect = "ul"')
    sweep(trees("oak"))
    result = sweep(trees("elm"), flags=["-O", "changes.jsonl"], _job="from-scrapyd")
    assert result.rows("SELECT watch, url FROM changes") == [(f"{site.url} [ul]", site.url)]
    assert json.loads((tmp_path / "changes.jsonl").read_text())["diff"] == "- oak\n+ elm"
    assert "Checked 2 watches: 1 changed." in result.out


def test_an_edited_selector_is_applied_to_the_stored_response_after_a_304(write, sweep, site):
    def tagged(request):
        is_known = request.headers["If-None-Match"] == '"1"'
        return Answer("", 304) if is_known else Answer(trees("oak"), headers={"ETag": '"1"'})

    write('select = "h1"')
    sweep(tagged)
    write('select = "ul"')
    assert "Checked 1 watch: no changes" in sweep().out
    assert site.requests[-1].headers["If-None-Match"] == '"1"'
    assert sweep(trees("elm")).column("SELECT diff FROM changes") == ["- oak\n+ elm"]


def test_a_cut_body_is_retried_and_is_no_change(write, sweep, site):
    write()
    sweep("<p>one two")
    cut = Answer("<p>one", headers={"Content-Length": 900}, close=True)
    result = sweep(cut, settings={"RETRY_TIMES": 1})
    assert "cut short" in result.err
    assert site.targets() == ["/"] * 3
    assert result.rows("SELECT * FROM changes") == []


def test_robots_pace_credentials_and_scope_on_a_whole_site(write, sweep, site):
    site.routes |= {
        "/robots.txt": "User-agent: *\nDisallow: /closed",
        "/old": '<meta http-equiv=refresh content="0; url=/new">',
        "/new": "<p>new",
        "/away": redirect(site.at("other.localhost", "/elsewhere")),
    }
    write('crawl = "site"\nheaders = { X-Key = "hunter2" }')
    result = sweep(page("/closed", "/old", "/away"), settings={"DOWNLOAD_DELAY": 0.1})
    assert sorted(site.targets()) == ["/", "/away", "/new", "/old"]
    assert site.requests[-1].at - site.requests[0].at > 0.3
    assert site.requests[-1].headers["X-Key"] == "hunter2"
    assert site.at("site.localhost", "/new") in result.column("SELECT url FROM versions")


def test_a_redirect_takes_no_credentials_along(write, sweep, site):
    site.routes["/moved"] = "<p>moved"
    write('headers = { X-Key = "hunter2" }')
    sweep(redirect(site.at("other.localhost", "/moved")))
    keys = {(seen.host, seen.headers["X-Key"]) for seen in site.requests}
    assert keys == {("site.localhost", "hunter2"), ("other.localhost", None)}


def test_a_rendered_page_and_its_screenshot(write, sweep, site):
    need("chromium", "apt-get install chromium")
    app = "<link rel=stylesheet href=/look.css><p id=price></p><script src=/app.js></script>"
    write(f'render = true\nname = "text"\n[[watch]]\nurl = "{site.url}"\nkinds = "visual"')
    for price, colour in ((10, "white"), (11, "navy")):
        site.routes["/app.js"] = Answer(
            f"price.innerText = {price}", headers={"Content-Type": "text/javascript"}
        )
        site.routes["/look.css"] = Answer(
            f"html {{ background: {colour} }}", headers={"Content-Type": "text/css"}
        )
        result = sweep(Answer(app, headers={"ETag": '"same"'}))
    text, visual = result.rows("SELECT diff, score FROM changes ORDER BY watch DESC")
    assert text[0] == "- 10\n+ 11"
    assert visual[0].startswith("* visual")
    assert visual[1] > 0.99


def test_nothing_is_fetched_before_it_is_due(write, sweep, site):
    write('every = "1h"')
    sweep("<p>one", "<p>two", recheck=None)
    assert site.targets() == ["/"]


def test_no_alert_is_lost_to_an_outage_or_to_kill(
    write, sweep, start_crawl, options, site, hook, mailbox
):
    write(notify=[hook, mailbox])
    sweep()
    arrived, killed = threading.Event(), threading.Event()
    hook.refuse = lambda payload: arrived.set() or killed.wait(60)
    site.routes["/"] = "<p>two"
    running = start_crawl(**options)
    assert arrived.wait(60)
    assert "Another sweep" in sweep().out
    running.process.kill()
    assert running.wait().status == -9
    killed.set()
    assert hook.received == mailbox.received == []

    hook.refuse = lambda payload: False
    mailbox.open()
    result = sweep()
    assert result.column("SELECT kind FROM changes") == hook.kinds == ["changed"]
    assert [mail["Subject"] for mail in mailbox.received] == [f"{site.url}: changed"]


def test_secrets_reach_neither_the_log_nor_the_history(write, sweep, hook, options):
    write('headers = { X-Key = "hunter2" }', [hook])
    hook.refuse = lambda payload: True
    result = sweep("<p>one", "<p>two", flags=["-L", "DEBUG"])
    assert "the service answered 500" in result.err
    for secret in ("hunter2", "s3cret"):
        assert secret not in result.err + result.out
        assert secret.encode() not in options["out"].read_bytes()


def test_a_mistake_stops_the_sweep_before_any_request(write, sweep, site, options):
    write()
    sweep()
    before, requests = options["out"].read_bytes(), len(site.requests)
    write('evry = "1h"')
    result = sweep(status=2)
    assert "watch 1: unknown key 'evry'. Did you mean every" in result.err
    assert result.err.count("\n") == 1
    assert (options["out"].read_bytes(), len(site.requests)) == (before, requests)


def test_the_test_alert_names_the_channel_that_failed(write, command, hook, mailbox):
    write(notify=[hook, mailbox])
    result = command("test-alert")
    assert result.out == "1. JSON: sent\n2. E-Mail: the connection or the login failed\n"
    assert (result.status, hook.kinds) == (1, ["test alert"])


def test_an_imported_list_can_be_swept(command, sweep, site, tmp_path):
    (tmp_path / "urls.yaml").write_text(f"url: {site.url}\nfilter: css:ul,html2text")
    assert command("import-watches", "urls.yaml", "-o", "watches.toml").out.startswith("exact")
    assert sweep(trees("oak"), trees("elm")).column("SELECT kind FROM changes") == ["changed"]


def test_a_list_that_never_gave_a_page_fails_but_an_outage_does_not(write, sweep):
    write()
    once = {"RETRY_TIMES": 0}
    assert "No watch has given a page" in sweep(DROP, settings=once, status=1).err
    assert "(1 failed)" in sweep("<p>one", DROP, settings=once).out


def test_the_test_alert_obeys_the_network_setting(command, options):
    options["watches"].write_text('notify = "json://hooks.invalid/"')
    result = command("test-alert", "-s", "CRAWLERLAB_NETWORK=local")
    assert result.status == 1
    assert "only channels on loopback" in result.out


def test_sites_that_all_fail_together_are_an_outage_and_no_alert(sweep, options):
    with closing(Farm(1)) as farm:
        watches = (f'[[watch]]\nurl = "{url}"\ntries = 1\n' for url in farm.urls(3))
        options["watches"].write_text("".join(watches))
        sweep()
        with farm.stopped():
            stopped = sweep(outage_seconds=0, status=1)
            assert "The network seems to be down" in stopped.err
            assert stopped.column("SELECT kind FROM changes") == []
            assert (
                sweep(outage_seconds="none").column("SELECT kind FROM changes") == ["failing"] * 3
            )
