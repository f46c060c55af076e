"""An HTTP proxy on loopback, both forward and reverse, that only ever contacts one port."""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from crawlerlab.web.urls import origin_of, target_of

MAX_BODY_BYTES = 64 * 2**20
_TIMEOUT_SECONDS = 60
_PER_CONNECTION = frozenset(
    {"connection", "keep-alive", "proxy-connection", "transfer-encoding", "content-length"}
)


class Request(NamedTuple):
    url: str
    headers: dict[str, str]
    """With names in lower case."""
    method: str = "GET"
    body: bytes = b""


class Response(NamedTuple):
    status: int
    headers: tuple[tuple[str, str], ...] = ()
    body: bytes = b""

    def header(self, name: str) -> str | None:
        return next((value for key, value in self.headers if key.lower() == name), None)


def send(request: Request, port: int) -> Response:
    """Raises `OSError` or `HTTPException`. The server sees the host that the client asked for."""
    headers = {
        name: value for name, value in request.headers.items() if name not in _PER_CONNECTION
    }
    headers |= {"host": origin_of(request.url).partition("//")[2], "accept-encoding": "identity"}
    with closing(HTTPConnection("127.0.0.1", port, timeout=_TIMEOUT_SECONDS)) as connection:
        connection.request(request.method, target_of(request.url), request.body or None, headers)
        answer = connection.getresponse()
        return Response(answer.status, tuple(answer.getheaders()), answer.read(MAX_BODY_BYTES))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "_Server"

    def handle(self) -> None:
        with suppress(ConnectionError):  # a crawler is ended mid-request when its budget is spent
            super().handle()

    def relay(self) -> None:
        length = self.headers.get("content-length", "0")
        sized = length.isdecimal() and "transfer-encoding" not in self.headers
        if not sized or int(length[:20]) > MAX_BODY_BYTES:
            self.send_error(413 if sized else 411)
            return
        url = self.path
        if url.startswith("/"):
            url = f"http://{self.headers.get('host', '')}{url}"
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.answer(
            Request(url, headers, self.command, self.rfile.read(int(length)))
        )
        self.send_response_only(answer.status)
        for name, value in answer.headers:
            if name.lower() not in _PER_CONNECTION:
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(answer.body)))
        self.end_headers()
        self.wfile.write(answer.body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = relay

    def log_message(self, format: str, *arguments: object) -> None:
        """The run file is the record."""


class _Server(ThreadingHTTPServer):
    request_queue_size = 128
    answer: Callable[[Request], Response]


@contextmanager
def serve(port: int, answer: Callable[[Request], Response]) -> Iterator[None]:
    with _Server(("127.0.0.1", port), _Handler) as server:
        server.answer = answer
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
