"""Writes the pages of single items, whose length, optional parts and pictures vary."""

import json

from crawlerlab.demo import assets
from crawlerlab.demo.catalogue import Catalogue, Item, headline
from crawlerlab.demo.document import SitePage
from crawlerlab.demo.model import Resource

NEWSLETTER = "?utm_source=newsletter"
COLOURS = ("blue", "ochre", "green")


def price_of(item: Item) -> int:
    return 6 + item.draw % 90


def colour_of(item: Item) -> str:
    return COLOURS[(item.number - 1) % len(COLOURS)]


def article(catalogue: Catalogue, item: Item, *, from_newsletter: bool = False) -> Resource:
    page = SitePage.of(catalogue, item)
    section = page.link(f"/journal/{item.topic}/", item.topic.title())
    page.add(f"<article><h1>{item.title}</h1><p>{section}, {3 + item.draw % 9} minutes</p>")
    if page.sometimes(0.85):
        page.add(f"<figure>{page.picture(item, responsive=True)}</figure>")
    page.add(page.paragraphs(2, 4))
    if page.sometimes(0.4):
        page.add(f"<blockquote>{page.text(1, 1)}</blockquote>")
    for _ in range(page.random.randint(1, 2)):
        heading = headline(item.topic, page.random.getrandbits(64))
        page.add(f"<h2>{heading}</h2>{page.paragraphs(1, 3)}")
    source = f"https://{item.topic}.example/notes/{item.draw % 40}"
    page.add(f"<p>{page.link(source, 'Source', rel='nofollow')} {_link_to_variant(page, item)}</p>")
    if from_newsletter:
        page.add("<p>Welcome, subscriber.</p>")
    page.add("</article>", page.recommendations())
    page.add(page.inline_script(f'window.section = "{item.topic}";'))
    return page.finish(assets.METRICS)


def _link_to_variant(page: SitePage, item: Item) -> str:
    """Link four articles in ten to a duplicate, a near duplicate, a redirect or a missing page."""
    variants = {
        1: (f"/permalink/{item.number}", "Permanent link"),
        2: (item.path + NEWSLETTER, "As sent to subscribers"),
        3: (f"/blog/{item.number}", "At its old address"),
        4: (f"/journal/drafts/{item.number}", "An earlier draft"),
    }
    variant = variants.get(item.number % 10)
    return page.link(*variant) if variant else ""


def product(catalogue: Catalogue, item: Item) -> Resource:
    page = SitePage.of(catalogue, item)
    facts = [("Colour", colour_of(item)), ("Weight", f"{100 + item.draw % 900} g")]
    if page.sometimes(0.5):
        facts.append(("Guarantee", f"{page.random.randint(2, 5)} years"))
    rows = "".join(f"<tr><th>{name}</th><td>{value}</td></tr>" for name, value in facts)
    fields = (
        f'<input type="hidden" name="id" value="{item.number}">'
        '<input type="number" name="quantity" min="1" max="9" value="1" aria-label="Quantity"> '
    )
    page.add(
        f"<figure>{page.picture(item, responsive=True)}</figure><section><h1>{item.title}</h1>",
        f'<p class="price">€{price_of(item)}</p><p>{page.text(2, 4)}</p><table>{rows}</table><br>',
        page.form("post", "/basket", fields, "Add to basket")
        if page.sometimes(0.85)
        else '<p class="note">Sold out</p>',
        "</section>",
    )
    for _ in range(page.random.randint(0, 3)):
        stars = "★" * page.random.randint(2, 5)
        page.add(f"<blockquote><b>{stars}</b> {page.text(1, 2)}</blockquote>")
    data = json.dumps({"@type": "Product", "name": item.title})
    page.add(
        page.recommendations(),
        f'<script type="application/ld+json">{data}</script>',
        page.inline_script(f"window.product = {{ id: {item.number}, price: {price_of(item)} }};"),
    )
    return page.finish("/static/shop.js", assets.CHARTS)


def guide(catalogue: Catalogue, item: Item) -> Resource:
    page = SitePage.of(catalogue, item)
    nearby = catalogue.numbers("guide")[max(0, item.number - 4) : item.number + 4]
    contents = "".join(
        f"<li>{page.link(other.path, other.title, href=other.path.replace('/guides', '..'))}</li>"
        for other in catalogue.items("guide", nearby)
    )
    page.add(
        f'<nav><h2>Guides</h2><ol start="{nearby[0]}">{contents}</ol></nav>',
        f"<article><h1>{item.title}</h1><p>{page.text(2, 3)}</p>",
    )
    for step in range(1, page.random.randint(3, 5)):
        page.add(f"<section><h2>Step {step}</h2><p>{page.text(1, 3)}</p>")
        if page.sometimes(0.4):
            minutes = page.random.randint(5, 90)
            page.add(f"<pre><code>allow   {minutes} min\nrepeat  {step + 1} times</code></pre>")
        page.add("</section>")
    if page.sometimes(0.3):
        page.add(f'<p class="note">{page.text(1, 1)}</p>')
    page.add("</article>", page.recommendations())
    return page.finish("/static/guides.js")


def posts_in(thread: Item) -> int:
    return 2 + thread.draw % 5


def thread(catalogue: Catalogue, item: Item) -> Resource:
    page = SitePage.of(catalogue, item)
    page.add(f"<h1>{item.title}</h1>")
    for position in range(posts_in(item)):
        quotes = position > 0 and page.sometimes(0.2)
        page.add(
            f'<div class="post"><address><b>Member {page.random.randint(100, 999)}</b><br>',
            f"{page.random.randint(2, 400)} posts</address><div>",
            f"<blockquote>{page.text(1, 1)}</blockquote>" if quotes else "",
            f"{page.paragraphs(1, 2)}</div></div>",
        )
    page.add(f"<p>{page.link('/login', 'Log in to reply')}</p>", page.recommendations())
    return page.finish("/static/forum.js")


def album(catalogue: Catalogue, item: Item) -> Resource:
    page = SitePage.of(catalogue, item)
    page.add(f'<h1>{item.title}</h1><div class="photos">')
    for variant in range(page.random.randint(4, 9)):
        caption = headline(item.topic, page.random.getrandbits(64))
        picture = page.picture(item, variant, responsive=True)
        page.add(f"<figure>{picture}<figcaption>{caption}</figcaption></figure>")
    following = catalogue.item("album", item.number % catalogue.counts["album"] + 1)
    page.add(f"</div><p>{page.link(following.path, 'Next album', rel='next')}</p>")
    page.add(page.recommendations())
    return page.finish("/static/gallery.js")
