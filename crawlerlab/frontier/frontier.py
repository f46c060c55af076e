"""One site's frontier: it issues visits, and settles their observations in the same order.

A driver repeats three steps until nothing is under way: `issue`; if there is a `question`, put its
answer into `answers` and issue again; else `settle` the oldest visit. Since visit k + window is
chosen right after visit k settles, timing cannot reach the order.
"""

from collections import deque
from collections.abc import Iterable
from itertools import count

from crawlerlab.frontier.batch import Batch
from crawlerlab.frontier.components import make_seen, make_strategy
from crawlerlab.frontier.observation import Observation
from crawlerlab.frontier.rules import LinkRules
from crawlerlab.frontier.samplers import make_sampler
from crawlerlab.frontier.scope import Scope
from crawlerlab.frontier.seen import Seen, Skips
from crawlerlab.frontier.site_inputs import MissingInput, SiteInputs
from crawlerlab.frontier.strategies.classic import Dive
from crawlerlab.frontier.visits import Candidate, Settled, Source, Visit
from crawlerlab.frontier.vocabulary import REASONS, failure_outcome
from crawlerlab.policy import Policy
from crawlerlab.web.links import Link
from crawlerlab.web.urls import origin_of


class Frontier:
    def __init__(
        self, policy: Policy, start_url: str, answers: SiteInputs, seen: Seen | None = None
    ) -> None:
        self.policy = policy
        self.answers = answers
        self.seen = seen or make_seen(policy)
        self.skips = Skips()
        self.question: MissingInput | None = None
        self.under_way: deque[Visit] = deque()
        self.issued = 0

        strategy = make_strategy(policy, start_url)
        depths = [depth for depth in (policy.max_depth, strategy.max_depth) if depth is not None]
        self._max_depth = min(depths, default=None)
        self._strategy = Dive(strategy) if policy.dive else strategy
        self._sampler = make_sampler(policy.sample, policy.seed)
        self._start_url = start_url
        self._starts = answers.starts
        self._pending: dict[str, Candidate] = {}
        self._chosen: Candidate | None = None  # held while its robots.txt is unknown
        self._hops: set[str] = set()
        self._source_numbers = count()
        self._sitemaps_due = policy.sitemaps
        self._failure: str | None = None  # the outcome, unless some visit succeeds

        self.anchor_scope(start_url)
        self._offer({start_url: Link("start", start_url, start_url, True)}, None)

    def anchor_scope(self, url: str) -> None:
        """Anchor the scope where the first URL's visit has got to, before applying `rules`."""
        scope = Scope(self.policy.scope, self._start_url, url)
        self.rules = LinkRules(self.policy, scope, self._sampler)

    def issue(self) -> list[Visit]:
        """Fill the window, as far as the budget, the pending links and the answers allow."""
        self.question = None
        visits = []
        while len(self.under_way) < self.policy.window and self.issued != self.policy.max_pages:
            if (candidate := self._take()) is None:
                break
            self.issued += 1
            visits.append(Visit(self.issued, candidate))
            self.under_way.append(visits[-1])
        return visits

    def _take(self) -> Candidate | None:
        while self._chosen or self._pending or self._open_sitemaps():
            candidate = self._chosen or self._remove(self._strategy.choose())
            self._chosen = None
            if self.policy.robots == "ignore":
                return candidate
            origin = origin_of(candidate.url)
            if origin not in self.answers.robots:
                self._chosen, self.question = candidate, MissingInput(origin)
                return None
            answer = self.answers.robots[origin]
            if (reason := answer.refusal(candidate.url)) is None:
                return candidate
            self.skips.add(candidate.identity, reason)
            if candidate.source.number == 0:
                unanswered = answer.unreachable or answer.error == "blocked"
                self._failure = failure_outcome(None, answer.error) if unanswered else "robots"
            self._open_starts()
        return None

    def _remove(self, candidate: Candidate) -> Candidate:
        del self._pending[candidate.identity], candidate.source.pending[candidate.identity]
        self._strategy.discard(candidate)
        return candidate

    def _open_starts(self) -> None:
        """The further start URLs wait for the first one, which anchors the scope."""
        if self._starts:
            starts, self._starts = self._starts, []
            self._offer_urls("start", starts)

    def _open_sitemaps(self) -> bool:
        """Once links lead nowhere else, add the URLs of the sitemaps. True if any is new."""
        if not self._sitemaps_due or self.under_way or self._failure == "redirected_away":
            return False
        if self.answers.sitemaps is None:
            self.question = MissingInput()
            return False
        self._sitemaps_due = False
        self._offer_urls("sitemap", [url for file in self.answers.sitemaps for url in file.urls])
        return bool(self._pending)

    def settle(self, batch: Batch) -> Settled:
        """Take in what the oldest visit brought. `batch` has been through `rules`."""
        visit, observation = self.under_way.popleft(), batch.observation
        self.skips.visited(visit.candidate.identity)
        self._pass_hops(observation)
        if observation.succeeded:
            self._failure = None
        elif visit.seq == 1:
            self._failure = failure_outcome(observation.status, observation.error)
        self._open_starts()

        duplicate_of = self.seen.find_or_add_state(visit.seq, visit.action, observation)
        follows = duplicate_of is None or self.policy.duplicates == "follow"
        if follows and self._sampler:
            self._sampler.admit(batch)
        settled = Settled(
            visit, observation, duplicate_of, batch.links, observation.is_page and follows
        )
        self._skip_unseen(batch.refused.items())
        if not follows:
            self._skip_unseen((identity, "duplicate_parent") for identity in batch.links)
        self._offer(batch.links if follows else {}, settled)
        return settled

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

    def _offer_urls(self, kind: str, urls: list[str]) -> None:
        self.add_starts(Link(kind, url, url, self.rules.scope.owns(url)) for url in urls)

    def add_starts(self, links: Iterable[Link]) -> None:
        """Offer links that no page of the site has: they enter at depth 0, and are not sampled."""
        batch = Batch(Observation(final_url=self.rules.scope.home))
        batch.add(links)
        self.rules.keep_in_scope(batch)
        self.rules.constrain(batch)
        self._skip_unseen(batch.refused.items())
        if batch.links:
            self._offer(batch.links, None)

    def _offer(self, links: dict[str, Link], settled: Settled | None) -> None:
        """The seen test, in document order. What passes enters with a new source."""
        if settled:
            taken = settled.visit.candidate
            source = Source(next(self._source_numbers), settled.visit.seq, taken.source)
            depth = taken.depth + 1
        else:
            source, depth = Source(next(self._source_numbers), None, None), 0
        too_deep = self._max_depth is not None and depth > self._max_depth
        for identity, link in links.items():
            if identity in self.seen:
                if identity in self._hops:
                    self.skips.add(identity, "redirect_target")
            elif too_deep:
                self.skips.add(identity, "depth")
            elif self.seen.claim(url := link.url or "", link.action):
                candidate = Candidate(identity, url, link, depth, source)
                source.pending[identity] = self._pending[identity] = candidate
            else:
                self.skips.add(identity, "similar")
        self._strategy.add(source, settled)

    def close(self, *, out_of_time: bool = False) -> str:
        """Give every link that is left its reason, and return the site's outcome."""
        left = [visit.candidate for visit in self.under_way]
        left += [self._chosen] if self._chosen else []
        left += self._pending.values()
        budget = "time_budget" if out_of_time else "page_budget"
        for candidate in left:
            self.skips.add(candidate.identity, budget)
        if out_of_time:
            return budget
        unread = self._sitemaps_due and self.issued == self.policy.max_pages
        return self._failure or (budget if left or unread else "exhausted")
