"""The part of a list to crawl: its top, then a stratified sample, then one shard."""

import hashlib
import heapq
import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from crawlerlab.errors import InputError
from crawlerlab.inputs.sitelists.entries import Entry
from crawlerlab.web.domains import registrable_domain
from crawlerlab.web.urls import host_of, resolve, without_port

logger = logging.getLogger(__name__)

_STRATUM = re.compile(r"\s*([^=\s]+)\s*=\s*([0-9]{1,12})\s*")
_FORMS = "Write it like rank:1000=50,10000=50 or suffix:com=50,org=20,*=10."


@dataclass(frozen=True, slots=True)
class Strata:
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
    """The chosen entries in list order. The shards of a selection are a partition of it."""
    chosen = iter(entries)
    if top is not None:
        chosen = _top(chosen, top)
    if strata is not None:
        chosen = _sample(chosen, parse_strata(strata), seed)
    if shard is None:
        return chosen
    index, count = shard
    if not 1 <= index <= count:
        raise InputError(f"There is no shard {index}/{count}. Write I/N, with I from 1 to N.")
    return (entry for entry in chosen if _hash(_domain(entry)) % count == index - 1)


def _ranked(entries: Iterable[Entry]) -> Iterator[tuple[int, Entry]]:
    """A row without a rank of its own is selected as if it followed the one above."""
    rank = 0
    for entry in entries:
        rank = rank + 1 if entry.rank is None else entry.rank
        yield rank, entry


def _top(entries: Iterable[Entry], top: int) -> Iterator[Entry]:
    # The whole list is read, because a spreadsheet may have sorted it by name.
    best = None
    for rank, entry in _ranked(entries):
        if best is None or rank < best:
            best = rank
        if rank <= top:
            yield entry
    if best is not None and best > top:
        raise InputError(
            f"top={top} selects nothing, because the best rank in the list is {best} (CrUX ranks "
            f"are buckets). Use top={best}, or sample with strata=rank:{best}={top}."
        )


def _sample(entries: Iterable[Entry], strata: Strata, seed: int) -> Iterator[Entry]:
    """Each stratum keeps its highest hashes, so a larger sample contains the smaller one."""
    heaps: dict[str, list[tuple[tuple[int, int], int, Entry]]] = {name: [] for name in strata.sizes}
    for position, (rank, entry) in enumerate(_ranked(entries)):
        name = strata.stratum_of(entry, rank)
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
