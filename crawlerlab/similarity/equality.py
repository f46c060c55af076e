"""Measures that test for equality: of a URL's parts before the fetch, or of fingerprints after."""

from crawlerlab.similarity import Measure, digest
from crawlerlab.web.page import Page
from crawlerlab.web.urls import host_of, port_of, target_of


class EqualityMeasure(Measure):
    """Two pages are the same if their fingerprints are equal, which one look-up decides."""

    def __init__(self, threshold: float | None = None) -> None:
        super().__init__(threshold)
        self._states: dict[bytes, int] = {}

    def match(self, fingerprint: bytes, seq: int) -> int | None:
        earliest = self._states.get(fingerprint)
        if earliest is None:
            self._states[fingerprint] = seq
        return earliest


class ExactMeasure(EqualityMeasure):
    """Two pages are the same if their bodies are, byte for byte."""

    feature = "exact"

    def fingerprint(self, page: Page) -> bytes:
        return digest(page.body)


class UrlMeasure(Measure):
    """Two pages are the same only if their URLs are."""


class UrlPathMeasure(Measure):
    """Compares host and path. A hash route is read as a further path with a query of its own."""

    def url_key(self, url: str) -> str:
        target = self._reduce(target_of(url))
        route = self._reduce(url.partition("#")[2])
        return f"{host_of(url)}:{port_of(url) or ''}{target}#{route}"

    def _reduce(self, target: str) -> str:
        return target.partition("?")[0]


class UrlQueryMeasure(UrlPathMeasure):
    """Compares host, path and the set of parameter names."""

    def _reduce(self, target: str) -> str:
        path, _, query = target.partition("?")
        names = {pair.partition("=")[0] for pair in query.split("&") if pair}
        return f"{path}?{'&'.join(sorted(names))}"
