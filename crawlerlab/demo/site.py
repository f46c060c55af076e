"""Defines the demo site and its ground truth."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

from crawlerlab.demo import assets, services
from crawlerlab.demo.catalogue import TOPICS, Catalogue
from crawlerlab.demo.model import DemoScript, Resource
from crawlerlab.demo.routes import DemoRequest, route
from crawlerlab.errors import InputError

HOST = "demo.localhost"

_MAX_SIZE = 10**9
_MAX_LINKS_PER_PAGE = 10_000


class Truth:
    """Says what a perfect crawler would find, from the facts noted while the pages were made.

    Paths include their query, and nothing is computed until it is asked for. `walk` keeps only the
    paths that it has seen, and so suits a site of any size. The properties that derive from `pages`
    hold the facts of every page in memory.
    """

    app_states = assets.STATES
    """These are the single-page application's states. Only its empty shell is in `pages`."""

    injected_scripts = (DemoScript(assets.INJECTED, assets.SCRIPTS[assets.INJECTED]),)
    """Only a browser meets these scripts."""

    orphans = frozenset(services.ORPHANS)
    """Only the sitemap names these pages."""

    members_only = frozenset(services.MEMBER_PAGES)
    """These pages redirect to the login form until one has logged in."""

    ascent_only = frozenset(f"/guides/{topic}/" for topic in TOPICS)
    """Only path ascent finds these pages."""

    def __init__(self, answer: Callable[[str], Resource]) -> None:
        self._answer = answer

    def walk(
        self, starts: Iterable[str] = ("/",), *, obey_robots: bool = True
    ) -> Iterator[tuple[str, Resource]]:
        """Follow anchors, frames and redirects breadth-first, yielding each path and its answer."""
        pending = deque(starts)
        seen = set(pending)
        while pending:
            path = pending.popleft()
            if obey_robots and path.startswith(services.CLOSED_PREFIX):
                continue
            resource = self._answer(path)
            yield path, resource
            for link in resource.links:
                if link not in seen:
                    seen.add(link)
                    pending.append(link)

    @cached_property
    def pages(self) -> dict[str, Resource]:
        """Holds all that `walk` yields, redirects and errors included, without the bodies."""
        return {path: replace(resource, body="") for path, resource in self.walk()}

    @property
    def templates(self) -> dict[str, str]:
        """Maps each page that answers 200 to its template."""
        pages = self.pages.items()
        return {path: page.template for path, page in pages if page.template and page.status == 200}

    @property
    def broken(self) -> dict[str, int]:
        return {path: page.status for path, page in self.pages.items() if page.status >= 400}

    @property
    def redirects(self) -> dict[str, str]:
        """Maps each redirect to where it points, one hop at a time."""
        return {path: page.location for path, page in self.pages.items() if page.location}

    @property
    def duplicates(self) -> dict[str, str]:
        """Maps each page that has the bytes of another to that other."""
        return {path: page.duplicate_of for path, page in self.pages.items() if page.duplicate_of}

    @property
    def near_duplicates(self) -> dict[str, str]:
        """Maps each article that differs from another by one line to that other."""
        return {path: p.near_duplicate_of for path, p in self.pages.items() if p.near_duplicate_of}

    @property
    def scripts(self) -> set[DemoScript]:
        return {script for page in self.pages.values() for script in page.scripts}

    @property
    def hrefs(self) -> set[str]:
        """Holds the distinct `href` strings of anchors, which make full link coverage."""
        return {r.href for page in self.pages.values() for r in page.references if r.kind == "a"}

    @property
    def disallowed(self) -> set[str]:
        """Holds the linked paths that robots.txt disallows."""
        links = (link for page in self.pages.values() for link in page.links)
        return {link for link in links if link.startswith(services.CLOSED_PREFIX)}

    @property
    def form_only(self) -> dict[str, str]:
        """Maps each page that lies behind a form to the method of that form."""
        behind_contact = ("/contact/thanks", "/offers/welcome")
        return dict.fromkeys(services.REPORTS, "get") | dict.fromkeys(behind_contact, "post")


@dataclass(frozen=True)
class DemoSite:
    """Generates a site in which every answer is a pure function of the seed and the request."""

    seed: int = 0
    size: int = 300
    """Links lead to about this many paths. The calendar and the single pages make at least 150."""
    links_per_page: int = 20
    """Items and listings get recommendations until they have this many anchors."""

    username: ClassVar[str] = services.USERNAME
    password: ClassVar[str] = services.PASSWORD

    def __post_init__(self) -> None:
        if not 1 <= self.size <= _MAX_SIZE:
            raise InputError(f"The demo site's size must be from 1 to {_MAX_SIZE:,} pages.")
        if not 0 <= self.links_per_page <= _MAX_LINKS_PER_PAGE:
            raise InputError(f"The demo site has from 0 to {_MAX_LINKS_PER_PAGE:,} links a page.")

    @cached_property
    def _catalogue(self) -> Catalogue:
        return Catalogue(self.seed, self.size, self.links_per_page)

    def answer(
        self,
        target: str,
        *,
        form: Mapping[str, str] | None = None,
        member: bool = False,
        origin: str = f"http://{HOST}",
    ) -> Resource:
        """Answer a GET of a path with its query, or a POST of `form`."""
        return route(DemoRequest(self._catalogue, target, origin, form, member))

    def truth(self) -> Truth:
        return Truth(self.answer)
