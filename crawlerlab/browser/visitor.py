"""Makes one site's visits in the browser."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from crawlerlab.browser.browsing import Equipment
from crawlerlab.browser.paths import MAX_STEPS, ClickPath
from crawlerlab.browser.process import Browser
from crawlerlab.browser.renderer import Extras, Renderer
from crawlerlab.fetch.client import MAX_EXCUSES, Client
from crawlerlab.fetch.forms import offer_retry
from crawlerlab.fetch.login import Access
from crawlerlab.fetch.messages import FetchRequest, FetchResult, PendingFetch
from crawlerlab.fetch.pace import HostQueue, Pace
from crawlerlab.frontier.frontier import Frontier
from crawlerlab.frontier.observation import Observation
from crawlerlab.frontier.observer import Rendering
from crawlerlab.frontier.rules import Constraints
from crawlerlab.frontier.strategies import load_strategy
from crawlerlab.frontier.visits import Visit
from crawlerlab.live.visitor import Visitor
from crawlerlab.similarity import load_measure
from crawlerlab.web.calls import is_call
from crawlerlab.web.controls import OPENED, control_of
from crawlerlab.web.cookies import Cookie, Jar
from crawlerlab.web.forms import attempt_of, is_form_action
from crawlerlab.web.links import LOOK_AGAIN, Link, link_text
from crawlerlab.web.urls import resolve


class BrowserVisitor(Visitor):
    """Makes visits by turns in one tab, so that timing cannot affect cookies or storage."""

    def __init__(
        self,
        client: Client,
        frontier: Frontier,
        claim: Callable[[str], Awaitable[None]],
        *,
        browser: Browser,
        equipment: Equipment,
        access: Access | None = None,
    ) -> None:
        super().__init__(client, frontier, claim, access=access)
        policy = self._policy
        extras = Extras(
            equipment=equipment,
            screenshot=policy.screenshots or load_measure(policy.similarity).needs_screenshot,
            listeners=policy.clicks or policy.similarity == "jaek",
            execution=load_strategy(policy.strategy).wants_execution,
            handlers=policy.clicks and load_strategy(policy.strategy).wants_handlers,
        )
        self._renderer = Renderer(browser, client, extras)
        self._consent = self._renderer.browsing.consent
        self._constraints = Constraints(policy, frontier.rules.scope.home)
        self._renderer.context.traffic.forbids = self._forbids_request
        self._turn = asyncio.Lock()
        self._paths: dict[int, ClickPath] = {}  # to each visit that offers a form
        self._first_paths: dict[str, ClickPath] = {}  # to each address

    async def open(self) -> None:
        if not self._access:
            return
        context = self._renderer.context
        context.origins = self._access.restore(self._client)
        if recipe := self._access.recipe:
            step = "logIn", list(recipe.fields.items()), recipe.submit
            request = FetchRequest(recipe.page_url(self._client))
            context.traffic.logging_in = True
            logging.disable(logging.DEBUG)  # it names every URL, and one may carry the password
            try:
                check_redirect = recipe.redirect_check(self._client)
                result = await self._renderer.load(request, check_redirect, [step])
            finally:
                logging.disable(logging.NOTSET)
                context.traffic.logging_in = False
            await asyncio.to_thread(recipe.check, result)
            await context.keep_storage()

    async def visit(self, visit: Visit, jar: Jar) -> tuple[Observation, list[Cookie]]:
        async with self._turn:
            if is_call(visit.action):
                return await self._call(visit), []
            if self._consent and (url := self._consent.take_renewal()):
                await self._renderer.load(FetchRequest(url), partial(self._hop_refusal, visit))
            result = await self._load(visit)
            if result.ok:
                if self._policy.clicks and result.rendering:
                    result.rendering.links = self._clicks(visit, result, result.rendering)
                observed = await self._observe(visit, result)
                result.error, result.observation = observed.error, observed.observation
            observation = self._complete(result)
            observation.posts = result.posts
            await self._add_links(visit, result, observation)
            if self._policy.follow_up and is_form_action(visit.action):
                link, before = visit.candidate.link, self._renderer.form_page
                await offer_retry(link, result, observation, self._policy.seed, before)
            self._renderer.browsing.record(observation, self._frontier.rules.scope.owns)
            self.remember(visit, observation)
        return observation, []

    async def _call(self, visit: Visit) -> Observation:
        """Send a call over HTTP, with the browser's cookies, since no tab can navigate to it."""
        observation, cookies = await super().visit(visit, self._client.jar)
        self._client.jar = self._client.jar.merged(cookies)
        self.remember(visit, observation)
        return observation

    async def close(self) -> None:
        await super().close()
        await self._renderer.context.close()

    async def _load(self, visit: Visit) -> FetchResult:
        """Render a visit, and do so again if an outage of ours cost the page some of its parts."""
        path = self._path_of(visit)
        request = FetchRequest(path.url, wants=self._wants, seq=visit.seq)
        steps, check = (
            path.instructions(self._policy.seed),
            partial(self._navigation_refusal, visit),
        )
        for _ in range(1 + MAX_EXCUSES):
            began = self._client.waits.mark()
            result = await self._renderer.load(request, check, steps)
            errors = (
                {each.error for each in result.rendering.requests} if result.rendering else set()
            )
            # Like a form, an answer cannot be taken back, and what came before it would be lost.
            answered = self._consent is not None and self._consent.has_just_answered
            if (
                answered
                or is_form_action(visit.action)
                or not await self._client.met_outage(path.url, errors, began)
            ):
                break
            if self._consent:
                self._consent.forget_attempt()  # the outage may have kept the banner away
        return result

    def _path_of(self, visit: Visit) -> ClickPath:
        if not visit.action or is_call(visit.action) or visit.candidate.link.kind == LOOK_AGAIN:
            return ClickPath(visit.url)
        if is_form_action(visit.action):
            source = visit.candidate.source
            for _ in range(attempt_of(visit.action)):  # a retry starts where the first try did
                source = source.parent or source
            return self._paths[source.seq or 0].then_form(visit.action, visit.url)
        return ClickPath.of_click(visit.url, visit.action)

    def _path_to(self, visit: Visit, final_url: str, *, hopped: bool) -> ClickPath:
        """Return the path to a visit's page. After a redirect, that is just its final URL."""
        return ClickPath(final_url) if hopped else self._path_of(visit)

    def remember(self, visit: Visit, observation: Observation) -> None:
        if self._mentions:
            self._mentions.remember(visit, observation)
        if self._consent:
            self._consent.remember(visit.url, observation)
        if observation.is_page and (self._policy.clicks or self._policy.forms == "all"):
            path = self._path_to(visit, observation.final_url, hopped=bool(observation.hops))
            self._first_paths.setdefault(observation.final_url, path)
            if any(is_form_action(link.action) for link in observation.links):
                self._paths[visit.seq] = path

    def _clicks(self, visit: Visit, result: FetchResult, rendering: Rendering) -> list[Link]:
        path = self._path_to(visit, result.url, hopped=bool(result.hops))
        if rendering.moved:  # a route is one address, by whichever clicks it was reached
            path = self._first_paths.get(result.url, path)
        owns = self._frontier.rules.scope.owns
        links = [
            Link("click", selector, path.url, owns(path.url), text, rel, path.then(step).action)
            for selector, label, step, rel in (
                rendering.clickables if len(path.steps) < MAX_STEPS else ()
            )
            for text in [link_text(label)]
        ]
        addresses = [*rendering.windows]
        # The server has not been asked for an address that only the History API has led to.
        if control_of(visit.candidate.link) and rendering.moved and not result.hops:
            addresses.append(result.url)
        opened = filter(None, map(resolve, addresses))
        return links + [Link("click", url, url, owns(url), rel=OPENED) for url in opened]

    async def _navigation_refusal(self, visit: Visit, url: str) -> str | None:
        """Keep a click from logging out or reaching an excluded URL, which shows only now."""
        rules = self._constraints
        if visit.action and (rules.url_refusal(url) == "excluded" or rules.logs_out(url)):
            return "redirected_away"
        return await self._hop_refusal(visit, url)

    def _forbids_request(self, method: str, url: str) -> bool:
        """Whether a request logs out or writes to an excluded URL. A page may read from one."""
        writes = method not in {"GET", "HEAD", "OPTIONS"}
        excluded = self._policy.exclude and re.search(self._policy.exclude, url)
        return bool(writes and excluded) or self._constraints.logs_out(url)

    async def _observe(self, visit: Visit, result: FetchResult) -> FetchResult:
        """Take the rendered page through the spider and its middlewares, as a response."""
        request = replace(self._request_to_observe(visit, result.url), rendered=result)
        pending = PendingFetch(request, False, asyncio.get_running_loop().create_future())
        return await self._client.network.pacer.send(HostQueue(Pace(1, 0)), pending)
