"""TLS, and the budgets for sockets and memory, against real servers but without Scrapy."""

import asyncio
import gc
import gzip
import resource
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
import weakref

import certifi
import pytest
import trustme

from crawlerlab.errors import InputError, WorkError
from crawlerlab.fetch import connections, timeouts
from crawlerlab.fetch.bodies import BLOCK_BYTES, BodyBudget, BodyReader, Spool
from crawlerlab.fetch.messages import FetchRequest, PendingFetch, SendOptions
from crawlerlab.fetch.pace import HostQueue, Pace, Pacer
from crawlerlab.fetch.resolver import Resolver
from crawlerlab.fetch.tls import tls_context
from crawlerlab.fetch.transport import Transport
from tests.support.sites import Answer


def with_transport(work):
    """Runs `work(transport, start)`, where `start(url)` gives a pending fetch and its task."""

    async def main():
        transport = Transport(Resolver("local"), "local", verify_tls=True)

        def start(url, timeout_seconds=30):
            pending = PendingFetch(FetchRequest(url), True, asyncio.Future())
            options = SendOptions({}, timeout_seconds, 32 * 2**20)
            return pending, asyncio.create_task(transport.send(pending, options))

        try:
            return await work(transport, start)
        finally:
            await transport.close()

    return asyncio.run(main())


def fetch(url, **options):
    return with_transport(lambda _, start: start(url, **options)[1])


@pytest.fixture
def authority(tmp_path, monkeypatch):
    """The only one that is trusted."""
    authority = trustme.CA(key_type=trustme.KeyType.RSA)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    tls_context.cache_clear()
    yield authority
    tls_context.cache_clear()


def server_context(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate.configure_cert(context)
    return context


def test_old_cipher_suites_that_browsers_offer(serve, authority):
    certificate = authority.issue_cert("site.localhost", key_type=trustme.KeyType.RSA)
    for suite in ("AES128-GCM-SHA256", "AES256-SHA", "ECDHE-RSA-AES128-SHA"):
        context = server_context(certificate)
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers(suite)
        assert fetch(serve({"/": suite}, tls=context).url).body == suite.encode()


def test_a_refused_certificate_says_why(serve, authority):
    leaf = authority.create_child_ca().issue_cert("site.localhost")
    without_chain = trustme.LeafCert(
        leaf.private_key_pem.bytes(), leaf.cert_chain_pems[0].bytes(), []
    )
    wildcard = serve({"/": "a"}, tls=server_context(authority.issue_cert("*.site.localhost")))
    assert fetch(wildcard.at("a.site.localhost")).ok
    for url, reason in {
        serve({}, tls=server_context(without_chain)).url: "unable to get local issuer certificate",
        wildcard.at("a_b.site.localhost"): "not valid for 'a_b.site.localhost'",
    }.items():
        result = fetch(url)
        assert result.error == "tls", url
        assert reason in result.detail


def test_without_the_systems_authorities_certifis_are_used(serve, authority, tmp_path, monkeypatch):
    site = serve({"/": "a"}, tls=server_context(authority.issue_cert("site.localhost")))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "missing"))
    assert fetch(site.url).error == "tls"
    tls_context.cache_clear()
    monkeypatch.setattr(certifi, "where", lambda: str(tmp_path / "ca.pem"))
    assert fetch(site.url).ok


@pytest.mark.usefixtures("authority")
def test_an_authority_from_plain_openssl_is_accepted(serve, tmp_path):
    key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    for arguments in (
        f"req -x509 {key} -subj /CN=home -keyout ca.key -out ca.pem",
        f"req {key} -subj /CN=a -addext subjectAltName=DNS:site.localhost -keyout key -out request",
        "x509 -req -in request -copy_extensions copy -CA ca.pem -CAkey ca.key -out site.pem",
    ):
        subprocess.run(["openssl", *arguments.split()], cwd=tmp_path, check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "site.pem", tmp_path / "key")
    assert fetch(serve({"/": "a"}, tls=context).url).ok


def test_connecting_has_no_time_limit_but_the_users(monkeypatch):
    monkeypatch.setattr(timeouts, "_TICK_SECONDS", 1000)  # or the jumps would count as our stalls
    with socket.create_server(("127.0.0.1", 0)) as silent:

        async def work(_, start):
            task = start(f"https://127.0.0.1:{silent.getsockname()[1]}/", timeout_seconds=100)[1]
            await asyncio.sleep(0.1)
            for seconds, has_ended in ((90, False), (101, True)):
                asyncio.get_running_loop().time = lambda ahead=seconds: time.monotonic() + ahead
                await asyncio.wait([task], timeout=2 if has_ended else 0.2)
                assert task.done() == has_ended
            return task.result()

        assert with_transport(work).error == "timeout"


def test_a_stall_of_ours_is_not_the_servers_timeout(serve):
    site = serve({"/": "a"})

    async def work(_, start):
        task = start(site.url, timeout_seconds=10)[1]
        await asyncio.sleep(0)
        asyncio.get_running_loop().time = lambda: time.monotonic() + 60
        return await task

    assert with_transport(work).body == b"a"


def test_idle_connections_are_bounded_and_the_oldest_goes_first(monkeypatch):
    monkeypatch.setattr(connections, "_MAX_IDLE_SOCKETS", 3)

    async def work(_, start):
        opened, closed = [], []

        async def answer(reader, writer):
            opened.append(number := len(opened))
            while await reader.read(10_000):
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
            closed.append(number)
            writer.close()

        server = await asyncio.start_server(answer, "127.0.0.1", 0)
        for host in "abcadea":
            assert (
                await start(f"http://{host}.localhost:{server.sockets[0].getsockname()[1]}/")[1]
            ).ok
        server.close()
        return len(opened), list(closed)

    assert with_transport(work) == (5, [1, 2])


def test_the_sockets_fit_the_system(monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (256, 256))
    assert connections.idle_limit(128) == 64
    connections.check_connections(1000)
    monkeypatch.setattr(sys, "platform", "win32")
    assert (connections.idle_limit(128), connections.idle_limit(400)) == (256, 48)
    with pytest.raises(InputError, match="On Windows, CONCURRENT_REQUESTS can be at most 448"):
        connections.check_connections(1000)


def large_body(number):
    return b"".join(bytes([number, block]) * (BLOCK_BYTES // 4) for block in range(7))


def test_large_answers_take_turns_in_memory_and_hold_up_no_small_one(serve):
    routes = {f"/{number}": Answer(large_body(number)) for number in range(4)}
    routes["/4"] = Answer(gzip.compress(large_body(4)), headers={"Content-Encoding": "gzip"})
    site = serve({**routes, "/": "small", "/medium": Answer(b"m" * (BLOCK_BYTES + 1))})

    async def work(transport, start):
        transport._bodies = BodyReader(spool := Spool(2 * BLOCK_BYTES), BodyBudget(8 * BLOCK_BYTES))
        fetches = [start(f"{site.url}{number}", timeout_seconds=1000) for number in range(5)]
        waiting = {task: pending for pending, task in fetches}
        while waiting:
            await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
            for path in ("", "medium"):
                pending, task = start(site.url + path)
                assert (await task).ok
                pending.finish(task.result())
            (task,) = [task for task in waiting if task.done()]
            waiting.pop(task).finish(task.result())
        assert spool._file is None
        return [task.result().body for _, task in fetches]

    assert with_transport(work) == list(map(large_body, range(5)))


@pytest.mark.parametrize("spare", [0, 1])
def test_a_large_answer_leaves_its_connection_to_other_sites(serve, spare):
    """With a spare connection it does so while it arrives, and else while it waits for memory."""
    may_end = threading.Event()

    def chunks():
        yield large_body(0)
        may_end.wait(30 * spare)
        yield b"!"

    length = {"Content-Length": len(large_body(0)) + 1}
    site = serve({"/": Answer(large_body(0)), "/next": lambda _: Answer(chunks(), headers=length)})

    async def work(transport, start):
        transport._bodies = BodyReader(Spool(), BodyBudget(BLOCK_BYTES))
        transport._pacer = pacer = Pacer(1, spare)
        await start(site.url)[1]  # it fills the memory
        large, download = start(site.url + "next")
        other = PendingFetch(FetchRequest(site.url), True, asyncio.Future())
        sends = [asyncio.create_task(pacer.send(HostQueue(Pace(1, 0)), p)) for p in (large, other)]
        await asyncio.sleep(0)
        assert (pacer.next(), pacer.next()) == (large, None)
        pacer.wake = (woken := asyncio.Event()).set
        await asyncio.wait_for(woken.wait(), 20)
        assert pacer.next() is other
        assert not download.done()
        may_end.set()
        for task in (download, *sends):
            task.cancel()

    with_transport(work)


def test_bodies_that_a_cycle_holds_do_not_pile_up(serve):
    site = serve({"/": Answer(large_body(0))})

    class Cycle:
        def __init__(self, body):
            self.body, self.itself = body, self

    async def work(transport, start):
        transport._bodies = BodyReader(Spool(), BodyBudget(7 * BLOCK_BYTES))
        held = weakref.WeakSet()
        for _ in range(6):
            pending, task = start(site.url)
            held.add(Cycle((await task).body))
            pending.fail("component")
            assert len(held) <= 2

    gc.disable()
    try:
        with_transport(work)
    finally:
        gc.enable()


def test_an_answer_is_freed_without_the_collector():
    class Fetched:
        pass

    async def fetch():
        async with timeouts.FairTimeouts().timeout(60):
            return Fetched()

    async def is_freed():
        answer = weakref.ref(await asyncio.create_task(fetch()))
        await asyncio.sleep(0)
        return answer() is None

    gc.disable()
    try:
        assert asyncio.run(is_freed())
    finally:
        gc.enable()


def test_no_room_for_a_large_answer_is_our_fault(serve, monkeypatch, tmp_path):
    site = serve({"/": Answer(large_body(0))})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))

    async def work(transport, start):
        transport._bodies = BodyReader(Spool(0), BodyBudget())
        pending, task = start(site.url)
        await task
        await pending.result

    with pytest.raises(WorkError, match="name another folder in TMPDIR"):
        with_transport(work)
