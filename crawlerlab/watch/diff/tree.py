"""Matches the nodes of two trees, and lists their differences, each with its kind and level.

Matching follows BULD (Cobena, Abiteboul and Marian, 2002): identical subtrees are matched by hash,
largest first; each match is carried up to the parents; the rest is matched lazily, from the top
down. Every node is handled a fixed number of times.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from os.path import commonprefix

from rapidfuzz.distance import Indel

from crawlerlab.watch.content.view import TEXT, HashedNode
from crawlerlab.watch.diff.text import align

Partners = dict[HashedNode, HashedNode]

# A smaller subtree, such as a cell with a price, turns up elsewhere by chance.
_DISTINCTIVE_SIZE = 4
_NOT_MARKUP = (TEXT, "script", "style", "link")
_QUOTED_CHARACTERS = 80


def match(old: HashedNode, new: HashedNode) -> Partners:
    """Map each matched node of either tree to its partner in the other."""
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


def _unique_subtrees(root: HashedNode) -> dict[bytes, HashedNode]:
    nodes = [node for node in root.walk() if node.size >= _DISTINCTIVE_SIZE]
    uses = Counter(node.digest for node in nodes)
    return {node.digest: node for node in nodes if uses[node.digest] == 1}


def _carry_up(old: HashedNode | None, new: HashedNode | None, partners: Partners) -> None:
    while old and new and old not in partners and new not in partners:
        if _identity(old) != _identity(new):
            return
        partners[old], partners[new] = new, old
        old, new = old.parent, new.parent


def _identity(node: HashedNode) -> Hashable:
    return node.tag, node.attributes.get("id")


def _match_children(old: HashedNode, new: HashedNode, partners: Partners) -> None:
    left, right = (
        {child: place for place, child in enumerate(parent.children) if child not in partners}
        for parent in (old, new)
    )
    if not left or not right:
        return
    places = left | right

    def slot(node: HashedNode) -> Hashable:
        return places[node], _identity(node)

    def inside(node: HashedNode) -> Hashable:
        retaggable = node.children and node.tag not in _NOT_MARKUP
        return tuple(child.digest for child in node.children) if retaggable else node

    def outline(node: HashedNode) -> Hashable:
        tags = tuple(child.tag for child in node.children)
        return node if node.tag in _NOT_MARKUP else (places[node], tags)

    # From the strongest evidence to the weakest. A key that is the node itself matches nothing.
    keys: list[Callable[[HashedNode], Hashable]] = [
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
        waiting: defaultdict[Hashable, deque[HashedNode]] = defaultdict(deque)
        for node in left:
            if node not in partners:
                waiting[key(node)].append(node)
        for node in right:
            if node not in partners and (candidates := waiting.get(key(node))):
                twin = candidates.popleft()
                partners[twin], partners[node] = node, twin


@dataclass(frozen=True)
class TreeEdit:
    """Describes one difference between two trees, at the node where it shows."""

    kind: str
    node: HashedNode
    what: str
    """The description is empty for a node that only came or went along with its parent."""

    def describe(self) -> str:
        path: list[str] = []
        node = self.node
        while node.parent and len(path) < 3:
            name = node.attributes.get("id")
            path.append(f"{node.tag}#{name}" if name else node.tag)
            node = node.parent
        return f"* {self.kind}, level {self.node.level}, {' > '.join(reversed(path))}: {self.what}"


def compare_trees(
    old: HashedNode, new: HashedNode, *, ignore_order: bool = False, tolerance: float = 0
) -> list[TreeEdit]:
    """List the edits. A value may differ unnoticed in the share `tolerance` of its characters."""
    partners = match(old, new)
    edits = [_unmatched(node, "removed", partners) for node in old.walk() if node not in partners]
    for node in new.walk():
        if node not in partners:
            edits.append(_unmatched(node, "added", partners))
            continue
        twin = partners[node]
        if node.parent and partners.get(node.parent) is not twin.parent:
            edits.append(TreeEdit(_kind_of(node), node, "moved"))
        if twin.digest != node.digest:
            edits += _updates(twin, node, tolerance)
            if not ignore_order:
                edits += _reordered(twin, node, partners)
    return edits


def tree_score(edits: list[TreeEdit], old: HashedNode, new: HashedNode) -> float:
    """Return the nodes that were edited, as a share of the larger tree."""
    return min(1.0, len({edit.node for edit in edits}) / max(old.size - 1, new.size - 1, 1))


def _kind_of(node: HashedNode) -> str:
    """Name the kind of change that adding, removing or rewriting this node makes."""
    if node.tag == TEXT:
        return "content"
    if node.tag == "script":
        return "content" if "json" in node.attributes.get("type", "") else "behaviour"
    if node.tag == "style" or "stylesheet" in node.attributes.get("rel", ""):
        return "attribute"
    return "structure"


def _unmatched(node: HashedNode, verb: str, partners: Partners) -> TreeEdit:
    kind = _kind_of(node)
    carried = kind == "structure" and node.parent not in partners
    detail = node.attributes.get("src") or node.text
    return TreeEdit(kind, node, "" if carried else f"{verb} {_quote(detail)}" if detail else verb)


def _updates(old: HashedNode, new: HashedNode, tolerance: float) -> Iterator[TreeEdit]:
    if old.tag != new.tag:
        yield TreeEdit("type", new, f"<{old.tag}> became <{new.tag}>")
    if _differ(old.text, new.text, tolerance):
        yield TreeEdit(_kind_of(new), new, _became(old.text, new.text))
    for name in sorted(old.attributes.keys() | new.attributes.keys()):
        before, after = old.attributes.get(name), new.attributes.get(name)
        if before is None or after is None:
            what = f"{'added' if before is None else 'removed'} {_quote(before or after or '')}"
        elif _differ(before, after, tolerance):
            what = _became(before, after)
        else:
            continue
        runs_code = (
            new.tag == "script"
            or name.startswith("on")
            or any((value or "").lower().startswith("javascript:") for value in (before, after))
        )
        yield TreeEdit("behaviour" if runs_code else "attribute", new, f"{name} {what}")


def _reordered(old: HashedNode, new: HashedNode, partners: Partners) -> Iterator[TreeEdit]:
    before = [partners[c] for c in old.children if c in partners and partners[c].parent is new]
    stayed = set(before)
    after = [child for child in new.children if child in stayed]
    for equal, _, run in align(before, after):
        if not equal:
            yield from (TreeEdit(_kind_of(node), node, "moved") for node in after[run])


def _differ(before: str, after: str, tolerance: float) -> bool:
    if before == after or not tolerance:
        return before != after
    return Indel.normalized_distance(before, after, score_cutoff=tolerance) > tolerance


def _became(before: str, after: str) -> str:
    """Quote both values, from a little before the first place where they differ."""
    shared = len(commonprefix([before, after]))  # noqa: RUF071 (these are no paths)
    if shared > _QUOTED_CHARACTERS // 2:
        start = shared - _QUOTED_CHARACTERS // 4
        before, after = f"…{before[start:]}", f"…{after[start:]}"
    return f"{_quote(before)} became {_quote(after)}"


def _quote(value: str) -> str:
    return f'"{value[:_QUOTED_CHARACTERS]}…"' if len(value) > _QUOTED_CHARACTERS else f'"{value}"'
