"""Adds the URLs that a visit's headers, redirects and error answer mention, for `discover`."""

from contextlib import suppress
from functools import partial

from crawlerlab.fetch.messages import FetchResult
from crawlerlab.frontier.observation import HttpResponse, Observation
from crawlerlab.frontier.observer import AGENT
from crawlerlab.frontier.visits import Visit
from crawlerlab.isolation import isolated
from crawlerlab.policy import Policy
from crawlerlab.web.limits import LimitError
from crawlerlab.web.links import Link
from crawlerlab.web.robots import says_nofollow


async def add_mentions(
    policy: Policy, party: str, visit: Visit, result: FetchResult, found: Observation
) -> None:
    """Complete an observation, which so far holds only the links of a 2xx answer's body."""
    found.nofollow |= says_nofollow(result.headers.get("x-robots-tag", "").splitlines(), AGENT)
    if "headers" not in policy.discover or result.status is None or result.error == "blocked":
        return
    from crawlerlab.web.discovery.reading import answer_links

    # An error page's relative links lead to more error pages, so a wrong guess is a dead end.
    is_read = not result.ok and not (visit.candidate.link.guessed and result.status == 404)
    last = HttpResponse(result.url, result.status, result.headers, result.body if is_read else b"")
    known = {found.final_url, *(hop.location for hop in found.hops)}
    for answer in (*result.passed, last):
        work = partial(answer_links, policy.discover, party, answer.url, answer.headers)
        links: list[Link] = work(b"")
        if answer.body:
            with suppress(LimitError):  # the visit itself has not failed
                links = await isolated(partial(work, answer.body), party, len(answer.body))
        found.links += [link for link in links if link.url not in known]
        known.update(link.url for link in links)
