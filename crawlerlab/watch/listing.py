"""Reads the pages that a sitemap names, through any index. A front page stands for its site's."""

from collections import deque

from crawlerlab.frontier.observer import AGENT
from crawlerlab.watch.content import UnusableError
from crawlerlab.watch.pages import PageChecker
from crawlerlab.web.decoding import is_html
from crawlerlab.web.domains import party_of
from crawlerlab.web.robots import Robots
from crawlerlab.web.sitemaps import Sitemap, parse_sitemap, web_urls
from crawlerlab.web.urls import origin_of, path_of

MAX_SITEMAPS = 1000


class GoneError(UnusableError):
    """The watched sitemap itself answers 404 or 410."""


async def listed_pages(checker: PageChecker) -> tuple[str, list[str]]:
    """Where the sitemap is, and its URLs. Half a listing would look like removals, so it raises."""
    home = None
    pending, seen = deque([checker.watch.url]), {checker.watch.url}
    pages: list[str] = []
    while pending:
        url = pending.popleft()
        answer = await checker.get(url, {})
        sitemap = parse_sitemap(answer.body)
        is_front_page = is_html(answer.headers.get("content-type"), answer.body) and sitemap.error
        if home is None and is_front_page and not answer.failure and path_of(url) == "/":
            home = answer.url
            sitemap = Sitemap(sitemaps=await _declared_sitemaps(checker, origin_of(home)))
        if failure := answer.failure or sitemap.error:
            error = GoneError if answer.gone and home is None else UnusableError
            raise error(f"the sitemap {url} cannot be read: {failure}")
        home = home or answer.url
        pages += web_urls(sitemap.urls, answer.url)
        for child in web_urls(sitemap.sitemaps, answer.url):
            if child not in seen and party_of(child) == party_of(home):
                seen.add(child)
                pending.append(child)
        if len(seen) > MAX_SITEMAPS:
            raise UnusableError(f"the index names more than {MAX_SITEMAPS:,} sitemaps")
    if home is None or not pages:
        raise UnusableError("the sitemap lists no pages")
    return home, pages


async def _declared_sitemaps(checker: PageChecker, origin: str) -> list[str]:
    robots = await checker.get(f"{origin}/robots.txt", {})
    declared = () if robots.failure else Robots.parse(robots.body, AGENT).sitemaps
    return list(declared) or [f"{origin}/sitemap.xml"]
