"""Maps each request to the function that answers it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from crawlerlab.demo import assets, indexes, items, services
from crawlerlab.demo.catalogue import TOPICS, Catalogue, Item
from crawlerlab.demo.model import Resource, redirect


@dataclass(slots=True)
class DemoRequest:
    site: Catalogue
    target: str
    origin: str
    form: Mapping[str, str] | None
    """It holds the fields of a POST, and is None for any other request."""
    member: bool


def _item(
    kind: str, template: Callable[[Catalogue, Item], Resource]
) -> Callable[[DemoRequest, str], Resource | None]:
    def answer(request: DemoRequest, number: str) -> Resource | None:
        item = request.site.item(kind, int(number))
        exists = item.number <= request.site.counts[kind] and item.path == request.target
        return template(request.site, item) if exists else None

    return answer


def _article_alias(request: DemoRequest, number: str) -> Resource | None:
    if int(number) > request.site.counts["article"]:
        return None
    item = request.site.item("article", int(number))
    if request.target.startswith("/blog/"):
        return redirect(item.path)
    if request.target.startswith("/permalink/"):
        return replace(items.article(request.site, item), duplicate_of=item.path)
    page = items.article(request.site, item, from_newsletter=True)
    return replace(page, near_duplicate_of=item.path)


def _basket(request: DemoRequest) -> Resource:
    if request.form is None:
        return services.error(request.site, 405, "Use the form")
    return services.info(request.site, "Your basket", [])


def _any_of(*paths: str) -> str:
    return "|".join(map(re.escape, paths))


_N = r"([1-9]\d{0,11})"
_TOPIC = f"({_any_of(*TOPICS)})"
_ANY_TOPIC = f"(?:{_any_of(*TOPICS)})"
_FACETS = f"(?:colour=({_any_of(*items.COLOURS)}))?&?(?:sort=({_any_of(*indexes.ORDERS)}))?"
_MEMBER_PAGE = _any_of(*services.MEMBER_PAGES)

# A pattern must match the whole target, and its groups become arguments. Common ones come first.
_ROUTES: dict[str, Callable[..., Resource | None]] = {
    f"/journal/{_ANY_TOPIC}/{_N}": _item("article", items.article),
    rf"/shop/item\?id={_N}": _item("product", items.product),
    rf"/guides/{_ANY_TOPIC}/{_N}\.html": _item("guide", items.guide),
    f"/forum/thread/{_N}": _item("thread", items.thread),
    f"/gallery/{_N}": _item("album", items.album),
    f"/journal/{_ANY_TOPIC}/{_N}{re.escape(items.NEWSLETTER)}": _article_alias,
    f"/(?:permalink|blog)/{_N}": _article_alias,
    rf"/journal/{_TOPIC}/(?:\?page={_N})?": lambda r, topic, page: indexes.listing(
        r.site, topic, int(page or 1)
    ),
    rf"/shop/(?:\?page={_N})?": lambda r, page: indexes.shop(r.site, None, None, int(page or 1)),
    rf"/shop/\?{_FACETS}": lambda r, colour, order: indexes.shop(r.site, colour, order, 1),
    f"/forum/(?:page/{_N})?": lambda r, page: indexes.forum(r.site, int(page or 1)),
    r"/calendar/(\d{4})/(\d\d)": lambda r, y, m: indexes.month(r.site, int(y), int(m)),
    rf"/media/{_TOPIC}-(\d\d?)(?:@2x)?\.svg": lambda _, topic, n: assets.picture(topic, int(n)),
    r"/static/\w+\.js": lambda r: assets.script(r.target),
    r"/static/site\.css": lambda _: Resource(assets.STYLESHEET, content_type="text/css"),
    r"/(?:\?.*)?": lambda r: indexes.home(r.site),
    r"/index\.html": lambda r: replace(indexes.home(r.site), duplicate_of="/"),
    "/news": lambda _: redirect("/journal/", 302),
    "/journal/": lambda _: redirect(f"/journal/{TOPICS[0]}/"),
    "/out/partner": lambda _: redirect(assets.PARTNER, 302),
    "/summer-sale": lambda r: services.error(r.site, 410, "That is over"),
    f"/guides/{_TOPIC}/": lambda r, topic: indexes.directory(r.site, topic),
    _any_of(*services.INFO_PAGES): lambda r: services.info(r.site, *services.INFO_PAGES[r.target]),
    r"/search(?:\?.*)?": lambda r: services.search(r.site, r.target.partition("?")[2]),
    f"/reports/{_TOPIC}": lambda r, topic: services.report(r.site, topic),
    "/contact": lambda r: services.contact(r.site, r.form),
    "/embed/map": lambda r: services.embedded_map(r.site),
    "/basket": _basket,
    "/login": lambda r: services.login(r.site, r.form),
    "/logout": lambda _: redirect("/", 302, services.EXPIRED_COOKIE),
    _MEMBER_PAGE: lambda r: services.members(r.site, r.target, logged_in=r.member),
    _any_of(*services.APPLICATION_PATHS): lambda r: services.application_shell(r.site),
    r"/robots\.txt": lambda r: services.robots(r.origin),
    r"/sitemap\.xml": lambda r: services.sitemap_index(r.site, r.origin),
    r"/sitemaps/pages\.xml": lambda r: services.sitemap_of_pages(r.origin),
    rf"/sitemaps/(article|product|guide|thread|album)-{_N}\.xml": lambda r, kind, n: (
        services.sitemap_of_items(r.site, r.origin, kind, int(n))
    ),
}
_COMPILED = [(re.compile(pattern, re.ASCII), answer) for pattern, answer in _ROUTES.items()]


def route(request: DemoRequest) -> Resource:
    for pattern, answer in _COMPILED:
        match = pattern.fullmatch(request.target)
        if match and (resource := answer(request, *match.groups())):
            return resource
    return services.error(request.site, 404, "Page not found")
