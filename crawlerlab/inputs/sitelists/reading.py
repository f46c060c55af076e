"""The three lists that a crawl reads: its sites, those to leave alone, and further start URLs."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from crawlerlab.errors import InputError
from crawlerlab.inputs.sitelists.cells import whole_number
from crawlerlab.inputs.sitelists.entries import Entry, parse_entry, printable
from crawlerlab.inputs.sitelists.layout import Row, read_rows
from crawlerlab.web.domains import is_address
from crawlerlab.web.urls import host_of, is_web, origin_of, port_of, resolve, target_of

_NO_RANK = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none"})


def read_site_list(path: Path | str) -> Iterator[Entry]:
    """Each distinct entry in file order, bad rows included.

    A list without ranks is ranked by position. One without a single good row is an InputError.
    """
    seen: set[str] = set()
    # Bad rows at the top wait for a good one, so that a wrong file yields nothing at all.
    waiting: list[Entry] | None = []
    for row in read_rows(path, "site list", _is_site):
        entry = _entry(row, position=len(seen) + 1)
        if entry.site in seen:
            continue
        seen.add(entry.site)
        if waiting is None:
            yield entry
            continue
        waiting.append(entry)
        if entry.urls:
            yield from waiting
            waiting = None
    if waiting is not None:
        cause = f" (line {waiting[0].line}: {waiting[0].problem})" if waiting else ""
        raise InputError(
            f"The site list {path} has no sites{cause}. "
            "Give one domain or URL a line, or a CSV with a url or domain column."
        )


def _is_site(text: str) -> bool:
    return bool(parse_entry(text).urls)


def _entry(row: Row, position: int) -> Entry:
    rank = position if row.rank is None else whole_number(row.rank)
    if not row.site:
        return Entry(f"(line {row.line})", (), rank, row.line, "no domain or URL")
    entry = parse_entry(row.site, rank, row.line)
    if rank is None and entry.urls and row.rank and row.rank.lower() not in _NO_RANK:
        problem = f"the rank {printable(row.rank)!r} is not a whole number"
        return Entry(entry.site, (), None, row.line, problem)
    return entry


@dataclass(frozen=True, slots=True)
class OptOut:
    """Hosts whose owners asked not to be crawled."""

    hosts: frozenset[str] = frozenset()
    """Names; and addresses or `localhost`, each with its port if the list gave one."""

    def covers(self, url: str) -> bool:
        if not self.hosts or not is_web(url):
            return False
        host = host_of(url).removesuffix(".")
        if f"{host}:{port_of(url)}" in self.hosts:
            return True
        while host and host not in self.hosts:
            host = host.partition(".")[2]
        return bool(host)


def read_opt_out(path: Path | str) -> OptOut:
    """A bad row is an InputError: to skip it would be to crawl someone who asked us not to."""
    hosts = set()
    for row in read_rows(path, "opt-out list", _is_opted_out, titles_may_name_sites=False):
        entry = parse_entry(row.site.lstrip("*."))
        if entry.problem:
            raise InputError(
                f"Line {row.line} of the opt-out list {path} ({entry.site!r}): {entry.problem}. "
                "Give one domain a line, and begin a comment with #."
            )
        host, port = host_of(entry.urls[0]).removesuffix("."), port_of(entry.urls[-1])
        ports_are_sites = is_address(host) or host == "localhost"
        hosts.add(f"{host}:{port}" if port and ports_are_sites and port != 443 else host)
    return OptOut(frozenset(hosts))


def _is_opted_out(text: str) -> bool:
    return _is_site(text.lstrip("*."))


def read_urls(path: Path | str, base: str) -> list[str]:
    """The distinct URLs of a `starts` file, in order. Paths are resolved against `base`."""
    urls: dict[str, None] = {}
    for row in read_rows(path, "starts file", _is_start):
        url = resolve(_with_scheme(row.site, base), base) if row.site else None
        is_prose = " " in row.site and not _is_start(row.site)
        if url is None or not is_web(url) or is_prose:
            raise InputError(
                f"Line {row.line} of the starts file {path} ({printable(row.site)!r}) is not an "
                "http or https URL, or a path. Correct or remove it."
            )
        urls[origin_of(url) + target_of(url)] = None
    if not urls:
        raise InputError(f"The starts file {path} has no URLs. Give one URL or path a line.")
    return list(urls)


def _is_start(text: str) -> bool:
    return text.startswith(("/", "./", "../")) or _is_site(text)


def _with_scheme(text: str, base: str) -> str:
    """`example.org/a` is a URL where the site is example.org, while `index.html` is a path."""
    entry = parse_entry(text)
    if len(entry.urls) > 1:
        host, site = host_of(entry.urls[0]), host_of(base).removeprefix("www.")
        if host == site or host.endswith(f".{site}"):
            return f"//{entry.site}"
    return text
