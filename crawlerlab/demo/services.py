"""Writes the forms and what they lead to, the members' area, single pages and the sitemaps."""

from collections.abc import Mapping
from html import escape
from urllib.parse import parse_qsl

from crawlerlab.demo import assets
from crawlerlab.demo.catalogue import TOPICS, Catalogue
from crawlerlab.demo.document import PageWriter, SitePage
from crawlerlab.demo.model import Resource, redirect

USERNAME = "demo"
PASSWORD = "fieldnotes"
SESSION_COOKIE = "session=member"
EXPIRED_COOKIE = "session=; Path=/; Max-Age=0"
_LOGIN_TOKEN = "7f3a9c"

REPORTS = tuple(f"/reports/{topic}" for topic in TOPICS)
ORPHANS = ("/archive/2019", "/archive/2020", "/archive/2021")
MEMBER_PAGES = {
    "/members/": "Welcome back",
    "/members/orders": "Your orders",
    "/members/notebook": "Your notebook",
}
# A title, and the links that the page has.
INFO_PAGES: dict[str, tuple[str, list[tuple[str, str]]]] = {
    "/about": ("About us", [("/about/history", "Our history"), ("/jobs", "Work with us")]),
    "/about/history": ("Our history", [("https://archive.example/fieldnotes", "Old issues")]),
    "/privacy": ("Privacy", []),
    "/private/staff": ("Staff room", [("/private/rota", "Rota")]),
    "/private/rota": ("Rota", []),
    "/contact/thanks": ("Thank you", [("/offers/welcome", "A welcome offer")]),
    "/offers/welcome": ("A welcome offer", []),
    **{path: (f"Archive of {path[-4:]}", []) for path in ORPHANS},
}

APPLICATION_PATHS = frozenset(s.route for s in assets.STATES if s.route and "#" not in s.route)

PARTNER_PAGE = Resource("<!doctype html><title>Partner</title><h1>This is another site</h1>\n")
CLOSED_PREFIX = "/private/"

_PER_SITEMAP = 1000


def info(catalogue: Catalogue, title: str, links: list[tuple[str, str]]) -> Resource:
    page = SitePage(catalogue, "info", title, title)
    page.add(f"<h1>{title}</h1>{page.paragraphs(3, 6)}", page.link_list(links) if links else "")
    return page.finish()


def error(catalogue: Catalogue, status: int, title: str) -> Resource:
    page = SitePage(catalogue, "error", title, title)
    page.add(f"<h1>{title}</h1><p>Try the menu or the search box.</p>")
    page.resource.status = status
    return page.finish()


def search(catalogue: Catalogue, query: str) -> Resource:
    """Write the results. Every query finds the reports, so any value in the form reaches them."""
    page = SitePage(catalogue, "search", "Search", "/search")
    terms = dict(parse_qsl(query)).get("q", "")
    shown = escape("".join(filter(str.isprintable, terms[:200])))
    page.add(f"<h1>Results for “{shown}”</h1><dl>")
    for path, topic in zip(REPORTS, TOPICS, strict=True):
        page.add(f"<dt>{page.link(path, f'The {topic} report')}</dt>")
        page.add(f"<dd>{page.text(2, 2, topic)}</dd>")
    page.add("</dl>")
    return page.finish()


def report(catalogue: Catalogue, topic: str) -> Resource:
    page = SitePage(catalogue, "report", f"The {topic} report", f"report {topic}", topic)
    findings = "".join(f"<li>{page.text(1, 2)}</li>" for _ in range(page.random.randint(4, 8)))
    page.add(f"<h1>The {topic} report</h1>{page.paragraphs(1, 2)}<ol>{findings}</ol>")
    return page.finish("/static/reports.js")


def contact(catalogue: Catalogue, form: Mapping[str, str] | None) -> Resource:
    """Write the contact form, or accept it if its values suit their fields."""
    if form and "@" in form.get("email", "") and form.get("message"):
        return redirect("/contact/thanks", 303)
    page = SitePage(catalogue, "contact", "Contact", "/contact")
    page.add("<section><h1>Write to us</h1>")
    if form is not None:
        page.resource.status = 422
        page.add('<p class="note">Please give an email address and a message.</p>')
    options = "".join(f"<option>{topic}</option>" for topic in TOPICS)
    fields = (
        '<label>Email <input type="email" name="email" required></label>'
        f'<label>Topic <select name="topic">{options}</select></label>'
        '<label>Message <textarea name="message" rows="6" required></textarea></label>'
        '<label><input type="checkbox" name="copy"> Send me a copy</label>'
    )
    page.add(page.form("post", "/contact", fields, "Send"), "</section>")
    page.add(page.frame("/embed/map", "Map"))
    return page.finish()


def embedded_map(catalogue: Catalogue) -> Resource:
    page = PageWriter(catalogue, "map", "Map")
    page.add("<h1>The old boathouse</h1><p>Follow the towpath until it ends.</p>")
    page.add(page.inline_script("window.map = { zoom: 14 };"))
    return page.finish()


def login(catalogue: Catalogue, form: Mapping[str, str] | None) -> Resource:
    expected = {"username": USERNAME, "password": PASSWORD, "token": _LOGIN_TOKEN}
    if form and expected.items() <= form.items():
        return redirect("/members/", 303, f"{SESSION_COOKIE}; Path=/; HttpOnly")
    page = SitePage(catalogue, "login", "Log in", "/login")
    page.add("<h1>Log in</h1>")
    if form is not None:
        page.resource.status = 403
        page.add('<p class="note">That name and password do not match.</p>')
    fields = (
        f'<input type="hidden" name="token" value="{_LOGIN_TOKEN}">'
        '<label>Name <input name="username" required></label>'
        '<label>Password <input type="password" name="password" required></label>'
    )
    page.add(page.form("post", "/login", fields, "Log in"))
    return page.finish()


def members(catalogue: Catalogue, path: str, *, logged_in: bool) -> Resource:
    """Write a members' page. Logout is linked first, so a crawler that takes it loses the rest."""
    if not logged_in:
        return redirect("/login", 302)
    page = SitePage(catalogue, "members", MEMBER_PAGES[path], path)
    menu = page.link_list([("/logout", "Log out"), *MEMBER_PAGES.items()])
    page.add(f"<h1>{MEMBER_PAGES[path]}</h1><nav>{menu}</nav>{page.paragraphs(2, 4)}")
    return page.finish("/static/members.js")


def application_shell(catalogue: Catalogue) -> Resource:
    """Write the application's empty page. It has no links, so a crawl that starts here stays."""
    page = PageWriter(catalogue, "app", "Planner")
    page.add('<div id="app"></div><noscript>The planner needs JavaScript.</noscript>')
    page.add(page.script("/static/app.js"))
    return page.finish()


def robots(origin: str) -> Resource:
    rules = f"User-agent: *\nDisallow: {CLOSED_PREFIX}\n\nSitemap: {origin}/sitemap.xml\n"
    return Resource(rules, content_type="text/plain; charset=utf-8")


def _xml(root: str, entry: str, origin: str, paths: list[str]) -> Resource:
    entries = "".join(f"<{entry}><loc>{origin}{path}</loc></{entry}>\n" for path in paths)
    return Resource(
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        f'<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n{entries}</{root}>\n',
        content_type="application/xml",
    )


def sitemap_index(catalogue: Catalogue, origin: str) -> Resource:
    paths = [
        f"/sitemaps/{kind}-{first}.xml"
        for kind in catalogue.counts
        for first in catalogue.numbers(kind)[::_PER_SITEMAP]
    ]
    return _xml("sitemapindex", "sitemap", origin, ["/sitemaps/pages.xml", *paths])


def sitemap_of_pages(origin: str) -> Resource:
    return _xml("urlset", "url", origin, ["/", "/about", *ORPHANS])


def sitemap_of_items(catalogue: Catalogue, origin: str, kind: str, first: int) -> Resource | None:
    numbers = catalogue.numbers(kind)[first - 1 : first - 1 + _PER_SITEMAP]
    paths = [item.path for item in catalogue.items(kind, numbers)]
    return _xml("urlset", "url", origin, paths) if paths else None
