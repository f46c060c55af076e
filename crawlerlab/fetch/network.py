"""What all the sites of a crawl share: the pacer, the resolver and the HTTP settings."""

from dataclasses import dataclass
from weakref import WeakValueDictionary

from crawlerlab.fetch.pace import HostQueue, Pace, Pacer
from crawlerlab.fetch.resolver import Resolver
from crawlerlab.inputs.sitelists import read_opt_out
from crawlerlab.policy import Policy
from crawlerlab.web.addresses import is_loopback_host
from crawlerlab.web.domains import party_of
from crawlerlab.web.urls import host_of


@dataclass(frozen=True, kw_only=True)
class HttpSettings:
    """How requests are made. It comes from Scrapy's settings, and goes into the manifest."""

    user_agent: str
    site: Pace
    loopback_site: Pace
    connections: int
    timeout_seconds: float
    retries: int
    max_redirects: int
    max_body_bytes: int
    verify_tls: bool
    cookies: bool
    commit_seconds: float = 1.0
    """The most work that a crash can make us ask a site for again."""
    visit_header: str | None = None
    """Names a header that tells the target which visit a request belongs to."""


class Network:
    def __init__(self, policy: Policy, http: HttpSettings) -> None:
        self.policy = policy
        self.http = http
        self.pacer = Pacer(http.connections)
        self.resolver = Resolver(policy.network)
        self._opt_out = read_opt_out(policy.opt_out) if policy.opt_out else None
        self._lanes: WeakValueDictionary[str, HostQueue] = WeakValueDictionary()

    def opted_out(self, url: str) -> bool:
        return self._opt_out is not None and self._opt_out.covers(url)

    def new_lane(self, url: str) -> HostQueue:
        on_loopback = is_loopback_host(host_of(url))
        return HostQueue(self.http.loopback_site if on_loopback else self.http.site)

    async def shared_lane(self, url: str) -> HostQueue:
        """The lane of everyone who requests this party, or this address. Hold on to it."""
        key = party_of(url)
        if self.policy.pace_by == "address":
            key = min(await self.resolver.addresses(host_of(url)), default=key)
        if (lane := self._lanes.get(key)) is None:
            lane = self._lanes[key] = self.new_lane(url)
        return lane
