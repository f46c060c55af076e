"""The cost of a page at 1,000 and at 10,000 pages of a wiki, for the measures that search states.

python -m benchmarks.techniques.growth [--crowded] [MEASURE ...]
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from random import Random

from benchmarks.support import Verdicts
from crawlerlab.similarity import MEASURES, DistanceMeasure, load_measure
from crawlerlab.web.page import Page

PAGES = 10_000
TIMED_PAGES = 500
MAX_RATIO = 3

_MENU = "".join(f"<li class=item><a href=/menu/{n}>Menu {n}</a>" for n in range(25))
_BLOCKS = (
    "<p>{words}</p>",
    "<p>{words}{link}<em>{words}</em></p>",
    "<h2 id=part><span>{words}</span></h2>",
    "<ul><li>{link}<li>{link}<li><b>{words}</b></ul>",
    "<ol><li><div class=li>{words}</div><li><div class=li>{link}</div></ol>",
    "<table class=inline><tr><th>Key<th>Value<tr><td>{words}<td>{link}</table>",
    "<pre class=code><code>{words}</code></pre>",
    "<blockquote><p>{words}</p></blockquote>",
    "<figure><img src=/picture alt=''><figcaption>{link}</figcaption></figure>",
    "<dl><dt>{link}<dd>{words}</dl>",
)


def wiki_page(number: int) -> Page:
    """Draw a page with the common frame, and with text, blocks and links of its own."""
    random = Random(number)

    def block() -> str:
        words = " ".join(f"w{n}" for n in random.choices(range(2_000), k=6))
        link = f"<a href=/wiki/{random.randrange(PAGES)} title=page>a page</a>"
        return random.choice(_BLOCKS).format(words=words, link=link)

    sections = (
        f"<div class=level>{''.join(block() for _ in range(random.randint(1, 5)))}</div>"
        for _ in range(random.randint(2, 8))
    )
    tools = "".join(f"<li><a href=/wiki/{number}?do={do}>{do}</a>" for do in ("edit", "history"))
    html = (
        f"<title>Page {number}</title><header><form action=/search><input name=q>"
        f"</form></header><nav><ul>{_MENU}</ul></nav><main>{''.join(sections)}</main>"
        f"<ul>{tools}</ul>"
    )
    return Page(f"http://wiki.localhost/wiki/{number}", html.encode())


def crowded_page(number: int) -> Page:
    """Draw a page of the wiki with form fields of its own, at the same URL as all the others."""
    fields = "".join(f"<input name=f{n}>" for n in Random(number).sample(range(100), 5))
    return Page("http://wiki.localhost/", wiki_page(number).body + fields.encode())


def _searches(name: str) -> bool:
    measure = load_measure(name)
    return issubclass(measure, DistanceMeasure) and not measure.needs_screenshot


def _costs(name: str, draw: Callable[[int], Page]) -> tuple[int, float, float]:
    """Return the states at the end, and the milliseconds a page just before either size."""
    measure, states = load_measure(name)(), 0
    milliseconds: Counter[int] = Counter()
    for seq in range(1, PAGES + 1):
        page = draw(seq)
        start = time.process_time()
        states += measure.match(measure.fingerprint(page), seq) is None
        milliseconds[(seq - 1) // TIMED_PAGES] += 1000 * (time.process_time() - start) / TIMED_PAGES
    early, late = (milliseconds[end // TIMED_PAGES - 1] for end in (PAGES // 10, PAGES))
    return states, early, late


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measures", nargs="*", default=list(filter(_searches, MEASURES)))
    parser.add_argument("--crowded", action="store_true", help="one URL, and many different forms")
    given, verdicts = parser.parse_args(), Verdicts()
    for name in given.measures:
        states, early, late = _costs(name, crowded_page if given.crowded else wiki_page)
        claim = f"| `{name}` | {states:,} | {early:.2f} | {late:.2f} | {late / early:.1f} |"
        verdicts.hold(late <= MAX_RATIO * early, claim)
    return int(verdicts.failed)


if __name__ == "__main__":
    raise SystemExit(main())
