"""Has an `Observer` read pages in a worker process, and runs the user's own code in this one.

A user's `measure` method or plug-in may keep state, log, or live in a notebook, so it stays here.
It only ever gets a page that a worker has read within the limits.
"""

import asyncio
import copy
import io
import pickle
import time
from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import lru_cache, partial
from random import Random
from typing import Any, NamedTuple, Self

from crawlerlab.errors import WorkError
from crawlerlab.frontier.frontier import make_observer
from crawlerlab.frontier.observation import HttpResponse, Observation
from crawlerlab.frontier.observer import Observer, refuse
from crawlerlab.frontier.strategies import Strategy
from crawlerlab.isolation import isolated, isolated_blocking, pool
from crawlerlab.isolation.alarm import wall_limit
from crawlerlab.policy import Policy
from crawlerlab.similarity import Measure
from crawlerlab.web.domains import party_of
from crawlerlab.web.limits import LimitError
from crawlerlab.web.page import Page

_QUICK_SECONDS = 0.05
_OWN_CODE_PATIENCE = 120
"""The user's code may take so many times a worker's limit, by the clock."""
_BEGINNING_BYTES = 64 * 1024
_SAMPLE = HttpResponse("http://localhost/", 200, body=b"<p>Some words, and <a href=b>a link</a>")
_RESPONSE_FIELDS = [field.name for field in fields(HttpResponse)]


class _Reading(NamedTuple):
    """What comes back from a worker."""

    observation: Observation
    refresh_url: str | None
    cpu_seconds: float


class IsolatedObserver:
    """Gives the observations of an `Observer`, but no page can exhaust this process."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._plug_ins = {name: f for name, f in observer.extractors.items() if not _is_ours(f)}
        self._has_user_code = bool(self._plug_ins or observer.measure_page)
        ours = copy.copy(observer)
        ours.extractors = {name: f for name, f in observer.extractors.items() if _is_ours(f)}
        ours.measure_page = None
        packed = io.BytesIO()
        _ObserverPickler(packed).dump(ours)
        self._packed = packed.getvalue()
        self._warm_up = partial(_read, self._packed, _SAMPLE, None)

    @classmethod
    def of(cls, extractors: Mapping[str, Callable[[Page], bytes]]) -> Self:
        """Make one that derives these features, under the default policy."""
        observer = make_observer(Policy())
        observer.extractors = dict(extractors)
        return cls(observer)

    async def observe(self, response: HttpResponse, party: str | None = None) -> Observation:
        """Do as `Observer.observe` does. Past a worker's limits, the error is `too_complex`."""
        if not self._observer.reader_for(response):
            return self._observer.observe(response, party)
        site = party or party_of(response.url)
        try:
            reading = await isolated(
                self._work(response, party), site, len(response.body), warm_up=self._warm_up
            )
        except LimitError as error:
            return refuse(response, await _explained(error, response, site))
        found = _unpack(reading, response)
        if not (self._has_user_code and found.is_page):
            return found
        make_page = partial(self._observer.page_of, response, party)
        if self._observer.slow:
            return await asyncio.to_thread(lambda: self._add_own(make_page(), response, found))
        is_quick = reading.cpu_seconds < _QUICK_SECONDS
        page = make_page() if is_quick else await asyncio.to_thread(_with_links, make_page)
        return self._add_own(page, response, found)

    def observe_blocking(self, response: HttpResponse, party: str | None = None) -> Observation:
        """Do the same for a caller that has no event loop."""
        if not self._observer.reader_for(response):
            return self._observer.observe(response, party)
        site = party or party_of(response.url)
        try:
            reading = isolated_blocking(
                self._work(response, party), site, len(response.body), warm_up=self._warm_up
            )
        except LimitError as error:
            return refuse(response, error)
        found = _unpack(reading, response)
        if not (self._has_user_code and found.is_page):
            return found
        return self._add_own(self._observer.page_of(response, party), response, found)

    def features(self, make_page: Callable[[], Page], site: str) -> dict[str, bytes]:
        """Derive only the features of a stored page, or raise `LimitError`."""
        features = isolated_blocking(
            partial(_derive, self._packed, make_page), site, 0, warm_up=self._warm_up
        )
        return features | (_extract(self._plug_ins, make_page()) if self._plug_ins else {})

    def _work(self, response: HttpResponse, party: str | None) -> Callable[[], _Reading]:
        plain = HttpResponse(**{name: getattr(response, name) for name in _RESPONSE_FIELDS})
        return partial(_read, self._packed, plain, party)

    def _add_own(self, page: Page, response: HttpResponse, found: Observation) -> Observation:
        seconds = _OWN_CODE_PATIENCE * pool.limits.cpu_seconds
        stuck = WorkError(
            f"Your measure method or a plug-in took more than {seconds:g} s for {page.url}. Repair "
            "it or raise CRAWLERLAB_PARSE_SECONDS, then run the same command again to resume."
        )
        try:
            with wall_limit(seconds, stuck):
                found.features |= _extract(self._plug_ins, page)
                if self._observer.measure_page:
                    found.measurements |= dict(self._observer.measure_page(page))
        except LimitError as error:
            return refuse(response, error)
        return found


def _is_ours(extract: Callable[[Page], bytes]) -> bool:
    return getattr(extract, "__self__", extract).__module__.startswith("crawlerlab.")


class _ObserverPickler(pickle.Pickler):
    """Sends a strategy or a measure as its arguments, so that neither has to be picklable."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, Strategy):
            return type(value), (value.policy, Random(0))
        if isinstance(value, Measure):
            return type(value), (value.threshold,)
        return NotImplemented


_load_observer: Callable[[bytes], Observer] = lru_cache(maxsize=8)(pickle.loads)


def _read(packed: bytes, response: HttpResponse, party: str | None) -> _Reading:
    started = time.process_time()
    found = _load_observer(packed).observe(response, party)
    return _Reading(found, response.refresh_url, time.process_time() - started)


def _unpack(reading: _Reading, response: HttpResponse) -> Observation:
    found = reading.observation
    response.refresh_url = reading.refresh_url
    if found.error:
        response.error, response.detail = found.error, found.detail
    return found


def _derive(packed: bytes, make_page: Callable[[], Page]) -> dict[str, bytes]:
    return _extract(_load_observer(packed).extractors, make_page())


def _extract(extractors: Mapping[str, Callable[[Page], bytes]], page: Page) -> dict[str, bytes]:
    return {name: extract(page) for name, extract in extractors.items()}


def _with_links(make_page: Callable[[], Page]) -> Page:
    page = make_page()
    page.links  # noqa: B018
    return page


async def _explained(error: LimitError, response: HttpResponse, site: str) -> LimitError:
    """Name nesting as the cause, as it usually is, if the page's beginning is too deep already."""
    if len(response.body) > _BEGINNING_BYTES:
        try:
            await isolated(partial(_parse, response.url, response.body[:_BEGINNING_BYTES]), site, 0)
        except LimitError as early:
            return early if early.reason == "too_deep" else error
    return error


def _parse(url: str, body: bytes) -> None:
    Page(url, body)
