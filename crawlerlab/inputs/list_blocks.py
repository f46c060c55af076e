"""Names, ranks and hashes the rows of a site list a block at a time, without parsing each."""

import hashlib
from array import array
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import cast

from crawlerlab.inputs.cells import whole_number
from crawlerlab.inputs.entries import site_names
from crawlerlab.inputs.site_columns import RowBlock

Rank = int | str | None

_BYTES_A_SLOT = 12  # about half a row of a top list
_SLOTS_WORTH_NUMPY = 2**19  # for a shorter list, importing it takes longer than it saves
_AS_NINES = bytes.maketrans(b"012345678", b"9" * 9)


class ListHashes:
    """Identifies a list by what it says, so that saving it in another way changes nothing."""

    def __init__(self, *, with_layout: bool = False) -> None:
        self.entries = hashlib.sha256()
        self.layout = hashlib.sha256()
        """Of the entries' line numbers, by which shards are merged."""
        self._with_layout = with_layout

    def add(self, lines: Sequence[object], ranks: Sequence[Rank], sites: Sequence[str]) -> None:
        words = ["rank", " ", "site", "\n"] * len(sites)
        words[::4], words[2::4] = _as_text(ranks), sites
        self.entries.update("".join(words).encode(errors="replace"))
        if self._with_layout:
            self.layout.update(("%s\n" * len(lines) % tuple(lines)).encode())


def _as_text(ranks: Sequence[Rank]) -> Iterable[str]:
    """A block's ranks are all text or none is: see `ranks_of`."""
    return cast("Sequence[str]", ranks) if ranks and isinstance(ranks[0], str) else map(str, ranks)


class SeenNames:
    """Remembers names by their 64-bit hashes, in half the memory that a set of those takes.

    Among a million names, the chance that two share one is 3 in 10^8.
    """

    def __init__(self, list_bytes: int) -> None:
        self.count = 0
        self._slots = array("q", [0]) * 2 ** (list_bytes // _BYTES_A_SLOT).bit_length()
        self._overflow: set[int] = set()
        """The hashes whose slot was taken, which are about a fifth."""

    def add(self, names: Sequence[str]) -> list[int]:
        """Remember names, and return the indexes of those that came before."""
        slots, overflow, mask, repeated = self._slots, self._overflow, len(self._slots) - 1, []
        is_long = len(slots) >= _SLOTS_WORTH_NUMPY
        for index, value in self._add_at_once(names) if is_long else enumerate(map(hash, names)):
            if not (held := slots[slot := value & mask]):
                slots[slot] = value
            elif held == value or value in overflow:
                repeated.append(index)
            else:
                overflow.add(value)
        self.count += len(names) - len(repeated)
        return repeated

    def _add_at_once(self, names: Sequence[str]) -> Iterable[tuple[int, int]]:
        """Remember the names that are plainly new. Return the others' indexes and hashes."""
        import numpy as np

        slots = np.frombuffer(self._slots, np.int64)
        hashes = np.fromiter(map(hash, names), np.int64, len(names))
        wanted = hashes & (len(slots) - 1)
        # Of several values assigned to one place the last stays, so the rows go in reverse.
        free = np.flatnonzero(slots[wanted] == 0)[::-1]
        slots[wanted[free]] = free
        first = free[slots[wanted[free]] == free]
        slots[wanted[first]] = hashes[first]
        others = np.delete(np.arange(len(names)), first)
        spilled = set(hashes[slots[wanted] != hashes].tolist())
        if len(spilled) == len(others) and self._overflow.isdisjoint(spilled):
            self._overflow |= spilled
            return ()
        return zip(others.tolist(), hashes[others].tolist(), strict=True)


def distinct_rows(block: RowBlock, seen: SeenNames) -> tuple[RowBlock, Sequence[str]]:
    """Return the rows whose sites are new, and the names of those sites."""
    names = site_names(block.sites)
    if not all(block.sites):
        rows = zip(block.lines, block.sites, names, strict=True)
        names = [name if text else f"(line {line})" for line, text, name in rows]
    if repeated := seen.add(names):
        is_new = [True] * len(names)
        for index in repeated:
            is_new[index] = False
        block = RowBlock._make(list(compress(column, is_new)) for column in block)
        names = list(compress(names, is_new))
    return block, names


def ranks_of(texts: Sequence[str | None], first_position: int) -> Sequence[Rank]:
    """Return the ranks. Plain numbers of one length stay text, which sorts and prints alike."""
    if not texts or texts[0] is None:  # the list has no ranks
        return range(first_position, first_position + len(texts))
    cells = cast("Sequence[str]", texts)
    joined, digits = ",".join(cells).encode(), len(cells[0])
    shape = b",".join([b"9" * digits] * len(cells))
    is_plain = joined.translate(_AS_NINES) == shape and b"0" not in joined[:: digits + 1]
    if is_plain and 0 < digits < 10 and cells[0].isdecimal():
        return cells
    return list(map(whole_number, cells))


def best_rank(ranks: Sequence[Rank]) -> int:
    """Return the lowest rank, or 0 if a row has none."""
    return int(min(cast("Sequence[int]", ranks))) if ranks and all(ranks) else 0
