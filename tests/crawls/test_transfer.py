"""Answers that are sloppy, but that a browser shows."""

import gzip
import zlib

import brotli

from crawlerlab.web.codings import zstd
from tests.support.sites import Answer, Raw

HTML = b"<title>read</title>"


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
    }
    site = serve({"/": "".join(f"<a href={path}></a>" for path in routes), **routes})
    errors = crawl(site.url, settings={"RETRY_TIMES": 0}).column("SELECT error FROM pages")
    assert errors == [None, "incomplete", "incomplete", "incomplete", "reset"]
