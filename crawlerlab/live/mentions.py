"""Finds what `discover` needs beyond the body of a visit's 2xx answer, which the observer reads."""

from contextlib import suppress
from functools import partial

from crawlerlab.fetch.client import Client
from crawlerlab.fetch.messages import FetchResult
from crawlerlab.frontier.frontier import Frontier
from crawlerlab.frontier.observation import HttpResponse, Observation
from crawlerlab.frontier.observer import AGENT, DOCUMENT_URL
from crawlerlab.frontier.visits import Visit
from crawlerlab.isolation import isolated
from crawlerlab.web.limits import LimitError
from crawlerlab.web.links import GUESSED, Link
from crawlerlab.web.robots import says_nofollow
from crawlerlab.web.urls import origin_of


class VisitMentions:
    """Adds what headers, redirects and error answers mention, and a link to robots.txt."""

    def __init__(self, client: Client, frontier: Frontier) -> None:
        self._client, self._frontier = client, frontier
        self._sources = frontier.policy.discover
        self._document_urls: dict[int | None, str] = {}

    def document_url(self, visit: Visit) -> str | None:
        """Return the base URL of the page that led to a visit, through any scripts in between."""
        return self._document_urls.get(visit.candidate.source.seq)

    def remember(self, visit: Visit, found: Observation) -> None:
        if found.links and (url := found.features.get(DOCUMENT_URL)):
            self._document_urls[visit.seq] = url.decode()

    async def add(self, visit: Visit, result: FetchResult, found: Observation) -> None:
        if result.status is None or result.error == "blocked":
            return
        found.nofollow |= _forbids_following(result)
        if "headers" in self._sources:
            await self._add_answers(visit, result, found)
        if "text" in self._sources and visit.lands:
            found.links += await self._robots_link(origin_of(found.final_url))
        self.remember(visit, found)

    async def _add_answers(self, visit: Visit, result: FetchResult, found: Observation) -> None:
        from crawlerlab.web.discovery.reading import answer_links

        # An error page's relative links lead to more error pages, so a wrong guess is a dead end.
        is_dead_end = visit.candidate.link.guessed and (result.status or 0) >= 400
        body = b"" if result.ok or is_dead_end else result.body
        last = HttpResponse(result.url, result.status, result.headers, body)
        agent = None if self._frontier.policy.robots == "ignore" else AGENT
        party = self._frontier.rules.scope.party
        known = {(url, None) for url in (visit.url, *(hop.location for hop in found.hops))}
        for answer in (*result.passed, last):
            if agent and answer is not last and _forbids_following(answer):
                continue
            work = partial(answer_links, self._sources, party, answer.url, answer.headers, agent)
            links = work(b"")
            if answer.body:
                with suppress(LimitError):  # the visit itself has not failed
                    links = await isolated(partial(work, answer.body), party, len(answer.body))
            found.links += [link for link in links if (link.url, link.action) not in known]

    async def _robots_link(self, origin: str) -> list[Link]:
        """Link to robots.txt, unless the crawl has read it for its rules and found it empty."""
        if (
            self._frontier.policy.robots != "ignore"
            and not (await self._client.robots(origin)).body
        ):
            return []
        return [
            Link("text", "/robots.txt", f"{origin}/robots.txt", True, "", f"{GUESSED}robots.txt")
        ]


def _forbids_following(answer: HttpResponse) -> bool:
    return says_nofollow(answer.headers.get("x-robots-tag", "").splitlines(), AGENT)
