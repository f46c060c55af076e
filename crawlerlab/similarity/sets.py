"""Several sets of eight-byte hashes as one fingerprint."""

import struct
from collections.abc import Iterable

MEMBER_BYTES = 8

_COUNT = struct.Struct("<I")


def pack(*sets: Iterable[bytes]) -> bytes:
    ordered = [sorted(set(members)) for members in sets]
    return b"".join(_COUNT.pack(len(members)) + b"".join(members) for members in ordered)


def unpack(fingerprint: bytes) -> list[frozenset[int]]:
    sets = []
    position = 0
    while position < len(fingerprint):
        (count,) = _COUNT.unpack_from(fingerprint, position)
        position += _COUNT.size
        sets.append(frozenset(struct.unpack_from(f"<{count}Q", fingerprint, position)))
        position += count * MEMBER_BYTES
    return sets
