"""The trap: a long chain of months, of which only the first few have anything on."""

from calendar import Calendar

from crawlerlab.demo import prose
from crawlerlab.demo.catalogue import Catalogue
from crawlerlab.demo.document import SitePage
from crawlerlab.demo.model import Resource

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


def _path(index: int) -> str:
    return f"/calendar/{FIRST_YEAR + index // 12}/{index % 12 + 1:02}"


def month(catalogue: Catalogue, year: int, month_number: int) -> Resource | None:
    index = (year - FIRST_YEAR) * 12 + month_number - 1
    if not (1 <= month_number <= 12 and 0 <= index < MONTHS):
        return None
    page = SitePage(catalogue, "calendar", "Calendar", _path(index))
    page.add(f'<section><h1>{_MONTH_NAMES[month_number - 1]} {year}</h1><nav class="pager">')
    if index > 0:
        page.add(page.link(_path(index - 1), "Previous month", rel="prev"))
    if index < MONTHS - 1:
        page.add(page.link(_path(index + 1), "Next month", rel="next"))
    page.add(f"</nav><table><tr>{_WEEKDAYS}</tr>")

    def cell(day: int) -> str:
        if day and index < _PLANNED_MONTHS and page.sometimes(0.12):
            return f"<td>{day} <em>{page.random.choice(prose.TOPICS).title()}</em></td>"
        return f"<td>{day or ''}</td>"

    for week in Calendar().monthdayscalendar(year, month_number):
        page.add(f"<tr>{' '.join(map(cell, week))}</tr>")
    page.add("</table></section>", _ADVICE)
    return page.finish()
