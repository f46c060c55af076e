"""What is done on a site's pages beyond loading them: consent, scrolling, staying, instruments."""

import asyncio
import logging
import os
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from typing import Any, NamedTuple

from playwright.async_api import Error, Page

from crawlerlab.browser.consent.autoconsent import INSTALL, SETTING, Autoconsent, find_autoconsent
from crawlerlab.browser.consent.site import ANSWER_SECONDS, BANNER_SECONDS, SiteConsent
from crawlerlab.browser.context import SiteContext
from crawlerlab.browser.documents import KEY, evaluate
from crawlerlab.browser.instruments import Instrument, load_instruments
from crawlerlab.browser.instruments.session import LULL_SECONDS, MAX_LULLS, InstrumentSession
from crawlerlab.browser.process import quietly
from crawlerlab.errors import WorkError
from crawlerlab.frontier.observation import Observation
from crawlerlab.policy import Policy

logger = logging.getLogger(__name__)

_MAX_SCREENS = 100
_SCREEN_SECONDS = 0.1
_GROWTH_SECONDS = 0.5
_POINTER_PLACES = ((0.3, 0.3), (0.6, 0.5), (0.01, 0.6))


@dataclass(frozen=True)
class Equipment:
    """What a run has loaded for all its sites."""

    autoconsent: Autoconsent | None = None
    instruments: Sequence[Instrument] = ()

    @property
    def versions(self) -> dict[str, str]:
        return {"autoconsent": self.autoconsent.version} if self.autoconsent else {}


def load_equipment(policy: Policy, settings: Mapping[Any, Any]) -> Equipment:
    """Load what the policy needs. Raises `InputError`."""
    autoconsent = None
    if policy.consent != "none":
        autoconsent = find_autoconsent(named := settings.get(SETTING) or os.environ.get(SETTING))
        if autoconsent is None and not named:
            logger.warning(
                "Banners are answered by their buttons' words alone. For autoconsent's rules too,"
                " run in this folder: %s",
                INSTALL,
            )
    return Equipment(autoconsent, load_instruments(policy.instruments))


class Activity(NamedTuple):
    """Work on a page, which goes on while the renderer follows any navigation that it causes."""

    run: Callable[[Page, asyncio.Event], Coroutine[Any, Any, None]]
    """It takes the page, and an event that is clear while another document loads."""
    seconds: float
    """About the longest that it takes."""


class Browsing:
    """Gives the renderer the activities that a policy asks for, and records what they found."""

    def __init__(self, policy: Policy, equipment: Equipment, context: SiteContext) -> None:
        self._policy = policy
        self._banner_seconds = max(BANNER_SECONDS, policy.dwell_seconds)
        self._instruments = InstrumentSession(equipment.instruments)
        self._arrived_at = 0.0
        self.consent = None
        if policy.consent != "none":
            self.consent = SiteConsent(
                policy.consent, equipment.autoconsent, context, self._banner_seconds
            )

    async def begin(self, page: Page) -> None:
        """Prepare the page for a visit's first document."""
        if self._policy.gpc and not self._arrived_at:
            await _check_gpc(page)
        await self._instruments.begin(page)

    def on_arrival(self, page: Page) -> list[Activity]:
        """Return what to do once the visit's page has loaded, before any click or form."""
        self._arrived_at = monotonic()
        if self.consent and self.consent.is_due(page):
            answer = Activity(self.consent.answer, self._banner_seconds + ANSWER_SECONDS)
            return [answer, *self.after_step()]
        return self.after_step()

    def after_step(self) -> list[Activity]:
        return [Activity(_scroll, _MAX_SCREENS * _GROWTH_SECONDS)] if self._policy.scroll else []

    def before_leaving(self) -> list[Activity]:
        left = self._arrived_at + self._policy.dwell_seconds - monotonic()
        activities = [Activity(lambda *_: asyncio.sleep(left), left)] if left > 0 else []
        if self._policy.instruments:
            activities.append(Activity(self._instruments.wait_for_lull, MAX_LULLS * LULL_SECONDS))
        return activities

    def record(self, observation: Observation, owns: Callable[[str], bool]) -> None:
        """Add a visit's findings to its observation. `owns` says whether a URL is the site's."""
        if observation.is_page:
            self._instruments.record(observation, owns)
        if self.consent:
            self.consent.record(observation)


async def _check_gpc(page: Page) -> None:
    """Make sure that Chromium has heeded its flag, since it ignores one that it does not know."""
    session = await page.context.new_cdp_session(page)
    if not (await evaluate(session, "navigator.globalPrivacyControl"))["result"].get("value"):
        raise WorkError("This Chromium cannot send Global Privacy Control. Install a newer one.")
    await session.detach()


async def _scroll(page: Page, shown: asyncio.Event) -> None:
    """Move the pointer, scroll to the end a screen at a time, and return to the top."""
    session = await page.context.new_cdp_session(page)

    async def scroll(screens: float) -> bool:
        await shown.wait()
        with suppress(Error):  # the page is between two documents
            answer = await evaluate(session, f"{KEY}.scroll({screens})")
            return bool(answer["result"].get("value"))
        return False

    if size := page.viewport_size:
        for across, down in _POINTER_PLACES:
            await page.mouse.move(across * size["width"], down * size["height"], steps=3)
    has_moved = False
    for screen in range(1, _MAX_SCREENS + 1):
        screens = 0.9 if screen < _MAX_SCREENS else 10_000  # the last one jumps to the end
        if not await scroll(screens):
            await asyncio.sleep(_GROWTH_SECONDS if has_moved else 0)  # the end may load more
            if not await scroll(screens):
                break
        has_moved = True
        await asyncio.sleep(_SCREEN_SECONDS)
    await scroll(-100_000)
    await quietly(session.detach())
