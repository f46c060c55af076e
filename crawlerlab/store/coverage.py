"""The three coverage metrics of one site, counted as its visits settle."""

import struct
import zlib
from collections.abc import Collection

from crawlerlab.frontier.observation import Observation

LINES = "lines"
"""The feature that holds the server's lines, as ids in the `source_line` table."""


def pack_lines(ids: Collection[int]) -> bytes:
    return zlib.compress(struct.pack(f"<{len(ids)}I", *sorted(ids)), 1)


def unpack_lines(feature: bytes) -> tuple[int, ...]:
    packed = zlib.decompress(feature)
    return struct.unpack(f"<{len(packed) // 4}I", packed)


class Coverage:
    """Distinct `href` strings of anchors, script hashes and server lines. Duplicates count too."""

    def __init__(self) -> None:
        self._hrefs: set[str] = set()
        self._hashes: set[str] = set()
        self._lines: set[int] | None = None

    def add(self, observation: Observation) -> None:
        self._hrefs.update([link.href for link in observation.links if link.kind == "a"])
        self._hashes.update([script.sha512 for script in observation.scripts if script.sha512])
        if LINES in observation.features:
            self._lines = self._lines or set()
            self._lines.update(unpack_lines(observation.features[LINES]))

    @property
    def links(self) -> int:
        return len(self._hrefs)

    @property
    def scripts(self) -> int:
        return len(self._hashes)

    @property
    def lines(self) -> int | None:
        """None without a probe on the server."""
        return None if self._lines is None else len(self._lines)
