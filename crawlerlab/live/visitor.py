"""Makes one site's visits: the page with its hops, then its external scripts."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from crawlerlab.fetch.client import Client
from crawlerlab.fetch.messages import FetchRequest, FetchResult, Wants
from crawlerlab.fetch.single_flight import SingleFlight
from crawlerlab.fetch.sitemaps import read_entries
from crawlerlab.frontier.frontier import Frontier
from crawlerlab.frontier.observation import Observation
from crawlerlab.frontier.visits import Visit
from crawlerlab.live.mentions import VisitMentions
from crawlerlab.store.format import now
from crawlerlab.web.cookies import Cookie, Jar
from crawlerlab.web.domains import party_of
from crawlerlab.web.scripts import Script, hash_script
from crawlerlab.web.urls import is_web

if TYPE_CHECKING:
    from crawlerlab.fetch.login import Access


class Visitor:
    """Turns each visit that the frontier issues into an observation, without a browser."""

    def __init__(
        self,
        client: Client,
        frontier: Frontier,
        claim: Callable[[str], Awaitable[None]],
        *,
        access: "Access | None" = None,
    ) -> None:
        """Make a visitor. `claim` waits until no other site of the run is crawling a party."""
        self._client = client
        self._frontier = frontier
        self._policy = frontier.policy
        self._claim = claim
        self._access = access
        self._wants: Wants = "mentions" if self._policy.discover else "html"
        if self._policy.keep_bodies:
            self._wants = "body"
        self._scripts: dict[str, Script] = {}
        self._script_redirects: dict[str, str] = {}
        self._script_jar: Jar | None = None
        self._script_requests = SingleFlight(self._fetch_script)
        self._mentions = VisitMentions(client, frontier) if self._policy.discover else None
        self._forms = None
        if self._policy.forms == "all":
            from crawlerlab.fetch.forms import Forms

            self._forms = Forms(self._policy.seed, retries=self._policy.follow_up)

    async def visit(self, visit: Visit, jar: Jar) -> tuple[Observation, list[Cookie]]:
        """Return the observation, and the cookies to merge into the jar when it settles."""
        check = partial(self._hop_refusal, visit)
        request = self._request_to_observe(visit, visit.url)
        cookies: list[Cookie] = []

        async def get(url: str) -> FetchResult:
            result = await self._client.follow(
                FetchRequest(url, wants="html", seq=visit.seq), jar, check
            )
            cookies.extend(result.cookies)
            return result

        if self._forms and (post := await self._forms.request_for(visit, get)):
            request = replace(request, method=post.method, headers=post.headers, body=post.body)
        result = await self._client.follow(request, jar.merged(cookies), check)
        observation = self._complete(result)
        await self._add_links(visit, result, observation)
        if self._forms:
            await self._forms.note_reply(visit, observation, result, get)
        cookies += result.cookies
        del result  # the body need not wait for the scripts
        if self._policy.fetch_scripts:
            await self._hash_scripts(observation, visit.seq, jar.merged(cookies))
        return observation, cookies

    def _request_to_observe(self, visit: Visit, url: str) -> FetchRequest:
        return FetchRequest(
            url,
            wants=self._wants,
            seq=visit.seq,
            frontier=self._frontier,
            document_url=self._mentions.document_url(visit) if self._mentions else None,
        )

    async def open(self) -> None:
        """Prepare for the first visit that is made in this process."""
        if self._access:
            self._access.restore(self._client)
            if self._access.recipe:
                await self._access.recipe.follow(self._client)

    async def anchor_scope(self, url: str) -> None:
        await self._claim(party_of(url))
        self._frontier.anchor_scope(url)
        self._client.target.scope = self._frontier.rules.scope

    def remember(self, visit: Visit, observation: Observation) -> None:
        """Learn from a stored visit which scripts have been fetched."""
        self._scripts.update({script.url: script for script in observation.scripts if script.url})
        self._script_redirects |= observation.script_redirects
        if self._mentions:
            self._mentions.remember(visit, observation)
        if self._forms:
            self._forms.note(visit, observation)

    async def _hop_refusal(self, visit: Visit, url: str) -> str | None:
        if not self._frontier.may_follow(visit, url):
            return "redirected_away"
        reason = await self._client.refusal(url)
        if visit.lands and not reason:
            await self.anchor_scope(url)
        return reason

    def _complete(self, result: FetchResult) -> Observation:
        """Add what only the whole visit knows to the spider's observation of its last response."""
        observation = (result.ok and result.observation) or Observation.of(result)
        observation.hops, observation.fetched_at = result.hops, now()
        observation.cookie_names += [cookie.name for cookie in result.cookies]
        if self._policy.keep_bodies and observation.digest:
            observation.body = result.body
        return observation

    async def _add_links(self, visit: Visit, result: FetchResult, found: Observation) -> None:
        """Add the links that only the whole visit tells of."""
        # A sitemap or a feed is followed if the user starts from it. A linked one is a file.
        if visit.candidate.link.kind in {"start", "entry"} and result.ok and not found.is_page:
            found.links += await read_entries(self._client, result)
        if self._mentions:
            await self._mentions.add(visit, result, found)

    async def _hash_scripts(self, observation: Observation, seq: int, jar: Jar) -> None:
        # Any visit may be the first to want a script, so all use the first visit's cookies.
        self._script_jar = self._script_jar or jar
        missing = [
            self._script_requests.start(script.url, seq, self._script_jar)
            for script in observation.scripts
            if script.url and not script.sha512 and script.url not in self._scripts
        ]
        for request in missing:
            await asyncio.shield(request)
        observation.scripts = [
            self._scripts[script.url] if script.url and not script.sha512 else script
            for script in observation.scripts
        ]
        observation.script_redirects = {
            script.url: self._script_redirects[script.url]
            for script in observation.scripts
            if script.url in self._script_redirects
        }

    async def _fetch_script(self, url: str, seq: int, jar: Jar) -> None:
        third_party = is_web(url) and not self._frontier.rules.scope.owns(url)
        script = Script(url, None, None, third_party)
        if is_web(url) and not await self._script_refusal(url):
            request = FetchRequest(url, headers={"Accept": "*/*"}, seq=seq)
            result = await self._client.follow(request, jar, self._script_refusal)
            script = hash_script(url, result.body, third_party=third_party) if result.ok else script
            if result.url != url:
                third_party = not self._frontier.rules.scope.owns(result.url)
                script = script._replace(third_party=third_party)
                self._script_redirects[url] = result.url
        self._scripts[url] = script

    async def _script_refusal(self, url: str) -> str | None:
        """Ask robots.txt about the site's own scripts, and about no others."""
        applies = self._policy.robots == "obey" and self._frontier.rules.scope.owns(url)
        return await self._client.refusal(url) if applies else None

    async def close(self) -> None:
        self._script_requests.cancel()
