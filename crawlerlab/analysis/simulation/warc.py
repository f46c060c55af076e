"""Reads the responses of a WARC file as observations."""

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from warcio import ArchiveIterator
from warcio.exceptions import ArchiveLoadFailed

from crawlerlab.errors import InputError
from crawlerlab.frontier.isolated_observer import IsolatedObserver
from crawlerlab.frontier.observation import HttpResponse, Observation, redirect_error
from crawlerlab.replay.policies import Extractors
from crawlerlab.web.decoding import is_html
from crawlerlab.web.headers import lowered
from crawlerlab.web.limits import MAX_BODY_BYTES
from crawlerlab.web.urls import is_web, resolve

_GZIP_MARK = b"\x1f\x8b"


def is_warc(path: Path) -> bool:
    try:
        with _open(path) as file:
            return bool(file.read(5) == b"WARC/")
    except (OSError, EOFError, zlib.error):
        return False


def _open(path: Path) -> Any:
    """Open a WARC file. Unlike warcio, gzip can read one that was compressed in one piece."""
    with path.open("rb") as file:
        packed = file.read(2) == _GZIP_MARK
    return gzip.open(path) if packed else path.open("rb")


def read_warc(path: Path, extractors: Extractors) -> list[Observation]:
    """Observe the first response for each URL. A redirect's observation stops at its one hop."""
    observer = IsolatedObserver.of(extractors)
    found: dict[str, Observation] = {}
    for url, status, headers, body in _responses(path):
        if url in found:
            continue
        error = "too_large" if len(body) > MAX_BODY_BYTES else None
        response = HttpResponse(url, status, headers, body, error=error)
        observation = observer.observe_blocking(response)
        if hop := response.redirect:
            response.hops = [hop]
            response.error = redirect_error([hop], 1, repeats=False) or "redirected_away"
            observation = Observation.of(response)
        observation.headers = {}  # no simulation reads them, and they would fill the memory
        found[url] = observation
    return list(found.values())


def _responses(path: Path) -> Iterator[tuple[str, int, dict[str, str], bytes]]:
    pages: dict[str, bytes] = {}  # by digest, for the revisit records that point at them
    try:
        _check_whole(path)
        with _open(path) as file:
            for record in ArchiveIterator(file):
                url = resolve(record.rec_headers.get("WARC-Target-URI") or "")
                if record.rec_type in {"response", "revisit", "resource"} and url and is_web(url):
                    status, headers = _head(record)
                    yield url, status, headers, _body(record, headers, pages)
                while record.raw_stream.read(2**20):
                    pass
                if getattr(record.raw_stream, "limit", 0):
                    raise EOFError("it ends inside a record")
    except (OSError, EOFError, zlib.error, ArchiveLoadFailed) as error:
        cause = " ".join(str(error).split())[:100]
        raise InputError(
            f"The WARC file {path} is damaged or cut short ({cause!r}). Get a whole copy."
        ) from error


def _check_whole(path: Path) -> None:
    """Refuse a file that is cut short, since warcio takes an early end for the archive's end."""
    tail = b""
    with _open(path) as file:
        while chunk := file.read(2**20):
            tail = (tail + chunk)[-4:]
    if not tail.endswith((b"\r\n\r\n", b"\n\n")):
        raise EOFError("it ends inside a record")


def _head(record: Any) -> tuple[int, dict[str, str]]:
    if record.http_headers is None:
        return 200, {"content-type": record.content_type or ""}
    code = record.http_headers.get_statuscode()
    headers = lowered(record.http_headers.headers)
    return int(code) if code.isdecimal() else 0, headers


def _body(record: Any, headers: dict[str, str], pages: dict[str, bytes]) -> bytes:
    digest = record.rec_headers.get("WARC-Payload-Digest")
    if record.rec_type == "revisit":
        return zlib.decompress(pages[digest]) if digest in pages else b""
    body: bytes = record.content_stream().read(MAX_BODY_BYTES + 1)
    if digest and is_html(headers.get("content-type"), body):
        pages[digest] = zlib.compress(body, 1)
    return body
