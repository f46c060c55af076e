"""Holds what all the sites of a crawl share: the pacer, the resolver and the HTTP settings."""

import asyncio
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from crawlerlab.fetch.connections import idle_limit, socket_room
from crawlerlab.fetch.messages import FetchRequest, FetchResult, PendingFetch, Trace
from crawlerlab.fetch.outages import Origin, Outages
from crawlerlab.fetch.pace import HostQueue, Pace, Pacer, Throttle
from crawlerlab.fetch.resolver import Resolver
from crawlerlab.fetch.robots_budget import RobotsBudget
from crawlerlab.inputs.sitelists import read_opt_out
from crawlerlab.policy import Policy
from crawlerlab.web.addresses import is_loopback_host
from crawlerlab.web.domains import party_of
from crawlerlab.web.masking import NO_SECRETS
from crawlerlab.web.urls import host_of

RETRY_STATUSES = frozenset({429, *range(500, 600)})


@dataclass(frozen=True, kw_only=True)
class HttpSettings:
    """Says how requests are made. It is read from Scrapy's settings."""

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
    slots: Mapping[str, Pace] = field(default_factory=dict)
    """The hosts and domains that have a pace of their own."""
    throttle: Throttle | None = None
    retry_statuses: Container[int] = RETRY_STATUSES
    follow_redirects: bool = True
    follow_refresh: bool = True
    spare_connections: int = 0
    """So many large downloads may go on beside `connections`."""


class Network:
    """Gives each client its host queues, and tells which hosts have opted out."""

    def __init__(self, policy: Policy, http: HttpSettings) -> None:
        self.policy = policy
        self.http = http
        unused = socket_room() - http.connections - idle_limit(http.connections)
        self.pacer = Pacer(
            min(http.connections, socket_room()), min(http.spare_connections, unused)
        )
        self.resolver = Resolver(policy.network)
        self.robots_budget = RobotsBudget()
        self.secrets = NO_SECRETS
        """Those among the headers that every request carries."""
        self.opt_out = read_opt_out(policy.opt_out) if policy.opt_out else None
        self.queues: WeakValueDictionary[str, HostQueue] = WeakValueDictionary()
        self.outages = Outages(self)

    def opted_out(self, url: str) -> bool:
        return self.opt_out is not None and self.opt_out.covers(url)

    def queue_key(self, url: str) -> str:
        """Return the URL's domain, or its host if that has a pace of its own."""
        return host if (host := host_of(url)) in self.http.slots else party_of(url)

    def new_queue(self, url: str) -> HostQueue:
        usual = self.http.loopback_site if is_loopback_host(host_of(url)) else self.http.site
        return HostQueue(self.http.slots.get(self.queue_key(url), usual), self.http.throttle)

    async def shared_queue(self, url: str) -> HostQueue:
        """Return the queue that all clients use for this URL. It lives while one holds it."""
        key = self.queue_key(url)
        if self.policy.pace_by == "address" and key not in self.http.slots:
            key = min(await self.resolver.addresses(host_of(url)), default=key)
        if (queue := self.queues.get(key)) is None:
            queue = self.queues[key] = self.new_queue(url)
            queue.shared_as = key
        return queue

    async def probe(self, origin: Origin) -> tuple[FetchResult, Trace]:
        """Send one request at the origin's pace, with a new look-up and a new connection."""
        path = "/" if self.policy.robots == "ignore" else "/robots.txt"
        request = FetchRequest(origin.url + path, wants="status", seq=-1, is_probe=True)
        queue = await self.shared_queue(request.url)
        self.resolver.forget(host_of(request.url))
        pending = PendingFetch(request, origin.named, asyncio.get_running_loop().create_future())
        try:
            return await self.pacer.send(queue, pending), pending.trace
        finally:
            queue.linger()
