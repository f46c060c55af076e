"""Pages whose traffic is easy to get wrong. Each key is the path of one page."""

import gzip
import hashlib
import time
from base64 import b64encode

from tests.support.sites import Answer, Raw, redirect

OTHER = "https://other.localhost:{port}"
THIRD = "https://third.localhost:{port}"
ANYWHERE = "SameSite=None; Secure; Path=/"


def script(source, **headers):
    return Answer(source, headers={"Content-Type": "text/javascript", **headers})


def running(source):
    """A page whose script can `tell` the server what it saw."""
    return (
        "<!doctype html><body><script type=module>"
        f"const tell = what => fetch('/told?' + encodeURIComponent(what)); {source}</script>"
    )


def setting(cookie, body="", **headers):
    return Answer(body, headers={"Set-Cookie": cookie, **headers})


def greet(request):
    """Accept a WebSocket, and send one message."""
    key = request.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
    accept = b64encode(hashlib.sha1(key.encode()).digest()).decode()
    headers = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Accept": accept}
    return Answer([b"\x81\x05hello"], 101, headers)


def _drip(request):
    def chunks():
        for chunk in (b"one ", b"two"):
            yield chunk
            time.sleep(0.15)

    return Answer(chunks(), headers={"Content-Type": "application/octet-stream"})


def _cors(request):
    origin = request.headers["Origin"]
    allowed = {"Origin": origin, "Headers": "x-mine", "Credentials": "true"}
    return Answer("", headers={f"Access-Control-Allow-{n}": v for n, v in allowed.items()})


def _validated(request):
    unchanged = request.headers["If-None-Match"] == '"1"'
    return Answer("", 304 if unchanged else 200, {"ETag": '"1"', "Cache-Control": "no-cache"})


PAGES = {
    "/kinds": "<link rel=stylesheet href=/a.css><img src=/a.png><script src=/a.js></script><p>x",
    "/modules": "<script type=module>import('/module.js')</script>",
    "/srcset": "<img srcset='/1x.png 1x, /2x.png 2x'><video poster=/poster.png></video>",
    "/media": "<audio src=/sound.mp3 preload=auto></audio><script>setTimeout(String, 300)</script>",
    "/preload": "<link rel=preload as=fetch crossorigin href=/early.json>",
    "/prefetch": "<link rel=prefetch href=/later.js><script>setTimeout(String, 300)</script>",
    "/no-type": running("fetch('/api', {method: 'POST', body: new Uint8Array([0, 255])})"),
    "/xhr": running("const x = new XMLHttpRequest; x.open('POST', '/xhr-api'); x.send('é')"),
    "/blob": running("fetch('/upload', {method: 'POST', body: new Blob(['x'.repeat(3e5)])})"),
    "/preflight": running(f"await fetch('{OTHER}/cors', {{headers: {{'X-Mine': 1}}}}); tell('ok')"),
    "/no-cors": running(f"fetch('{OTHER}/closed-to-us').catch(() => tell('refused'))"),
    "/stream": running(
        "const reader = (await fetch('/drip')).body.getReader();"
        "for (let part; !(part = await reader.read()).done; );"
        "tell('streamed')"
    ),
    "/events": running(
        "const source = new EventSource('/feed');"
        "source.onmessage = event => (source.close(), tell(event.data))"
    ),
    "/socket": running("new WebSocket('/talk').onmessage = event => tell(event.data)"),
    "/worker": running("new Worker('/worker.js')"),
    "/shared": running("window.kept = new SharedWorker('/shared.js')"),
    "/sw/first": running(
        "navigator.serviceWorker.oncontrollerchange = async () =>"
        "  tell(await (await fetch('/sw/made-up')).text());"
        "navigator.serviceWorker.register('/sw/service.js')"
    ),
    "/sw/second": running("tell(Boolean(navigator.serviceWorker.controller))"),
    "/sw/offline": "This is never asked for, since the service worker has an answer.",
    "/odd-header": running("tell(await (await fetch('/spaced')).text())"),
    "/chain": "<script src=/loader.js></script>",
    "/keeps-body": running("fetch('/moved', {method: 'POST', body: 'again'})"),
    "/frames": f"<iframe src={OTHER}/frame></iframe><iframe srcdoc='<img src=/doc.png>'></iframe>",
    "/same-site": f"<img src={OTHER}/which-cookies><img src={THIRD}/which-cookies>",
    "/csp": Answer(
        f"<script src={OTHER}/blocked.js></script><script src=/allowed.js></script>",
        headers={"Content-Security-Policy": "script-src 'self'"},
    ),
    "/referrer": f"<meta name=referrer content=no-referrer><img src={OTHER}/unreferred>",
    "/cached": "<script src=/a.js></script><link rel=stylesheet href=/a.css>",
    "/validates": running("await (await fetch('/tagged')).text(); fetch('/tagged')"),
    "/zipped": "<script src=/zipped.js></script>",
    "/leaving": "<script>onpagehide = () => navigator.sendBeacon('/goodbye', 'bye')</script>",
    "/jumps": "<script>location = '/landing'</script>",
    "/posts": "<form method=post action=/posted><input name=a value=é></form>"
    "<script>document.forms[0].submit()</script>",
    "/redirected": redirect("/target", headers={"Set-Cookie": "hop=1; SameSite=Strict"}),
    "/hints": Answer("<img src=/hinted.png>", headers={"Accept-CH": "Sec-CH-Viewport-Width"}),
}

_CACHED = {"Cache-Control": "max-age=600"}
RESOURCES = {
    "/a.css": Answer("p {background: url(/b.png)}", headers={"Content-Type": "text/css"} | _CACHED),
    "/a.js": script("document.cookie = 'by_script=1'", **_CACHED),
    "/module.js": script("import './imported.js'"),
    "/cors": _cors,
    "/drip": _drip,
    "/feed": Answer("data: event\n\n", headers={"Content-Type": "text/event-stream"}),
    "/talk": greet,
    "/worker.js": script("importScripts('/imported.js'); fetch('/from-worker')"),
    "/shared.js": script("fetch('/from-shared')"),
    "/sw/service.js": script("""
        onactivate = event => event.waitUntil(clients.claim());
        onfetch = event => {
          const own = {'made-up': 'by the worker', offline: '<img src=/offline.png>'};
          const text = own[event.request.url.split('/').pop()];
          const headers = {'Content-Type': 'text/html'};
          event.respondWith(text ? new Response(text, {headers}) : fetch(event.request));
        }"""),
    "/spaced": Answer(Raw(b"HTTP/1.1 200 OK\r\nA b: c\r\nContent-Length: 4\r\n\r\nread")),
    "/loader.js": redirect(f"{OTHER}/tag.js"),
    "/tag.js": script(
        f"const pixel = new Image(); pixel.src = '{THIRD}/pixel';"
        f"pixel.onerror = () => new Image().src = '{OTHER}/sync'"
    ),
    "/pixel": setting(f"uid=secret-1; Max-Age=86400; HttpOnly; {ANYWHERE}"),
    "/sync": redirect(f"{THIRD}/synced", headers={"Set-Cookie": f"uid=secret-2; {ANYWHERE}"}),
    "/moved": redirect("/moved-to", 307),
    "/frame": setting(
        [f"chip=1; Partitioned; {ANYWHERE}", "lax=1"],
        running(
            f"document.cookie = 'framed=1; {ANYWHERE}'; localStorage.seen = 'secret-3';"
            "tell(document.cookie.split('; ').map(pair => pair.split('=')[0]).sort())"
        ),
    ),
    "/zipped.js": script(gzip.compress(b"fetch('/unzipped')"), **{"Content-Encoding": "gzip"}),
    "/tagged": _validated,
    "*": lambda seen: script("1") if seen.target.endswith(".js") else "",
}
