"""One site's browser context: its cookies, its storage and its one tab."""

import gc
from itertools import count
from typing import Any

from playwright.async_api import BrowserContext

from crawlerlab.browser.process import Browser, quietly
from crawlerlab.browser.tab import Tab
from crawlerlab.browser.traffic import Traffic
from crawlerlab.fetch.client import Client
from crawlerlab.inputs.storage_state import from_playwright, to_playwright
from crawlerlab.web.cookies import Cookie, Jar

_DOCUMENTS_A_TAB = 100
"""A tab is reused to save starting a process, but only this often, since its memory grows."""

_numbers = count(1)
_visits = count(1)


class SiteContext:
    """Holds a site's tab, and copies its cookies to `client.jar` so that they outlive a crash."""

    def __init__(self, browser: Browser, client: Client, *, execution: bool) -> None:
        self.traffic = Traffic(client)
        self.origins: list[Any] = []
        """The local storage that a new context starts with."""
        self._browser = browser
        self._client = client
        self._execution = execution
        self._name = f"site-{next(_numbers)}"
        self._context: BrowserContext | None = None
        self._tab: Tab | None = None
        self._mirrored: dict[tuple[str, str, str], Cookie] = {}

    async def tab(self) -> Tab:
        """Open the tab if need be, and give it the cookies that the client has received since."""
        if self._tab is None:
            page = await self._browser.open_page(self._name, self._options())
            if page.context is not self._context:
                self._context, self._mirrored = page.context, {}
            self._tab = await Tab.on(page, self.traffic, execution=self._execution)
        await self._push_cookies(self._tab.page.context)
        return self._tab

    def _options(self) -> dict[str, Any]:
        network = self._client.network
        width, height = map(int, network.policy.viewport.split("x"))
        return {
            "viewport": {"width": width, "height": height},
            "user_agent": network.http.user_agent,
            "locale": "en-US",
            "timezone_id": "UTC",
            "accept_downloads": False,
            "storage_state": {"cookies": [], "origins": self.origins} if self.origins else None,
        }

    async def _push_cookies(self, context: BrowserContext) -> None:
        wanted = self._client.jar.by_key()
        changed = [each for key, each in wanted.items() if self._mirrored.get(key) != each]
        gone = [each for key, each in self._mirrored.items() if key not in wanted]
        rows: list[Any] = [*map(to_playwright, changed)]
        rows += [to_playwright(cookie) | {"expires": 1} for cookie in gone]
        if rows and not await quietly(context.add_cookies(rows)):
            for row in rows:  # one that the browser rejects must not take the others with it
                await quietly(context.add_cookies([row]))
        self._mirrored = wanted

    async def pull_cookies(self) -> list[str]:
        """Copy the browser's cookies to the client's jar, and return their names."""
        rows = await self._context.cookies() if self._context else []
        if self._client.network.http.cookies:
            self._client.jar = Jar().merged(from_playwright(row) for row in rows if row["name"])
            self._mirrored = self._client.jar.by_key()
        return sorted({row["name"] for row in rows})

    async def keep_storage(self) -> None:
        if self._context:
            self.origins = list((await self._context.storage_state())["origins"])

    async def end_visit(self) -> None:
        """Stop serving the page's requests, and close the tab if it has been used for long."""
        if self._tab:
            self._tab.interceptor.pause()
            if self._tab.documents >= _DOCUMENTS_A_TAB:
                await self.discard_tab()
        if next(_visits) % _DOCUMENTS_A_TAB == 0:
            gc.collect()  # Playwright's objects are cycles that live too long for the young sweeps

    async def discard_tab(self) -> None:
        tab, self._tab = self._tab, None
        if tab:
            tab.interceptor.pause()
            if not await quietly(tab.page.close()):
                await self.close()

    async def close(self) -> None:
        if self._tab:
            self._tab.interceptor.pause()
        context, self._context, self._tab = self._context, None, None
        self._name = f"site-{next(_numbers)}"
        if context:
            await quietly(context.close())
