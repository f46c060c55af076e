"""A secret that the server echoes reaches no file and no log, and the crawl is the same."""

import html
import json
import sqlite3
import zlib
from base64 import b64encode
from contextlib import closing, suppress
from urllib.parse import parse_qs, quote, urlsplit

import pytest

from crawlerlab.web.masking import Secrets, secrets_in
from tests.support.commands import findings
from tests.support.sites import Answer, Raw, page, redirect

CORE = "9f3kQ7xZ"
TOKEN = f"tok/{CORE}+a="
MASK = "MASKED-X_Auth_Token-SECRET"


def everything_in(folder):
    """The bytes of all files, and of all that databases hold in compressed form."""
    found = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    for path in folder.glob("*.sqlite"):
        with closing(sqlite3.connect(path)) as connection:
            tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            for (table,) in tables.fetchall():
                for row in connection.execute(f"SELECT * FROM {table}"):
                    for cell in row:
                        with suppress(zlib.error, TypeError):
                            found.append(zlib.decompress(cell, zlib.MAX_WBITS | 32))
    return b"".join(found)


def echoing_site(serve):
    def guarded(seen):
        given = parse_qs(urlsplit(seen.target).query or seen.body.decode()).get("t")
        return "<title>welcome</title>" if given == [TOKEN] else Answer("no", 403)

    quoted = quote(TOKEN, safe="")
    body = f"""<title>{TOKEN} cookie{CORE} setting{CORE}</title>
        <script src="/s?t={quoted}"></script>
        <form method=post action=/post><input type=hidden name=t value="{TOKEN}"></form>"""
    links = f"/a?t={quoted}", "/moved", "/broken", f"http://other.localhost:{{port}}/?t={quoted}"
    echo = {"X-Echo": TOKEN, "Set-Cookie": f"a=1; Path=/cookie{CORE}"}
    return serve({
        "/": Answer(page(*links, body=body), headers=echo),
        "/moved": redirect(f"/b?t={quoted}"),
        "/broken": Answer(Raw(f"{TOKEN}\r\n\r\n".encode()), close=True),
        "/robots.txt": Answer(f"# {TOKEN}", headers={"Content-Type": "text/plain"}),
        "*": guarded,
    })  # fmt: skip


def test_echoes_are_masked_and_the_crawl_resumes(serve, crawl, tmp_path):
    site = echoing_site(serve)
    defaults = json.dumps({"X-Api-Key": f"setting{CORE}"})
    options = {
        "headers": f"X-Auth-Token: {TOKEN}",
        "cookies": f"sid=cookie{CORE}",
        "settings": {"DEFAULT_REQUEST_HEADERS": defaults, "RETRY_TIMES": 0},
        "flags": ["-L", "DEBUG", "-o", "items.jsonl"],
        **dict.fromkeys(("keep_bodies", "check_external", "allow_changes"), True),
        "forms": "all",
    }
    whole = crawl(site.url, **options)
    assert whole.column("SELECT title FROM pages") == [
        f"{MASK} MASKED-sid-SECRET MASKED-X_Api_Key-SECRET",
        *("welcome", "welcome", None, "welcome"),
    ]
    assert site.targets("other.localhost")[0] == "/?t=MASKED-X_Auth_Token-QUOTED"
    part = crawl(site.url, max_pages=1, **options)
    resumed = crawl(site.url, out=part.path, **options)
    assert findings(resumed.path) == findings(whole.path)
    stored = everything_in(tmp_path)
    assert f"<title>{MASK}".encode() in stored
    assert CORE.encode() not in stored


def test_a_logins_password_is_masked(serve, crawl, tmp_path):
    form = "<form method=post><input name=user><input name=password type=password></form>"
    site = serve({
        "/login": lambda seen: "Welcome" if CORE.encode() in seen.body else form,
        "/": f"<title>pw{CORE}</title>",
    })  # fmt: skip
    recipe = 'page = "/login"\n[fields]\nuser = "me"\npassword = "env:PASSWORD"'
    (tmp_path / "login.toml").write_text(recipe)
    run = crawl(site.url, login="login.toml", env={"PASSWORD": f"pw{CORE}"})
    assert run.column("SELECT title FROM pages") == ["MASKED-password-SECRET"]
    assert CORE.encode() not in everything_in(tmp_path)


@pytest.mark.extra
def test_a_watch_keeps_no_echo(serve, command, tmp_path):
    site = echoing_site(serve)
    watch = f'[[watch]]\nname = "a"\nurl = "{site.url}"\nheaders = {{ X-Auth-Token = "env:TOKEN" }}'
    site.routes["/"] = Answer(f"<p>Hello {TOKEN}", headers={"ETag": f'"{TOKEN}"'})
    (tmp_path / "watches.toml").write_text(watch)
    options = ("watches=watches.toml", "out=watch.sqlite", "network=local")
    result = command("crawl", "watch", *(f"-a{each}" for each in options), env={"TOKEN": TOKEN})
    assert result.status == 0, result.err
    stored = everything_in(tmp_path)
    assert MASK.encode() in stored
    assert CORE.encode() not in stored


def test_every_usual_spelling_is_masked():
    value = "p&ss wörd/\"1'"
    secrets = Secrets([("a", value)])
    for spelling in (value, html.escape(value), json.dumps(value)[1:-1].replace("/", "\\/")):
        assert secrets.restore(secrets.mask(f"<{spelling}>")) == f"<{value}>"
    for spelling in (quote(value), quote(value, safe="").lower().replace("%20", "+")):
        assert secrets.restore(secrets.mask(spelling)) == quote(value, safe="")
    assert secrets.restore_url("http://MASKED-a-SECRET/") == "http://MASKED-a-SECRET/"


def test_what_counts_as_a_secret():
    basic = b64encode(b"me:hunter2").decode()
    headers = {"Authorization": f"Basic {basic}", "Accept-Language": "de-CH,de;q=0.9"}
    headers["Cookie"] = "lang=en; consent=accepted; id=a1b2c3; longer=a1b2c3d4"
    text = f"{basic} hunter2 a1b2c3 a1b2c3d4 de-CH,de;q=0.9 en accepted"
    assert Secrets(secrets_in(headers.items())).mask(text) == (
        "MASKED-Authorization-SECRET MASKED-password-SECRET MASKED-id-SECRET MASKED-longer-SECRET"
        " de-CH,de;q=0.9 en accepted"
    )
