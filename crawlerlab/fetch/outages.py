"""Tells a fault of our own network from a site's, and waits for ours to pass.

A failure counts as the site's only once the part that it needed has been seen to work *after* it.
In a busy crawl the other sites' new connections show that for nothing. Otherwise we probe a
*witness*: an origin of the crawl that has answered before. If no witness answers, that is an
outage. While nothing at all has answered, only the system's own error can point at us, so a list
of dead sites waits for nothing.
"""

import asyncio
import logging
import math
import socket
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from contextlib import ExitStack, suppress
from functools import partial
from itertools import count
from time import monotonic
from typing import TYPE_CHECKING, Literal, NamedTuple

from crawlerlab.errors import CrawlerlabError, InputError, WorkError
from crawlerlab.fetch.failures import is_closed_port, is_sign_of_life, is_unknown_name
from crawlerlab.fetch.messages import FetchResult, Trace
from crawlerlab.fetch.pace import probe_gap_seconds
from crawlerlab.fetch.single_flight import SingleFlight
from crawlerlab.web.domains import party_of
from crawlerlab.web.urls import host_of

if TYPE_CHECKING:
    from crawlerlab.fetch.network import Network

logger = logging.getLogger(__name__)

Part = Literal["network", "resolver", "proxy", "descriptors"]
Probe = Callable[[], Awaitable[bool]]

MAX_WITNESSES = 16
_PROBES_A_ROUND = 4
_NEXT_PROBE_SECONDS = 1.0
"""How long a probe may be under way before the next witness is asked as well."""
_GRACE_SECONDS = 0.2
"""How long a busy crawl is given to prove the network without a probe."""
_BUSY_SECONDS = 1.0
_SPARE_DESCRIPTORS = 8
_RESTART_SECONDS = 90.0
"""How long the server of a one-site crawl is given to open its port again."""

_TROUBLES: dict[Part, str] = {
    "network": "The network seems to be down",
    "resolver": "The resolver gives no answers",
    "proxy": "The proxy is out of order",
    "descriptors": "This process has run out of file descriptors or buffers",
}
_REMEDIES: dict[Part, str] = {
    "network": "Check your connection",
    "resolver": "Check your connection and its name server",
    "proxy": "Check the proxy, and http_proxy and https_proxy",
    "descriptors": "Raise `ulimit -n`, or lower CONCURRENT_REQUESTS",
}


class Origin(NamedTuple):
    """An origin that may be probed. `named` is as in `PendingFetch`."""

    url: str
    named: bool


class Outage(NamedTuple):
    """A time in which a part of ours did not work."""

    part: Part
    detail: str | None
    started_at: float
    """By the monotonic clock."""


class Outages:
    """Judges the failures of all clients. When it gives up, `failure` ends the spider's work."""

    def __init__(self, network: "Network") -> None:
        self.failure: CrawlerlabError | None = None
        self.on_begin: Callable[[Outage], object] = lambda outage: None
        self.on_end: Callable[[Outage], object] = lambda outage: None
        self.on_witness: Callable[[Origin], object] = lambda origin: None
        self._network = network
        self._witnesses: list[Origin] = []
        self._reserve: list[Origin] = []
        self._trusts_witnesses = False
        self._worked_at: defaultdict[Part, float] = defaultdict(lambda: -math.inf)
        self.troubled_at = self._answered_at = self._busy_at = -math.inf
        self._connection_lost_at = -math.inf
        self._closed_origin: str | None = None  # that of the last probe, if its port was closed
        self._checks = SingleFlight(self._check)
        self._news = asyncio.Event()

    def recall(self, origins: Iterable[Origin], *, trusted: bool = True) -> None:
        """Add origins that answered an earlier command, to be asked only if no witness answers.

        Unless `trusted`, they serve only where the system's own error points at us.
        """
        for origin in origins:
            if not self._network.opted_out(origin.url):
                _add(self._reserve, origin)
                self._trusts_witnesses |= trusted

    def recalled(self) -> tuple[list[Origin], bool]:
        """Return the arguments with which another process can `recall` what this one knows."""
        return self._all_witnesses, self._trusts_witnesses

    def note_answer(self, trace: Trace, witness: Origin | None) -> None:
        """Learn from an answer. An old connection proves nothing: it may outlive a broken route."""
        self._answered_at = monotonic()
        if not trace.reused:
            self._busy_at = self._answered_at
            self._note_working("network", trace.connect_began_at)
        if witness:
            _add(self._witnesses, witness)
            self._trusts_witnesses = True
            self.on_witness(witness)

    def note_lost_connection(self) -> None:
        """Learn that an origin which was up has dropped or refused a connection."""
        self._connection_lost_at = monotonic()

    def lost_connection_around(self, moment: float) -> bool:
        """Tell whether there may have been an outage too short for any probe to meet."""
        return self._connection_lost_at >= moment - _BUSY_SECONDS

    async def excuses(
        self, origin: Origin, result: FetchResult, trace: Trace, since: float
    ) -> bool:
        """Tell whether a request begun at `since` failed by our fault, once that is over."""
        fault, failed_at = trace.fault, monotonic()
        if fault == "proxy_setup":
            remedy = "Give http_proxy and https_proxy an http:// URL that -a network allows."
            await self._stop(InputError(f"{result.detail}. {remedy}"))
        if fault == "proxy_login" and not self._all_witnesses:
            remedy = "Write user:password@ into http_proxy and https_proxy, and resume."
            await self._stop(WorkError(f"{result.detail}: it wants a login. {remedy}"))
        if self._network.policy.outage_seconds is None:
            return False

        async def confirm(part: Part, probe: Probe) -> None:
            while self._worked_at[part] < failed_at:
                await self._checks.get(part, probe, result.detail)
                await asyncio.sleep(0)  # lets a check that has ended make way for the next

        if fault == "descriptors":
            await confirm("descriptors", _has_descriptors)
        elif fault == "proxy":
            await confirm("proxy", partial(self._probes_without, fault, origin))
        elif fault == "route" and not self._all_witnesses:
            await confirm("network", partial(self._probes_without, fault, origin))
        else:
            if fault == "resolver" or (result.error == "dns" and self._trusts_witnesses):
                await confirm("resolver", partial(self._resolves, host_of(origin.url), trace))
            # A cache on this machine may resolve known names while the network is down.
            is_unknown = result.error == "dns" and not fault
            if self._all_witnesses and not is_unknown and (self._trusts_witnesses or fault):
                await confirm("network", self._reaches_a_witness)
            # A route may have come back before the probe went out, and asking again costs nothing.
            return self.troubled_at >= since or fault == "route"
        return True

    async def excuses_silence(self, party: str, since: float) -> bool:
        """Tell whether a site has run out of time in an outage, once that is over.

        A network that drops packets gives no error until the timeouts, which may come later.
        """
        is_silent = monotonic() - self._answered_at > _BUSY_SECONDS
        others = [witness for witness in self._all_witnesses if party_of(witness.url) != party]
        if not others or not is_silent:
            return False
        silence = FetchResult(others[0].url, error="timeout", detail="No site answers")
        return await self.excuses(others[0], silence, Trace(), since)

    def close(self) -> None:
        self._checks.cancel()

    async def _check(self, part: Part, probe: Probe, detail: str | None) -> None:
        """Return once a part works. Meanwhile the crawl is paused, if others would fail too."""
        outage = Outage(part, detail, monotonic())
        if part == "network" and outage.started_at - self._busy_at < _BUSY_SECONDS:
            await self._until(lambda: self._worked_at[part] >= outage.started_at, _GRACE_SECONDS)
        elif part == "network" and not self._witnesses and self._network.pacer.connected:
            await self._until(lambda: bool(self._witnesses), _NEXT_PROBE_SECONDS)
        if await self._works(part, probe, outage.started_at):
            return
        with ExitStack() as stack:
            stack.callback(self._note_trouble)
            # With nothing to go by, it is the other sites that may yet show whose fault it is.
            if part in {"proxy", "descriptors"} or self._has_witness(part):
                stack.enter_context(self._network.pacer.paused())
            elif await self._works(part, probe, monotonic(), after_seconds=probe_gap_seconds(0)):
                return
            self.on_begin(outage)
            await self._wait_out(outage, probe)
            self.on_end(outage)

    async def _wait_out(self, outage: Outage, probe: Probe) -> None:
        part, seconds = outage.part, self._network.policy.outage_seconds
        trouble = f"{_TROUBLES[part]} ({outage.detail})" if outage.detail else _TROUBLES[part]
        remedy, source = _REMEDIES[part], " (outage_seconds)"
        if part == "network" and (origin := self._lone_closed_origin()):
            trouble, remedy = f"{origin} was up, but now refuses connections", "Check its server"
            if seconds and seconds > _RESTART_SECONDS:
                seconds, source = _RESTART_SECONDS, ""
        logger.warning("%s. Pausing for up to %g s%s.", trouble, seconds, source)
        try:
            async with asyncio.timeout(seconds):
                for rounds in count():
                    gap_seconds = probe_gap_seconds(rounds)
                    if await self._works(part, probe, monotonic(), after_seconds=gap_seconds):
                        break
        except TimeoutError:
            advice = f"{remedy}, then run the same command again to go on."
            if part in {"network", "resolver"}:
                advice += " If it is the sites that are gone, add -a outage_seconds=none."
            await self._stop(WorkError(f"{trouble}, and {seconds:g} s did not mend it. {advice}"))
        logger.warning(
            "The outage is over after %.0f s. Going on.", monotonic() - outage.started_at
        )

    def _lone_closed_origin(self) -> str | None:
        """Return the origin of a one-site crawl, if it is its server that has stopped."""
        parties = {party_of(witness.url) for witness in self._all_witnesses}
        return None if self._network.policy.sites or len(parties) > 1 else self._closed_origin

    async def _stop(self, failure: CrawlerlabError) -> None:
        """Never return, so that nothing is recorded before the work is cancelled."""
        self.failure = self.failure or failure
        await asyncio.Future()

    async def _works(
        self, part: Part, probe: Probe, since: float, *, after_seconds: float = 0
    ) -> bool:
        """Probe a part after a wait, unless something shows meanwhile that it works."""
        if not await self._until(lambda: self._worked_at[part] >= since, after_seconds):
            began = monotonic()
            if await probe():
                self._note_working(part, began)
        return self._worked_at[part] >= since

    async def _reaches_a_witness(self) -> bool:
        failed: set[Origin] = set()
        for origins in (self._witnesses, self._reserve):
            if await self._reaches_one_of(origins, failed):
                if failed:  # they are gone, or else a short outage has just ended
                    self._witnesses[:] = [w for w in self._witnesses if w not in failed]
                    self._reserve[:] = [w for w in self._reserve if w not in failed] or [*failed]
                    self._note_trouble()
                return True
        return False

    async def _reaches_one_of(self, origins: list[Origin], failed: set[Origin]) -> bool:
        """Probe one origin, and a few more if it fails or is slow. They take turns."""
        began = monotonic()
        probes: dict[Origin, asyncio.Task[bool]] = {}

        def is_proven() -> bool:
            passed = any(task.done() and task.result() for task in probes.values())
            return passed or self._worked_at["network"] >= began

        def is_decided() -> bool:
            return is_proven() or all(task.done() for task in probes.values())

        try:
            for origin in [each for each in origins if each not in failed][:_PROBES_A_ROUND]:
                origins.sort(key=origin.__eq__)  # it goes last
                probes[origin] = asyncio.create_task(self._answers(origin))
                probes[origin].add_done_callback(lambda _: self._news.set())
                await self._until(is_decided, _NEXT_PROBE_SECONDS)
                if is_proven():
                    break
            await self._until(is_decided, None)
            failed |= {each for each, task in probes.items() if task.done() and not task.result()}
            return is_proven()
        finally:
            for task in probes.values():
                task.cancel()

    async def _answers(self, origin: Origin) -> bool:
        result, trace = await self._network.probe(origin)
        self._closed_origin = origin.url if is_closed_port(trace) else None
        return is_sign_of_life(result, trace)

    async def _probes_without(self, fault: str, origin: Origin) -> bool:
        _, trace = await self._network.probe(origin)
        return trace.fault != fault

    async def _resolves(self, host: str, trace: Trace) -> bool:
        """Look up names afresh that had an address. With none, any clear answer will do."""
        resolver, known = self._network.resolver, self._known_names()
        if not known and not trace.fault:
            return True
        for name in known[-_PROBES_A_ROUND:] or [*resolver.unknown_names, host]:
            resolver.forget(name)
            try:
                await resolver.look_up(name)
            except OSError as error:
                if known or not is_unknown_name(error):
                    continue
            if name == host:
                self._note_trouble()
            return True
        return False

    @property
    def _all_witnesses(self) -> list[Origin]:
        return [*self._reserve, *self._witnesses]

    def _known_names(self) -> list[str]:
        resolver = self._network.resolver
        hosts = [*(host_of(witness.url) for witness in self._all_witnesses), *resolver.known_names]
        return list(filter(resolver.needs_look_up, dict.fromkeys(hosts)))

    def _has_witness(self, part: Part) -> bool:
        """Tell whether a part was probed with something that is known to have worked."""
        return bool(self._known_names() if part == "resolver" else self._all_witnesses)

    def _note_working(self, part: Part, at: float) -> None:
        self._worked_at[part] = max(self._worked_at[part], at)
        self._news.set()

    def _note_trouble(self) -> None:
        self.troubled_at = monotonic()
        self._network.resolver.forget_failures()

    async def _until(self, is_done: Callable[[], bool], seconds: float | None) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not is_done():
                    self._news.clear()
                    await self._news.wait()
        return is_done()


def _add(origins: list[Origin], origin: Origin) -> None:
    """Add to a bounded list. Half of it stays, lest all be neighbours on one server."""
    if origin not in origins:
        if len(origins) >= MAX_WITNESSES:
            del origins[MAX_WITNESSES // 2]
        origins.append(origin)


async def _has_descriptors() -> bool:
    with suppress(OSError), ExitStack() as stack:
        for _ in range(_SPARE_DESCRIPTORS):
            stack.enter_context(socket.socket())
        return True
    return False
