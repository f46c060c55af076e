"""Feeds damaged input to our own readers, and fails if one raises or breaks a limit.

    python -m benchmarks.fuzz [TARGET ...] [--minutes 20] [--seed 0] [--case N]

A case depends on the target, the seed and its number alone, so `--case` repeats one.
"""

import argparse
import asyncio
import gzip
import itertools
import logging
import multiprocessing
import os
import resource
import sys
import tempfile
import time
import traceback
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from random import Random
from typing import NamedTuple

import brotli
import psutil

from benchmarks import fuzz_mentions, fuzz_pages
from crawlerlab.errors import InputError
from crawlerlab.fetch.messages import (
    FetchRequest,
    FetchResult,
    PendingFetch,
    SendOptions,
    read_headers,
)
from crawlerlab.fetch.pace import retry_after_seconds
from crawlerlab.fetch.resolver import Resolver
from crawlerlab.fetch.transport import Transport
from crawlerlab.frontier.observation import Observation
from crawlerlab.handlers import header_lines
from crawlerlab.inputs.sitelists import read_opt_out, read_site_list, read_urls, select
from crawlerlab.web import codings, cookies, limits, sitemaps
from crawlerlab.web.challenges import is_challenge
from crawlerlab.web.robots import Robots, says_nofollow
from crawlerlab.web.urls import is_web

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_CASE_BYTES = 256 * 1024
MAX_CASE_CPU_SECONDS = 3.0
MAX_PEAK_MEGABYTES = 1000
URL = "https://www.example.org/a/b"

_AWKWARD = (
    *b"""\0 \r \n \r\n \t " ' , ; : = % %zz # \\ * $ < > & [ ] @ - . .. / //""".split(b" "),
    *(b" ", b"-1", b"0", b"1e999", b"nan", b"9" * 30, b"9" * 5000, b"\xff", b"\xed\xa0\x80"),
    *(b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff", b"xn--", b"[::1]"),
    *(character.encode() for character in "²٣İßſ\x85\u2028\u202e\U0001f600"),
)


class FuzzTarget(NamedTuple):
    """A reader, with good input to damage and the words of its format to insert."""

    read: Callable[[bytes, Random], object]
    """Reads one input, and asserts the reader's limits."""
    examples: Sequence[bytes]
    words: Sequence[bytes] = ()
    max_cpu_seconds: float = MAX_CASE_CPU_SECONDS
    """For a case. That of a page may include starting a worker, and importing a measure."""


def mutate(data: bytes, words: Sequence[bytes], random: Random) -> bytes:
    """Cut, overwrite, insert and repeat parts of `data` a few times."""
    for _ in range(random.choice((1, 1, 2, 3, 6, 12))):
        start = random.randint(0, len(data))
        end = min(len(data), start + random.choice((0, 0, 1, 2, 8, 40, 200)))
        part = random.choice((
            b"",
            random.randbytes(max(1, end - start)),
            random.choice(_AWKWARD),
            random.choice(words or _AWKWARD),
            data[random.randint(0, len(data)) :][:40],
            data[start:end] * 2,
        ))  # fmt: skip
        if random.random() < 0.03:  # long runs find what is quadratic
            part *= random.choice((100, 3000, MAX_CASE_BYTES // (len(part) + 1)))
        rest = b"" if random.random() < 0.03 else data[end:]
        data = (data[:start] + part[:MAX_CASE_BYTES] + rest)[:MAX_CASE_BYTES]
    return data


def _read_robots(data: bytes, random: Random) -> None:
    robots = Robots.parse(data, "crawlerlab")
    assert robots.crawl_delay_seconds is None or 0 <= robots.crawl_delay_seconds < float("inf")
    assert robots.allows("https://example.org/robots.txt")
    for path in ("", "private/a.php?x=%2f", "a" * random.randrange(limits.MAX_URL_LENGTH)):
        robots.allows(f"https://example.org/{path}")
    sitemaps.web_urls(robots.sitemaps, URL)


def _read_sitemap(data: bytes, random: Random) -> None:
    if random.random() < 0.2:
        data = mutate(gzip.compress(data, 1, mtime=0), (), random)
    sitemap = sitemaps.parse_sitemap(data)
    assert len(sitemap.urls) + len(sitemap.sitemaps) <= sitemaps.MAX_SITEMAP_URLS
    assert all(map(is_web, sitemaps.web_urls(sitemap.urls + sitemap.sitemaps, URL)))


def _read_cookies(data: bytes, random: Random) -> None:
    headers = read_headers(
        (b"Set-Cookie", line) for line in data.split(b"\n")[: limits.MAX_HEADERS]
    )
    lines = headers["set-cookie"].split("\n")
    jar = cookies.Jar().merged(filter(None, (cookies.parse_cookie(line, URL) for line in lines)))
    assert len(list(jar)) <= cookies.MAX_COOKIES
    for cookie in jar:
        assert 0 < len(cookie.name + cookie.value) <= cookies.MAX_COOKIE_LENGTH
        assert not cookie.applies_to("https://another.org/a/b")
    assert not {"\r", "\n", "\0"} & set(jar.header(URL) or "")
    for line in lines:
        cookies.without_value(line).encode()


def _read_answer(data: bytes, random: Random) -> None:
    result = asyncio.run(_fetch(data))
    assert result.status or result.error
    assert len(result.body) <= 1000
    header_lines(result)
    observation = Observation.of(result)
    "".join([*observation.headers.values(), observation.detail or ""]).encode()
    _ = result.redirect
    assert 0 <= (retry_after_seconds(result) or 0) <= limits.MAX_RETRY_AFTER_SECONDS
    says_nofollow(result.headers.get("x-robots-tag", "").splitlines(), "crawlerlab")
    is_challenge(result.status or 0, result.headers, result.body)


async def _fetch(answer: bytes) -> FetchResult:
    """Fetch from a loopback server that gives this answer, so that both HTTP parsers see it."""

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, asyncio.CancelledError):
            await reader.readuntil(b"\r\n\r\n")
            writer.write(answer)
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        request = FetchRequest(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/")
        transport = Transport(Resolver("local"), "local", verify_tls=True)
        pending = PendingFetch(request, True, asyncio.get_running_loop().create_future())
        try:
            return await transport.send(pending, SendOptions({}, 30, 1000))
        finally:
            await transport.close()


def _read_coded(data: bytes, random: Random) -> None:
    packers: dict[str, Callable[[bytes], bytes]] = {
        "gzip": lambda body: gzip.compress(body, 1, mtime=0),
        "deflate": lambda body: zlib.compress(body, 1, random.choice((15, -15))),
        "br": lambda body: brotli.compress(body, quality=1),
        "zstd": zstd.compress,
    }
    names = random.choices(list(packers), k=random.choice((1, 1, 1, 2, 4)))
    packed, limit = data, random.choice((1, 100, 2**20))
    for name in names:
        packed = packers[name](packed)
    if limit > MAX_CASE_BYTES:
        assert codings.undo_codings(packed, ",".join(names), limit, whole=True) == (data, True)
    with suppress(codings.CodingError):
        damaged = mutate(packed, [zstd.compress(b""), gzip.compress(b"", mtime=0)], random)
        body, _ = codings.undo_codings(damaged, ",".join(names), limit, whole=random.random() < 0.8)
        assert len(body) <= limit


def _read_site_list(data: bytes, random: Random) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, random.choice(("sites.csv", "sites.txt", "sites.csv.gz")))
        path.write_bytes(gzip.compress(data, 1) if path.suffix == ".gz" else data)
        with suppress(InputError):
            for entry in select(read_site_list(path), top=1000, shard=(1, 1)):
                assert entry.problem or all(map(is_web, entry.urls))
                assert entry.rank is None or abs(entry.rank) < 2**63
                entry.site.encode()
        with suppress(InputError):
            read_opt_out(path).covers(URL)
        with suppress(InputError):
            assert all(map(is_web, read_urls(path, URL)))


TARGETS = {
    "robots": FuzzTarget(
        _read_robots,
        [
            b"User-agent: *\nDisallow: /private/*.php$\nAllow: /a*a*b\nCrawl-delay: 2.5\n\n"
            b"User-agent: other # note\r\nDisallow: /\r\nSitemap: https://example.org/s.xml\n",
            "User-agent: crawlerlab\nDisallow: /é%2F\n".encode("utf-16"),
        ],
        [b"\nUser-agent: *\n", b"\nDisallow: /*a", b"\nCrawl-delay:", b"\nSitemap: ", b"*a"],
    ),
    "sitemaps": FuzzTarget(
        _read_sitemap,
        [
            b'<?xml version="1.0" encoding="windows-1252"?><urlset><url><loc>https://example.org/'
            b"?a=1&amp;b=&#x41;</loc><image:image><image:loc>/i</image:loc></image:image></url>"
            b"<url><loc><![CDATA[/b]]></loc></url></urlset>",
            b"<s:sitemapindex><s:sitemap><s:loc>/s.xml</s:loc></s:sitemap></s:sitemapindex>",
            b'<feed><entry><link rel="alternate" href="/a"/></entry></feed>',
            "<rss><item><link>http://example.org/é</link></item></rss>".encode("utf-16"),
            b"https://example.org/a\r\n  http://example.org:80/b\n",
        ],
        [b"<!--", b"<![CDATA[", b"<!ENTITY", b"<url>", b"<loc>", b"&#", b' href="', b"<link "],
    ),
    "cookies": FuzzTarget(
        _read_cookies,
        [
            b"a=1; Domain=.example.org; Path=/a; Expires=Wed, 21 Oct 2099 07:28:00 GMT; Secure\n"
            b"__Host-b=\xe9; Path=/; Secure; Max-Age=60; HttpOnly; SameSite=Lax\nnameless"
        ],
        [b"; Domain=", b"; Max-Age=", b"; Expires=", b"org", b" 31 feb 1601 ", b"\nc=", b", d="],
    ),
    "headers": FuzzTarget(
        _read_answer,
        [
            b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\nContent-Length: 5\r\n"
            b"Set-Cookie: a=1; Path=/\r\nX-Robots-Tag: bot: none\r\n\r\nhello",
            b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 302 Found\r\nLocation: /\xe9"
            b"\r\nTransfer-Encoding: chunked\r\nno colon\r\n\r\n2;x\r\nhi\r\n0\r\n\r\n",
            b"HTTP/1.0 503 Busy\r\nRetry-After: Wed, 21 Oct 2099 07:28:00 GMT\r\n"
            b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(b"busy", mtime=0),
        ],
        [
            b"\r\nContent-Length: ",
            b"\r\nRetry-After: ",
            b"\r\nA: b",
            b"\r\n ",
            b"HTTP/1.1 101 \r\n",
        ],
    ),
    "pages": FuzzTarget(fuzz_pages.read_page, fuzz_pages.EXAMPLES, fuzz_pages.WORDS, 8.0),
    "scripts": FuzzTarget(
        fuzz_mentions.read_script, fuzz_mentions.SCRIPTS, fuzz_mentions.SCRIPT_WORDS
    ),
    "text": FuzzTarget(fuzz_mentions.read_text, fuzz_mentions.TEXTS, fuzz_mentions.TEXT_WORDS),
    "api": FuzzTarget(
        fuzz_mentions.read_description, fuzz_mentions.DESCRIPTIONS, fuzz_mentions.DESCRIPTION_WORDS
    ),
    "documents": FuzzTarget(fuzz_mentions.read_document, fuzz_mentions.DOCUMENTS, (), 8.0),
    "codings": FuzzTarget(_read_coded, [b"<title>a page</title>" * 20, bytes(range(256))]),
    "sitelists": FuzzTarget(
        _read_site_list,
        [
            b"1,example.org\n2,www.example.com:8080\n3,http://127.0.0.1/a?b\n",
            b'rank;url;note\r\n"1.000";"https://b\xc3\xbccher.example/";"a\r\nb"\r\n',
            b"# sites\nexample.org\n*.example.net\n[::1]:80\n/path\n",
            "origin\trank\nhttps://example.org\t1000\n".encode("utf-16"),
        ],
        [b"sep=;\n", b"domain,", b"http://", b"PK\3\4", b"\x1f\x8b", b"\nexample.org", b":99999"],
    ),
}


def run_case(name: str, seed: int, number: int) -> None:
    target, random = TARGETS[name], Random(f"{name} {seed} {number}")
    target.read(mutate(random.choice(target.examples), target.words, random), random)


def _failures(name: str, seed: int, numbers: Iterable[int], seconds: float) -> Iterator[str]:
    """Run cases until the time is up, and yield each failure that arises in a new place."""
    places: set[str] = set()
    count, slowest, began, deadline = 0, 0.0, _cpu_seconds(name), time.monotonic() + seconds
    for number in itertools.takewhile(lambda _: time.monotonic() < deadline, numbers):
        started = _cpu_seconds(name)
        try:
            run_case(name, seed, number)
            slowest = max(slowest, spent := _cpu_seconds(name) - started)
            assert spent < TARGETS[name].max_cpu_seconds, f"it took {spent:.1f} s"
            assert _peak_megabytes() < MAX_PEAK_MEGABYTES
        except Exception as error:
            if (place := traceback.format_tb(error.__traceback__)[-1]) not in places:
                places.add(place)
                yield f"{name} --seed {seed} --case {number}\n{traceback.format_exc()[-2000:]}"
        count += 1
    print(
        f"{name}: {count:,} cases in {_cpu_seconds(name) - began:.0f} s of CPU, the slowest"
        f" {slowest:.2f} s, peak {_peak_megabytes():.0f} MB, {len(places)} kinds of failure"
    )


def _cpu_seconds(name: str) -> float:
    """Count the workers too, the living and the ended, for the targets that use them."""
    workers = multiprocessing.active_children() if name in {"pages", "documents"} else []
    living = sum(sum(psutil.Process(worker.pid).cpu_times()[:2]) for worker in workers)
    return time.process_time() + living + sum(os.times()[2:4])


def _peak_megabytes() -> float:
    """Add the peak of the largest worker that has ended, as each does that grows large."""
    whose = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    peak = sum(resource.getrusage(who).ru_maxrss for who in whose)
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=list(TARGETS), help=", ".join(TARGETS))
    parser.add_argument("--minutes", type=float, default=20, help="for each target")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--case", type=int)
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # bad input is expected here
    failed = False
    for name in options.targets:
        numbers = itertools.count() if options.case is None else [options.case]
        for failure in _failures(name, options.seed, numbers, options.minutes * 60):
            print(f"FAILS  {failure}", flush=True)
            failed = True
    sys.exit(failed)


if __name__ == "__main__":
    main()
