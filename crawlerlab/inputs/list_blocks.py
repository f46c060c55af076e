"""Names, ranks and hashes the rows of a site list a block at a time, without parsing each."""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import cast

from crawlerlab.inputs.cells import whole_number
from crawlerlab.inputs.entries import site_names
from crawlerlab.inputs.site_columns import RowBlock

_BUCKETS = 2**16


class ListHashes:
    """Identifies a list by what it says, so that saving it in another way changes nothing."""

    def __init__(self) -> None:
        self.entries = hashlib.sha256()
        self.layout = hashlib.sha256()
        """Of the entries' line numbers, by which shards are merged."""

    def add(self, lines: Sequence[object], ranks: Sequence[object], sites: Sequence[str]) -> None:
        text = "".join([f"{rank} {site}\n" for rank, site in zip(ranks, sites, strict=True)])
        self.entries.update(text.encode(errors="replace"))
        self.layout.update((("%s\n" * len(lines)) % tuple(lines)).encode())


class SeenNames:
    """Remembers names in little more memory than their text, a quarter of what a set takes."""

    def __init__(self) -> None:
        self.count = 0
        self._buckets = ["\n"] * _BUCKETS

    def add(self, names: Sequence[str]) -> list[int]:
        """Remember names, and return the indexes of those that came before."""
        buckets, repeated = self._buckets, []
        for index, name in enumerate(names):
            bucket = buckets[number := hash(name) % _BUCKETS]
            if name in bucket and f"\n{name}\n" in bucket:
                repeated.append(index)
            else:
                buckets[number] = f"{bucket}{name}\n"
        self.count += len(names) - len(repeated)
        return repeated


def distinct_rows(block: RowBlock, seen: SeenNames) -> tuple[RowBlock, Sequence[str]]:
    """Return the rows whose sites are new, and the names of those sites."""
    names = site_names(block.sites)
    if not all(block.sites):
        rows = zip(block.lines, block.sites, names, strict=True)
        names = [name if text else f"(line {line})" for line, text, name in rows]
    if repeated := set(seen.add(names)):
        is_new = [index not in repeated for index in range(len(names))]
        *columns, names = (list(compress(column, is_new)) for column in (*block, names))
        block = RowBlock(*columns)
    return block, names


def ranks_of(texts: Sequence[str | None], first_position: int) -> Sequence[int | None]:
    if None in texts:  # the list has no ranks
        return range(first_position, first_position + len(texts))
    return list(map(whole_number, cast("Sequence[str]", texts)))


def rows_to_parse(ranks: Sequence[int | None], top: int | None) -> Iterable[int]:
    """Return the rows to parse. Past `top`, `select` needs only the best and the last rank."""
    if top and ranks and None not in ranks and (best := min(cast("Sequence[int]", ranks))) > top:
        return sorted({ranks.index(best), len(ranks) - 1})
    return range(len(ranks))
