"""A watch list over a made-up web, and real receivers for its alerts."""

import asyncio
import email
import email.policy
import io
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from aiosmtpd.controller import Controller
from PIL import Image

from crawlerlab.fetch.messages import FetchResult
from crawlerlab.watch.content.reader import read_view
from crawlerlab.watch.content.view import Capture
from crawlerlab.watch.schedule import requested
from crawlerlab.watch.store.database import reading, writing
from crawlerlab.watch.sweep import Sweep
from crawlerlab.watch.watchlist import load, parse

HOME = "http://shop.localhost/"


def watch(keys=""):
    return parse(f'[[watch]]\nurl = "{HOME}"\n{keys}', Path("watches.toml")).watches[0]


def view(body, keys="", content_type="text/html"):
    body = body.encode() if isinstance(body, str) else body
    return read_view(Capture(HOME, content_type, body), watch(keys))


def png(box=None, size=(100, 100), **options):
    """A white picture, with a black box."""
    picture, file = Image.new("RGB", size, "white"), io.BytesIO()
    if box:
        picture.paste("black", box)
    picture.save(file, "PNG", **options)
    return file.getvalue()


class Lab:
    """`pages` maps a path to HTML, a status, or a `FetchResult`. Other paths answer 404."""

    obeys_robots = True

    def __init__(self, folder):
        self.list_path = folder / "watches.toml"
        self.history_path = folder / "watch.sqlite"
        self.pages = {}
        self.requests = []

    def write(self, keys="", top=""):
        self.list_path.write_text(f'{top}\n[[watch]]\nurl = "{HOME}"\n{keys}\n')

    def recall(self, working):
        """This web has no outages."""

    async def get(self, watch, url, headers, *, render=False):
        self.requests.append(url)
        page = self.pages.get(url.removeprefix(HOME[:-1]), 404)
        if isinstance(page, int):
            return FetchResult(url, page)
        if isinstance(page, str):
            return FetchResult(url, 200, headers={"content-type": "text/html"}, body=page.encode())
        return page

    def sweep(self, page=None, recheck="all"):
        """Serve `page` at the root, sweep, and return the kinds of the new changes."""
        if page is not None:
            self.pages["/"] = page
        with ThreadPoolExecutor(1) as thread:  # Playwright may have an event loop in this one.
            self.tally = thread.submit(self._sweep, load(self.list_path), recheck).result()
        assert not self.tally.crashed
        return [change["kind"] for change in self.tally.changes]

    def _sweep(self, watch_list, recheck):
        with writing(self.history_path) as connection:
            sweep = Sweep(connection, watch_list, self, "local")
            return asyncio.run(sweep.run(requested(watch_list, recheck)))

    def serve(self, *pages):
        return [self.sweep(page) for page in pages]

    def rows(self, query="SELECT * FROM changes"):
        with reading(self.history_path) as connection:
            return [dict(row) for row in connection.execute(query)]


class Webhook:
    """Set `refuse` to a function of the payload, to answer 500 instead of accepting it."""

    def __init__(self):
        self.received = []
        self.refuse = lambda payload: False
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                payload = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                refused = hook.refuse(payload)
                if not refused:
                    hook.received.append(payload)
                self.send_response(500 if refused else 200)
                self.end_headers()

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *arguments: None  # Some tests kill the client.
        self.url = f"json://user:hunter2@127.0.0.1:{self._server.server_port}/s3cret-path"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def kinds(self):
        return [payload["title"].rpartition(": ")[2] for payload in self.received]

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class Mailbox:
    """A real SMTP server. Until `open`, its port is held but refuses connections."""

    def __init__(self):
        self.received = []
        self._holder = socket.socket()
        self._holder.bind(("127.0.0.1", 0))
        self._port = self._holder.getsockname()[1]
        self._controller = None
        self.url = f"mailto://127.0.0.1:{self._port}?from=watch@example.org&to=me@example.org"

    def open(self):
        self._holder.close()
        self._controller = Controller(
            self, hostname="127.0.0.1", port=self._port, server_hostname="localhost"
        )
        self._controller.start()

    async def handle_DATA(self, server, session, envelope):
        self.received.append(
            email.message_from_bytes(envelope.content, policy=email.policy.default)
        )
        return "250 OK"

    def close(self):
        self._holder.close()
        if self._controller:
            self._controller.stop()
