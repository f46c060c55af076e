"""Which items each configuration reached: against the baseline, the others and its own repeats."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from crawlerlab.analysis.experiment.ranking import Repeats, gain, representative
from crawlerlab.analysis.experiment.results import CellResult, Configuration

RECRAWLS = (2, 3)
_RANDOM_STRATEGIES = {"rndbfs", "rndstate", "novelty"}


class ItemIndex:
    """Numbers the items of one target, so that a run's set is the bits of one integer."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}

    def bits(self, items: Iterable[Hashable]) -> int:
        numbers = [self._numbers.setdefault(item, len(self._numbers)) for item in items]
        flags = np.zeros(len(self._numbers), bool)
        flags[numbers] = True
        return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


@dataclass
class Overlaps:
    baseline: list[dict[str, Any]]
    union: list[dict[str, Any]]
    hits: dict[int, int]
    """How many items were reached by exactly so many configurations."""
    recrawls: list[dict[str, Any]]


def overlaps(
    repeats: Repeats, metric: str, baseline: Configuration, bits_of: Callable[[CellResult], int]
) -> Overlaps:
    """A configuration's set is that of the run which the rankings take."""
    counts: dict[Configuration, Counter[str]] = defaultdict(Counter)
    hits: Counter[int] = Counter()
    for target in next(iter(repeats.values()), {}):
        sets = {key: bits_of(representative(by[target], metric)) for key, by in repeats.items()}
        reached = reached_twice = 0
        for own in sets.values():
            reached, reached_twice = reached | own, reached_twice | (reached & own)
        hits += _hits(list(sets.values()), reached.bit_length())
        base = sets.get(baseline, 0)
        for configuration, own in sets.items():
            parts = {
                "shared": own & base,
                "gained": own & ~base,
                "missed": base & ~own,
                "known": own & reached_twice,
                "unique": own & ~reached_twice,
                "all": reached,
            }
            counts[configuration].update({name: bits.bit_count() for name, bits in parts.items()})
    others = [key for key in counts if key != baseline] if baseline in counts else []
    return Overlaps(
        baseline=[_against_baseline(key.name, counts[key]) for key in others],
        union=[_against_union(key.name, each) for key, each in counts.items() if len(counts) > 1],
        hits=dict(sorted(hits.items())),
        recrawls=_recrawls(repeats, bits_of),
    )


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _against_baseline(name: str, counts: Counter[str]) -> dict[str, Any]:
    """Shares are of the baseline's items, so they can be compared and subtracted."""
    parts = {part: counts[part] for part in ("shared", "gained", "missed")}
    whole = parts["shared"] + parts["missed"]
    shares = {f"{part}_share": _share(count, whole) for part, count in parts.items()}
    return {
        "name": name,
        **parts,
        **shares,
        "jaccard": _share(parts["shared"], sum(parts.values())),
    }


def _against_union(name: str, counts: Counter[str]) -> dict[str, Any]:
    parts = {part: counts[part] for part in ("known", "unique")}
    shares = {f"{part}_share": _share(count, counts["all"]) for part, count in parts.items()}
    return {"name": name, **parts, **shares, "union": counts["all"]}


def _hits(sets: list[int], width: int) -> Counter[int]:
    size_bytes = width // 8 + 1
    times = np.zeros(size_bytes * 8, np.int32)
    for bits in sets:
        times += np.unpackbits(np.frombuffer(bits.to_bytes(size_bytes, "little"), np.uint8))
    return Counter({n: int(items) for n, items in enumerate(np.bincount(times)) if n and items})


def _recrawls(repeats: Repeats, bits_of: Callable[[CellResult], int]) -> list[dict[str, Any]]:
    """What a second and a third crawl add to the first, then the SoK's two averages of that."""
    rows = []
    kinds: dict[str, list[dict[int, float]]] = defaultdict(list)
    for configuration, by_target in repeats.items():
        crawls = min(max(RECRAWLS), *map(len, by_target.values()))
        sizes: Counter[int] = Counter()
        for cells in by_target.values():
            union = 0
            for number, cell in enumerate(cells[:crawls], 1):
                union |= bits_of(cell)
                sizes[number] += union.bit_count()
        gains = {n: gain(sizes[n], sizes[1]) or 0.0 for n in RECRAWLS if n <= crawls}
        if gains:
            rows.append({"name": configuration.name, "gains": gains})
            random = configuration.strategy in _RANDOM_STRATEGIES
            kinds["Mean of random strategies" if random else "Mean of the others"].append(gains)
    for name, group in kinds.items() if len(kinds) > 1 else ():
        known = {n: [gains[n] for gains in group if n in gains] for n in RECRAWLS}
        rows.append({"name": name, "gains": {n: fmean(each) for n, each in known.items() if each}})
    return rows
