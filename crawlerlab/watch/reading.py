"""Reads and compares a watch's responses in a worker process, which the views never leave."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from crawlerlab.isolation import isolated
from crawlerlab.watch.content import UnusableError
from crawlerlab.watch.content.reader import format_of, read_view
from crawlerlab.watch.content.view import Capture
from crawlerlab.watch.diff.comparison import Comparison, Finding, compare
from crawlerlab.watch.options import Watch
from crawlerlab.web.domains import party_of
from crawlerlab.web.limits import LimitError

T = TypeVar("T")

PATIENCE = 12
"""A long document or a large difference may take this many times as long as a web page."""


async def digest_of(capture: Capture, watch: Watch) -> str:
    """Return the digest of a response's view, or raise `UnusableError`."""
    return await _read(_digest, capture, watch)


async def lines_of(capture: Capture, watch: Watch) -> list[str]:
    """Return the lines of a response's view, or raise `UnusableError`."""
    return await _read(_lines, capture, watch)


async def _read(reader: Callable[[Capture, Watch], T], capture: Capture, watch: Watch) -> T:
    work, site = partial(reader, capture, rules_of(watch)), party_of(capture.url)
    patience = PATIENCE / 4 if format_of(capture) == "html" else PATIENCE
    try:
        return await isolated(work, site, len(capture.body), patience)
    except LimitError as error:
        raise UnusableError(f"it is past a limit: {error.detail or error.reason}") from None


async def compare_captures(old: Capture, new: Capture, watch: Watch) -> Comparison | None:
    """Compare two responses whose digests differ. Past a limit, that alone counts as a change."""
    work, site = partial(_compare, old, new, rules_of(watch)), party_of(new.url)
    try:
        return await isolated(work, site, len(old.body) + len(new.body), PATIENCE)
    except LimitError as error:
        line = f"* it changed, but the difference is past a limit: {error.detail or error.reason}"
        return Comparison([Finding("content", line, (line,))], 1.0, matters=True)


def rules_of(watch: Watch) -> Watch:
    """Return a watch for a worker, which needs no secrets, and cannot be sent a channel."""
    return replace(watch, notify=(), headers=())


def _digest(capture: Capture, watch: Watch) -> str:
    return read_view(capture, watch).digest


def _lines(capture: Capture, watch: Watch) -> list[str]:
    return read_view(capture, watch).lines


def _compare(old: Capture, new: Capture, watch: Watch) -> Comparison | None:
    return compare(read_view(old, watch), read_view(new, watch), watch)
