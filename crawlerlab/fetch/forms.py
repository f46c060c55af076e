"""Sends POST forms without a browser."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from crawlerlab.fetch.messages import FetchRequest, FetchResult
from crawlerlab.frontier.observation import Observation
from crawlerlab.frontier.visits import Visit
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

    def note(
        self, visit: Visit, observation: Observation, reply: FetchResult | None = None
    ) -> None:
        if any(link.action for link in observation.links):
            self._pages[visit.seq] = observation.final_url
            if reply and visit.action and not reply.hops:  # no GET brings this page back
                for found in read_submissions(reply, self._seed):
                    self._from_posts.setdefault(_key(found.link), found)

    async def request_for(
        self, visit: Visit, get: Callable[[str], Awaitable[FetchResult]]
    ) -> FetchRequest:
        """Build a visit's POST. If it needs fresh tokens, `get` loads the form's page again."""
        link, page_url = visit.candidate.link, self._pages[visit.candidate.source.seq or 0]
        submission = self._from_posts.get(_key(link))
        if submission is None:
            submission = Submission.from_link(link)
            if any(field.withheld for field in submission.fields) or not _is_plain(submission):
                fresh = read_submissions(await get(page_url), self._seed)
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


def read_submissions(reply: FetchResult, seed: int) -> list[Submission]:
    with suppress(LimitError):
        if reply.ok:
            page = Page(reply.url, reply.body, reply.headers.get("content-type"))
            return list(submissions(page, seed))
    return []


def _is_plain(submission: Submission) -> bool:
    """Tell whether it can be sent without knowing the page's encoding or its file fields."""
    return not submission.multipart and all((f.name + f.value).isascii() for f in submission.fields)


def _key(link: Link) -> tuple[str | None, str | None]:
    return link.url, link.action
