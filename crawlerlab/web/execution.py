"""Which characters of its scripts a rendered page has executed."""

import json
from collections.abc import Iterable, Mapping

EXECUTED = "executed"
"""The feature that holds them, as JSON: the [start, end) ranges, by a hash of the script."""

Range = tuple[int, int]


def executed_ranges(blocks: Iterable[tuple[int, int, bool]]) -> list[Range]:
    """Flatten V8's nested (start, end, ran) blocks, of which the innermost decides."""
    ranges: list[Range] = []
    enclosing: list[tuple[int, bool]] = []
    position = 0

    def advance(to: int) -> None:
        nonlocal position
        if enclosing and enclosing[-1][1] and to > position:
            start = ranges.pop()[0] if ranges and ranges[-1][1] == position else position
            ranges.append((start, to))
        position = max(position, to)

    for start, end, ran in sorted(blocks, key=lambda block: (block[0], -block[1])):
        while enclosing and enclosing[-1][0] <= start:
            advance(enclosing[-1][0])
            enclosing.pop()
        advance(start)
        enclosing.append((end, ran))
    while enclosing:
        advance(enclosing[-1][0])
        enclosing.pop()
    return ranges


def encode_execution(ranges: Mapping[str, list[Range]]) -> bytes:
    return json.dumps(ranges, sort_keys=True, separators=(",", ":")).encode()
