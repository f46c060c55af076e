"""Measures under which two pages are the same exactly when their fingerprints are."""

from crawlerlab.similarity.base import Measure, digest
from crawlerlab.web.page import Page
from crawlerlab.web.urls import host_of, port_of, target_of


class EqualityMeasure(Measure):
    """A look-up is one probe of a dictionary, however many states there are."""

    def __init__(self, threshold: float | None = None) -> None:
        super().__init__(threshold)
        self._states: dict[bytes, int] = {}

    def match(self, fingerprint: bytes, seq: int) -> int | None:
        earliest = self._states.get(fingerprint)
        if earliest is None:
            self._states[fingerprint] = seq
        return earliest


class ExactMeasure(EqualityMeasure):
    """Same body bytes."""

    feature = "exact"

    def fingerprint(self, page: Page) -> bytes:
        return digest(page.body)


class UrlMeasure(Measure):
    """Same URL."""


class UrlPathMeasure(Measure):
    """Same host and path. A hash route is read as a further path with a query of its own."""

    def url_key(self, url: str) -> str:
        target = self._reduce(target_of(url))
        route = self._reduce(url.partition("#")[2])
        return f"{host_of(url)}:{port_of(url) or ''}{target}#{route}"

    def _reduce(self, target: str) -> str:
        return target.partition("?")[0]


class UrlQueryMeasure(UrlPathMeasure):
    """Same host, path and set of parameter names."""

    def _reduce(self, target: str) -> str:
        path, _, query = target.partition("?")
        names = {pair.partition("=")[0] for pair in query.split("&") if pair}
        return f"{path}?{'&'.join(sorted(names))}"
