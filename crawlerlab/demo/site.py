"""The demo site: every answer is a pure function of the seed and the request."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from crawlerlab.demo.catalogue import Catalogue
from crawlerlab.demo.model import Resource
from crawlerlab.demo.routes import Request, route
from crawlerlab.demo.templates import services
from crawlerlab.demo.truth import Truth
from crawlerlab.errors import InputError

HOST = "demo.localhost"

_MAX_SIZE = 10**9
_MAX_LINKS_PER_PAGE = 10_000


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
        return route(Request(self._catalogue, target, origin, form, member))

    def truth(self) -> Truth:
        return Truth(self.answer)
