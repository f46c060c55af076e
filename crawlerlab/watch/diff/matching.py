"""Finds which node of a new tree continues which node of the old one.

After BULD (Cobena, Abiteboul and Marian, 2002): identical subtrees are matched by hash, largest
first; each match is carried up to the parents; the rest is matched lazily, from the top down.
Every node is handled a fixed number of times.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable

from crawlerlab.watch.content.tree import TEXT, Node

Partners = dict[Node, Node]

# A smaller subtree, such as a cell with a price, turns up elsewhere by chance.
_TELLING_SIZE = 4
_NOT_MARKUP = (TEXT, "script", "style", "link")


def match(old: Node, new: Node) -> Partners:
    """Maps each matched node of either tree to its partner in the other."""
    partners = {old: new, new: old}
    in_old, in_new = _unique_subtrees(old), _unique_subtrees(new)
    for node in sorted(in_new.values(), key=lambda node: -node.size):
        twin = in_old.get(node.digest)
        if twin and node not in partners and twin not in partners:
            for left, right in zip(twin.walk(), node.walk(), strict=True):
                partners[left], partners[right] = right, left
            _carry_up(twin.parent, node.parent, partners)
    for node in new.walk():
        if node in partners and node.children:
            _match_children(partners[node], node, partners)
    return partners


def _unique_subtrees(root: Node) -> dict[bytes, Node]:
    nodes = [node for node in root.walk() if node.size >= _TELLING_SIZE]
    uses = Counter(node.digest for node in nodes)
    return {node.digest: node for node in nodes if uses[node.digest] == 1}


def _carry_up(old: Node | None, new: Node | None, partners: Partners) -> None:
    while old and new and old not in partners and new not in partners:
        if _identity(old) != _identity(new):
            return
        partners[old], partners[new] = new, old
        old, new = old.parent, new.parent


def _identity(node: Node) -> Hashable:
    return node.tag, node.attributes.get("id")


def _match_children(old: Node, new: Node, partners: Partners) -> None:
    left, right = (
        {child: place for place, child in enumerate(parent.children) if child not in partners}
        for parent in (old, new)
    )
    if not left or not right:
        return
    places = left | right

    def slot(node: Node) -> Hashable:
        return places[node], _identity(node)

    def inside(node: Node) -> Hashable:
        retaggable = node.children and node.tag not in _NOT_MARKUP
        return tuple(child.digest for child in node.children) if retaggable else node

    def outline(node: Node) -> Hashable:
        tags = tuple(child.tag for child in node.children)
        return node if node.tag in _NOT_MARKUP else (places[node], tags)

    # From the strongest evidence to the weakest. A key that is the node itself matches nothing.
    keys: list[Callable[[Node], Hashable]] = [
        lambda node: node.digest,
        lambda node: (_identity(node), inside(node)),
        inside,
        lambda node: (node.tag, *sorted(node.attributes.items())),
        lambda node: node.tag,
        outline,
    ]
    refilled = Counter(node.digest for node in left) != Counter(node.digest for node in right)
    if refilled and [*map(slot, left)] == [*map(slot, right)]:
        keys = [slot]  # New values in the same slots: nothing moved, even if a value did.
    for key in keys:
        waiting: defaultdict[Hashable, deque[Node]] = defaultdict(deque)
        for node in left:
            if node not in partners:
                waiting[key(node)].append(node)
        for node in right:
            if node not in partners and (candidates := waiting.get(key(node))):
                twin = candidates.popleft()
                partners[twin], partners[node] = node, twin
