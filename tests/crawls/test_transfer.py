"""Answers that are sloppy, but that a browser shows."""

import gzip
import random
import zlib
from urllib.parse import urlsplit

import brotli

from crawlerlab.web.codings import zstd
from tests.support.sites import Answer, Raw

HTML = b"<title>read</title>"
EARLY_HINTS = b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n"


def coded(coding, body):
    return Answer(body, headers={"Content-Encoding": coding})


def raw(*headers, body=HTML):
    lines = ["HTTP/1.1 200 OK", "Content-Type: text/html", *headers, "", ""]
    return Answer(Raw("\r\n".join(lines).encode() + body), close=True)


def test_they_are_read(serve, crawl):
    length = f"Content-Length: {len(HTML)}"
    chunked = b"%x;note\r\n%s\r\n0\r\n\r\n" % (len(HTML), HTML)
    answers = [
        coded("X-Gzip", gzip.compress(HTML)),
        coded("gzip, br", brotli.compress(gzip.compress(HTML))),
        coded("gzip", gzip.compress(HTML) + b"\n<!-- cached -->"),
        coded("gzip", gzip.compress(HTML)[:-8]),
        coded("gzip", gzip.compress(HTML)[:-3]),
        coded("deflate", zlib.compress(HTML)[:-4]),
        coded("br", brotli.compress(HTML) + b"\n<!-- cached -->"),
        coded("br", brotli.compress(HTML + random.Random(0).randbytes(9000)) + b"<!-- -->" * 900),
        coded("zstd", zstd.compress(HTML) + b"\n<!-- cached -->"),
        coded("gzip", gzip.compress(HTML + b" " * 3_000_000)),
        Answer(Raw(EARLY_HINTS + raw("no colon").body), close=True),
        Answer(Raw(EARLY_HINTS + raw(length).body), close=True),
        raw("Content-Security-Policy: " + "a" * 200_000),
        coded("deflate", zlib.compress(HTML)),
        coded("deflate", zlib.compress(HTML, wbits=-15)),
        coded("zstd", zstd.compress(HTML[:9]) + zstd.compress(HTML[9:])),
        coded("UTF-8", HTML),
        raw(length, length),
        raw(length, body=HTML + b"<title>beyond</title>"),
        raw("Content-Length: 3", "Transfer-Encoding: chunked", body=chunked),
        raw("no colon", "X-Space : 1"),
        raw(*(f"X-{number}: 1" for number in range(200))),
    ]
    routes = {f"/{number}": answer for number, answer in enumerate(answers)}
    site = serve({"/": "".join(f"<a href={path}></a>" for path in routes), **routes})
    run = crawl(site.url)
    assert run.rows("SELECT error, title FROM pages WHERE seq > 1") == [(None, "read")] * len(
        answers
    )


def test_what_cannot_be_read_is_an_error_and_not_an_empty_page(serve, crawl):
    routes = {
        "/cut": coded("gzip", gzip.compress(HTML * 100)[:-20]),
        "/ancient": coded("compress", b"\x1f\x9d"),
        "/short": raw("Content-Length: 900", "Content-Length: 900"),
        "/ssh": Answer(Raw(b"SSH-2.0-server\r\n"), close=True),
        "/zero": Answer(Raw(b"HTTP/1.1 000 None\r\nContent-Length: 0\r\n\r\n"), close=True),
        "/cut-br": coded("br", brotli.compress(HTML * 100)[:-3]),
        "/frames": coded("zstd", zstd.compress(b"") * 20_000),
        "/headers": raw(*(f"X-{number}: {'a' * 60_000}" for number in range(9))),
        "/sloppy-headers": raw("no colon", *(f"X-{n}: {'a' * 60_000}" for n in range(9))),
        "/many-headers": raw(*["A: 1"] * 2_000),
        "/hints": Answer(Raw(EARLY_HINTS * 10_000), close=True),
    }
    site = serve({"/": "".join(f"<a href={path}></a>" for path in routes), **routes})
    run = crawl(site.url, settings={"RETRY_TIMES": 0})
    errors = run.column("SELECT error FROM pages")
    assert errors[:6] == [None, "incomplete", "incomplete", "incomplete", "reset", "reset"]
    assert errors[6:] == ["incomplete"] * 2 + ["too_large"] * 4
    details = run.column("SELECT detail FROM pages WHERE seq > 1")
    assert all(details)
    assert details[0] == "The gzip data is cut short"
    assert details[-1] == "The headers are too many, or larger than 256 KiB"
    assert run.column("SELECT max(length(headers)) < 1000 FROM pages") == [1]


def test_odd_cookies_go_back_as_they_came_also_through_a_proxy(serve, crawl):
    cookies = ["latin=caf\xe9; Path=/", "bare", "utf8=é".encode().decode("latin-1")]
    form = "<a href=/a></a><form method=post action=/post><input name=n value=1></form>"
    answers = {"/": Answer(form, headers={"Set-Cookie": cookies}), "/a": "a", "/post": "posted"}
    site = serve({"*": lambda seen: answers.get(urlsplit(seen.target).path, "")})
    for env in ({}, {"http_proxy": f"http://127.0.0.1:{site.port}", "no_proxy": ""}):
        site.requests.clear()
        run = crawl(site.url, forms="all", allow_changes=True, env=env)
        assert run.column("SELECT status FROM pages") == [200] * 3
        sent = {(seen.headers["Cookie"], seen.body) for seen in site.requests[2:]}
        assert sent == {(f"latin=caf\xe9; bare; {cookies[2]}", body) for body in (b"", b"n=1")}
        assert all(seen.target.startswith("http:") == bool(env) for seen in site.requests)


def test_walls_that_answer_2xx_are_blocked(serve, crawl):
    routes = {
        "/header": Answer("", 202, {"SG-Captcha": "challenge"}),
        "/german": "<title>Dein Browser wird geprüft!</title><script id=anubis_challenge></script>",
    }
    site = serve({"/": "".join(f"<a href={path}></a>" for path in routes), **routes})
    assert crawl(site.url).column("SELECT error FROM pages") == [None, "blocked", "blocked"]
