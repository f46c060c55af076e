"""One site's frontier: it issues visits, and settles their observations in the same order.

Live crawls, resume, replay, the add-on and watching all drive it through the one loop, `steps`.
Since visit k + window is chosen right after visit k settles, timing cannot reach the order.
"""

import dataclasses
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import count, islice
from random import Random
from time import monotonic

from crawlerlab.errors import InputError
from crawlerlab.frontier.batch import Batch
from crawlerlab.frontier.controls import Controls
from crawlerlab.frontier.observation import Observation
from crawlerlab.frontier.observer import Observer, PageMeasurer
from crawlerlab.frontier.page_record import Subrequest
from crawlerlab.frontier.rules import LinkRule, LinkRules, Scope, build_chain, check_chain
from crawlerlab.frontier.samplers import make_sampler
from crawlerlab.frontier.second_look import SecondLook, offers_retry
from crawlerlab.frontier.seen import Seen, Skips
from crawlerlab.frontier.site_inputs import PAUSE, MissingInput, SiteInputs
from crawlerlab.frontier.strategies import load_strategy
from crawlerlab.frontier.strategies.classic import Dive
from crawlerlab.frontier.visits import Candidate, Settled, SitemapCandidate, Source, Visit
from crawlerlab.frontier.vocabulary import REASONS, failure_outcome
from crawlerlab.policy import Policy
from crawlerlab.similarity import load_measure
from crawlerlab.web.controls import OPENED
from crawlerlab.web.discovery import SOURCES
from crawlerlab.web.discovery.following import is_discovered, may_mention
from crawlerlab.web.links import Link
from crawlerlab.web.urls import Folding, host_of, is_web, origin_of

SLICE_LINKS = 1_000
"""Long lists of links are taken this many at a time, which is a few milliseconds of work."""


def checked(policy: Policy) -> Policy:
    """Check that a policy's parts fit, or raise `InputError`, and fill in the threshold."""
    measure = load_measure(policy.similarity)
    if measure.needs_screenshot and not policy.render:
        raise InputError(f"similarity={policy.similarity} needs screenshots. Add -a render=true.")
    if policy.threshold is None:
        policy = dataclasses.replace(policy, threshold=measure.default_threshold)
    elif measure.default_threshold is None:
        raise InputError(f"similarity={policy.similarity} has no threshold. Leave the option out.")
    make_observer(policy)
    check_chain(policy)
    make_sampler(policy.sample, policy.seed)
    return policy


def _unread_url(request: Subrequest) -> str | None:
    """Return the URL of a file that a page has loaded whole, if a visit would not read it."""
    has_arrived = request.method == "GET" and request.status == 200 and not request.error
    if request.third_party or not (has_arrived and is_web(request.url)):
        return None
    is_read = may_mention(request.url, {"content-type": request.content_type or ""})
    return None if is_read else request.url


def make_seen(policy: Policy) -> Seen:
    measure = load_measure(policy.similarity)(policy.threshold)
    return Seen(measure, Folding(policy.fold, policy.ignore_parameters))


def make_observer(policy: Policy, measure_page: PageMeasurer | None = None) -> Observer:
    strategy = load_strategy(policy.strategy)(policy, Random(0))
    return Observer(policy, make_seen(policy).measure, strategy, measure_page)


class Frontier:
    """Holds a site's pending links, and decides from its observations alone what comes next."""

    def __init__(
        self,
        policy: Policy,
        start_url: str,
        inputs: SiteInputs,
        seen: Seen | None = None,
        chain: Sequence[LinkRule] | None = None,
    ) -> None:
        self.policy = policy
        self.inputs = inputs
        self.seen = seen or make_seen(policy)
        self.skips = Skips()
        self.under_way: deque[Visit] = deque()
        self.issued = 0
        self.moved_to: str | None = None
        """Where the first page points, if it redirects to somewhere that is not followed."""
        self.turn_seconds = math.inf
        """After so long in refusing links, `steps` yields `PAUSE`. That changes no order."""
        self.detail: str | None = None
        """Why the site gave no page, or went away."""

        self._chain = build_chain(policy) if chain is None else chain
        self._missing: MissingInput | None = None
        self._handed_out = 0
        random = Random(f"{policy.seed} {host_of(start_url)}")  # the same on any port, in any list
        strategy = load_strategy(policy.strategy)(policy, random)
        depths = [depth for depth in (policy.max_depth, strategy.max_depth) if depth is not None]
        self._max_depth = min(depths, default=None)
        self._strategy = Dive(strategy) if policy.dive else strategy
        self._sampler = make_sampler(policy.sample, policy.seed)
        self._second_look = SecondLook() if policy.follow_up else None
        self._controls = Controls() if policy.acts_in_all_ways else None
        self._start_url = start_url
        self._starts = inputs.starts
        self._pending: dict[str, Candidate] = {}
        self._chosen: deque[Candidate] = deque()  # held until robots.txt has been applied
        self._revisions = 0  # how many have been applied
        self._lost: set[str] = set()
        self._hops: set[str] = set()
        self._logouts: set[str] = set()  # known by a label, which a bare mention of them lacks
        self._loaded: set[str] = set()  # by rendered pages, with nothing in them to discover
        self._source_numbers = count()
        self._sitemaps_due = policy.sitemaps
        self._failure: str | None = None  # the outcome, unless some visit succeeds

        self.anchor_scope(start_url)
        self._offer({start_url: Link("start", start_url, start_url, True)}, None)

    def steps(self) -> Iterator[Visit | MissingInput]:
        """Yield what the frontier waits for, until the site is done.

        For a `MissingInput`, put it into `inputs`. For a `Visit`, which is the oldest under way,
        call `settle`. A driver may break off and begin the loop again, and gets the same step.
        """
        while True:
            self._missing = None
            if self._revisions < len(self.inputs.revisions):
                self._revise()
            while len(self.under_way) < self.policy.window and self.issued != self.policy.max_pages:
                if (candidate := self._take()) is None:
                    break
                self.issued += 1
                self.under_way.append(Visit(self.issued, candidate))
            if not (self._missing or self.under_way):
                return
            yield self._missing or self.under_way[0]

    @property
    def settled(self) -> int:
        return self.issued - len(self.under_way)

    def _revise(self) -> None:
        """Apply the revisions that are due. The visits under way are issued again under them."""
        for revision in self.inputs.revisions[self._revisions :]:
            if revision.after_seq > self.settled:
                return
            self._revisions += 1
            self.inputs.robots[revision.origin] = revision.answer
            if revision.answer.unreachable:
                self._lost.add(revision.origin)
                self.detail = f"{revision.origin} went away: {revision.answer.detail}"
            self.issued = self._handed_out = self.settled
            self._chosen.extendleft(visit.candidate for visit in reversed(self.under_way))
            self.under_way.clear()

    def new_visits(self) -> list[Visit]:
        """Return the visits under way that no earlier call returned, for the driver to start."""
        new = min(self.issued - self._handed_out, len(self.under_way))
        self._handed_out = self.issued
        return [self.under_way[index] for index in range(-new, 0)]

    def anchor_scope(self, url: str) -> None:
        """Anchor the scope at the URL that the first visit has reached."""
        scope = Scope(self.policy.scope, self._start_url, url)
        self.rules = LinkRules(self.policy, scope, self._sampler, self._chain)

    def may_follow(self, visit: Visit, url: str) -> bool:
        """Tell whether a visit may be redirected to a URL. Only the first may move the scope."""
        scope = self.rules.scope
        return scope.contains(url) or (visit.lands and (scope.owns(url) or self.policy.follow_away))

    def _take(self) -> Candidate | None:
        pause_at = monotonic() + self.turn_seconds
        while candidate := self._chosen.popleft() if self._chosen else self._choose():
            origin = origin_of(candidate.url)
            if self.policy.robots == "ignore" and origin not in self._lost:
                return candidate
            if origin not in self.inputs.robots:
                self._chosen.appendleft(candidate)
                self._missing = MissingInput(origin)
                return None
            answer = self.inputs.robots[origin]
            if (reason := answer.refusal(candidate.url)) is None:
                return candidate
            self.skips.add(candidate.identity, reason)
            if candidate.source.number == 0:
                unanswered = answer.unreachable or answer.error == "blocked"
                self._failure = failure_outcome(None, answer.error) if unanswered else "robots"
                self.detail = answer.detail
            self._open_starts()
            if monotonic() > pause_at:
                self._missing = PAUSE
                return None
        return None

    def _choose(self) -> Candidate | None:
        """Return the strategy's choice, unless `Controls` puts an action first or holds it back."""
        controls = self._controls
        while True:
            if self._pending or self._open_sitemaps():
                promoted = controls.promote(self._pending) if controls else None
                candidate = self._remove(promoted or self._strategy.choose())
                if controls and controls.hold_back(candidate):
                    continue
            elif controls and not self._missing and (released := controls.release()):
                candidate = released
            else:
                return None
            if controls and controls.is_spent(candidate):
                self.skips.add(candidate.identity, "similar")
            elif candidate.identity in self._loaded and is_discovered(
                candidate.link, self.policy.discover
            ):
                self.skips.add(candidate.identity, "loaded")
            else:
                return candidate

    def _remove(self, candidate: Candidate) -> Candidate:
        del self._pending[candidate.identity], candidate.source.pending[candidate.identity]
        self._strategy.discard(candidate)
        return candidate

    def _open_starts(self) -> None:
        """Offer the further start URLs, which wait until the first has anchored the scope."""
        if self._starts:
            starts, self._starts = self._starts, []
            self.add_starts(self._as_links("start", starts))

    def _open_sitemaps(self) -> bool:
        """Offer the sitemaps' URLs once links lead nowhere else, and tell whether any is new."""
        if not self._sitemaps_due or self.under_way or self._failure == "redirected_away":
            return False
        if self.inputs.sitemaps is None:
            self._missing = MissingInput()
            return False
        for piece in self.sitemap_work():
            piece()
        return bool(self._pending)

    def sitemap_work(self) -> Iterator[Callable[[], object]]:
        """Yield the pieces of work that offer the sitemaps' URLs, as one source.

        A driver that has just supplied the sitemaps may do them itself, with pauses in between.
        All are short but the last, in which the strategy takes the source.
        """
        self._sitemaps_due = False
        source: Source | None = None
        left_out: set[str] = set()  # so that no rule is asked about a URL twice

        def enter(urls: list[str]) -> None:
            nonlocal source
            entered = source.pending if source else {}
            new = [url for url in dict.fromkeys(urls) if url not in entered and url not in left_out]
            if links := self._accept_starts(self._as_links("sitemap", new)):
                source = source or Source(next(self._source_numbers), None, None)
                self._enter(links, source, 0, None)
            left_out.update(url for url in new if not (source and url in source.pending))

        def finish() -> None:
            if source:
                self._strategy.add(source, None)

        entries = (url for file in self.inputs.sitemaps or () for url in file.urls)
        while urls := list(islice(entries, SLICE_LINKS)):
            yield partial(enter, urls)
        yield finish

    def settle(
        self, observation: Observation, make_batch: Callable[[LinkRules], Batch] | None = None
    ) -> Settled:
        """Take in what the oldest visit brought: judge the page, and offer the links that pass.

        `make_batch` applies the rules instead, for a driver that has other links, or a cache.
        """
        visit = self.under_way.popleft()
        if visit.lands:
            self.anchor_scope(observation.final_url)
            self.moved_to = observation.hops[-1].location if observation.hops else None
        if make_batch:
            batch = make_batch(self.rules)
        else:
            batch = self.rules.apply(Batch.of(observation, discover=self.policy.discover))
        self.skips.visited(visit.candidate.identity)
        self._pass_hops(observation)
        if self.policy.discover:
            self._loaded.update(filter(None, map(_unread_url, observation.requests)))
        if observation.succeeded:
            self._failure, self.detail = None, self.detail if self._lost else None
        elif visit.seq == 1:
            self._failure = failure_outcome(observation.status, observation.error)
            self.detail = observation.detail
        self._open_starts()

        duplicate_of = self.seen.find_or_add_state(visit.seq, visit.action, observation)
        follows = duplicate_of is None or self.policy.duplicates == "follow"
        follows |= self._second_look is not None and offers_retry(observation)
        # An action may reveal a control or a link, and change nothing that the measure sees.
        follows |= bool(self._controls and visit.action and not observation.hops)
        if follows and self._sampler:
            self._sampler.admit(batch)
        settled = Settled(
            visit, observation, duplicate_of, batch.links, observation.is_page and follows
        )
        self._skip_unseen(batch.refused.items())
        if self.policy.discover:
            self._logouts.update(
                k.partition(" ")[0] for k, why in batch.refused.items() if why == "logout"
            )
        links = batch.links
        if not follows:
            links = {key: link for key, link in links.items() if self._escapes_measure(link)}
            self._skip_unseen((key, "duplicate_parent") for key in batch.links if key not in links)
        if self._controls:
            self._controls.learn(settled, self.seen)
        self._offer(links, settled)
        return settled

    def _escapes_measure(self, link: Link) -> bool:
        """Tell whether a duplicate's link counts all the same: a new window or a new control."""
        is_opened = link.kind == "click" and link.rel == OPENED
        return is_opened or bool(self._controls and self._controls.is_new(link))

    def _pass_hops(self, observation: Observation) -> None:
        if not observation.hops:
            return
        for url in (*(hop.url for hop in observation.hops[1:]), observation.final_url):
            if url in self._pending:
                self._remove(self._pending[url])
                self.skips.add(url, "redirect_target")
            elif url not in self.seen:
                self.seen.claim(url)
                self._hops.add(url)
        if observation.error in REASONS and (unfollowed := observation.hops[-1].location):
            self.skips.add(unfollowed, observation.error)

    def _skip_unseen(self, reasons: Iterable[tuple[str, str]]) -> None:
        for identity, reason in reasons:
            if identity not in self.seen or identity in self._hops:
                self.skips.add(identity, reason)

    def _as_links(self, kind: str, urls: list[str]) -> Iterator[Link]:
        return (Link(kind, url, url, self.rules.scope.owns(url)) for url in urls)

    def add_starts(self, links: Iterable[Link]) -> None:
        """Offer links that no page of the site has: they enter at depth 0, and are not sampled."""
        if accepted := self._accept_starts(links):
            self._offer(accepted, None)

    def _accept_starts(self, links: Iterable[Link]) -> dict[str, Link]:
        batch = Batch.of(Observation(final_url=self.rules.scope.home), links)
        self.rules.apply(batch, starts=True)
        self._skip_unseen(batch.refused.items())
        return batch.links

    def _offer(self, links: dict[str, Link], settled: Settled | None) -> None:
        """Give the strategy a new source, with those of the links that are new."""
        if settled:
            taken = settled.visit.candidate
            source = Source(next(self._source_numbers), settled.visit.seq, taken.source)
            depth = taken.depth + 1
        else:
            source, depth = Source(next(self._source_numbers), None, None), 0
        self._enter(links, source, depth, settled)
        if settled and self._second_look:
            again = self._second_look.after(settled, found_links=bool(source.pending))
            self._enter(Batch.of(settled.observation, again).links, source, depth, settled)
        self._strategy.add(source, settled)

    def _enter(
        self, links: dict[str, Link], source: Source, depth: int, settled: Settled | None
    ) -> None:
        """Apply the seen test in document order, and make the links that pass it pending."""
        too_deep = self._max_depth is not None and depth > self._max_depth
        too_deep |= settled is not None and not self._strategy.follows(settled)
        for identity, link in links.items():
            if identity in self.seen:
                if identity in self._hops:
                    self.skips.add(identity, "redirect_target")
            elif too_deep:
                self.skips.add(identity, "depth")
            elif link.kind in SOURCES and link.url in self._logouts:
                self.skips.add(identity, "logout")
            elif self._controls and not self._controls.claim(identity, link):
                self.skips.add(identity, "similar")
            elif self.seen.claim(url := link.url or "", link.action):
                if link.kind == "sitemap" and link.internal and settled is None:
                    candidate: Candidate = SitemapCandidate(url, source)
                else:
                    candidate = Candidate(identity, url, link, depth, source)
                source.pending[identity] = self._pending[identity] = candidate
            else:
                self.skips.add(identity, "similar")

    def close(self, *, out_of_time: bool = False) -> str:
        """Give every link that is left its reason, and return the site's outcome."""
        left = [visit.candidate for visit in self.under_way]
        left += self._chosen
        left += self._pending.values()
        left += self._controls.waiting() if self._controls else ()
        budget = "time_budget" if out_of_time else "page_budget"
        for candidate in left:
            self.skips.add(candidate.identity, budget)
        if out_of_time:
            return budget
        unread = self._sitemaps_due and self.issued == self.policy.max_pages
        return self._failure or (budget if left or unread else "exhausted")
