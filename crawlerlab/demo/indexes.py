"""Writes the pages that list things: the front page, listings, the shop and the calendar."""

import math
from calendar import Calendar
from urllib.parse import urlencode

from crawlerlab.demo import assets
from crawlerlab.demo.catalogue import TOPICS, Catalogue
from crawlerlab.demo.document import PageWriter, SitePage
from crawlerlab.demo.items import COLOURS, colour_of, posts_in, price_of
from crawlerlab.demo.model import Resource

ORDERS = ("price", "name")
PER_LISTING = 8

_TOPIC_LINKS = [(f"/journal/{topic}/", topic.title()) for topic in TOPICS]

FIRST_YEAR = 2025
MONTHS = 96

_PLANNED_MONTHS = 9
# The standard library's names follow the locale.
_MONTH_NAMES = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)  # fmt: skip
_WEEKDAYS = "".join(f"<th>{day}</th>" for day in ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"))
_ADVICE = """<aside><h2>Before you come</h2>
<p>Workshops meet in the old boathouse, and outings leave from the yard behind it. Doors open half
an hour early. Members come free and may bring one guest; everybody else pays at the door.</p>
<h2>Weather</h2>
<p>Observing nights need a clear sky and sailing days a moderate wind, so we confirm both by noon
on the day. Baking and gardening go ahead whatever happens. Dress for standing still outdoors.</p>
<h2>Equipment</h2>
<p>The club lends telescopes, aprons, tools and life jackets. Tell us your size when you book, and
return what you borrow clean and dry. Children under twelve must have an adult with them.</p>
<h2>Cancelling</h2>
<p>Places are few. If you cannot come, let us know two days ahead so that the next person on the
waiting list can have yours. New dates are added at the start of each season.</p></aside>"""


def _slice(numbers: range, page_number: int) -> range:
    return numbers[(page_number - 1) * PER_LISTING : page_number * PER_LISTING]


def _pager(page: SitePage, numbers: range, current: int, first: str, later: str) -> str:
    """Link to other pages. The jump to twice the page number keeps any listing shallow."""
    last = math.ceil(len(numbers) / PER_LISTING)
    shown = sorted({1, current - 1, current, current + 1, 2 * current, last})
    entries = [
        f"<b>{number}</b>"
        if number == current
        else page.link(first if number == 1 else f"{first}{later}{number}", str(number))
        for number in shown
        if 1 <= number <= last
    ]
    return f'<nav class="pager">Page {" ".join(entries)}</nav>'


def home(catalogue: Catalogue) -> Resource:
    page = SitePage(catalogue, "home", "Home", "/")
    page.add(
        '<section class="hero"><h1>Slow hobbies, carefully noted</h1>',
        "<p>Astronomy, baking, gardening and sailing, from people with time to spare.</p>",
        '</section><div class="cards">',
    )
    for item in catalogue.items("article", catalogue.numbers("article")[:4]):
        page.add(
            f"<div>{page.picture(item)}<h3>{page.link(item.path, item.title)}</h3>",
            f"<p>{page.text(1, 1, item.topic)}</p></div>",
        )
    others = [
        ("/index.html", "Front page"),
        ("/news", "News"),
        ("/out/partner", "Our partner"),
        ("/summer-sale", "Summer sale"),
    ]
    page.add(
        f'</div><section class="topics"><h2>Browse</h2>{page.link_list(_TOPIC_LINKS + others)}',
        "</section>",
        page.recommendations(),
        page.inline_script('window.section = "home";'),
    )
    return page.finish(assets.METRICS)


def listing(catalogue: Catalogue, topic: str, page_number: int) -> Resource | None:
    numbers = catalogue.numbers("article", topic)
    if not (items := catalogue.items("article", _slice(numbers, page_number))):
        return None
    title = f"{topic.title()}, page {page_number}"
    page = SitePage(catalogue, "listing", title, title, topic)
    page.add(f"<section><h1>{title}</h1>")
    for item in items:
        page.add(
            f"<article>{page.picture(item)}<div><h2>{page.link(item.path, item.title)}</h2>",
            f"<p>{page.text(1, 2)}</p></div></article>",
        )
    page.add(
        _pager(page, numbers, page_number, f"/journal/{topic}/", "?page="),
        f'</section><aside class="topics"><h2>Topics</h2>{page.link_list(_TOPIC_LINKS)}</aside>',
        page.recommendations(),
    )
    return page.finish()


def _facet_path(colour: str | None, order: str | None) -> str:
    chosen = {name: value for name, value in (("colour", colour), ("sort", order)) if value}
    return f"/shop/?{urlencode(chosen)}" if chosen else "/shop/"


def shop(
    catalogue: Catalogue, colour: str | None, order: str | None, page_number: int
) -> Resource | None:
    """Write the shop. Only the plain listing is paged, so the facets do not grow with the site."""
    numbers = catalogue.numbers("product")
    if colour:
        numbers = numbers[COLOURS.index(colour) :: len(COLOURS)]
    if not (items := catalogue.items("product", _slice(numbers, page_number))):
        return None
    if order:
        items.sort(key=price_of if order == "price" else lambda item: item.title)
    page = SitePage(catalogue, "catalog", "Shop", f"shop {page_number}")
    colours = [(_facet_path(value, order), value or "any") for value in (None, *COLOURS)]
    orders = [(_facet_path(colour, value), value or "newest") for value in (None, *ORDERS)]
    page.add(
        f"<aside><h2>Colour</h2>{page.link_list(colours)}<h2>Sort by</h2>{page.link_list(orders)}",
        f'</aside><section><h1>{(colour or "all").title()} goods</h1><div class="cards">',
    )
    for item in items:
        page.add(
            f"<div>{page.picture(item)}<h3>{page.link(item.path, item.title)}</h3>",
            f"<p><b>€{price_of(item)}</b> {colour_of(item)}</p></div>",
        )
    page.add("</div>")
    if not (colour or order):
        page.add(_pager(page, numbers, page_number, "/shop/", "?page="))
    page.add("</section>", page.recommendations())
    return page.finish("/static/shop.js")


def forum(catalogue: Catalogue, page_number: int) -> Resource | None:
    numbers = catalogue.numbers("thread")
    if not (items := catalogue.items("thread", _slice(numbers, page_number))):
        return None
    title = f"Forum, page {page_number}"
    page = SitePage(catalogue, "forum", title, title)
    page.add(f"<h1>{title}</h1><table><tr><th>Thread</th><th>Topic</th><th>Posts</th></tr>")
    for item in items:
        cells = (page.link(item.path, item.title), item.topic, posts_in(item))
        page.add(f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>")
    page.add("</table>", _pager(page, numbers, page_number, "/forum/", "page/"))
    page.add(page.recommendations())
    return page.finish("/static/forum.js")


def directory(catalogue: Catalogue, topic: str) -> Resource:
    """Write a server's listing of a folder. Nothing links to it, but path ascent finds it."""
    page = PageWriter(catalogue, "directory", f"Index of /guides/{topic}/")
    items = catalogue.items("guide", catalogue.numbers("guide", topic)[:20])
    files = page.link_list((item.path, f"{item.number}.html") for item in items)
    page.add(f"<main><h1>Index of /guides/{topic}/</h1>{files}</main>")
    return page.finish()


def _month_path(index: int) -> str:
    return f"/calendar/{FIRST_YEAR + index // 12}/{index % 12 + 1:02}"


def month(catalogue: Catalogue, year: int, month_number: int) -> Resource | None:
    """Write one month of the crawler trap: a long chain in which only the first few have events."""
    index = (year - FIRST_YEAR) * 12 + month_number - 1
    if not (1 <= month_number <= 12 and 0 <= index < MONTHS):
        return None
    page = SitePage(catalogue, "calendar", "Calendar", _month_path(index))
    page.add(f'<section><h1>{_MONTH_NAMES[month_number - 1]} {year}</h1><nav class="pager">')
    if index > 0:
        page.add(page.link(_month_path(index - 1), "Previous month", rel="prev"))
    if index < MONTHS - 1:
        page.add(page.link(_month_path(index + 1), "Next month", rel="next"))
    page.add(f"</nav><table><tr>{_WEEKDAYS}</tr>")

    def cell(day: int) -> str:
        if day and index < _PLANNED_MONTHS and page.sometimes(0.12):
            return f"<td>{day} <em>{page.random.choice(TOPICS).title()}</em></td>"
        return f"<td>{day or ''}</td>"

    for week in Calendar().monthdayscalendar(year, month_number):
        page.add(f"<tr>{' '.join(map(cell, week))}</tr>")
    page.add("</table></section>", _ADVICE)
    return page.finish()
