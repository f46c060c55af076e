"""A small site from a dictionary, on a real loopback server that logs its requests."""

import random
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Answer:
    """`body` is text, bytes, or an iterable of bytes that is streamed until the client leaves."""

    body: object = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0
    close: bool = False


class Raw(bytes):
    """A body that is the whole answer, status line and all."""


DROP = Answer(status=0)
"""Close the connection without a word."""


def page(*hrefs, body=""):
    return "<!doctype html>" + "".join(f'<a href="{href}">link</a>' for href in hrefs) + body


def redirect(location, status=302, **more):
    return Answer(status=status, headers={"Location": location, **more.pop("headers", {})}, **more)


def in_turn(*answers):
    """Gives each answer once, and then the last for ever."""
    left = list(answers)
    return lambda request: left.pop(0) if len(left) > 1 else left[0]


@dataclass
class Seen:
    method: str
    host: str
    target: str
    headers: object
    body: bytes
    at: float
    ended: float | None = None


class Site:
    """Keys are `/path?query`, `host/path?query` or `*`. `{port}` in text is the server's port.

    A value is HTML, an `Answer`, or a function from the request to either.
    """

    def __init__(self, routes, latency=0, tls=None):
        self.routes, self.latency, self.requests = routes, latency, []
        self.stopping = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.site, self._server.tls = self, tls
        self.port = self._server.server_address[1]
        self.url = self.at("site.localhost")
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def at(self, host, path="/"):
        return f"{'https' if self._server.tls else 'http'}://{host}:{self.port}{path}"

    def targets(self, host=None):
        """What was requested, in order of arrival, apart from robots.txt."""
        wanted = [seen for seen in self.requests if host in {None, seen.host}]
        return [seen.target for seen in wanted if seen.target != "/robots.txt"]

    def answer(self, seen):
        keys = (seen.host + seen.target, seen.target, "*")
        found = next((self.routes[key] for key in keys if key in self.routes), Answer("no", 404))
        found = found(seen) if callable(found) else found
        return found if isinstance(found, Answer) else Answer(found)

    def close(self):
        self.stopping.set()
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def finish_request(self, request, address):
        with suppress(OSError):
            if self.tls:
                request = self.tls.wrap_socket(request, server_side=True)
            elif request.recv(1, 2) == b"\x16":  # peek: a TLS hello, which nginx too turns away
                request.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
                return
            super().finish_request(request, address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        site = self.server.site
        host = self.headers["Host"].rpartition(":")[0] or self.headers["Host"]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        target = self.requestline.split(" ")[1]
        seen = Seen(self.command, host, target, self.headers, body, time.monotonic())
        site.requests.append(seen)
        answer = site.answer(seen)
        site.stopping.wait(answer.delay + random.uniform(0, site.latency))
        seen.ended = time.monotonic()
        self.close_connection = answer.close or not answer.status
        if isinstance(answer.body, Raw):
            self.wfile.write(answer.body)
        elif answer.status:
            self._send(answer, site)

    do_HEAD = do_OPTIONS = do_POST = do_PUT = do_DELETE = do_GET

    def _send(self, answer, site):
        body = answer.body
        if isinstance(body, str):
            body = body.replace("{port}", str(site.port)).encode()
        headers = {"Content-Type": "text/html; charset=utf-8"}
        if isinstance(body, bytes):
            headers["Content-Length"], body = len(body), [body]
        else:
            self.close_connection = True
        self.send_response(answer.status)
        for name, values in (headers | answer.headers).items():
            for value in values if isinstance(values, list) else [values]:
                if value is not None:
                    self.send_header(name, str(value).replace("{port}", str(site.port)))
        self.end_headers()
        for chunk in body if self.command != "HEAD" else ():
            if site.stopping.is_set():
                break
            self.wfile.write(chunk)

    def log_message(self, *arguments):
        pass
