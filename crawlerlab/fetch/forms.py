"""Sends POST forms without a browser."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from crawlerlab.fetch.messages import FetchRequest, FetchResult
from crawlerlab.frontier.observation import Observation
from crawlerlab.frontier.visits import Visit
from crawlerlab.isolation import isolated
from crawlerlab.web.calls import MULTIPART, ApiCall
from crawlerlab.web.domains import party_of
from crawlerlab.web.form_fields import Attempt
from crawlerlab.web.forms import Submission, attempt_of, closest, is_form_action, submissions
from crawlerlab.web.limits import LimitError
from crawlerlab.web.links import Link
from crawlerlab.web.page import Page
from crawlerlab.web.refusals import REFUSING_STATUSES, is_echo, next_try
from crawlerlab.web.urls import origin_of

Get = Callable[[str], Awaitable[FetchResult]]


class Forms:
    """Remembers where one site's forms stand, to read their tokens just before they are sent."""

    def __init__(self, seed: int, *, retries: bool) -> None:
        self._seed, self._retries = seed, retries
        self._pages: dict[int, str] = {}
        self._refused_at: dict[int, str] = {}
        self._loaded: dict[int, FetchResult] = {}  # the forms' pages, until their replies come
        self._from_posts: dict[tuple[str | None, str | None], Submission] = {}

    def note(self, visit: Visit, observation: Observation) -> None:
        if any(link.action for link in observation.links):
            self._pages[visit.seq] = observation.final_url
        if any(attempt_of(link.action) for link in observation.links):
            self._refused_at[visit.seq] = self.page_of(visit)

    def page_of(self, visit: Visit) -> str:
        """Return the URL of the page on which a visit's form stands."""
        pages = self._refused_at if attempt_of(visit.action) else self._pages
        return pages[visit.candidate.source.seq or 0]

    async def note_reply(
        self, visit: Visit, observation: Observation, reply: FetchResult, get: Get
    ) -> None:
        """Note a visit that was just made, and keep its forms if no GET brings the page back."""
        before = self._loaded.pop(visit.seq, None)
        if self._retries and is_form_action(visit.action):
            if before is None and reply.status in REFUSING_STATUSES:
                before = await get(self.page_of(visit))  # such a reply may not show the form
            await offer_retry(visit.candidate.link, reply, observation, self._seed, before)
        self.note(visit, observation)
        if visit.seq in self._pages and is_form_action(visit.action) and not reply.hops:
            for shown in await self._read(reply):
                self._from_posts.setdefault(_key(shown.link), shown)
            for link in (each for each in observation.links if attempt_of(each.action)):
                if found := closest(await self._read(reply, attempt_of(link.action)), link):
                    self._from_posts.setdefault(_key(link), found.with_values_of(link))

    async def _read(self, reply: FetchResult, attempt: int = 0) -> list[Submission]:
        with suppress(LimitError):
            if reply.ok:
                work = partial(read_submissions, page_maker(reply), self._seed, attempt)
                return await isolated(work, party_of(reply.url), len(reply.body))
        return []

    async def request_for(self, visit: Visit, get: Get) -> FetchRequest | None:
        """Build a visit's POST or call, if any. For fresh tokens, `get` loads the form's page."""
        if call := ApiCall.from_action(visit.action):
            return _call_request(visit.candidate.link, call)
        if not is_form_action(visit.action):
            return None
        link, page_url = visit.candidate.link, self.page_of(visit)
        submission = self._from_posts.get(_key(link))
        if submission is None:
            submission = Submission.from_link(link)
            if any(field.withheld for field in submission.fields) or not _is_plain(submission):
                page = self._loaded[visit.seq] = await get(page_url)
                fresh = await self._read(page, attempt_of(link.action))
                same = (each for each in fresh if _key(each.link) == _key(link))
                if found := next(same, None) or closest(fresh, link):
                    submission = found.with_values_of(link)
        return post(submission, page_url)


def _call_request(link: Link, call: ApiCall) -> FetchRequest:
    """Build a call that a script or an API's description names."""
    content_type, body = call.media_type, call.body.encode()
    if content_type == MULTIPART:
        as_form = link._replace(action=f"POST multipart {call.body.replace(' ', '+')}")
        content_type, body = Submission.from_link(as_form).encode()
    headers = {"Content-Type": content_type} if content_type else {}
    return FetchRequest(link.url or "", call.method, headers, body or None)


def post(submission: Submission, page_url: str) -> FetchRequest:
    """Build a POST, with the headers by which a server tells its own forms from forged ones."""
    url = submission.link.url or ""
    content_type, body = submission.encode()
    origin = origin_of(page_url)
    referer = page_url if origin_of(url) == origin else f"{origin}/"
    return FetchRequest(
        url, "POST", {"Content-Type": content_type, "Origin": origin, "Referer": referer}, body
    )


async def offer_retry(
    sent: Link, reply: FetchResult, found: Observation, seed: int, before: FetchResult | None = None
) -> None:
    """If a reply refuses a form, give its observation another try in place of the form's echo.

    `before` is the page on which the form stood, if it is at hand.
    """
    refused = reply.status in REFUSING_STATUSES
    if reply.error or not (reply.ok or refused):
        return
    pages = [reply, before] if before and before.ok else [reply]
    work = partial(_next_try, sent, seed, refused, *map(page_maker, pages))
    with suppress(LimitError):
        if again := await isolated(work, party_of(reply.url), sum(len(p.body) for p in pages)):
            found.links = [*(link for link in found.links if not is_echo(link, sent)), again]


def _next_try(sent: Link, seed: int, refused: bool, *makers: Callable[[], Page]) -> Link | None:
    reply, *before = (make() for make in makers)
    for page in (reply, *before):
        page.rendered = (sent.action or "").startswith("SUBMIT")
    return next_try(sent, reply, before[0] if before else None, seed, refused=refused)


def page_maker(reply: FetchResult) -> Callable[[], Page]:
    """Return what a worker calls to parse a reply."""
    return partial(Page, reply.url, reply.body, reply.headers.get("content-type"))


def read_submissions(
    make_page: Callable[[], Page], seed: int, attempt: int = 0
) -> list[Submission]:
    return list(submissions(make_page(), seed, attempt=Attempt(attempt)))


def _is_plain(submission: Submission) -> bool:
    """Tell whether it can be sent without knowing the page's encoding or its file fields."""
    return not submission.multipart and all((f.name + f.value).isascii() for f in submission.fields)


def _key(link: Link) -> tuple[str | None, str | None]:
    return link.url, link.action
