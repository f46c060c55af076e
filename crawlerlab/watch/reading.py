"""Reads and compares a watch's responses in a worker process, which the views never leave."""

import io
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from crawlerlab.isolation import isolated, isolated_blocking
from crawlerlab.isolation.scheduling import ANY_SITE
from crawlerlab.watch.content import UnusableError
from crawlerlab.watch.content.reader import MAX_PIXELS, format_of, read_picture, read_view
from crawlerlab.watch.content.view import Capture, View
from crawlerlab.watch.diff.comparison import Comparison, Finding, compare
from crawlerlab.watch.diff.text import Edit, compare_lines
from crawlerlab.watch.options import PostBody, Watch
from crawlerlab.web.domains import party_of
from crawlerlab.web.limits import LimitError

T = TypeVar("T")

PATIENCE = 12
"""A long document or a large difference may take this many times as long as a web page."""

_PICTURE_ROOM = 3
"""Comparing two of the largest pictures takes up to this many times a web page's memory."""

_SMALL_BYTES = 128 * 1024
_SMALL_PATIENCE = 0.2
_slow_sites: set[str] = set()


async def digest_of(capture: Capture, watch: Watch) -> str:
    """Return the digest of a response's view, or raise `UnusableError`."""
    return await _read(_digest, capture, watch)


async def lines_of(capture: Capture, watch: Watch) -> list[str]:
    """Return the lines of a response's view, or raise `UnusableError`."""
    return await _read(_lines, capture, watch)


async def _read(reader: Callable[[Capture, Watch], T], capture: Capture, watch: Watch) -> T:
    """Read a response. A call to a worker costs as much as a small page, so those share one.

    A page that would keep the others waiting is read again in its own site's turn.
    """
    work, demands = partial(reader, capture, rules_of(watch)), _demands([capture])
    is_small = demands["size_bytes"] <= _SMALL_BYTES and not capture.screenshot
    if is_small and demands["site"] not in _slow_sites:
        try:
            return await isolated(work, ANY_SITE, len(capture.body), _SMALL_PATIENCE, _warm_up)
        except LimitError:
            _slow_sites.add(demands["site"])
    patience = PATIENCE / 4 if format_of(capture) == "html" else PATIENCE
    try:
        return await isolated(work, patience=patience, **demands)
    except LimitError as error:
        raise _unusable(error) from None


def _warm_up() -> None:
    """Have a worker import this module, and so the readers, before its time counts."""


async def compare_captures(old: Capture, new: Capture, watch: Watch) -> Comparison | None:
    """Compare two responses whose digests differ. Past a limit, that alone counts as a change."""
    work = partial(_compare, old, new, rules_of(watch))
    try:
        return await isolated(work, patience=PATIENCE, **_demands([old, new]))
    except LimitError as error:
        return unshown_change(f"the difference is past a limit: {error.detail or error.reason}")


def unshown_change(reason: str) -> Comparison:
    line = f"* it changed, but {reason}"
    return Comparison([Finding("content", line, (line,))], 1.0, matters=True)


def differences(
    captures: Sequence[Capture | None], watch: Watch
) -> tuple[Comparison | None, list[str | Edit], bool]:
    """Compare two versions for a person: give the verdict, all lines, and whether both are drawn.

    A missing version is empty. This blocks, and raises `UnusableError`.
    """
    return _blocking(partial(_differences, captures, rules_of(watch)), captures)


def redrawn(captures: Sequence[Capture]) -> bytes:
    """Return the first's picture as a PNG, with its changes since a second one, if given."""
    return _blocking(partial(_redrawn, captures), captures)


def _blocking(work: Callable[[], T], captures: Sequence[Capture | None]) -> T:
    present = [capture for capture in captures if capture]
    try:
        return isolated_blocking(work, patience=PATIENCE, **_demands(present))
    except LimitError as error:
        raise _unusable(error) from None


def _demands(captures: Sequence[Capture]) -> dict[str, Any]:
    """Describe the work to the pool. A small file can hold many pixels, so any image is large."""
    site = party_of(captures[-1].url) if captures else ""
    if any(format_of(capture) == "image" for capture in captures):
        return {"site": site, "size_bytes": MAX_PIXELS, "room": _PICTURE_ROOM}
    return {"site": site, "size_bytes": sum(len(capture.body) for capture in captures)}


def _unusable(error: LimitError) -> UnusableError:
    return UnusableError(f"it is past a limit: {error.detail or error.reason}")


def rules_of(watch: Watch) -> Watch:
    """Return a watch for a worker, which needs no secrets, and cannot be sent a channel."""
    return replace(watch, notify=(), headers=(), body=PostBody())


def _leniently(watch: Watch) -> Watch:
    """Return rules for a stored version, where no line at all is a state to compare with."""
    return replace(watch, may_be_empty=True)


def _digest(capture: Capture, watch: Watch) -> str:
    return read_view(capture, watch).digest


def _lines(capture: Capture, watch: Watch) -> list[str]:
    return read_view(capture, watch).lines


def _compare(old: Capture, new: Capture, watch: Watch) -> Comparison | None:
    return compare(read_view(old, _leniently(watch)), read_view(new, watch), watch)


def _differences(
    captures: Sequence[Capture | None], watch: Watch
) -> tuple[Comparison | None, list[str | Edit], bool]:
    old, new = (read_view(side, _leniently(watch)) if side else View([]) for side in captures)
    lines = list(compare_lines(old.lines, new.lines))
    return compare(old, new, watch), lines, bool(old.picture and new.picture)


def _redrawn(captures: Sequence[Capture]) -> bytes:
    from crawlerlab.watch.diff.visual import highlight

    shown, *earlier = (read_picture(each.screenshot or each.body) for each in captures)
    png = io.BytesIO()
    (highlight(earlier[0], shown) if earlier else shown).save(png, "PNG", compress_level=1)
    return png.getvalue()
