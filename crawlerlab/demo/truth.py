"""What a perfect crawler would find, from the facts noted while the pages were made."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from crawlerlab.demo import application, assets, prose
from crawlerlab.demo.model import Resource, Script
from crawlerlab.demo.sitemaps import CLOSED_PREFIX
from crawlerlab.demo.templates import services


class Truth:
    """Paths include their query. Nothing is computed until it is asked for.

    `walk` keeps only the paths that it has seen, and so suits a site of any size. The properties
    that derive from `pages` hold the facts of every page in memory.
    """

    app_states = application.STATES
    """Every state of the single-page application. Only its empty shell is in `pages`."""

    injected_scripts = (Script(assets.INJECTED, assets.SCRIPTS[assets.INJECTED]),)
    """Scripts that only a browser meets."""

    orphans = frozenset(services.ORPHANS)
    """Pages that only the sitemap names."""

    members_only = frozenset(services.MEMBER_PAGES)
    """Pages that redirect to the login form until one has logged in."""

    ascent_only = frozenset(f"/guides/{topic}/" for topic in prose.TOPICS)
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
    def scripts(self) -> set[Script]:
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
