"""Keeps track of one site's consent over its visits."""

import asyncio

from playwright.async_api import Error, Page

from crawlerlab.browser.consent.answering import Answering
from crawlerlab.browser.consent.autoconsent import Autoconsent
from crawlerlab.browser.consent.page import BannerPage
from crawlerlab.browser.context import SiteContext
from crawlerlab.browser.process import quietly
from crawlerlab.frontier.observation import ConsentAnswer, Observation
from crawlerlab.web.urls import is_web, origin_of

BANNER_SECONDS = 3.0
"""The least time that a site's first page is given to show a banner."""

ANSWER_SECONDS = 45.0
"""The most time that answering may take beyond that. Some rules wait 10 s for an element."""


class SiteConsent:
    """Answers a site's banner once, and again only where a new browser or another origin asks."""

    def __init__(
        self,
        choice: str,
        autoconsent: Autoconsent | None,
        context: SiteContext,
        wait_seconds: float,
    ) -> None:
        self._context = context
        self._choice = choice
        self._autoconsent = autoconsent
        self._wait_seconds = wait_seconds
        self._recorded: ConsentAnswer | None = None
        self._latest: ConsentAnswer | None = None
        self._answered_in: Page | None = None
        self._answered_at: set[str] = set()
        """The origins that took the answer. One kept in local storage reaches no other."""
        self._renew_at: str | None = None

    @property
    def is_answered(self) -> bool:
        """Whether the answer is in force in this process's browser."""
        return self._answered_in is not None

    @property
    def has_just_answered(self) -> bool:
        """Whether the answer was given in the visit that is under way."""
        return self.is_answered and not (self._recorded and self._recorded.result == "answered")

    def forget_attempt(self) -> None:
        self._latest = self._recorded

    def is_due(self, page: Page) -> bool:
        """Whether to look for a banner. One that could not be answered is not tried again."""
        gave_up = self._latest is not None and self._latest.result in {"no_button", "failed"}
        is_settled = page is self._answered_in and _origin(page) in self._answered_at
        return not (gave_up or is_settled)

    async def answer(self, page: Page, shown: asyncio.Event) -> None:
        """Look for the banner and answer it. `shown` is clear while another document loads."""
        banners = await BannerPage.on(page, shown)
        answering = Answering(banners, self._choice, self._autoconsent, self._mark)
        answer, origin = None, _origin(page)
        try:
            async with asyncio.timeout(self._wait_seconds + ANSWER_SECONDS):
                had_none = self._latest is not None and self._latest.result == "no_banner"
                if had_none or page is self._answered_in:
                    answer = await answering.glance(only_certain=self.is_answered)
                else:
                    answer = await answering.run(self._wait_seconds)
        except TimeoutError:
            answer = answering.failure("It took too long")
        except Error as error:
            answer = answering.failure(error.message.partition("\n")[0][:200])
        finally:
            self._note(answer or answering.failure("The page left or failed"), page, origin)
        await quietly(banners.close())

    async def _mark(self) -> None:
        if not self.is_answered:
            await self._context.mark_consent()

    def _note(self, answer: ConsentAnswer, page: Page, origin: str) -> None:
        if page is not self._answered_in:
            self._answered_at = {origin}
        elif answer.result == "answered":
            self._answered_at.add(origin)
        if answer.result == "no_banner" and self.is_answered:  # the answer has been kept
            self._answered_in = page
        else:
            self._latest = answer
            self._answered_in = page if answer.result == "answered" else None
        if not self.is_answered:
            self._context.unmark_consent()

    def record(self, observation: Observation) -> None:
        """Give a visit the site's result, if that has changed since the last one was stored."""
        if self._latest and self._latest.result != (self._recorded and self._recorded.result):
            observation.consent = self._latest

    def remember(self, url: str, observation: Observation) -> None:
        """Learn from a visit, whether it was made just now or is being read back on resuming."""
        if answer := observation.consent:
            self._recorded = self._latest = answer
            self._renew_at = url if answer.result == "answered" else None

    def take_renewal(self) -> str | None:
        """Return, once after resuming, the page on which to give the site's answer again."""
        url, self._renew_at = self._renew_at, None
        return None if self.is_answered else url


def _origin(page: Page) -> str:
    """Return a page's origin. The tab is blank after an answer that was not a page."""
    return origin_of(page.url) if is_web(page.url) else ""
