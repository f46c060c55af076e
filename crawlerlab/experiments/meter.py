"""Counts another crawler's requests as crawlerlab counts its own, and holds it to the budget.

A request is a visit, unless it follows a redirect (then it belongs to that visit) or asks for
robots.txt or for a script that a page named. The meter fetches each page's scripts itself, as
crawlerlab does. Requests take turns, which is a window of 1. The proxy in front of the meter
only ever contacts the application's port.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from typing import NamedTuple

from crawlerlab.experiments.probes import VISIT_HEADER
from crawlerlab.fetch.messages import read_headers
from crawlerlab.frontier.frontier import make_observer
from crawlerlab.frontier.isolated_observer import IsolatedObserver
from crawlerlab.frontier.observation import HttpResponse, Observation, redirect_error
from crawlerlab.frontier.rules import Constraints
from crawlerlab.live.loopback import LoopbackServer, QuietHandler
from crawlerlab.policy import Policy
from crawlerlab.store.format import now
from crawlerlab.web.domains import party_of
from crawlerlab.web.headers import lowered
from crawlerlab.web.limits import MAX_REDIRECTS
from crawlerlab.web.scripts import Script, hash_script
from crawlerlab.web.urls import host_of, origin_of, path_of, port_of, resolve, target_of

MAX_BODY_BYTES = 64 * 2**20
_TIMEOUT_SECONDS = 60
_PER_CONNECTION = frozenset(
    {"connection", "keep-alive", "proxy-connection", "transfer-encoding", "content-length"}
)


class ProxyRequest(NamedTuple):
    url: str
    headers: dict[str, str]
    """The names are in lower case."""
    method: str = "GET"
    body: bytes = b""


class ProxyResponse(NamedTuple):
    status: int
    headers: tuple[tuple[str, str], ...] = ()
    body: bytes = b""


class _ProxyHandler(QuietHandler):
    """Gives each request to its server's `answer`."""

    server: "_ProxyServer"

    def relay(self) -> None:
        length = self.headers.get("content-length", "0")
        sized = length.isdecimal() and "transfer-encoding" not in self.headers
        if not sized or int(length[:20]) > MAX_BODY_BYTES:
            self.send_error(413 if sized else 411)
            return
        url = self.path
        if url.startswith("/"):
            url = f"http://{self.headers.get('host', '')}{url}"
        headers = lowered(self.headers.items())
        request = ProxyRequest(url, headers, self.command, self.rfile.read(int(length)))
        answer = self.server.answer(request)
        self.send_response_only(answer.status)
        kept = (pair for pair in answer.headers if pair[0].lower() not in _PER_CONNECTION)
        self.finish_answer(kept, answer.body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = relay


class _ProxyServer(LoopbackServer):
    answer: Callable[[ProxyRequest], ProxyResponse]


@contextmanager
def serve(port: int, answer: Callable[[ProxyRequest], ProxyResponse]) -> Iterator[None]:
    """Run a forward and reverse HTTP proxy on loopback, which gives each request to `answer`."""
    with _ProxyServer(port, _ProxyHandler) as server:
        server.answer = answer
        with server.serving():
            yield


_REFUSED = ProxyResponse(403)


@dataclass
class MeteredVisit:
    """Holds one of the other crawler's visits, as the server saw it."""

    seq: int
    url: str
    method: str
    observation: Observation
    seconds: float = 0.0


class RequestMeter:
    """Passes another crawler's requests to the application, and records them as visits."""

    def __init__(self, policy: Policy, home: str, port: int, cookies: dict[str, str]) -> None:
        """`home` is the start URL at the proxy, and `port` is the application's own."""
        self.visits: list[MeteredVisit] = []
        self.skips: dict[str, str] = {}
        self.last_request = time.monotonic()
        self._policy, self._home, self._port, self._cookies = policy, home, port, cookies
        self._constraints = Constraints(policy, home)
        self._observer = IsolatedObserver(make_observer(policy))
        self._redirects: dict[str, MeteredVisit] = {}
        self._scripts: dict[str, Script] = {}
        self._turn = threading.Lock()
        self._started: float | None = None
        self._outcome: str | None = None

    @property
    def outcome(self) -> str | None:
        """Name the budget that is spent, if any. The clock starts at the first request."""
        limit = self._policy.max_seconds
        late = limit is not None and self._seconds() > limit
        return self._outcome or ("time_budget" if late else None)

    def close(self) -> str:
        """Wait for the request under way, refuse any more, and return the site's outcome."""
        with self._turn:
            self._outcome = self.outcome or "exhausted"
        return self._outcome

    def answer(self, request: ProxyRequest) -> ProxyResponse:
        url = resolve(request.url)
        if url is None or not self._is_served(url):
            return _REFUSED
        request = request._replace(url=url)
        with self._turn:
            self.last_request = time.monotonic()
            self._started = self._started or self.last_request
            if self.outcome:
                return _REFUSED
            if url in self._scripts or path_of(url) == "/robots.txt":
                return self._send(request, 0) or ProxyResponse(502)
            visit = self._redirects.pop(url, None) or self._admit(request)
            return self._visit(visit, request) if visit else _REFUSED

    def _seconds(self) -> float:
        return time.monotonic() - self._started if self._started else 0.0

    def _is_served(self, url: str) -> bool:
        """Tell whether a URL is the application's. It may have several names, as the demo does."""
        if not url.startswith("http://") or port_of(url) not in (port_of(self._home), self._port):
            return False
        return host_of(url) == "127.0.0.1" or f".{host_of(url)}".endswith(".localhost")

    def _is_own(self, url: str) -> bool:
        return self._is_served(url) and f".{host_of(url)}".endswith(f".{host_of(self._home)}")

    def _admit(self, request: ProxyRequest) -> MeteredVisit | None:
        url = request.url
        if not self._is_own(url):
            return None
        if url != self._home and (reason := self._constraints.url_refusal(url)):
            self.skips[url] = reason
            return None
        if len(self.visits) == self._policy.max_pages:
            self._outcome = "page_budget"
            self.skips.setdefault(url, "page_budget")
            return None
        visit = MeteredVisit(len(self.visits) + 1, url, request.method, Observation(final_url=url))
        self.visits.append(visit)
        return visit

    def _visit(self, visit: MeteredVisit, request: ProxyRequest) -> ProxyResponse:
        response = self._send(request, visit.seq)
        seen = HttpResponse(request.url, error="reset")
        if response:
            pairs = ((n.encode("latin-1"), v.encode("latin-1")) for n, v in response.headers)
            seen = HttpResponse(request.url, response.status, read_headers(pairs), response.body)
        hop = seen.redirect  # before it is observed, since a refresh is the other crawler's choice
        observation = self._observer.observe_blocking(seen, party_of(self._home))
        observation.hops, observation.fetched_at = visit.observation.hops, now()
        observation.scripts = [self._hashed(s, request, visit.seq) for s in observation.scripts]
        if hop:
            observation.hops.append(hop)
            error = redirect_error(observation.hops, MAX_REDIRECTS, repeats=False)
            if hop.location and not error and self._is_own(hop.location):
                self._redirects[hop.location] = visit
        visit.observation, visit.seconds = observation, visit.seconds or self._seconds()
        return response or ProxyResponse(502)

    def _hashed(self, script: Script, page: ProxyRequest, seq: int) -> Script:
        if not script.url:
            return script
        if script.url not in self._scripts:
            self._scripts[script.url] = script
            if self._policy.fetch_scripts and self._is_served(script.url):
                cookies = page.headers.get("cookie") if self._is_own(script.url) else None
                response = self._send(ProxyRequest(script.url, {"cookie": cookies or ""}), seq)
                if response and response.status == 200:
                    self._scripts[script.url] = hash_script(
                        script.url, response.body, third_party=script.third_party
                    )
        return self._scripts[script.url]

    def _send(self, request: ProxyRequest, seq: int) -> ProxyResponse | None:
        """Forward a request with the login's cookies, unless the crawler has newer ones."""
        sent = request.headers.get("cookie", "")
        pairs = (pair.strip().partition("=") for pair in sent.split(";"))
        cookies = self._cookies | {name: value for name, _, value in pairs if name}
        left_out = {*_PER_CONNECTION, "cookie"}
        headers = {name: value for name, value in request.headers.items() if name not in left_out}
        if cookies:
            headers["cookie"] = "; ".join(f"{name}={value}" for name, value in cookies.items())
        headers[VISIT_HEADER.lower()] = str(seq)
        url, body = request.url, request.body or None
        headers |= {"host": origin_of(url).partition("//")[2], "accept-encoding": "identity"}
        connection = HTTPConnection("127.0.0.1", self._port, timeout=_TIMEOUT_SECONDS)
        with suppress(OSError, HTTPException, ValueError), closing(connection):
            connection.request(request.method, target_of(url), body, headers)
            got = connection.getresponse()
            return ProxyResponse(got.status, tuple(got.getheaders()), got.read(MAX_BODY_BYTES))
        return None
