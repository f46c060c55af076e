"""Pages that misbehave, and a browser that dies."""

import os
import signal
import socket
import time
from contextlib import suppress

import psutil
import pytest

from tests.support.sites import Answer, page, redirect

HOSTILE = {
    "/endless": "<script>for (;;);</script>",
    "/dialogs": "<script>alert(1); confirm(2); prompt(3); onbeforeunload = () => 'stay'</script>",
    "/popup": "<script>open('/opened'); setInterval(() => open('/opened'), 50)</script>",
    "/download": Answer(
        b"x" * 2**20,
        headers={"Content-Type": "application/zip", "Content-Disposition": "attachment"},
    ),
    "/starts-download": "<script>location = '/download?again'</script>",
    "/away": redirect("http://other.localhost:{port}/"),
    "/script-away": "<script>location = 'http://other.localhost:{port}/'</script>",
    "/to-closed": "<script>location = '/closed'</script>",
    "/reloads": "<script>location.reload()</script>",
    "/ping": "<script>location = '/pong'</script>",
    "/blank": "<script>onload = () => location = 'about:blank'</script>",
    "/rewrites": "<script>onload = () => { document.open(); document.write('<p>open') }</script>",
    "/sandboxed": Answer(
        "<script>for (;;);</script>", headers={"Content-Security-Policy": "sandbox"}
    ),
    "/never-answered": "<img src=/hangs><script>new EventSource('/hangs')</script>",
}


def descendants(running):
    return psutil.Process(running.process.pid).children(recursive=True)


def survivors(processes, seconds=20):
    def alive():
        for process in processes:
            with suppress(psutil.Error):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    yield process

    deadline = time.monotonic() + seconds
    while list(alive()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return list(alive())


def test_each_hostile_page_costs_at_most_its_visit(serve, crawl):
    site = serve(
        HOSTILE
        | {
            "/": page(*HOSTILE, "/last"),
            "/robots.txt": "User-agent: *\nDisallow: /closed",
            "/download?again": HOSTILE["/download"],
            "/pong": "<script>location = '/ping'</script>",
            "/hangs": Answer(delay=60),
            "/last": page(),
        }
    )
    result = crawl(site.url, render=True, wait_seconds=0.2, settings={"DOWNLOAD_TIMEOUT": 4})
    assert result.pages == dict.fromkeys(("/", *HOSTILE, "/last"), (200, None)) | {
        "/endless": (200, "timeout"),
        "/away": (302, "redirected_away"),
        "/script-away": (200, "redirected_away"),
        "/to-closed": (200, "robots"),
        "/ping": (200, "redirect_loop"),
        "/blank": (200, "browser"),
    }
    assert site.targets("other.localhost") == []
    assert not {"/opened", "/closed"} & {*site.targets()}
    assert result.err == ""


ESCAPES = """<script src="{url}script"></script><img src="{url}image"><img src=/bounce>
<link rel=preconnect href="{url}"><link rel=prefetch href="{url}prefetch">
<script type=speculationrules>
  {"prefetch": [{"urls": ["{url}ahead"]}], "prerender": [{"urls": ["{url}shown-ahead"]}]}</script>
<iframe src="{url}frame"></iframe><iframe sandbox=allow-scripts src=/sandboxed></iframe>
<script>
  const url = "{url}", socket = url.replace("http", "ws");
  fetch(url); navigator.sendBeacon(url); open(url); new WebSocket(socket); new WebSocket("/bounce");
  const code = `fetch("${url}"); new WebSocket("${socket}")`;
  for (const Kind of [Worker, SharedWorker]) new Kind(URL.createObjectURL(new Blob([code])));
  navigator.serviceWorker?.register("/service.js");
  const peer = new RTCPeerConnection({iceServers: [
    {urls: "stun:" + new URL(url).host},
    {urls: `turn:${new URL(url).host}?transport=tcp`, username: "a", credential: "b"},
  ]});
  peer.createDataChannel(""); peer.setLocalDescription();
  fetch("/tried-all");
</script>"""


def test_the_network_guard_holds_for_all_that_a_page_can_request(serve, crawl):
    """Under `network=public`, only the target may be private: here, one of two loopback ports."""
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(tcp.getsockname())
        url = f"http://127.0.0.1:{tcp.getsockname()[1]}/"
        fetch = f"fetch('{url}')"
        site = serve(
            {
                "/": ESCAPES.replace("{url}", url),
                "/bounce": redirect(url),
                "/sandboxed": f"<script>{fetch}</script>",
                "/service.js": Answer(fetch, headers={"Content-Type": "text/javascript"}),
            }
        )
        result = crawl(site.url, render=True, network="public", wait_seconds=1.5)
        for listener, receive in ((tcp, tcp.accept), (udp, lambda: udp.recv(1))):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                receive()
    assert {"/tried-all", "/bounce", "/sandboxed", "/service.js"} <= {*site.targets()}
    assert result.column("SELECT DISTINCT status FROM requests WHERE url = ?", f"{url}image") == [
        None
    ]
    sql = "SELECT DISTINCT error FROM requests WHERE url = ?"
    assert result.column(sql, f"{url}image") == ["network"]


def test_a_proxy_carries_a_pages_requests_too(serve, crawl):
    site = serve({})
    proxy = serve({site.url: "<img src=/picture>"})
    variables = {"http_proxy": f"http://127.0.0.1:{proxy.port}", "no_proxy": "", "NO_PROXY": ""}
    crawl(site.url, render=True, env=variables)
    assert proxy.targets()[-2:] == [site.url, f"{site.url}picture"]
    assert site.requests == []


def test_a_killed_browser_or_driver_costs_a_retry_and_nothing_outlives_the_crawl(
    serve, start_crawl
):
    seen, killed = set(), []

    def kill(is_victim):
        def route(request):
            seen.update(descendants(running))
            if request.target not in killed:
                killed.append(request.target)
                next(p for p in descendants(running) if is_victim(" ".join(p.cmdline()))).kill()
            return Answer(status=204)

        return route

    site = serve(
        {
            "/": page("/a", "/b", "/c", body="<script>document.cookie = 'kept=1'</script>"),
            "/a": "<img src=/kill-browser>",
            "/b": "<img src=/kill-driver>",
            "/c": page(),
            "/kill-browser": kill(lambda line: "debugging-pipe" in line and "--type=" not in line),
            "/kill-driver": kill(lambda line: "run-driver" in line),
        }
    )
    running = start_crawl(site.url, render=True)
    result = running.wait(300)
    assert (result.status, result.err) == (0, "")
    assert result.pages == dict.fromkeys(["/", "/a", "/b", "/c"], (200, None))
    assert killed == ["/kill-browser", "/kill-driver"]
    assert (site.targets().count("/a"), site.targets().count("/b")) == (2, 2)
    assert site.requests[-1].headers["Cookie"] == "kept=1"
    assert survivors(seen) == []


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_browser_outlives_a_crawl_that_is_stopped_in_an_endless_script(serve, start_crawl, stop):
    seen = []

    def stop_crawl(request):
        seen.extend(descendants(running))
        os.kill(running.process.pid, stop)
        return ""

    site = serve({"/": "<img src=/stop><script>for (;;);</script>", "/stop": stop_crawl})
    running = start_crawl(site.url, render=True)
    assert running.wait().status == (130 if stop == signal.SIGINT else -stop)
    assert len(seen) > 2
    assert survivors(seen) == []
