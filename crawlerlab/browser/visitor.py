"""Makes one site's visits in the browser."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial

from crawlerlab.browser.click_guard import ClickGuard
from crawlerlab.browser.paths import MAX_STEPS, ClickPath
from crawlerlab.browser.process import Browser
from crawlerlab.browser.renderer import Extras, Renderer
from crawlerlab.fetch.client import Client
from crawlerlab.fetch.login import Access
from crawlerlab.fetch.messages import FetchRequest, FetchResult, PendingFetch
from crawlerlab.fetch.pace import HostQueue, Pace
from crawlerlab.frontier.frontier import Frontier
from crawlerlab.frontier.observation import Observation
from crawlerlab.frontier.observer import Rendering
from crawlerlab.frontier.strategies import load_strategy
from crawlerlab.frontier.visits import Visit
from crawlerlab.live.visitor import Visitor
from crawlerlab.similarity import load_measure
from crawlerlab.web.cookies import Cookie, Jar
from crawlerlab.web.forms import is_form_action
from crawlerlab.web.links import MAX_TEXT_LENGTH, Link
from crawlerlab.web.urls import resolve


class BrowserVisitor(Visitor):
    """Visits take turns in one tab, so that timing cannot reach the site's cookies or storage."""

    def __init__(
        self,
        client: Client,
        frontier: Frontier,
        claim: Callable[[str], Awaitable[None]],
        *,
        browser: Browser,
        access: Access | None = None,
    ) -> None:
        super().__init__(client, frontier, claim, access=access)
        policy = self._policy
        extras = Extras(
            screenshot=policy.screenshots or load_measure(policy.similarity).needs_screenshot,
            listeners=policy.clicks or policy.similarity == "jaek",
            execution=getattr(load_strategy(policy.strategy), "wants_execution", False),
        )
        self._renderer = Renderer(browser, client, extras)
        self._click_guard = ClickGuard(policy, frontier.rules.scope)
        self._renderer.context.traffic.forbids = self._click_guard.forbids_request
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
            call = FetchRequest(recipe.page_url(self._client))
            context.traffic.logging_in = True
            logging.disable(logging.DEBUG)  # it names every URL, and one may carry the password
            try:
                reply = await self._renderer.load(call, recipe.redirect_check(self._client), [step])
            finally:
                logging.disable(logging.NOTSET)
                context.traffic.logging_in = False
            recipe.check(reply)
            await context.keep_storage()

    async def visit(self, visit: Visit, jar: Jar) -> tuple[Observation, list[Cookie]]:
        async with self._turn:
            path = self._path_of(visit)
            call = FetchRequest(path.url, wants=self._wants, seq=visit.seq)
            steps = path.instructions(self._policy.seed)
            reply = await self._renderer.load(call, partial(self._move_refusal, visit), steps)
            if reply.ok and reply.rendering:
                if self._policy.clicks:
                    reply.rendering.links = self._clicks(visit, reply, reply.rendering)
                observed = await self._observe(visit, reply)
                reply.error, reply.observation = observed.error, observed.observation
            observation = self._complete(reply)
            self._note(visit, observation)
        return observation, []

    def remember(self, visit: Visit, observation: Observation) -> None:
        self._note(visit, observation)

    async def close(self) -> None:
        await super().close()
        await self._renderer.context.close()

    def _path_of(self, visit: Visit) -> ClickPath:
        if not visit.action:
            return ClickPath(visit.url)
        if is_form_action(visit.action):
            return self._paths[visit.candidate.source.seq or 0].then_form(visit.action, visit.url)
        return ClickPath.of_click(visit.url, visit.action)

    def _path_to(self, visit: Visit, final_url: str, *, hopped: bool) -> ClickPath:
        """After a hop, the page was got by its URL, which is then the shorter way."""
        return ClickPath(final_url) if hopped else self._path_of(visit)

    def _note(self, visit: Visit, observation: Observation) -> None:
        if observation.is_page and (self._policy.clicks or self._policy.forms == "all"):
            path = self._path_to(visit, observation.final_url, hopped=bool(observation.hops))
            self._first_paths.setdefault(observation.final_url, path)
            if any(is_form_action(link.action) for link in observation.links):
                self._paths[visit.seq] = path

    def _clicks(self, visit: Visit, reply: FetchResult, rendering: Rendering) -> list[Link]:
        path = self._path_to(visit, reply.url, hopped=bool(reply.hops))
        if rendering.moved:  # a route is one address, by whichever clicks it was reached
            path = self._first_paths.get(reply.url, path)
        owns = self._frontier.rules.scope.owns
        links = [
            Link(
                "click", selector, path.url, owns(path.url), text, None, path.then(selector).action
            )
            for selector, label in (rendering.clickables if len(path.steps) < MAX_STEPS else ())
            for text in [" ".join(label.split())[:MAX_TEXT_LENGTH]]
        ]
        opened = filter(None, map(resolve, rendering.windows))
        return links + [Link("click", url, url, owns(url)) for url in opened]

    async def _move_refusal(self, visit: Visit, url: str) -> str | None:
        if visit.action and self._click_guard.forbids_move(url):
            return "redirected_away"
        return await self._hop_refusal(visit, url)

    async def _observe(self, visit: Visit, reply: FetchResult) -> FetchResult:
        """Take the rendered page through the spider and its middlewares, as a response."""
        call = FetchRequest(reply.url, seq=visit.seq, frontier=self._frontier, rendered=reply)
        exchange = PendingFetch(call, False, asyncio.get_running_loop().create_future())
        return await self._client.network.pacer.send(HostQueue(Pace(1, 0)), exchange)
