"""The base of the small HTTP servers that we run on loopback, each for one crawl."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_POLL_SECONDS = 0.05


class QuietHandler(BaseHTTPRequestHandler):
    """Answers on connections that stay open, and prints nothing."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # a client may hang up at any time
            super().handle()

    def finish_answer(self, headers: Iterable[tuple[str, str]], body: bytes) -> None:
        """Send all that follows the status line."""
        for name, value in (*headers, ("Content-Length", str(len(body)))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: object) -> None:
        """Log nothing, since the run file is the record."""


class LoopbackServer(ThreadingHTTPServer):
    """Listens on a port of loopback as soon as it is made. Raises `OSError` if it cannot."""

    request_queue_size = 128

    def __init__(self, port: int, handler: type[QuietHandler]) -> None:
        super().__init__(("127.0.0.1", port), handler)

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Answer from a thread until the block ends."""
        threading.Thread(target=self.serve_forever, args=[_POLL_SECONDS], daemon=True).start()
        try:
            yield
        finally:
            self.shutdown()
