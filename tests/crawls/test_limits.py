"""A hostile answer costs one recorded visit, and bounded memory."""

import time
import zlib
from itertools import repeat

import brotli
import pytest

from tests.support.sites import Answer, page

MEGABYTE = b" " * 2**20


def gzip_bomb():
    packer = zlib.compressobj(1, wbits=31)
    body = b"".join(packer.compress(MEGABYTE) for _ in range(400)) + packer.flush()
    return Answer(body, headers={"Content-Encoding": "gzip"})


def brotli_bomb():
    packer = brotli.Compressor(quality=2)
    body = b"".join(packer.process(MEGABYTE) for _ in range(400)) + packer.finish()
    return Answer(body, headers={"Content-Encoding": "br"})


def drip():
    for _ in range(600):
        time.sleep(0.1)
        yield b"x"


def reopened_formatting():
    return "<p>" + "".join(f"<b id={n}>" for n in range(4000)) + "<p>x" * 10_000


CASES = {
    "gzip bomb": (gzip_bomb, "too_large"),
    "brotli bomb": (brotli_bomb, "too_large"),
    "endless body": (lambda: Answer(repeat(MEGABYTE, 2000)), "too_large"),
    "slow drip": (lambda: Answer(drip()), "timeout"),
    "nested elements": (lambda: "<div>" * 1_000_000, "too_deep"),
    "nested and closed": (lambda: "<div>" * 500_000 + "</div>" * 500_000, "too_deep"),
    "many elements": (lambda: "<br>" * 2_000_000, "too_many_elements"),
    "reopened formatting": (reopened_formatting, "too_many_elements"),
    "many links": (lambda: "<a href=x></a>" * 100_001, "too_many_links"),
    "many attributes": (
        lambda: f"<p {' '.join(f'a{n}' for n in range(90_000))}>",
        "too_complex",
    ),
    "long base": (lambda: f"<base href=/{'b' * 20_000}/>" + page(*range(10_000)), "too_many_links"),
    "damaged gzip": (lambda: Answer("plain", headers={"Content-Encoding": "gzip"}), "incomplete"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_visit_is_refused_and_the_crawl_goes_on(serve, crawl, case):
    make, error = CASES[case]
    site = serve({"/": page("/hostile", "/next"), "/hostile": make(), "/next": "next"})
    timeout = 2 if case == "slow drip" else 60
    seconds = 1.5 if case.startswith("nested") or error == "too_complex" else None
    settings = {"DOWNLOAD_TIMEOUT": timeout, "RETRY_TIMES": 0, "CRAWLERLAB_PARSE_SECONDS": seconds}
    run = crawl(site.url, settings=settings)
    assert run.pages == {"/": (200, None), "/hostile": (200, error), "/next": (200, None)}
    assert run.peak_megabytes < 300


def test_a_large_file_that_is_not_html_is_not_downloaded(serve, crawl):
    headers = {"Content-Type": "video/mp4", "Content-Length": 2000 * 2**20}
    site = serve({"/": page("/film"), "/film": Answer(repeat(MEGABYTE, 2000), headers=headers)})
    assert crawl(site.url).rows("SELECT error, content_type, bytes FROM pages WHERE seq = 2") == [
        (None, "video/mp4", 2000 * 2**20)
    ]


def test_bytes_are_counted_after_decompression(serve, crawl):
    body = zlib.compress(b"<p>" * 1000, wbits=31)
    site = serve({"/": Answer(body, headers={"Content-Encoding": "gzip"})})
    assert crawl(site.url).rows("SELECT bytes, elements FROM pages") == [(3000, 1003)]
