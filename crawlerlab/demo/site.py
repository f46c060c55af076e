"""The demo site: every answer is a pure function of the seed and the request."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

from crawlerlab.demo import assets, services
from crawlerlab.demo.catalogue import TOPICS, Catalogue
from crawlerlab.demo.model import DemoScript, Resource
from crawlerlab.demo.routes import DemoRequest, route
from crawlerlab.demo.services import CLOSED_PREFIX
from crawlerlab.errors import InputError

HOST = "demo.localhost"

_MAX_SIZE = 10**9
_MAX_LINKS_PER_PAGE = 10_000


class Truth:
    """Paths include their query. Nothing is computed until it is asked for.

    `walk` keeps only the paths that it has seen, and so suits a site of any size. The properties
    that derive from `pages` hold the facts of every page in memory.
    """

    app_states = assets.STATES
    """Every state of the single-page application. Only its empty shell is in `pages`."""

    injected_scripts = (DemoScript(assets.INJECTED, assets.SCRIPTS[assets.INJECTED]),)
    """Scripts that only a browser meets."""

    orphans = frozenset(services.ORPHANS)
    """Pages that only the sitemap names."""

    members_only = frozenset(services.MEMBER_PAGES)
    """Pages that redirect to the login form until one has logged in."""

    ascent_only = frozenset(f"/guides/{topic}/" for topic in TOPICS)
    """Pages that only path ascent finds."""

    def __init__(self, answer: Callable[[str], Resource]) -> None:
        self._answer = answer

    def walk(
        self, starts: Iterable[str] = ("/",), *, obey_robots: bool = True
    ) -> Iterator[tuple[str, Resource]]:
        """Each path that anchors, frames and redirects lead to, breadth-first, with its answer."""
        pending = deque(starts)
        seen = set(pending)
        while pending:
            path = pending.popleft()
            if obey_robots and path.startswith(CLOSED_PREFIX):
                continue
            resource = self._answer(path)
            yield path, resource
            for link in resource.links:
                if link not in seen:
                    seen.add(link)
                    pending.append(link)

    @cached_property
    def pages(self) -> dict[str, Resource]:
        """All that `walk` yields, redirects and errors included, without the bodies."""
        return {path: replace(resource, body="") for path, resource in self.walk()}

    @property
    def templates(self) -> dict[str, str]:
        """The template of each page that answers 200."""
        return {
            path: p.template for path, p in self.pages.items() if p.template and p.status == 200
        }

    @property
    def broken(self) -> dict[str, int]:
        return {path: page.status for path, page in self.pages.items() if page.status >= 400}

    @property
    def redirects(self) -> dict[str, str]:
        """Where each redirect points, one hop at a time."""
        return {path: page.location for path, page in self.pages.items() if page.location}

    @property
    def duplicates(self) -> dict[str, str]:
        """Each page that has the bytes of another, and that other."""
        return {path: page.duplicate_of for path, page in self.pages.items() if page.duplicate_of}

    @property
    def near_duplicates(self) -> dict[str, str]:
        """Each article that differs from another by one line, and that other."""
        return {path: p.near_duplicate_of for path, p in self.pages.items() if p.near_duplicate_of}

    @property
    def scripts(self) -> set[DemoScript]:
        return {script for page in self.pages.values() for script in page.scripts}

    @property
    def hrefs(self) -> set[str]:
        """The distinct `href` strings of anchors: full link coverage."""
        return {r.href for page in self.pages.values() for r in page.references if r.kind == "a"}

    @property
    def disallowed(self) -> set[str]:
        """Linked paths that robots.txt closes."""
        links = (link for page in self.pages.values() for link in page.links)
        return {link for link in links if link.startswith(CLOSED_PREFIX)}

    @property
    def form_only(self) -> dict[str, str]:
        """Each page that lies behind a form, and the method of that form."""
        behind_contact = ("/contact/thanks", "/offers/welcome")
        return dict.fromkeys(services.REPORTS, "get") | dict.fromkeys(behind_contact, "post")


@dataclass(frozen=True)
class DemoSite:
    seed: int = 0
    size: int = 300
    """About how many paths links lead to. The calendar and the single pages make at least 150."""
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
        return Catalogue.of_size(self.seed, self.size, self.links_per_page)

    def answer(
        self,
        target: str,
        *,
        form: Mapping[str, str] | None = None,
        member: bool = False,
        origin: str = f"http://{HOST}",
    ) -> Resource:
        """The answer to a GET of a path with its query, or to a POST of `form`."""
        return route(DemoRequest(self._catalogue, target, origin, form, member))

    def truth(self) -> Truth:
        return Truth(self.answer)
