"""Defines the view: the lines, tree and picture that a watch's rules leave of a response."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TYPE_CHECKING

from selectolax.lexbor import LexborNode

from crawlerlab.watch.options import Watch
from crawlerlab.web.decoding import decode
from crawlerlab.web.text import SURROGATE, single_spaced

if TYPE_CHECKING:
    from PIL.Image import Image

# Controls, soft hyphens, zero-width spaces and direction marks.
_INVISIBLE = re.compile("[\0-\x08\x0e-\x1b\x7f\xad\u200b\u200e\u200f\u2060\ufeff\ufffe\uffff]")
TEXT = "#text"


@dataclass(frozen=True)
class Capture:
    """Holds a response as the history stores it."""

    url: str
    content_type: str
    body: bytes
    screenshot: bytes | None = None

    @property
    def text(self) -> str:
        """The body as text. A byte that its encoding lacks is spelt out, so that edits show."""
        text, encoding = decode(self.body, self.content_type)
        if "\ufffd" in text:
            return self.body.decode(encoding, "backslashreplace").removeprefix("\ufeff")
        return text


@dataclass
class View:
    """Holds the part of a response that a watch compares."""

    lines: list[str]
    headings: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    tree: "HashedNode | None" = None
    picture: "Image | None" = None

    @cached_property
    def digest(self) -> str:
        """Hash the view. Equal digests mean that nothing changed, so no comparison is needed."""
        digest = hashlib.blake2b("\n".join(self.lines).encode(), digest_size=16)
        if self.tree:
            digest.update(self.tree.digest)
        if self.picture:
            digest.update(self.picture.tobytes())
        return digest.hexdigest()


def tidy(text: str) -> str:
    """Normalise spaces, Unicode and invisible characters, so that look-alike texts are equal."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", SURROGATE.sub("\ufffd", _INVISIBLE.sub("", text)))
    return single_spaced(text)


def text_lines(text: str) -> list[str]:
    return [line for line in map(tidy, text.splitlines()) if line]


def without_ignored(text: str, watch: Watch) -> str:
    """Apply `ignore` and `ignore_case` to one tidy line."""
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


@dataclass(eq=False, slots=True)
class HashedNode:
    """Holds one node of a document tree, with the size and the hash of its subtree."""

    tag: str
    text: str = ""
    """Only a text node, a script or a style sheet has text."""
    attributes: dict[str, str] = field(default_factory=dict)
    parent: "HashedNode | None" = None
    level: int = 0
    children: list["HashedNode"] = field(default_factory=list)
    size: int = 1
    digest: bytes = b""

    def walk(self) -> Iterator["HashedNode"]:
        """Yield this node and all below it, in document order."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(reversed(node.children))


def build_tree(parts: Sequence[LexborNode], watch: Watch) -> HashedNode:
    """Put the parts under one root, at level 1, without comments and what the watch ignores."""
    root = HashedNode("#root")
    pending = [(part, root) for part in reversed(parts)]
    while pending:
        source, parent = pending.pop()
        if node := _convert(source, watch):
            node.parent, node.level = parent, parent.level + 1
            parent.children.append(node)
            if node.tag not in (TEXT, "script", "style"):
                children = list(source.iter(include_text=True))
                pending.extend((child, node) for child in reversed(children))
    for node in reversed(list(root.walk())):
        if watch.ignore_order:
            node.children.sort(key=lambda child: child.digest)
        node.size += sum(child.size for child in node.children)
        own = ascii((node.tag, node.text, sorted(node.attributes.items()))).encode()
        below = b"".join(child.digest for child in node.children)
        node.digest = hashlib.blake2b(own + below, digest_size=12).digest()
    return root


def _convert(source: LexborNode, watch: Watch) -> HashedNode | None:
    if source.is_text_node:
        text = without_ignored(tidy(source.text_content or ""), watch)
        return HashedNode(TEXT, text) if text else None
    if not source.is_element_node:
        return None
    attributes = {
        name: without_ignored(tidy(value or ""), watch)
        for name, value in source.attributes.items()
        if not any(fnmatchcase(name, ignored) for ignored in watch.ignore_attributes)
    }
    if "class" in attributes:
        attributes["class"] = " ".join(sorted(attributes["class"].split()))
    code = tidy(source.text()) if source.tag in ("script", "style") else ""
    return HashedNode(source.tag or "", without_ignored(code, watch), attributes)
