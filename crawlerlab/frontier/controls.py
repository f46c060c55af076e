"""Under `events=all`, makes one action of each control, and holds back those that promise little.

An action *pays* if it brings a link, a control, a request or a page that the site had not shown.
"""

import re
from collections import Counter, deque
from collections.abc import Iterator, Mapping

from crawlerlab.frontier.seen import Seen
from crawlerlab.frontier.visits import Candidate, Settled
from crawlerlab.web.controls import Control, control_of
from crawlerlab.web.links import Link

_MISSES_TO_WAIT = 2
"""After so many actions in a row that did not pay, the rest of a family waits until last."""
_MISSES_TO_DROP = 3
"""After so many, a control is not tried on further pages, or with further options or keys."""
_IDLE_REPEATS = 2
"""How often a control is repeated that changes its page, but brings nothing new."""
_MAX_PROMOTED = 20
"""So many controls of a family may go before the strategy's choice."""
_REPEATABLE = {"click", "scroll"}
_NUMBER = re.compile(r"\d+")


def _route_family(link: Link) -> str | None:
    """Name the family of a link to a hash route. A page's routes reveal controls, as tabs do."""
    address, mark, _ = (link.url or "").partition("#")
    return address if mark and not link.action else None


class Controls:
    """Remembers a site's controls, and what came of acting on them."""

    def __init__(self) -> None:
        self._claimed: set[tuple[str, str, str]] = set()
        self._keys: set[str] = set()
        self._families: set[str] = set()
        self._requests: set[tuple[str, str]] = set()
        self._misses: Counter[str] = Counter()  # in a row, by key and by family
        self._idle_repeats: Counter[str] = Counter()
        self._again: Control | None = None
        self._repeats: set[str] = set()
        self._members: dict[str, deque[str]] = {}  # the links of each family, by identity
        self._leading: list[str] = []  # the families that go first, the last one before all
        self._revealers: dict[str, str] = {}  # the family whose action first showed a family
        self._proven: set[str] = set()  # the families on the way to a new request
        self._promoted: Counter[str] = Counter()
        self._waiting: dict[str, deque[Candidate]] = {}

    def learn(self, settled: Settled, seen: Seen) -> None:
        """Note what a visit has brought. Call this before its links are claimed."""
        found = {identity: control_of(link) for identity, link in settled.links.items()}
        controls = [control for control in found.values() if control]
        keys, families = {each.key for each in controls}, {each.family for each in controls}
        requests = {
            (each.method, _NUMBER.sub("0", each.url))
            for each in settled.observation.requests
            if not each.third_party
        }
        is_new = settled.duplicate_of is None
        advances = (
            any(control is None and identity not in seen for identity, control in found.items())
            or not (families <= self._families and requests <= self._requests)
            or (is_new and bool(settled.observation.hops))
        )
        self._again = None
        revealed = [each.family for each in controls if each.family not in self._families]
        if routes := _route_family(settled.visit.candidate.link):
            self._revealers.update(dict.fromkeys(revealed, routes))
        if acted := control_of(settled.visit.candidate.link):
            pays = advances or not keys <= self._keys
            for name in (acted.key, acted.family):
                self._misses[name] = 0 if pays else self._misses[name] + 1
            self._rank(acted.family, revealed, requests_anew=not requests <= self._requests)
            # "Next" and "More" lead on each time, but a counter only changes its page.
            is_repeat = settled.visit.candidate.identity in self._repeats
            idle = self._idle_repeats[acted.key] + (not advances) if is_repeat else 0
            self._idle_repeats[acted.key] = idle
            may_lead_on = is_new and not acted.is_switched and idle < _IDLE_REPEATS
            self._again = acted if may_lead_on and acted.event in _REPEATABLE else None
        self._keys |= keys
        self._families |= families
        self._requests |= requests

    def _rank(self, family: str, revealed: list[str], *, requests_anew: bool) -> None:
        """Put first the families that an action has revealed, or that have led to a new request."""
        self._revealers.update(dict.fromkeys(revealed, family))
        leads_on = family in self._proven and not self._misses[family]
        first = list(dict.fromkeys(revealed))
        if requests_anew:
            path = [family]
            while (revealer := self._revealers.get(path[-1])) and revealer not in path:
                path.append(revealer)
            self._proven.update(path)
            first = path + first
        dropped = {*first} if leads_on else {*first, family}
        self._leading = [each for each in self._leading if each not in dropped] + first[::-1]

    def is_new(self, link: Link) -> bool:
        control = control_of(link)
        return control is not None and control.key not in self._keys

    def claim(self, identity: str, link: Link) -> bool:
        """Tell whether a link is worth a visit, which it is unless its control has had one."""
        if (control := control_of(link)) is None:
            if routes := _route_family(link):
                self._members.setdefault(routes, deque()).append(identity)
            return True
        claim = (link.url or "").partition("#")[0], control.key, control.detail
        if claim not in self._claimed:
            self._claimed.add(claim)
            self._members.setdefault(control.family, deque()).append(identity)
            return True
        if control == self._again:
            self._repeats.add(identity)
        return control == self._again

    def promote(self, pending: Mapping[str, Candidate]) -> Candidate | None:
        """Return a pending control of a family that goes first, if there is one."""
        for family in reversed(self._leading):
            members = self._members.get(family)
            while members and self._promoted[family] < _MAX_PROMOTED:
                if candidate := pending.get(members.popleft()):
                    self._promoted[family] += 1
                    return candidate
        return None

    def is_spent(self, candidate: Candidate) -> bool:
        control = control_of(candidate.link)
        return control is not None and self._misses[control.key] >= _MISSES_TO_DROP

    def hold_back(self, candidate: Candidate) -> bool:
        """Keep a candidate for later if it is a repeat, is switched, or its family does not pay."""
        control = control_of(candidate.link)
        if control is None:
            return False
        waits = control.is_switched or candidate.identity in self._repeats
        waits |= self._misses[control.family] >= _MISSES_TO_WAIT
        if waits:
            self._waiting.setdefault(control.family, deque()).append(candidate)
        return waits

    def release(self) -> Candidate | None:
        """Give up the oldest waiting candidate of the family that has missed least."""
        if not self._waiting:
            return None
        family = min(self._waiting, key=self._misses.__getitem__)
        candidate = self._waiting[family].popleft()
        if not self._waiting[family]:
            del self._waiting[family]
        return candidate

    def waiting(self) -> Iterator[Candidate]:
        for candidates in self._waiting.values():
            yield from candidates
