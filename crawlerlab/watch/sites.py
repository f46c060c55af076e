"""Checks a whole site, by its links or its sitemap, with the frontier that measures sites.

A page is only called added or removed on good evidence. A link that fails, a budget that ends, or
an edit of the scope must not make pages seem to come and go.
"""

import asyncio
import logging
from dataclasses import replace

from crawlerlab.fetch.messages import FetchResult
from crawlerlab.fetch.sitemaps import PackedSitemap, declared_sitemaps, read_sitemap, walk_sitemaps
from crawlerlab.frontier.frontier import Frontier, make_observer
from crawlerlab.frontier.isolated_observer import IsolatedObserver
from crawlerlab.frontier.observation import Hop, HttpResponse, Observation
from crawlerlab.frontier.observer import AGENT
from crawlerlab.frontier.site_inputs import SiteInputs
from crawlerlab.frontier.visits import Visit
from crawlerlab.policy import Policy
from crawlerlab.watch.content import UnusableError
from crawlerlab.watch.content.view import Capture
from crawlerlab.watch.fetcher import failure_of, is_gone
from crawlerlab.watch.pages import PageChecker, Result, Verdict
from crawlerlab.watch.store.events import Event
from crawlerlab.watch.store.versions import PageState
from crawlerlab.web.decoding import is_html
from crawlerlab.web.domains import belongs_to, party_of
from crawlerlab.web.limits import MAX_SITEMAP_CHARACTERS, MAX_SITEMAP_ENTRIES
from crawlerlab.web.links import Link
from crawlerlab.web.robots import Robots
from crawlerlab.web.urls import origin_of, path_of

logger = logging.getLogger(__name__)

MAX_SITEMAPS = 1000
_WINDOW = 8


class GoneError(UnusableError):
    """The watched sitemap itself answers 404 or 410."""


async def listed_pages(checker: PageChecker) -> tuple[str, list[str]]:
    """Return where a watch's sitemap is, and its URLs. A front page stands for its site's.

    Half a listing would look like removals, so any sitemap that fails raises `UnusableError`.
    """
    home: str | None = None
    named = {checker.watch.url}
    pages: list[str] = []
    characters = 0

    async def read(url: str) -> list[str]:
        nonlocal home, characters
        answer = await checker.fetcher.get(checker.watch, url, {})
        room = MAX_SITEMAP_ENTRIES - len(pages), MAX_SITEMAP_CHARACTERS - characters
        sitemap = await read_sitemap(answer, *room)
        characters += sitemap.characters
        is_front_page = is_html(answer.headers.get("content-type"), answer.body) and sitemap.error
        if home is None and is_front_page and not failure_of(answer) and path_of(url) == "/":
            home = answer.url
            robots = await checker.fetcher.get(checker.watch, f"{origin_of(home)}/robots.txt", {})
            declared = () if failure_of(robots) else Robots.parse(robots.body, AGENT).sitemaps
            sitemap = PackedSitemap(sitemaps=declared_sitemaps(declared, origin_of(home)))
        if failure := failure_of(answer) or sitemap.error:
            error = GoneError if is_gone(answer) and home is None else UnusableError
            raise error(f"the sitemap {url} cannot be read: {failure}")
        home = home or answer.url
        pages.extend(sitemap.unpack())
        own = [u for u in sitemap.sitemaps if party_of(u) == party_of(home)]
        named.update(own)
        if len(named) > MAX_SITEMAPS:
            raise UnusableError(f"the index names more than {MAX_SITEMAPS:,} sitemaps")
        return own

    await walk_sitemaps([checker.watch.url], read)
    if home is None or not pages:
        raise UnusableError("the sitemap lists no pages")
    return home, pages


class SiteCheck:
    """Crawls one watched site once, and finds its changed, added and removed pages."""

    def __init__(self, checker: PageChecker, known: dict[str, PageState], *, quiet: bool) -> None:
        """With `quiet`, the set of pages is being learned, so none counts as added or removed."""
        self._checker = checker
        self._watch = watch = checker.watch
        self._known = known
        self._quiet = quiet
        self._by_sitemap = watch.crawl == "sitemap"
        self._verdicts: dict[str, Verdict] = {}
        self._events: list[Event] = []
        self._gone: dict[str, str] = {}
        self._moved: dict[str, str] = {}
        self._first_reads: set[int | None] = set()  # visits whose links are news only to us
        self._complete = True
        policy = Policy(
            window=_WINDOW,
            max_pages=watch.max_pages + self._by_sitemap,
            max_depth=1 if self._by_sitemap else watch.max_depth,
            scope=watch.scope,
            include=watch.include.pattern if watch.include else None,
            exclude=watch.exclude.pattern if watch.exclude else None,
            robots="ignore",  # The fetcher applies robots.txt.
        )
        policy = replace(policy, skip_extensions=()) if self._by_sitemap else policy
        self._frontier = Frontier(policy, watch.url, SiteInputs())
        self._observer = IsolatedObserver(make_observer(policy))

    async def run(self) -> Result:
        try:
            await self._crawl()
        except UnusableError as error:
            return Result(failure=str(error), gone=isinstance(error, GoneError))
        failures = [verdict.failure for verdict in self._verdicts.values()]
        if all(failures):
            return Result(failure=next(iter(failures), "no page of it can be read"))
        if problems := [(url, v.failure) for url, v in self._verdicts.items() if v.failure]:
            message = "%s: %d pages keep their old baseline. The first is %s: %s."
            logger.warning(message, self._watch.label, len(problems), *problems[0])
        self._account_for_unvisited()
        return Result(list(self._verdicts.values()), self._events)

    async def _crawl(self) -> None:
        frontier = self._frontier
        if self._by_sitemap:
            next(frontier.steps())  # The first visit stands for the sitemap.
            home, urls = await listed_pages(self._checker)
            links = [Link("a", url, url, belongs_to(url, party_of(home))) for url in urls]
            frontier.settle(Observation(final_url=home, status=200, links=links))
        fetches = {}
        try:
            for step in frontier.steps():
                assert isinstance(step, Visit)  # It needs neither robots.txt nor sitemaps.
                for visit in frontier.new_visits():
                    fetch = self._checker.fetch(self._state_of(visit.url))
                    fetches[visit] = asyncio.ensure_future(fetch)
                frontier.settle(await self._observe(step, *await fetches.pop(step)))
        finally:
            for unfinished in fetches.values():
                unfinished.cancel()

    def _state_of(self, url: str) -> PageState:
        return self._known.get(url) or PageState(url)

    async def _observe(
        self, visit: Visit, answer: FetchResult, capture: Capture | None
    ) -> Observation:
        url = answer.url
        hops = [Hop(visit.url, 302, url)] if url != visit.url else []
        observation = Observation(final_url=url, status=answer.status, hops=hops)
        if visit.seq == 1:
            if failure := failure_of(answer):
                raise (GoneError if is_gone(answer) else UnusableError)(failure)
            self._frontier.anchor_scope(url)
        if hops:
            self._moved[visit.url] = url
        if is_gone(answer):
            self._gone[url] = self._gone[visit.url] = failure_of(answer) or ""
        elif url not in self._verdicts and self._frontier.rules.scope.contains(url):
            verdict = await self._judge(visit, answer, capture)
            self._verdicts[url] = verdict
            if not self._by_sitemap:
                # A page that fails still leads on, through the links that it had.
                is_amiss = verdict.failure and (capture is None or verdict.state.baseline)
                stored = self._checker.archive.load(verdict.state.latest) if is_amiss else None
                observation.links = await self._links([capture, stored], answer)
        return observation

    async def _judge(self, visit: Visit, answer: FetchResult, capture: Capture | None) -> Verdict:
        url = answer.url
        state = self._known.get(url)
        if state is None:
            is_news = not self._quiet and visit.candidate.source.seq not in self._first_reads
            if (alias := self._known.get(visit.url)) and alias.latest is None:
                is_news = alias.unannounced
            state = PageState(url, unannounced=is_news)
        if capture is None:
            # It may be a redirect to known pages, which this crawl will then miss.
            self._complete &= url in self._known
            return Verdict(state, failure=failure_of(answer))
        verdict = await self._checker.judge(state, answer, capture)
        updated = verdict.state
        if updated.latest is None:  # The page exists, even if the selector finds nothing on it.
            version = self._checker.archive.add(url, capture, self._checker.now)
            updated = replace(updated, latest=version)
        if state.unannounced:
            self._events.append(Event("added", url, "a new page", new_version=updated.latest))
        elif state.latest is None:
            self._first_reads.add(visit.seq)
        return replace(verdict, state=replace(updated, unannounced=False))

    async def _links(self, captures: list[Capture | None], answer: FetchResult) -> list[Link]:
        links: list[Link] = []
        for capture in filter(None, captures):
            headers = {**answer.headers, "content-type": capture.content_type or ""}
            response = HttpResponse(capture.url, 200, headers, capture.body)
            page = await self._observer.observe(response, self._frontier.rules.scope.party)
            if not (page.nofollow and self._checker.fetcher.obeys_robots):
                links += page.links
        return links

    def _account_for_unvisited(self) -> None:
        self._frontier.close()
        waiting = [url for url, why in self._frontier.skips.drain().items() if why == "page_budget"]
        if waiting:
            message = "%s: max_pages left %d pages unchecked. Raise it, or narrow it with include."
            logger.warning(message, self._watch.label, len(waiting))
        for url in waiting:
            self._verdicts.setdefault(url, Verdict(self._state_of(url)))
            if self._by_sitemap and not self._quiet and url not in self._known:
                self._events.append(Event("added", url, "new in the sitemap"))
        # A sitemap names all pages at once, while links beyond the budget stay unknown.
        complete = self._complete and (self._by_sitemap or not waiting)
        absence = "no longer in the sitemap" if self._by_sitemap else "no longer linked"
        for url, state in self._known.items():
            if url in self._verdicts or self._quiet:
                continue
            moved = f"it moved to {self._moved[url]}" if url in self._moved else None
            why = self._gone.get(url) or moved
            was_listed = self._by_sitemap and not (state.unannounced or moved)
            if not why and not complete:
                self._verdicts[url] = Verdict(state)
            elif state.latest is not None or was_listed:
                self._events.append(Event("removed", url, why or absence, old_version=state.latest))
