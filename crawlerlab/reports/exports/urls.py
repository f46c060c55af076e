"""Exports URLs as a plain list, or as a sitemap (sitemaps.org) that is split where it must be."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from urllib.parse import quote

from crawlerlab.analysis.audit import pages_without_facts
from crawlerlab.analysis.tables import RunTables, columns_of
from crawlerlab.errors import InputError
from crawlerlab.live.folder import as_published
from crawlerlab.reports.exports.flat import write_lines
from crawlerlab.reports.wording import XML_DECLARATION, counted, printable, xml_escaped
from crawlerlab.store.reader import IS_PAGE, IS_WEB, SUCCEEDED
from crawlerlab.web.headers import parse_date
from crawlerlab.web.urls import origin_of

MAX_URLS = 50_000
MAX_BYTES = 50 * 1024 * 1024
MAX_URL_LENGTH = 2047

_NAMESPACE = "http://www.sitemaps.org/schemas/sitemap/0.9"
_ENVELOPE_BYTES = 200

# A duplicate stands in for an original that is left out, as one that names it as its canonical is.
_SHOULD_BE_INDEXED = """visit.id IN (SELECT visit_id FROM _indexable) AND NOT EXISTS (
    SELECT 1 FROM visit original CROSS JOIN _indexable i ON i.url_id = original.final_url_id
    WHERE original.site_id = visit.site_id AND original.seq = visit.duplicate_of
)"""


def write_url_list(tables: RunTables, table: str | None, path: Path) -> str:
    """Write the URLs of a table, or by default every URL that answered 2xx."""
    urls = _urls(tables, table, SUCCEEDED, "url IS NOT NULL")
    count = write_lines(path, (printable(url) for url, _ in urls))
    return counted(count, "URL") + (f" of {table}" if table else " that answered 2xx")


def write_sitemap(tables: RunTables, table: str | None, path: Path) -> str:
    """Write a sitemap of a table's URLs, or by default of the pages that should be indexed."""
    if table is None:
        tables.prepare("_indexable")
    too_long = path.with_name(f"{path.stem}-too-long.txt")
    base_url, listed = tables.run.policy.base_url, _urls(tables, table, _SHOULD_BE_INDEXED, IS_WEB)
    entries = _entries(((as_published(url, base_url), day) for url, day in listed), too_long)
    parts, count = [], 0
    for number, part in groupby(_numbered(entries), itemgetter(0)):
        parts.append(path.with_name(f"{path.stem}-{number}{path.suffix}"))
        count += _write_xml(parts[-1], "urlset", map(itemgetter(1), part))
    written = f"a sitemap of {counted(count, 'URL')}"
    if len(parts) > 1:
        _write_index(tables, path, parts)
        written += f", as an index of {parts[0].name} to {parts[-1].name}"
    elif parts:
        parts[0].replace(path)
    else:
        _write_xml(path, "urlset", ())
    if table is None and (unread := pages_without_facts(tables)):
        written += f"; {counted(unread, 'page')} had no audit, so a noindex tag would be missed"
    if too_long.exists():
        written += f"; URLs too long for a sitemap are in {too_long.name}"
    return written


def _urls(
    tables: RunTables, table: str | None, which_visits: str, which_urls: str
) -> Iterator[tuple[str, str | None]]:
    """Return distinct URLs in crawl order, each with its Last-Modified header if known."""
    query = tables.run.connection.execute
    if table is None:
        return query(
            "SELECT url, json_extract(lower(headers), '$.last-modified') FROM visit JOIN url"
            " ON url.id = final_url_id WHERE visit.id IN (SELECT min(visit.id) FROM visit JOIN url"
            f" ON url.id = final_url_id WHERE {which_visits} AND action IS NULL GROUP BY url)"
            " ORDER BY visit.site_id, seq"
        )
    if table == "endpoints":
        tables.prepare(table := "_endpoint_url")
    if "url" not in columns_of(tables.select(table, 0)):
        raise InputError(f"The table {table} has no URLs. Try pages, targets or external.")
    return query(f"SELECT DISTINCT url, NULL FROM {table} WHERE {which_urls}")


def _entries(urls: Iterable[tuple[str, str | None]], too_long: Path) -> Iterator[str]:
    for url, modified in urls:
        if len(url) > MAX_URL_LENGTH:
            with too_long.open("a", encoding="utf-8") as file:
                file.write(f"{url}\n")
        else:
            yield f"<url><loc>{xml_escaped(url)}</loc>{_last_modified(modified)}</url>"


def _last_modified(header: str | None) -> str:
    moment = parse_date(header or "")
    return f"<lastmod>{moment.isoformat()}</lastmod>" if moment else ""


def _numbered(entries: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Pair each entry with the number of the file that it fits in."""
    number, count, size = 1, 0, _ENVELOPE_BYTES
    for entry in entries:
        length = len(entry.encode()) + 1  # with its line break
        if count == MAX_URLS or size + length > MAX_BYTES:
            number, count, size = number + 1, 0, _ENVELOPE_BYTES
        count, size = count + 1, size + length
        yield number, entry


def _write_index(tables: RunTables, path: Path, parts: list[Path]) -> None:
    """Write the index. It needs absolute URLs, so it places its parts at the first site's root."""
    (home,) = tables.run.connection.execute(
        "SELECT url FROM visit JOIN url ON url.id = final_url_id"
        f" ORDER BY {IS_PAGE} DESC, visit.site_id, seq LIMIT 1"
    ).fetchone()
    root = tables.run.policy.base_url or f"{origin_of(home)}/"
    urls = (f"{root}{quote(part.name)}" for part in parts)
    entries = (f"<sitemap><loc>{xml_escaped(url)}</loc></sitemap>" for url in urls)
    _write_xml(path, "sitemapindex", entries)


def _write_xml(path: Path, root: str, entries: Iterable[str]) -> int:
    start, end = f'{XML_DECLARATION}<{root} xmlns="{_NAMESPACE}">', f"</{root}>"
    return write_lines(path, chain([start], entries, [end])) - 2
