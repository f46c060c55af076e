"""What ties a foreign request to its visit, through redirects and retries."""

from collections.abc import Sequence
from dataclasses import dataclass

from scrapy import Request

from crawlerlab.addon.site import RequestSite
from crawlerlab.frontier.visits import Visit
from crawlerlab.web.urls import is_web, resolve

META_KEY = "crawlerlab_ticket"


@dataclass(frozen=True, eq=False)
class Ticket:
    site: RequestSite
    visit: Visit
    request: Request
    """As the spider made it."""


def is_link(output: object) -> bool:
    """Whether the frontier can take it. Anything else goes on as Scrapy would send it."""
    return isinstance(output, Request) and is_web(resolve(output.url) or "")


def redirect_chain(request: Request) -> Sequence[str]:
    return [resolve(url) or url for url in (*request.meta.get("redirect_urls", ()), request.url)]
