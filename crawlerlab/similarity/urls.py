"""The measures that judge a link by its URL, before the fetch."""

from crawlerlab.similarity.base import Measure
from crawlerlab.web.urls import host_of, port_of, target_of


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
