"""Sends POST forms without a browser."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from crawlerlab.fetch.messages import FetchRequest, FetchResult
from crawlerlab.frontier.observation import Observation
from crawlerlab.frontier.visits import Visit
from crawlerlab.isolation import isolated
from crawlerlab.web.domains import party_of
from crawlerlab.web.forms import Submission, submissions
from crawlerlab.web.limits import LimitError
from crawlerlab.web.links import Link
from crawlerlab.web.page import Page
from crawlerlab.web.urls import origin_of


class Forms:
    """Remembers where one site's forms stand, to read their tokens just before they are sent."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._pages: dict[int, str] = {}
        self._from_posts: dict[tuple[str | None, str | None], Submission] = {}

    def note(self, visit: Visit, observation: Observation) -> None:
        if any(link.action for link in observation.links):
            self._pages[visit.seq] = observation.final_url

    async def note_reply(self, visit: Visit, observation: Observation, reply: FetchResult) -> None:
        """Note a visit that was just made, and keep its forms if no GET brings the page back."""
        self.note(visit, observation)
        if visit.seq in self._pages and visit.action and not reply.hops:
            for found in await self._read(reply):
                self._from_posts.setdefault(_key(found.link), found)

    async def _read(self, reply: FetchResult) -> list[Submission]:
        with suppress(LimitError):
            if reply.ok:
                work = partial(read_submissions, page_maker(reply), self._seed)
                return await isolated(work, party_of(reply.url), len(reply.body))
        return []

    async def request_for(
        self, visit: Visit, get: Callable[[str], Awaitable[FetchResult]]
    ) -> FetchRequest:
        """Build a visit's POST. If it needs fresh tokens, `get` loads the form's page again."""
        link, page_url = visit.candidate.link, self._pages[visit.candidate.source.seq or 0]
        submission = self._from_posts.get(_key(link))
        if submission is None:
            submission = Submission.from_link(link)
            if any(field.withheld for field in submission.fields) or not _is_plain(submission):
                fresh = await self._read(await get(page_url))
                submission = next((s for s in fresh if _key(s.link) == _key(link)), submission)
        return post(submission, page_url)


def post(submission: Submission, page_url: str) -> FetchRequest:
    """Build a POST, with the headers by which a server tells its own forms from forged ones."""
    url = submission.link.url or ""
    content_type, body = submission.encode()
    origin = origin_of(page_url)
    referer = page_url if origin_of(url) == origin else f"{origin}/"
    return FetchRequest(
        url, "POST", {"Content-Type": content_type, "Origin": origin, "Referer": referer}, body
    )


def page_maker(reply: FetchResult) -> Callable[[], Page]:
    """Return what a worker calls to parse a reply."""
    return partial(Page, reply.url, reply.body, reply.headers.get("content-type"))


def read_submissions(make_page: Callable[[], Page], seed: int) -> list[Submission]:
    return list(submissions(make_page(), seed))


def _is_plain(submission: Submission) -> bool:
    """Tell whether it can be sent without knowing the page's encoding or its file fields."""
    return not submission.multipart and all((f.name + f.value).isascii() for f in submission.fields)


def _key(link: Link) -> tuple[str | None, str | None]:
    return link.url, link.action
