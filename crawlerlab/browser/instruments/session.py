"""Puts the instruments into a site's tab, and gathers each visit's readings."""

import asyncio
import json
import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from importlib.resources import files
from typing import Any

from playwright.async_api import CDPSession, Error, Page

from crawlerlab.browser.documents import KEY, MARK, evaluate
from crawlerlab.browser.instruments import Instrument, Reading
from crawlerlab.errors import WorkError
from crawlerlab.frontier.observation import Observation
from crawlerlab.web.limits import MAX_URL_LENGTH
from crawlerlab.web.urls import is_web, resolve

logger = logging.getLogger(__name__)

MAX_READINGS = 20_000
"""The most distinct readings that are kept for a visit."""

FAULT = "instrument_fault"
"""The name of the measurement that marks a visit whose readings are incomplete."""

LULL_SECONDS = 0.5
"""A page is left only once it has given no new reading for this long."""

MAX_LULLS = 10

_BINDING = f"{KEY}_readings"


class InstrumentSession:
    """Gathers the readings of one site, a visit at a time."""

    def __init__(self, instruments: Sequence[Instrument]) -> None:
        self._instruments = instruments
        self._page: Page | None = None
        self._session: CDPSession
        self._contexts: set[int] = set()
        self._counts: Counter[str] = Counter()
        self._fault: str | None = None

    async def begin(self, page: Page) -> None:
        """Prepare for a visit's first document. What earlier ones still report is left out."""
        self._contexts, self._counts, self._fault = set(), Counter(), None
        if not self._instruments or page is self._page:
            return
        session = self._session = await page.context.new_cdp_session(page)
        session.on("Runtime.executionContextCreated", self._add_context)
        session.on("Runtime.bindingCalled", self._receive)
        await session.send("Page.enable")
        await session.send("Runtime.enable")
        await self._check_syntax(session)
        await session.send("Runtime.addBinding", {"name": _BINDING})
        await session.send("Page.addScriptToEvaluateOnNewDocument", {"source": self._source()})
        self._page = page

    async def wait_for_lull(self, page: Page, shown: asyncio.Event) -> None:
        """Wait while new readings come. Fingerprinters work when a page is idle and seems quiet."""
        for _ in range(MAX_LULLS):
            before = len(self._counts)
            await asyncio.sleep(LULL_SECONDS)
            await shown.wait()
            with suppress(Error):  # a script that is running reports before this is answered
                await evaluate(self._session, "0")
            if len(self._counts) == before:
                return

    def _source(self) -> str:
        runtime = files(__package__).joinpath("runtime.js").read_text("utf-8")
        starts = (f"start({n}, {_function(each)});" for n, each in enumerate(self._instruments))
        names = f"{json.dumps(KEY)}, {json.dumps(_BINDING)}"
        return f"(start => {{ {''.join(starts)} }})({runtime}({names})){MARK}"

    async def _check_syntax(self, session: CDPSession) -> None:
        for each in self._instruments:
            answer = await evaluate(session, f"void ({_function(each)})")
            if fault := answer.get("exceptionDetails"):
                raise WorkError(
                    f"Line {fault['lineNumber']} of {type(each).__name__}.script is not "
                    f"JavaScript: {fault['exception']['description']}. Repair it, and run again."
                )

    def _add_context(self, event: Mapping[str, Any]) -> None:
        self._contexts.add(event["context"]["id"])

    def _receive(self, event: Mapping[str, Any]) -> None:
        if event["name"] != _BINDING or event["executionContextId"] not in self._contexts:
            return
        for line in filter(None, event["payload"].split("\n")):
            times, _, reading = line.partition(" ")
            with suppress(ValueError, LookupError):  # a page can tamper with what runs inside it
                if times == "0":
                    self._fault = self._fault or str(json.loads(reading)[-1])[:200]
                elif reading in self._counts or len(self._counts) < MAX_READINGS:
                    self._counts[reading] += int(times)
                else:
                    self._fault = f"More than {MAX_READINGS:,} distinct readings"

    def record(self, observation: Observation, owns: Callable[[str], bool]) -> None:
        """Have each instrument add its readings, in an order that timing does not affect."""
        readings: list[list[Reading]] = [[] for _ in self._instruments]
        for text, times in sorted(self._counts.items()):
            try:
                number, script, frame, value = json.loads(text)
                own, script, frame = readings[number], script and _url(script), _url(frame)
            except (ValueError, TypeError, LookupError, AttributeError):
                self._fault = self._fault or "The page has tampered with the readings"
                continue
            source = next((url for url in (script, frame) if url and is_web(url)), None)
            third_party = source is not None and not owns(source)
            own.append(Reading(value, script, frame, third_party, times))
        for instrument, own in zip(self._instruments, readings, strict=True):
            instrument.record(own, observation)
        if self._fault:
            observation.measurements[FAULT] = self._fault
            logger.warning("Readings of %s are incomplete: %r", observation.final_url, self._fault)


def _function(instrument: Instrument) -> str:
    return f"(report, watch) => {{\n{instrument.script}\n}}"


def _url(text: str) -> str:
    """Spell a URL as the other views do. A `data:` URL loses its content."""
    return "data:" if text.startswith("data:") else (resolve(text) or text)[:MAX_URL_LENGTH]
