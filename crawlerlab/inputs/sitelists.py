"""Reads site lists, opt-out lists and start URLs, and selects the part of a list to crawl."""

import hashlib
import heapq
import io
import logging
import math
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from crawlerlab.errors import InputError
from crawlerlab.inputs.entries import Entry, parse_entry, printable
from crawlerlab.inputs.list_blocks import (
    ListHashes,
    Rank,
    SeenNames,
    best_rank,
    distinct_rows,
    ranks_of,
)
from crawlerlab.inputs.site_columns import RowBlock, SiteRow, read_blocks, read_rows
from crawlerlab.inputs.textfiles import read_lines
from crawlerlab.web.domains import is_address, registrable_domain
from crawlerlab.web.urls import (
    host_of,
    is_web,
    origin_of,
    port_of,
    resolve,
    target_of,
    without_port,
)

logger = logging.getLogger(__name__)

_NO_RANK = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none"})


def read_site_list(path: Path | str) -> Iterator[Entry]:
    """Yield each distinct entry in file order, bad rows included.

    A list without ranks is ranked by position. One without a single good row is an InputError.
    """
    yield from SiteList(path).entries()


class SiteList:
    """Reads a site list once, a block of rows at a time. `hashes` cover what has been read."""

    def __init__(self, path: Path | str, *, with_layout: bool = False) -> None:
        self._path = path
        self._file = read_lines(path, "site list")
        self.text_hash = hashlib.file_digest(self._file.buffer, "sha256")  # type: ignore[call-overload]
        self._size_bytes = self._file.seek(0, io.SEEK_END)
        self._file.seek(0)
        self.hashes = ListHashes(with_layout=with_layout)

    def entries(self, top: int | None = None) -> Iterator[Entry]:
        """Yield what `select` takes of `read_site_list` for `top`, but parse few other rows."""
        chooser = _Top(top) if top else None
        entries = self._with_a_site(self._entries(chooser))
        return chooser.select(entries) if chooser else entries

    def skim(self) -> None:
        """Read the list only for its `hashes`."""
        deque(self._blocks(), maxlen=0)

    def _with_a_site(self, entries: Iterator[Entry]) -> Iterator[Entry]:
        """Hold bad rows back until a good one comes, so that a wrong file yields nothing at all."""
        waiting: list[Entry] = []
        for entry in entries:
            waiting.append(entry)
            if entry.urls:
                yield from chain(waiting, entries)
                return
        cause = f" (line {waiting[0].line}: {waiting[0].problem})" if waiting else ""
        raise InputError(
            f"The site list {self._path} has no sites{cause}. "
            "Give one domain or URL a line, or a CSV with a url or domain column."
        )

    def _entries(self, top: "_Top | None") -> Iterator[Entry]:
        has_site = False
        for block, ranks in self._blocks():
            if has_site and top and top.passes_over(ranks):
                continue
            for row, rank in zip(map(SiteRow, *block), ranks, strict=True):
                entry = _entry(row, None if rank is None else int(rank))
                has_site |= bool(entry.urls)
                yield entry

    def _blocks(self) -> Iterator[tuple[RowBlock, Sequence[Rank]]]:
        """Yield the rows whose sites are new, with their ranks, and add them to `hashes`."""
        seen = SeenNames(self._size_bytes)
        with self._file:
            for block in read_blocks(self._file, f"site list {self._path}", _is_site):
                position = seen.count + 1
                block, names = distinct_rows(block, seen)
                ranks = ranks_of(block.ranks, position)
                self.hashes.add(block.lines, ranks, names)
                yield block, ranks


def _is_site(text: str) -> bool:
    return bool(parse_entry(text).urls)


def _entry(row: SiteRow, rank: int | None) -> Entry:
    if not row.site:
        return Entry(f"(line {row.line})", (), rank, row.line, "no domain or URL")
    entry = parse_entry(row.site, rank, row.line)
    if rank is None and entry.urls and row.rank and row.rank.lower() not in _NO_RANK:
        problem = f"the rank {printable(row.rank)!r} is not a whole number"
        return Entry(entry.site, (), None, row.line, problem)
    return entry


@dataclass(frozen=True, slots=True)
class OptOut:
    """Holds the hosts whose owners asked not to be crawled."""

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
    """Read an opt-out list. A bad row is an error, since skipping it would crawl its owner."""
    hosts = set()
    for row in read_rows(path, "opt-out list", _is_opted_out, titles_may_name_sites=False):
        entry = parse_entry(row.site.lstrip("*."))
        if entry.problem:
            raise InputError(
                f"Line {row.line} of the opt-out list {path} ({entry.site!r}): {entry.problem}. "
                "Give one domain a line, and begin a comment with #."
            )
        host, port = _host(entry), port_of(entry.urls[-1])
        ports_are_sites = is_address(host) or host == "localhost"
        hosts.add(f"{host}:{port}" if port and ports_are_sites and port != 443 else host)
    return OptOut(frozenset(hosts))


def _is_opted_out(text: str) -> bool:
    return _is_site(text.lstrip("*."))


def read_urls(path: Path | str, base: str) -> list[str]:
    """Read the distinct URLs of a `starts` file, in order. Paths are resolved against `base`."""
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


_STRATUM = re.compile(r"\s*([^=\s]+)\s*=\s*([0-9]{1,12})\s*")
_FORMS = "Write it like rank:1000=50,10000=50 or suffix:com=50,org=20,*=10."


@dataclass(frozen=True, slots=True)
class Strata:
    """Says how many sites to sample from each range of ranks, or under each suffix."""

    kind: str
    """`rank` or `suffix`."""
    sizes: Mapping[str, int]
    """By a bucket's highest rank, ascending, or by suffix. `*` is everything else."""

    def stratum_of(self, entry: Entry, rank: int) -> str | None:
        if self.kind == "rank":
            return next((name for name in self.sizes if name == "*" or rank <= int(name)), None)
        suffix = _host(entry)
        while suffix and suffix not in self.sizes:
            suffix = suffix.partition(".")[2]
        return suffix or ("*" if "*" in self.sizes else None)


def parse_strata(text: str) -> Strata:
    kind, _, parts = text.lower().partition(":")
    kind = kind.strip()
    if kind not in ("rank", "suffix"):
        raise InputError(f"The strata {text!r} must begin with rank: or suffix:. {_FORMS}")
    sizes: dict[str, int] = {}
    for part in parts.split(","):
        match = _STRATUM.fullmatch(part)
        name = _stratum_name(kind, match[1]) if match else None
        if match is None or name is None:
            raise InputError(f"Cannot read {part.strip()!r} in the strata {text!r}. {_FORMS}")
        if name in sizes:
            raise InputError(f"The strata {text!r} give {name} twice. Keep one size for it.")
        sizes[name] = int(match[2])
    if not any(sizes.values()):
        raise InputError(f"The strata {text!r} select nothing. Give a size above 0.")
    if kind == "rank":
        order = sorted(sizes, key=lambda name: float("inf" if name == "*" else name))
        sizes = {name: sizes[name] for name in order}
    return Strata(kind, sizes)


def _stratum_name(kind: str, name: str) -> str | None:
    if name == "*":
        return name
    if kind == "rank":
        return name if re.fullmatch(r"[1-9][0-9]{0,17}", name) else None
    name = name.lstrip("*.")
    url = resolve(f"http://a.{name}/") if re.fullmatch(r"[\w-]+(\.[\w-]+)*", name) else None
    return host_of(url).removeprefix("a.") if url else None


def select(
    entries: Iterable[Entry],
    *,
    top: int | None = None,
    strata: str | None = None,
    seed: int = 0,
    shard: tuple[int, int] | None = None,
) -> Iterator[Entry]:
    """Take the top of a list, then a stratified sample, then one shard, in the list's order."""
    chosen = iter(entries)
    if top is not None:
        chosen = _Top(top).select(chosen)
    if strata is not None:
        chosen = _sample(chosen, parse_strata(strata), seed)
    if shard is None:
        return chosen
    index, count = shard
    if not 1 <= index <= count:
        raise InputError(f"There is no shard {index}/{count}. Write I/N, with I from 1 to N.")
    return (entry for entry in chosen if _hash(_domain(entry)) % count == index - 1)


def _rank_after(previous: int, entry: Entry) -> int:
    """A row without a rank of its own is selected as if it followed the one above."""
    return previous + 1 if entry.rank is None else entry.rank


class _Top:
    """Selects the entries up to a rank. It reads them all, since a list may be sorted by name."""

    def __init__(self, top: int) -> None:
        self._top = top
        self._last_rank = 0
        self._best_rank = math.inf

    def select(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        for entry in entries:
            self._last_rank = _rank_after(self._last_rank, entry)
            self._best_rank = min(self._best_rank, self._last_rank)
            if self._last_rank <= self._top:
                yield entry
        if (top := self._top) < (best := self._best_rank) < math.inf:
            raise InputError(
                f"top={top} selects nothing, because the best rank in the list is {best} (CrUX "
                f"ranks are buckets). Use top={best}, or sample with strata=rank:{best}={top}."
            )

    def passes_over(self, ranks: Sequence[Rank]) -> bool:
        """Tell whether the next rows all rank too low. If so, `select` need not be given them."""
        if (best := best_rank(ranks)) <= self._top:
            return False
        self._best_rank, self._last_rank = min(self._best_rank, best), int(ranks[-1] or 0)
        return True


def _sample(entries: Iterable[Entry], strata: Strata, seed: int) -> Iterator[Entry]:
    """Each stratum keeps its highest hashes, so a larger sample contains the smaller one."""
    heaps: dict[str, list[tuple[tuple[int, int], int, Entry]]] = {name: [] for name in strata.sizes}
    rank = 0
    for position, entry in enumerate(entries):
        name = strata.stratum_of(entry, rank := _rank_after(rank, entry))
        if name is None:
            continue
        key = without_port(entry.urls[0]) if entry.urls else entry.site
        # The second hash breaks the tie between sites that differ only in their port.
        lot, heap = (_hash(f"{seed} {key}"), _hash(f"{seed} {position}")), heaps[name]
        if len(heap) < strata.sizes[name]:
            heapq.heappush(heap, (lot, position, entry))
        elif heap and lot > heap[0][0]:
            heapq.heapreplace(heap, (lot, position, entry))
    if not any(heaps.values()):
        raise InputError(f"No entry of the list falls in the strata. Check each {strata.kind}.")
    chosen: dict[int, Entry] = {}
    for name, heap in heaps.items():
        label, size = f"{strata.kind}:{name}", strata.sizes[name]
        if len(heap) < size:
            logger.warning("The stratum %s has only %d of %d entries", label, len(heap), size)
        chosen.update({position: replace(entry, stratum=label) for _, position, entry in heap})
    yield from (chosen[position] for position in sorted(chosen))


def _host(entry: Entry) -> str:
    return host_of(entry.urls[0]).removesuffix(".") if entry.urls else entry.site


def _domain(entry: Entry) -> str:
    host = _host(entry)
    return registrable_domain(host) or host


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())
