"""Every entry of a list ends with one outcome."""

import asyncio
import json
import os
import signal
import socket
import time
from collections import Counter
from pathlib import Path

from crawlerlab.live import listing
from crawlerlab.live.targets import FIRST_ENTRIES
from tests.support.commands import findings
from tests.support.sites import DROP, Answer, page, redirect

CHALLENGE = Answer("<title>Just a moment...</title>", 403, {"cf-mitigated": "challenge"})
BROKEN = {
    "closed.localhost/robots.txt": ("User-agent: *\nDisallow: /", "robots"),
    "erring.localhost/robots.txt": (Answer(status=500), "robots"),
    "hanging.localhost/": (Answer(delay=30), "timeout"),
    "dropping.localhost/": (DROP, "refused"),
    "challenging.localhost/": (CHALLENGE, "blocked"),
    "missing.localhost/": (Answer(status=404), "http_error"),
    "looping.localhost/": (redirect("/"), "unreadable"),
    "moved.localhost/": (redirect("http://s0.localhost:{port}/"), "redirected_away"),
}


def test_a_study_accounts_for_every_entry_and_retries_only_the_failed(serve, crawl, tmp_path):
    site = serve({"/": page(*range(30)), "*": "leaf", "/robots.txt": ""})
    site.routes |= {key: answer for key, (answer, _) in BROKEN.items()}
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        entries = [
            *(site.at(key.partition("/")[0]) for key in BROKEN),
            f"http://127.0.0.1:{unused.getsockname()[1]}/",
            site.at("plain.localhost").replace("http", "https"),
            "bad-.localhost",
            *(site.at(f"s{n}.localhost") for n in [*range(100), 0]),
        ]
        text = "\n".join(f"{rank},{entry}" for rank, entry in enumerate(entries, start=1))
        (tmp_path / "list.csv").write_text(text)
        settings = {"DOWNLOAD_TIMEOUT": 3, "RETRY_TIMES": 0, "CONCURRENT_REQUESTS": 16}
        options = {"sites": "list.csv", "max_pages": 5, "settings": settings}
        run = crawl(**options)
        failures = [*(outcome for _, outcome in BROKEN.values()), "refused", "tls", "invalid"]
        assert run.outcomes == failures + ["page_budget"] * 100
        assert "line 11" in run.err
        assert run.column("SELECT same_as FROM sites WHERE same_as NOT NULL") == [entries[7]]

        site.requests.clear()
        for key in BROKEN:
            del site.routes[key]
        again = crawl(**options, out=run.path, retry_failed=True)
    assert Counter(again.outcomes) == {"page_budget": 108, "refused": 1, "tls": 1, "invalid": 1}
    assert {seen.host for seen in site.requests} == {key.partition("/")[0] for key in BROKEN}
    assert again.column("SELECT count(*) FROM pages WHERE status = 200") == [108 * 5]


def test_entries_that_land_on_one_site_are_flagged_and_take_turns(serve, crawl, tmp_path):
    site = serve({"/": page(1, 2, 3), "*": Answer("leaf", delay=0.05), "/robots.txt": ""})
    site.routes["old.localhost/"] = redirect("http://new.site.localhost:{port}/")
    hosts = ["site.localhost", "www.site.localhost", "old.localhost"]
    (tmp_path / "list.txt").write_text("\n".join(map(site.at, hosts)))
    run = crawl(sites="list.txt", follow_away=True)
    assert run.column("SELECT same_as FROM sites") == [None, site.url, site.url]
    turns = [s.host for s in site.requests if "site" in s.host and s.target != "/robots.txt"]
    assert turns == sorted(turns, key=turns.index)
    assert len(turns) == 12


def test_shards_divide_the_top_of_a_list(serve, crawl, tmp_path):
    site = serve({"/": page("/a")})
    (tmp_path / "list.txt").write_text("\n".join(site.at(f"s{n}.localhost") for n in range(30)))
    whole = findings(crawl(sites="list.txt", top=12).path)["pages"]
    parts = [findings(crawl(sites="list.txt", top=12, shard=f"{n}/2").path) for n in (1, 2)]
    assert len(whole) == 24
    assert sorted(parts[0]["pages"] + parts[1]["pages"], key=repr) == whole


def test_waiting_for_another_entry_costs_no_time(serve, crawl, tmp_path):
    site = serve({"site.localhost/": page("/stuck"), "/stuck": Answer(delay=60), "/new": "new"})
    site.routes["old.localhost/"] = redirect("http://site.localhost:{port}/new")
    (tmp_path / "list.txt").write_text(f"{site.url}\n{site.at('old.localhost')}")
    run = crawl(sites="list.txt", follow_away=True, max_seconds=3)
    assert run.outcomes == ["time_budget", "exhausted"]


class SlowListing:
    """An extension that holds back all but the beginning of a list while a file `wait` exists."""

    def __init__(self):
        async def held_back(work):
            while Path("wait").exists():
                await asyncio.sleep(0.02)
            return work()

        listing.in_background = held_back


def test_a_long_list_is_stored_during_the_crawl_and_across_a_resume(
    serve, crawl, start_crawl, tmp_path
):
    site = serve({"/": page()})
    bad = [f"bad-{n}-.localhost" for n in range(FIRST_ENTRIES + 10)]
    rows = [site.at("a.localhost"), *bad, site.at("b.localhost"), site.at("a.localhost"), "com"]
    (tmp_path / "list.txt").write_text("\n".join(rows))
    (tmp_path / "other.txt").write_text("\n".join(rows[:-1]))
    (tmp_path / "saved.csv").write_text("\n".join(["url", *rows]))
    (tmp_path / "wait").touch()
    settings = {"EXTENSIONS": json.dumps({f"{__name__}.SlowListing": 0})}
    running = start_crawl(sites="list.txt", settings=settings)
    running.wait_for_log(f"line {FIRST_ENTRIES}:")
    deadline = time.monotonic() + 60
    while not site.targets() and time.monotonic() < deadline:
        time.sleep(0.02)
    os.kill(running.process.pid, signal.SIGINT)
    stopped = running.wait()
    assert (site.targets("a.localhost"), len(stopped.outcomes)) == (["/"], FIRST_ENTRIES)
    assert "still unread" in stopped.out

    def resume(name, status=0):
        (tmp_path / "list.txt").write_bytes(texts[name])
        return crawl(sites="list.txt", out=stopped.path, status=status)

    texts = {
        name: (tmp_path / name).read_bytes() for name in ("list.txt", "other.txt", "saved.csv")
    }
    assert "input has changed" in resume("other.txt", status=2).err
    run = resume("list.txt")
    assert run.outcomes == ["exhausted", *["invalid"] * len(bad), "exhausted", "invalid"]
    assert f"line {len(rows)}: a bare suffix" in run.err
    assert "already finished" in resume("saved.csv").out
    assert "input has changed" in resume("other.txt", status=2).err
