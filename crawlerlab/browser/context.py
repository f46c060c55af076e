"""One site's browser context: its cookies, its storage and its one tab."""

import gc
from itertools import count
from typing import Any

from playwright.async_api import BrowserContext

from crawlerlab.browser import vantage
from crawlerlab.browser.process import Browser, quietly
from crawlerlab.browser.proxy import ProxyAccount
from crawlerlab.browser.storage import StorageLog
from crawlerlab.browser.tab import Tab
from crawlerlab.browser.traffic import Traffic
from crawlerlab.fetch.client import Client
from crawlerlab.inputs.storage_state import from_playwright, to_playwright
from crawlerlab.web.cookies import Cookie, Jar

_DOCUMENTS_A_TAB = 100
"""A tab is reused to save starting a process, but only this often, since its memory grows."""

_COOKIE_FIELDS = "name value domain path secure httpOnly sameSite expires partitionKey".split()

_visits = count(1)


class SiteContext:
    """Holds a site's tab, and copies its cookies to `client.jar` so that they outlive a crash."""

    def __init__(self, browser: Browser, client: Client, *, execution: bool) -> None:
        self.traffic = Traffic(client, browser.usual_upstream)
        self.storage = StorageLog(self.traffic)
        self.origins: list[Any] = []
        """The local storage that a new context starts with."""
        self._browser = browser
        self._client = client
        self._execution = execution
        self._account = ProxyAccount(self.traffic)
        self._context_id = ""
        self._cookie_rows: list[dict[str, Any]] = []
        self._context: BrowserContext | None = None
        self._tab: Tab | None = None
        self._mirrored: dict[tuple[str, str, str], Cookie] = {}

    async def tab(self) -> Tab:
        """Open the tab if need be, and give it the cookies that the client has received since."""
        if self._tab is None:
            browser = self._browser
            browser.proxy.admit(self._account)
            page = await browser.open_page(self._context, self._options())
            is_new, self._context = page.context is not self._context, page.context
            self._tab = await Tab.on(browser, page, self._account, execution=self._execution)
            self._context_id = self._tab.interceptor.context_id
            browser.owners.add(self._tab.interceptor)
            self.storage.watch(self._tab.session)
            if is_new:
                await self._restore()
        await self._push_cookies(self._tab.page.context)
        return self._tab

    async def _restore(self) -> None:
        """Give a new context the cookies of the last, with the attributes that a jar lacks."""
        self.storage.restart(self.origins)
        rows = [{n: row[n] for n in _COOKIE_FIELDS if n in row} for row in self._cookie_rows]
        sending = self._browser.send
        where = {"browserContextId": self._context_id}
        if not (rows and await quietly(sending("Storage.setCookies", cookies=rows, **where))):
            self._mirrored = {}

    def _options(self) -> dict[str, Any]:
        network = self._client.network
        return {
            **vantage.context_options(network.policy),
            "user_agent": network.http.user_agent,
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
        listed = await self._browser.send("Storage.getCookies", browserContextId=self._context_id)
        rows = self._cookie_rows = listed["cookies"]
        self.storage.note_cookies(rows)
        if self._client.network.http.cookies:
            self._client.jar = Jar().merged(from_playwright(row) for row in rows if row["name"])
            self._mirrored = self._client.jar.by_key()
        return sorted({row["name"] for row in rows})

    async def mark_consent(self) -> None:
        """Mark the requests, cookies and names that appear from now on as `after_consent`."""
        await self.pull_cookies()
        self.unmark_consent()  # an earlier press has only opened a dialog
        self.traffic.after_consent = True

    def unmark_consent(self) -> None:
        """Take the marks back, since no answer has been given."""
        self.traffic.after_consent = False
        self.storage.unmark_consent()
        for entry in self._tab.log.entries if self._tab else ():
            entry.after_consent = False

    async def keep_storage(self) -> None:
        if self._context:
            self.origins = list((await self._context.storage_state())["origins"])

    async def end_visit(self) -> None:
        """Close the tab if it has been used for long."""
        if self._tab and self._tab.documents >= _DOCUMENTS_A_TAB:
            await self.discard_tab()
        if next(_visits) % _DOCUMENTS_A_TAB == 0:
            gc.collect()  # Playwright's objects are cycles that live too long for the young sweeps

    async def discard_tab(self) -> None:
        if (tab := self._release_tab()) and not await quietly(tab.page.close()):
            await self.close()

    async def close(self) -> None:
        self._release_tab()
        self._browser.proxy.dismiss(self._account)
        context, self._context = self._context, None
        if context:
            await quietly(context.close())

    def _release_tab(self) -> Tab | None:
        tab, self._tab = self._tab, None
        if tab:
            self._browser.owners.discard(tab.interceptor)
        return tab
