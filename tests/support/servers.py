"""Real servers on loopback, for tests and benchmarks."""

import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

DOCUMENTATION = {
    "postgresql-doc-15": "/usr/share/doc/postgresql-doc-15/html",
    "python3.11-doc": "/usr/share/doc/python3.11/html",
}

MANUALS = {"sqlite3-doc": "/usr/share/doc/sqlite3", **DOCUMENTATION}

_NGINX = """
daemon off; master_process off; pid nginx.pid; events {{ worker_connections 1024; }}
http {{
    types {{ text/html html; text/css css; text/javascript js; image/svg+xml svg; }}
    default_type application/octet-stream;
    log_format pages '$status $sent_http_content_type $request_uri';
    access_log access.log pages;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{ listen 127.0.0.1:{port}; root {root}; }}
}}
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def listening(arguments, port, **options):
    """Runs a server until the block ends."""
    with subprocess.Popen(arguments, **options) as server:
        try:
            deadline = time.monotonic() + 60
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{arguments[0]} did not start")
                time.sleep(0.05)
            yield server
        finally:
            server.terminate()


class StaticSite:
    def __init__(self, port, log):
        self.url, self._log = f"http://127.0.0.1:{port}/index.html", log

    def take_pages(self):
        """The HTML pages served since the last call, by the server's own log."""
        lines = [line.split(" ", 2) for line in self._log.read_text().splitlines()]
        self._log.write_text("")
        return [target for status, kind, target in lines if (status, kind) == ("200", "text/html")]


@contextmanager
def nginx(program, root):
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "nginx.conf").write_text(_NGINX.format(port=port, root=root))
        with listening([program, "-p", folder, "-c", "nginx.conf", "-e", "error.log"], port):
            yield StaticSite(port, Path(folder, "access.log"))
