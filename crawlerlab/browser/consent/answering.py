"""Answers the banner of one page: by autoconsent's rules, and otherwise by its buttons' words."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from time import monotonic
from typing import NamedTuple

from playwright.async_api import Error

from crawlerlab.browser.consent.autoconsent import Autoconsent
from crawlerlab.browser.consent.page import BannerFrame, BannerPage, Handle
from crawlerlab.frontier.observation import ConsentAnswer

_EFFECT_SECONDS = 3.0
"""How long a banner is given to go, or to open its next dialog."""

_POLL_SECONDS = 0.2
_MAX_DIALOGS = 4
_BUTTONS = {"accept": ("accept", "yes"), "reject": ("reject", "no")}
_ANSWERS = {"accept", "reject", "save"}


class Banner(NamedTuple):
    """Describes a banner that was found by its words."""

    frame: BannerFrame
    labels: dict[str, str]
    """The labels of its buttons, by what they offer."""
    floats: bool
    """Whether it lies over the page. If not, it may only stand in for a blocked video."""

    @property
    def is_certain(self) -> bool:
        return bool(self.floats and self.labels) or self.labels.keys() >= {"accept", "reject"}


class KnownBanner(NamedTuple):
    """A banner that one of autoconsent's rules has recognised."""

    rules: Handle
    platform: str


class Answering:
    """One attempt to answer. It ends as `answered` only if the answer was given and took effect."""

    def __init__(
        self,
        page: BannerPage,
        choice: str,
        autoconsent: Autoconsent | None,
        before_acting: Callable[[], Awaitable[None]],
    ) -> None:
        self._page = page
        self._choice = choice
        self._autoconsent = autoconsent
        self._before_acting = before_acting
        self._platform: str | None = None
        self._method: str | None = None
        self._pressed: list[str] = []
        self._has_floated = False

    async def run(self, wait_seconds: float) -> ConsentAnswer:
        """Wait for a banner and answer it. Raises `Error` if the page cannot be read."""
        known, banner = await self._wait_for_banner(wait_seconds)
        if known and await self._answer_by_rules(known):
            return self._ending("answered")
        if known:
            banner = await self._banner()
        if banner:
            return await self._answer_by_words(banner)
        return self.failure("The rule did not work") if known else self._ending("no_banner")

    async def glance(self, *, only_certain: bool) -> ConsentAnswer:
        """Answer a banner only if its words show it at once, which costs a page little."""
        banner = None
        with suppress(Error):
            banner = await self._banner()
        is_due = banner and (banner.is_certain or not only_certain)
        return await self.run(0) if is_due else self._ending("no_banner")

    def failure(self, cause: str) -> ConsentAnswer:
        return self._ending("failed", cause)

    def _ending(self, result: str, cause: str = "") -> ConsentAnswer:
        detail = ". ".join(filter(None, [" > ".join(self._pressed), cause]))
        return ConsentAnswer(self._platform, self._choice, result, self._method, detail or None)

    async def _wait_for_banner(self, seconds: float) -> tuple[KnownBanner | None, Banner | None]:
        deadline = monotonic() + seconds
        async for _ in _polls(seconds):
            is_last = monotonic() >= deadline
            with suppress(Error):
                banner, known = await self._banner(), await self._known_banner()
                if known or (banner and banner.is_certain):
                    return known, banner
            if is_last:
                break
        with suppress(Error):  # Chromium refuses to send a very deep tree
            await self._page.open_closed_roots()
        return None, await self._banner()

    async def _banner(self) -> Banner | None:
        """Return the banner that offers most, and of equals the first."""
        found = []
        for frame in await self._page.frames():
            try:
                seen = await frame.finder.value(
                    "this.look(given[0])", frame.is_top and self._has_floated
                )
            except Error:
                if frame.is_top:
                    raise
                continue
            if seen:
                found.append(Banner(frame, *seen))
        banner = max(found, key=lambda each: (_asks(each), each.is_certain), default=None)
        if banner and banner.is_certain and (banner.floats or not banner.frame.is_top):
            self._has_floated = True
        return banner

    async def _known_banner(self) -> KnownBanner | None:
        if self._autoconsent is None:
            return None
        for frame in await self._page.frames():
            with suppress(Error):
                rules = await self._page.rules_in(frame, self._autoconsent, self._choice)
                if platform := await rules.value("this.detect()"):
                    return KnownBanner(rules, platform)
        return None

    async def _answer_by_rules(self, first: KnownBanner) -> bool:
        self._platform, self._method = first.platform, "rules"
        await self._before_acting()
        known: KnownBanner | None = first
        for _ in range(_MAX_DIALOGS):
            if known is None:
                break
            try:
                outcome = await known.rules.value("this.answer()")
            except Error:  # the document went before the rule had ended
                break
            self._pressed += outcome["pressed"]
            if not outcome["done"]:
                break
            if outcome["final"]:
                return await self._rule_took_effect(known)
            known = await self._next_known_banner(known)
        return False

    async def _next_known_banner(self, last: KnownBanner) -> KnownBanner | None:
        async for _ in _polls(_EFFECT_SECONDS):
            with suppress(Error):
                if (known := await self._known_banner()) not in (None, last):
                    return known
        return None

    async def _rule_took_effect(self, known: KnownBanner) -> bool:
        async for _ in _polls(_EFFECT_SECONDS):
            with suppress(Error):
                if await known.rules.value("this.findsRejectionStored()"):
                    return True
            with suppress(Error):
                if not _asks(await self._banner()) and await self._has_closed(known):
                    return True
        return False

    async def _has_closed(self, known: KnownBanner) -> bool:
        try:
            return bool(await known.rules.value("this.hasClosed()"))
        except Error:  # its document has gone, and the next one may ask again
            return await self._known_banner() is None

    async def _answer_by_words(self, banner: Banner) -> ConsentAnswer:
        for _ in range(_MAX_DIALOGS):
            if (meaning := await self._next_button(banner)) is None:
                break
            self._method = "words"
            self._pressed.append(banner.labels[meaning])
            following = await self._press(banner, meaning)
            # Some banners appear before their buttons work.
            if following == banner and await self._banner() == banner:
                following = await self._press(banner, meaning)
            if following == banner:
                if meaning == "settings":
                    break
                return self.failure("The banner stayed")
            if following is None:
                return self._ending("answered")
            banner = following
        offered = ", ".join(banner.labels.values()) or "nothing known"
        return self._ending("no_button", f"It offered: {offered}")

    async def _press(self, banner: Banner, meaning: str) -> Banner | None:
        await self._before_acting()
        await self._page.press(banner.frame, meaning)
        return await self._banner_after(banner, answered=meaning != "settings")

    async def _next_button(self, banner: Banner) -> str | None:
        for meaning in _BUTTONS[self._choice]:
            if meaning in banner.labels:
                return meaning
        if self._choice == "reject" and "save" in banner.labels:
            await self._before_acting()
            if await banner.frame.finder.value("this.switchOff()"):
                return "save"
        is_new = banner.labels.get("settings") not in (None, *self._pressed)
        return "settings" if is_new else None

    async def _banner_after(self, before: Banner, *, answered: bool) -> Banner | None:
        """Return the next dialog, or None if an answer has ended them, or `before` if neither."""
        clear_looks = 0
        async for _ in _polls(_EFFECT_SECONDS):
            with suppress(Error):
                banner = await self._banner()
                if banner and _asks(banner) and banner.labels != before.labels:
                    return banner
                stays = banner is not None and banner.labels == before.labels
                clear_looks = 0 if stays else clear_looks + 1
                if answered and clear_looks == 2:  # one dialog may fade before the next appears
                    return None
        return before


def _asks(banner: Banner | None) -> bool:
    """Whether there is a question, and not just a note that the answer was saved."""
    return bool(banner and banner.labels.keys() & _ANSWERS)


async def _polls(seconds: float) -> AsyncIterator[None]:
    """Yield at once, and then at short intervals. Slow looks do not use the time up."""
    yield
    for _ in range(round(seconds / _POLL_SECONDS)):
        await asyncio.sleep(_POLL_SECONDS)
        yield
