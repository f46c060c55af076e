"""Checks one page against the version that was last reported, unless it is a soft error.

A soft error comes with status 200 and is still not the document: it is cut, or an error page.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from http import HTTPStatus

from crawlerlab.fetch.messages import FetchResult
from crawlerlab.watch.alerts.messages import abridge
from crawlerlab.watch.content import UnusableError
from crawlerlab.watch.content.reader import format_of, root_name
from crawlerlab.watch.content.view import Capture
from crawlerlab.watch.diff.comparison import Comparison, cluster
from crawlerlab.watch.fetcher import HttpFetcher, failure_of
from crawlerlab.watch.options import Watch
from crawlerlab.watch.reading import compare_captures, digest_of, unshown_change
from crawlerlab.watch.store.events import Event
from crawlerlab.watch.store.versions import Archive, PageState
from crawlerlab.web.truncation import closes_earlier, leaves_open, tags_of

_DOCUMENT_END = re.compile(rb"</(?:html|body)\s*>", re.IGNORECASE)
_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
STORED_DIFF_LINES = 200

_LARGEST_ERROR_PAGE_BYTES = 4096
_HEADING = re.compile(rb"<(title|h1)\b[^<>]*>([^<]*)</\1", re.IGNORECASE)
_PHRASES = "|".join(status.phrase for status in HTTPStatus if status >= 500 or status == 404)
_ERROR_HEADING = re.compile(
    rf"(?:error [45]\d\d|(?:error )?[45]\d\d\W+(?:forbidden|too many requests)|"
    rf"(?:(?:error )?[45]\d\d\W+)?(?:page )?(?:{_PHRASES}|service temporarily unavailable))\W*",
    re.IGNORECASE,
)


def is_cut(new: Capture, stored: Capture) -> bool:
    """Tell whether a document ends too early, judging by its markup and the stored version.

    HTTP shows no cut if the server itself stopped halfway, or gave no length.
    """
    if (kind := format_of(stored)) in ("json", "xml") and format_of(new) != "html":
        ends_early = _json_ends_early if kind == "json" else _xml_ends_early
        return new.body != stored.body and ends_early(new) and not ends_early(stored)
    if format_of(new) != "html" or _DOCUMENT_END.search(new.body):
        return False
    tags = tags_of(new.body)
    if leaves_open(tags):
        # Unless the page was always that careless.
        return bool(_DOCUMENT_END.search(stored.body)) or _is_prefix(new, stored)
    # The last end tags are optional, and a minifier drops them. It also drops others.
    if not (tags and _DOCUMENT_END.search(stored.body)):
        return False
    before = tags_of(stored.body)
    lacks_only_the_end = set(before[len(tags) :]) <= {b"/body", b"/html"}
    is_whole = lacks_only_the_end and new.body.rstrip().endswith(b">")
    return tags == before[: len(tags)] and not is_whole


def _json_ends_early(capture: Capture) -> bool:
    """Tell whether more brackets open than close, which no parser is needed for."""
    bare = _JSON_STRING.sub(b"", capture.body)
    return bare.count(b"{") + bare.count(b"[") > bare.count(b"}") + bare.count(b"]")


def _xml_ends_early(capture: Capture) -> bool:
    name = re.escape(root_name(capture.body))
    closed = rb"</%s\s*>|<%s\b[^<>]*/>" % (name, name)
    is_utf16 = b"\0" in capture.body[:4]
    return not (is_utf16 or re.search(closed, capture.body[-4096:]))


def is_error_page(new: Capture, stored: Capture | None) -> bool:
    """Tell whether a web page replaces a PDF or the like, or is small and headed as an error."""
    was_file = stored and stored != new and format_of(stored) in ("pdf", "image", "json", "binary")
    heading = len(new.body) <= _LARGEST_ERROR_PAGE_BYTES and _HEADING.search(new.body)
    is_headed = heading and _ERROR_HEADING.fullmatch(heading[2].decode("latin-1").strip())
    is_suspect = bool(was_file or is_headed)
    return is_suspect and format_of(new) == "html" and new.body.lstrip().startswith(b"<")


def _is_prefix(new: Capture, stored: Capture) -> bool:
    """Tell whether `stored` begins with `new`, and then closes an element that `new` left open."""
    rest = stored.body[len(new.body) :]
    return stored.body.startswith(new.body) and closes_earlier(tags_of(rest))


@dataclass(frozen=True)
class Verdict:
    """Holds what the check of one page found."""

    state: PageState
    """This is the state to store. After a failure, the baseline in it is the old one."""
    failure: str | None = None
    moved: bool = False
    """The watched part differs from the last check, if perhaps too little to report."""
    change: Comparison | None = None
    old_version: int | None = None


@dataclass
class Result:
    """Holds what the check of one watch found, until the sweep commits it."""

    verdicts: list[Verdict] = field(default_factory=list)
    """There is one for every page that the watch should remember."""
    events: list[Event] = field(default_factory=list)
    """These tell of pages that were added or removed. `changes` derives the other events."""
    failure: str | None = None
    gone: bool = False

    @property
    def moved(self) -> bool:
        return bool(self.events) or any(verdict.moved for verdict in self.verdicts)

    def changes(self) -> Iterator[Event]:
        changed = {v.state.url: (v, v.change) for v in self.verdicts if v.change}
        clusters = cluster({url: change.findings for url, (_, change) in changed.items()})
        for (url, *other_urls), findings in clusters.items():
            verdict, change = changed[url]
            kinds = " and ".join(dict.fromkeys(finding.kind for finding in findings))
            extent = f" on {len(other_urls) + 1} pages" if other_urls else ""
            summary = f"{kinds} change{extent}, score {change.score:.2g}"
            diff = abridge([line for found in findings for line in found.lines], STORED_DIFF_LINES)
            old, new = verdict.old_version, verdict.state.baseline
            yield Event("changed", url, summary, change.score, diff, tuple(other_urls), old, new)


@dataclass(frozen=True)
class PageChecker:
    """Fetches the pages of one watch, and compares each with its baseline."""

    watch: Watch
    fetcher: HttpFetcher
    archive: Archive
    now: float

    async def fetch(self, state: PageState) -> tuple[FetchResult, Capture | None]:
        """Fetch a page conditionally. A 304 comes back as a 200 with the stored response."""
        rendered = self.watch.needs_browser
        validators = {"If-None-Match": state.etag, "If-Modified-Since": state.last_modified}
        # Scripts can change a page whose document is unchanged.
        may_ask = self.watch.validators and self.watch.method == "get" and not rendered
        conditions = {name: value for name, value in validators.items() if value and may_ask}
        answer = await self.fetcher.get(self.watch, state.url, conditions, render=rendered)
        stored = self.archive.load(state.latest)
        if answer.status == 304 and conditions:
            if stored and stored.url == answer.url:
                known = {"etag": state.etag or "", "last-modified": state.last_modified or ""}
                return FetchResult(answer.url, 200, headers=known), stored
            # The validators were of another URL.
            answer = await self.fetcher.get(self.watch, state.url, {})
        if failure_of(answer):
            return answer, None
        content_type = answer.headers.get("content-type", "")
        screenshot = answer.rendering.screenshot if answer.rendering else None
        capture = Capture(answer.url, content_type, answer.body, screenshot)
        if not self.watch.expect and is_error_page(capture, stored):  # `expect` knows better.
            return replace(answer, error="error_page"), None
        if stored and stored != capture and not rendered and is_cut(capture, stored):
            return replace(answer, error="incomplete"), None
        return answer, capture

    async def judge(self, state: PageState, answer: FetchResult, capture: Capture) -> Verdict:
        is_latest = capture == self.archive.load(state.latest)
        known = state.rules == self.watch.rules
        if is_latest and known and state.baseline_digest == state.latest_digest:
            return Verdict(_with_validators(state, answer))
        try:
            digest = await digest_of(capture, self.watch)
        except UnusableError as error:
            return Verdict(state, failure=str(error))
        if not known:
            # Under new rules only the latest response is a fair baseline: an older one would
            # bring up changes from the time when nobody asked about them.
            state = replace(state, baseline=state.latest, baseline_digest=None, latest_digest=None)
        version = state.latest if is_latest else self.archive.add(state.url, capture, self.now)
        updated = replace(state, latest=version, latest_digest=digest, rules=self.watch.rules)
        updated = _with_validators(updated, answer)
        moved = not is_latest and digest != state.latest_digest
        if digest == state.baseline_digest:
            return Verdict(updated, moved=moved)
        rebased = replace(updated, baseline=version, baseline_digest=digest)
        if version == state.baseline or (old := self.archive.load(state.baseline)) is None:
            return Verdict(rebased)
        try:
            old_digest = await digest_of(old, replace(self.watch, may_be_empty=True))
            differs = old_digest != digest
            change = await compare_captures(old, capture, self.watch) if differs else None
            updated = replace(updated, baseline_digest=old_digest)
        except UnusableError as error:
            if not known:  # New rules may find nothing in the old version.
                return Verdict(rebased)
            change = unshown_change(f"the version before can no longer be read: {error}")
        if change and change.matters:
            return Verdict(rebased, moved=True, change=change, old_version=state.baseline)
        return Verdict(updated, moved=moved and change is not None)


def _with_validators(state: PageState, answer: FetchResult) -> PageState:
    modified = answer.headers.get("last-modified")
    if modified == answer.headers.get("date"):
        modified = None  # The page may change again within this second (RFC 9110, 8.8.2.2).
    return replace(state, etag=answer.headers.get("etag") or None, last_modified=modified or None)
