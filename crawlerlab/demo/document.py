"""Writes the site's pages."""

from collections.abc import Iterable
from random import Random

from crawlerlab.demo.assets import SCRIPTS
from crawlerlab.demo.catalogue import TOPICS, Catalogue, Item, sentences
from crawlerlab.demo.model import PORT_MARK, DemoScript, Reference, Resource

CALENDAR_START = "/calendar/2025/01"

_MENU = (
    ("/journal/astronomy/", "Journal"),
    ("/shop/", "Shop"),
    ("/guides/astronomy/1.html", "Guides"),
    ("/forum/", "Forum"),
    ("/gallery/1", "Gallery"),
    ("/app/", "Planner"),
    ("/members/", "Members"),
)
_FOOTER = (
    ("/about", "About"),
    ("/contact", "Contact"),
    ("/privacy", "Privacy"),
    ("/private/staff", "Staff"),
    ("https://social.example/fieldnotes", "Follow us"),
)


class PageWriter:
    """Writes a page and notes each reference in it. Call its methods in document order."""

    def __init__(
        self, catalogue: Catalogue, template: str, title: str, topic: str | None = None
    ) -> None:
        self.catalogue = catalogue
        self.resource = Resource(template=template, title=f"{title} | Fieldnotes", topic=topic)
        self._note = self.resource.references.append
        self._note(Reference("stylesheet", "/static/site.css", "/static/site.css"))
        self._parts = [
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            f'<title>{self.resource.title}</title><link rel="icon" href="data:,">'
            f'<link rel="stylesheet" href="/static/site.css"></head><body class="{template}">'
        ]

    def add(self, *markup: str) -> None:
        self._parts += markup

    def link(self, target: str, text: str, href: str | None = None, rel: str = "") -> str:
        self._note(Reference("a", href or target, target))
        written = (href or target).replace("&", "&amp;")
        return f'<a href="{written}"{rel and f" rel={rel}"}>{text}</a>'

    def link_list(self, links: Iterable[tuple[str, str]]) -> str:
        entries = "".join([f"<li>{self.link(target, text)}</li>" for target, text in links])
        return f"<ul>{entries}</ul>"

    def picture(self, item: Item, variant: int = 0, *, responsive: bool = False) -> str:
        name = f"/media/{item.topic}-{(item.draw + variant) % 12}"
        self._note(Reference("img", f"{name}.svg", f"{name}.svg"))
        if not responsive:
            return f'<img src="{name}.svg" alt="{item.title}">'
        self._note(Reference("srcset", f"{name}@2x.svg", f"{name}@2x.svg"))
        return f'<img src="{name}.svg" srcset="{name}@2x.svg 2x" alt="{item.title}">'

    def frame(self, path: str, title: str) -> str:
        self._note(Reference("iframe", path, path))
        return f'<iframe src="{path}" title="{title}"></iframe>'

    def form(self, method: str, action: str, fields: str, button: str) -> str:
        self._note(Reference("form", action, action))
        return f'<form method="{method}" action="{action}">{fields}<button>{button}</button></form>'

    def script(self, url: str) -> str:
        self._note(Reference("script", url, url))
        self.resource.scripts.append(DemoScript(url, SCRIPTS[url]))
        return f'<script src="{url.replace(".localhost", ".localhost" + PORT_MARK)}"></script>'

    def inline_script(self, source: str) -> str:
        self.resource.scripts.append(DemoScript(None, source))
        return f"<script>{source}</script>"

    def finish(self) -> Resource:
        self.resource.body = "\n".join([*self._parts, "</body></html>\n"])
        return self.resource


class SitePage(PageWriter):
    """Writes a page between the site's header and footer, with a random stream of its own."""

    def __init__(
        self, catalogue: Catalogue, template: str, title: str, key: str, topic: str | None = None
    ) -> None:
        super().__init__(catalogue, template, title, topic)
        self.random = Random(f"{catalogue.seed} {key}")
        self.topic = topic or self.random.choice(TOPICS)
        # The calendar is the first link of the site, so that a depth-first crawl walks into it.
        calendar = self.link(CALENDAR_START, "see the calendar")
        self.add(
            f'<p class="strip">Workshops and outings: {calendar}</p>',
            f"<header><strong>{self.link('/', 'Fieldnotes')}</strong>",
            f"<nav>{self.link_list(_MENU)}</nav>",
            self.form("get", "/search", '<input type="search" name="q" aria-label="Search">', "Go"),
            "</header><main>",
        )

    @classmethod
    def of(cls, catalogue: Catalogue, item: Item) -> "SitePage":
        return cls(catalogue, item.kind, item.title, item.path, item.topic)

    def text(self, fewest: int, most: int, topic: str | None = None) -> str:
        return sentences(topic or self.topic, self.random, fewest, most)

    def paragraphs(self, fewest: int, most: int) -> str:
        count = self.random.randint(fewest, most)
        return "".join([f"<p>{self.text(2, 4)}</p>" for _ in range(count)])

    def sometimes(self, chance: float) -> bool:
        return self.random.random() < chance

    def recommendations(self) -> str:
        """Link to a few other items, or to as many as bring the page to `links_per_page`."""
        anchors = len(_FOOTER) + sum(r.kind == "a" for r in self.resource.references)
        count = max(self.random.randint(2, 4), self.catalogue.links_per_page - anchors)
        items = [self.catalogue.recommend(self.topic, self.random) for _ in range(count)]
        links = self.link_list([(item.path, item.title) for item in items])
        return f'<aside class="more"><h2>More to explore</h2>{links}</aside>'

    def finish(self, *scripts: str) -> Resource:
        self.add(
            "</main><footer><p>Fieldnotes is a journal, shop and club for people who like to "
            "watch the sky, bake their own bread, grow things and go to sea. It is generated by "
            "a program: nothing here is for sale, and none of the advice has been tried.</p>",
            f"{self.link_list(_FOOTER)}</footer>",
            *map(self.script, ("/static/site.js", *scripts)),
        )
        return super().finish()
