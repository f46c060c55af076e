"""The parts of a page's scripts that a browser ran, as they are stored in features."""

import json
from collections.abc import Iterable, Iterator, Mapping

EXECUTED = "executed"
"""The feature that holds the code that ran: JSON of [start, end) ranges, by the script's hash."""

HANDLERS = "handlers"
"""The feature that holds each click's handlers: JSON of [script, start, end), by its selector."""

UNPLACED = "text "
"""Stands before a hash of a handler's own text where no script holds that, as with `onclick`."""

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


def execution_bits(feature: bytes) -> Iterator[tuple[str, int]]:
    """Yield each script of an `EXECUTED` feature, with a bit for each character that ran."""
    for script, ranges in json.loads(feature).items():
        bits = 0
        for start, end in ranges:
            bits |= (1 << end) - (1 << start)
        yield script, bits
