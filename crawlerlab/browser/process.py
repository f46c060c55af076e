"""The browser that all sites share. It starts when first needed, and again if it dies."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

from playwright.async_api import BrowserContext, CDPSession, Page, Playwright, async_playwright

from crawlerlab.browser.proxy import GuardProxy, ProxyAccount
from crawlerlab.browser.traffic import UpstreamFinder
from crawlerlab.errors import WorkError

logger = logging.getLogger(__name__)

Event = Mapping[str, Any]
"""The parameters of an event of the DevTools protocol."""

_START_SECONDS = 60
_CLOSE_SECONDS = 15
_WORKERS = {"worker", "shared_worker", "service_worker"}


class RequestOwner(Protocol):
    """A tab, as the browser sees it: it decides on the requests of its frames and workers."""

    context_id: str
    account: ProxyAccount
    frames: dict[str, str]
    """The URLs of its frames and workers, by their ids."""
    workers: set[str]

    async def decide(self, event: Event) -> None: ...


class Browser:
    """Runs Chromium behind the guard proxy, and passes each paused request to its tab."""

    def __init__(
        self,
        launch_options: Callable[[int], dict[str, Any]],
        preferences: Mapping[str, Any],
        usual_upstream: UpstreamFinder,
    ) -> None:
        """`launch_options` takes the port of the proxy."""
        self.usual_upstream = usual_upstream
        self.proxy = GuardProxy()
        self.owners: set[RequestOwner] = set()
        self._launch_options = launch_options
        self._preferences = preferences
        self._playwright: Playwright | None = None
        self._first_context: BrowserContext | None = None
        self._profile: TemporaryDirectory[str] | None = None
        self._session: CDPSession
        self._lock = asyncio.Lock()
        self._tasks: set[asyncio.Task[object]] = set()

    async def open_page(self, context: BrowserContext | None, options: dict[str, Any]) -> Page:
        """Open a page in the context or, if that has gone, in a new one with `options`."""
        async with self._lock:
            for _ in range(2):
                try:
                    async with asyncio.timeout(_START_SECONDS):
                        # A launch that is cancelled halfway would leave its processes behind.
                        opening = asyncio.ensure_future(self._open(context, options))
                        return await _finished_even_if_cancelled(opening)
                except Exception as error:  # a dead driver raises no narrower kind
                    cause = str(error).partition("\n")[0] or type(error).__name__
                    await self._stop()
        path = self._launch_options(0)["executable_path"]
        raise WorkError(f"Chromium ({path}) does not start: {cause}")

    async def _open(self, context: BrowserContext | None, options: dict[str, Any]) -> Page:
        browser = (self._first_context or await self._launch()).browser
        if browser is None:
            raise RuntimeError("this Playwright is too old. Upgrade it")
        if context is None or context not in browser.contexts:
            context = await browser.new_context(**options)
        return await context.new_page()

    async def _launch(self) -> BrowserContext:
        """Start with a fresh profile, whose preferences every new context inherits."""
        self._profile = TemporaryDirectory(prefix="crawlerlab-", ignore_cleanup_errors=True)
        preferences = Path(self._profile.name, "Default", "Preferences")
        preferences.parent.mkdir()
        preferences.write_text(json.dumps(self._preferences), "utf-8")
        self._playwright = await async_playwright().start()
        options = self._launch_options(await self.proxy.start())
        options["args"].append(self.proxy.socket_key.flag)
        chromium = self._playwright.chromium
        first = await chromium.launch_persistent_context(self._profile.name, **options)
        self._first_context = first
        if first.browser:
            # Only the browser's own session sees the requests of shared and service workers.
            self._session = await first.browser.new_browser_cdp_session()
            subscribe(
                self._session, "Fetch.requestPaused", lambda event: self.spawn(self._paused(event))
            )
            subscribe(
                self._session, "Fetch.authRequired", lambda event: self.spawn(self._log_in(event))
            )
            await self.send("Fetch.enable", handleAuthRequests=True)
        for page in first.pages:
            await page.close()
        return first

    async def send(self, method: str, **parameters: Any) -> dict[str, Any]:
        return await self._session.send(method, parameters)

    async def refuse(self, event: Event) -> None:
        """Fail a paused request. A document is called off, lest an error page take its place."""
        reason = "Aborted" if event["resourceType"] == "Document" else "BlockedByClient"
        request_id = event["requestId"]
        await quietly(self.send("Fetch.failRequest", requestId=request_id, errorReason=reason))

    def spawn(self, work: Coroutine[Any, Any, object]) -> None:
        """Run work in the background, until it ends or the browser does."""
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _paused(self, event: Event) -> None:
        try:
            if owner := await self._owner_of(event["frameId"]):
                return await owner.decide(event)
        except Exception as error:  # its frame has gone, or the whole browser
            logger.debug("A request was dropped: %s", type(error).__name__)
        return await self.refuse(event)

    async def _owner_of(self, frame_id: str) -> RequestOwner | None:
        """Find the tab of a frame or a worker. A pop-up has none, and nor has Chromium itself."""
        if owner := next((each for each in self.owners if frame_id in each.frames), None):
            return owner
        target = (await self.send("Target.getTargetInfo", targetId=frame_id))["targetInfo"]
        for each in self.owners:
            if target["type"] in _WORKERS and target["browserContextId"] == each.context_id:
                each.frames[frame_id] = target["url"]
                each.workers.add(frame_id)
                return each
        return None

    async def _log_in(self, event: Event) -> None:
        """Give our proxy the site's password. No other challenge is answered."""
        answer = {"response": "CancelAuth"}
        challenge = event["authChallenge"]
        owner = next((each for each in self.owners if event["frameId"] in each.frames), None)
        if owner and challenge["source"] == "Proxy" and challenge["realm"] == GuardProxy.USER:
            login = {"username": GuardProxy.USER, "password": owner.account.password}
            answer = {"response": "ProvideCredentials", **login}
        parameters = {"requestId": event["requestId"], "authChallengeResponse": answer}
        await quietly(self.send("Fetch.continueWithAuth", **parameters))

    async def close(self) -> None:
        async with self._lock:
            await self._stop()
            self.proxy.close()

    async def _stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        if self._first_context:
            await quietly(self._first_context.close())
        if self._playwright:
            await quietly(self._playwright.stop())  # the driver kills what it started
        if self._profile:
            self._profile.cleanup()
        self._first_context = self._playwright = self._profile = None


def subscribe(session: CDPSession, name: str, handler: Callable[[Event], object]) -> None:
    """Listen to an event that comes for every request.

    Playwright's public wrapper inspects the handler and copies the event each time, so it is passed
    over wherever the object behind it can be found.
    """
    emitter: Any = getattr(session, "_impl_obj", session)
    emitter.on(name, handler)


async def _finished_even_if_cancelled(opening: "asyncio.Future[Page]") -> Page:
    try:
        return await asyncio.shield(opening)
    except asyncio.CancelledError:
        await quietly(opening)
        raise


async def quietly(work: Awaitable[object]) -> bool:
    """Await work that may fail or hang if the browser has gone. Return whether it was done."""
    try:
        async with asyncio.timeout(_CLOSE_SECONDS):
            await work
    except Exception as error:
        logger.debug("The browser did not respond: %s", type(error).__name__)
        return False
    return True
