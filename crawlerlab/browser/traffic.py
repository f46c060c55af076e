"""The rules of the crawl as they apply to what one site's pages request."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Self

from crawlerlab.fetch.client import Client
from crawlerlab.fetch.messages import SendOptions
from crawlerlab.fetch.transport import can_proxy
from crawlerlab.web.urls import origin_of

_PASSIVE_KINDS = {"script", "stylesheet", "image", "font"}


class Upstream(NamedTuple):
    """A proxy of the user's."""

    url: str
    authorization: str | None

    @classmethod
    def of(cls, options: SendOptions) -> Self | None:
        return cls(options.proxy, options.proxy_authorization) if options.proxy else None

    @property
    def headers(self) -> dict[str, str]:
        return {"Proxy-Authorization": self.authorization} if self.authorization else {}


UpstreamFinder = Callable[[str], Upstream | None]
"""Gives the proxy that the environment names for a URL."""


class Traffic:
    """Says whether a page may request a URL, with which headers, and through which proxy."""

    def __init__(self, client: Client, usual_upstream: UpstreamFinder) -> None:
        self._client = client
        self.network = client.network
        self.is_named = client.target.is_named
        self.logging_in = False
        """While this is set, robots.txt is not consulted, since the user asked for the login."""
        self.forbids: Callable[[str, str], bool] = lambda method, url: False
        self.seq = 0
        self.after_consent = False
        """Set this when a banner is answered. All that is recorded from then on is marked."""
        self._documents: set[int] = set()
        self._usual_upstream = usual_upstream
        self._upstreams: dict[str, Upstream | None] = {}
        self._chosen_upstream: Upstream | None = None

    def is_foreign(self, url: str) -> bool:
        return not self._client.target.scope.owns(url)

    def unmasked(self, url: str) -> str:
        """Return a URL with the secrets that its masks stand for, if its host may have them."""
        target = self._client.target
        return target.secrets.restore_url(url) if target.secrets and target.is_trusted(url) else url

    def asks_again(self, url: str) -> bool:
        """Note a request for a document, and say whether the browser's cache may hold it."""
        is_known = hash(url) in self._documents
        self._documents.add(hash(url))
        return is_known

    async def refusal(self, url: str, method: str, kind: str) -> str | None:
        """Say why a page may not load a URL. Of robots.txt files, only the site's own applies."""
        if self.network.opted_out(url):
            return "opted_out"
        if self.logging_in:
            return None
        if kind not in _PASSIVE_KINDS and self.forbids(method, url):
            return "excluded"
        if self.network.policy.robots == "obey" and not self.is_foreign(url):
            return await self._client.refusal(url)
        return None

    def headers_for(self, url: str, own: Mapping[str, str]) -> dict[str, str]:
        """Add the user's credentials and the visit header to the browser's, where they belong."""
        added = {"Cookie": own["Cookie"]} if "Cookie" in own else {}
        self._client.add_user_headers(url, added, self.seq)
        return with_headers(own, added)

    def upstream(self, url: str) -> Upstream | None:
        """Return the user's proxy for a URL, if there is one that can reach it."""
        found = self._chosen_upstream or self._upstream_by_environment(url)
        return found if found and can_proxy(found.url, url) else None

    def note_upstream(self, url: str, upstream: Upstream | None) -> None:
        """If a middleware has chosen the proxy for a document, send all that follows through it."""
        self._chosen_upstream = None if upstream == self._upstream_by_environment(url) else upstream

    def _upstream_by_environment(self, url: str) -> Upstream | None:
        if (origin := origin_of(url)) not in self._upstreams:
            self._upstreams[origin] = self._usual_upstream(url)
        return self._upstreams[origin]


def with_headers(headers: Mapping[str, str], added: Mapping[str, str]) -> dict[str, str]:
    """Return the headers with others added, each of which replaces its namesake in any case."""
    spellings = {name.lower(): name for name in headers}
    return {**headers, **{spellings.get(name.lower(), name): added[name] for name in added}}
