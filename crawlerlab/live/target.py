"""What the user pointed a client at, and the trust that goes with it."""

from typing import Literal

from crawlerlab.frontier.scope import Scope
from crawlerlab.live.credentials import Credentials
from crawlerlab.web.addresses import is_private_host
from crawlerlab.web.domains import party_of
from crawlerlab.web.urls import host_of

Author = Literal["user", "list", "page"]
"""Who named a URL. The user's may be private. A list's may be private only on its face, such as
`127.0.0.1`, since anyone can point a listed domain there. One found on a page never may."""


class Target:
    def __init__(
        self, url: str, *, named_by: Author, credentials: Credentials | None = None
    ) -> None:
        self.scope = Scope("domain", url, url)
        """Moves when the first page does, but trust stays with the party that was given."""
        self._party = party_of(url)
        self._credentials = credentials
        self._secure = url.startswith("https:") and not is_private_host(host_of(url))
        host = host_of(url)
        self._named_hosts = {host, f"www.{host}"} if named_by == "user" else set()
        self._private = named_by != "page" and is_private_host(host)

    def is_named(self, url: str) -> bool:
        """Whether `network=public` lets this URL have a private address."""
        if party_of(url) != self._party:
            return False
        return self._private or host_of(url) in self._named_hosts

    def add_credentials(self, url: str, headers: dict[str, str]) -> None:
        if not self._credentials or party_of(url) != self._party or not self.scope.contains(url):
            return
        if url.startswith("https:") or not (self._secure or self.scope.home.startswith("https:")):
            self._credentials.add_to(headers)
