"""A document tree in which every subtree has a hash."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from selectolax.lexbor import LexborNode

from crawlerlab.watch.content.view import tidy, without_ignored
from crawlerlab.watch.options import Watch

TEXT = "#text"


@dataclass(eq=False, slots=True)
class Node:
    tag: str
    text: str = ""
    """Of a text node, a script or a style sheet."""
    attributes: dict[str, str] = field(default_factory=dict)
    parent: "Node | None" = None
    level: int = 0
    children: list["Node"] = field(default_factory=list)
    size: int = 1
    digest: bytes = b""

    def walk(self) -> Iterator["Node"]:
        """This node and all below it, in document order."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(reversed(node.children))


def build_tree(parts: Sequence[LexborNode], watch: Watch) -> Node:
    """The parts, at level 1, under one root. Comments and what the watch ignores are left out."""
    root = Node("#root")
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


def _convert(source: LexborNode, watch: Watch) -> Node | None:
    if source.is_text_node:
        text = without_ignored(tidy(source.text_content or ""), watch)
        return Node(TEXT, text) if text else None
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
    return Node(source.tag or "", without_ignored(code, watch), attributes)
