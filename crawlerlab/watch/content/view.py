"""What is left of a response once a watch's rules have been applied."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from crawlerlab.watch.options import Watch

if TYPE_CHECKING:
    from PIL.Image import Image

    from crawlerlab.watch.content.tree import Node

# Controls, soft hyphens, zero-width spaces and direction marks.
_INVISIBLE = re.compile("[\0-\x08\x0e-\x1b\x7f\xad\u200b\u200e\u200f\u2060\ufeff\ufffe\uffff]")
_SURROGATE = re.compile("[\ud800-\udfff]")


class UnusableError(Exception):
    """A response that must not become a baseline. The message says why."""


@dataclass(frozen=True)
class Capture:
    """A response, as it is stored."""

    url: str
    content_type: str
    body: bytes
    screenshot: bytes | None = None


@dataclass
class View:
    lines: list[str]
    headings: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    tree: "Node | None" = None
    picture: "Image | None" = None

    @cached_property
    def digest(self) -> str:
        """Equal digests mean that nothing changed, so no comparison is needed."""
        digest = hashlib.blake2b("\n".join(self.lines).encode(), digest_size=16)
        if self.tree:
            digest.update(self.tree.digest)
        if self.picture:
            digest.update(self.picture.tobytes())
        return digest.hexdigest()


def tidy(text: str) -> str:
    """One spelling for texts that look the same."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _SURROGATE.sub("\ufffd", _INVISIBLE.sub("", text)))
    return " ".join(text.split())


def without_ignored(text: str, watch: Watch) -> str:
    """Apply the rules that work within one tidy line."""
    for pattern in watch.ignore:
        text = " ".join(pattern.sub("", text).split())
    return text.casefold() if watch.ignore_case else text


def relevant_lines(lines: list[str], watch: Watch) -> list[str]:
    kept = [
        without_ignored(line, watch)
        for line in lines
        if not any(pattern.search(line) for pattern in watch.ignore_lines)
        and (not watch.only_lines or any(pattern.search(line) for pattern in watch.only_lines))
    ]
    return [line for line in kept if line]
