"""Serves a folder of built files on loopback, as a static host would, for one crawl."""

import hashlib
import mimetypes
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote

from crawlerlab.errors import InputError
from crawlerlab.live.loopback import LoopbackServer, QuietHandler
from crawlerlab.web.urls import origin_of, path_of

HOST = "folder.localhost"

_Value = TypeVar("_Value")
_SERVED = re.compile(rf"http://{re.escape(HOST)}:\d+")
_INDEXES = ("index.html", "index.htm")
_OWN_FILES = re.compile(r"\.sqlite(-\w+|\.lock)?$")
_TYPES = mimetypes.MimeTypes()  # Python's own table, which is the same on every system
_TYPES.add_type("application/xhtml+xml", ".xhtml")
_TEXT = re.compile(r"^text/|xml$|json$|javascript$")


def as_published(value: _Value, base_url: str | None) -> _Value | str:
    """Turn a served folder's address back into the one at which it will be published."""
    return _SERVED.sub(origin_of(base_url), value) if base_url and isinstance(value, str) else value


def folder_state(folder: str) -> str:
    """Hash the names, sizes and times of the files, so that a new build is a changed input."""
    root, digest = Path(folder).expanduser(), hashlib.sha256()
    if not root.is_dir():
        raise InputError(f"There is no folder {folder}. Build the site first, or check the path.")
    if not _index_of(root):
        raise InputError(f"{folder} has no index.html. Name the folder that holds the front page.")
    for parent, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if not _is_hidden(name))
        for name in sorted(name for name in names if not _OWN_FILES.search(name)):
            with suppress(OSError):  # a dangling link is a missing file
                found = Path(parent, name).stat()
                place = Path(parent, name).relative_to(root)
                digest.update(os.fsencode(f"{place} {found.st_size} {found.st_mtime_ns}\n"))
    return digest.hexdigest()


@contextmanager
def serve_folder(folder: str, base_url: str | None, port: int) -> Iterator[tuple[str, int]]:
    """Serve from a thread, and yield the front page's URL and the port. Raises OSError."""
    with _FolderServer(port, _FolderHandler) as server:
        server.root = Path(folder).expanduser()
        server.prefix = path_of(base_url) if base_url else "/"
        server.url = f"http://{HOST}:{server.server_port}{server.prefix}"
        if base_url:
            scheme, _, rest = f"{origin_of(base_url)}{server.prefix[:-1]}".partition(":")
            # What a page loads keeps another scheme, so that mixed content shows.
            start = rf"(?P<anchor>(?i:<a\s[^<>]{{0,500}}?href=[\"']?))https?:|{scheme}:|(?<![\w:/])"
            written = rf"(?:{start}){re.escape(rest)}(?:/|(?![\w.:%@~-]))"
            server.published = re.compile(written.encode())
        with server.serving():
            yield server.url, server.server_port


class _FolderServer(LoopbackServer):
    root: Path
    prefix: str
    url: str
    published: re.Pattern[bytes] | None = None
    """Finds the site's own absolute links, which must lead to this build and not the live site."""


class _FolderHandler(QuietHandler):
    """Answers with the folder's files."""

    server: _FolderServer

    def do_GET(self) -> None:
        path, mark, query = self.path.partition("?")
        prefix = self.server.prefix
        if path == "/robots.txt" and prefix != "/" and self._find(f"{prefix}sitemap.xml"):
            # A crawler looks for a sitemap only at the root, which lies outside this folder.
            rules = f"Sitemap: {self.server.url}sitemap.xml\n"
            self._answer(200, {"Content-Type": "text/plain"}, rules.encode())
            return
        found = self._find(path)
        if found and found.is_dir():
            self._answer(301, {"Location": f"{path}/{mark}{query}"})
            return
        try:
            body = found.read_bytes() if found else None
        except OSError:
            self._answer(403, {})
            return
        if not found or body is None:
            self._answer(404, {})
            return
        media_type, packing = _TYPES.guess_type(found.name)
        media_type = "application/octet-stream" if packing or not media_type else media_type
        if self.server.published and _TEXT.search(media_type):
            body = self.server.published.sub(rb"\g<anchor>" + self.server.url.encode(), body)
        self._answer(200, {"Content-Type": media_type}, body)

    def _find(self, path: str) -> Path | None:
        """Return the file for a path, or the folder if the path lacks its closing slash."""
        prefix = self.server.prefix
        parts = unquote(path[len(prefix) :], errors="surrogateescape").split("/")
        is_unsafe = any(_is_hidden(part) or re.search(r"[\\\0]|^\w:", part) for part in parts)
        # A page in some browser on this machine could otherwise read the files, by DNS rebinding.
        is_ours = self.headers.get("Host", "").partition(":")[0] == HOST
        if is_unsafe or not is_ours or not f"{path}/".startswith(prefix):
            return None
        place = self.server.root.joinpath(*parts)
        if path.endswith("/"):
            return _index_of(place)
        files = [place, Path(f"{place}.html")] if parts[-1] else []
        found = next(filter(os.path.isfile, files), None)
        return found or (place if _index_of(place) else None)

    def _answer(self, status: int, headers: dict[str, str], body: bytes = b"") -> None:
        self.send_response(status)
        self.finish_answer(headers.items(), body)


def _index_of(folder: Path) -> Path | None:
    return next(filter(os.path.isfile, (folder / name for name in _INDEXES)), None)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") and name != ".well-known"
