"""The differences between two trees, each with its kind and its level."""

from collections.abc import Iterator
from dataclasses import dataclass

from rapidfuzz.distance import Indel

from crawlerlab.watch.content.tree import TEXT, Node
from crawlerlab.watch.diff.matching import Partners, match
from crawlerlab.watch.diff.text import align

_QUOTED_CHARACTERS = 80


@dataclass(frozen=True)
class TreeEdit:
    kind: str
    node: Node
    what: str
    """Empty for a node that only came or went along with its parent."""

    def describe(self) -> str:
        path: list[str] = []
        node = self.node
        while node.parent and len(path) < 3:
            name = node.attributes.get("id")
            path.append(f"{node.tag}#{name}" if name else node.tag)
            node = node.parent
        return f"* {self.kind}, level {self.node.level}, {' > '.join(reversed(path))}: {self.what}"


def compare_trees(
    old: Node, new: Node, *, ignore_order: bool = False, tolerance: float = 0
) -> list[TreeEdit]:
    """`tolerance` is the share of its characters by which a value may differ unnoticed."""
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


def tree_score(edits: list[TreeEdit], old: Node, new: Node) -> float:
    """The nodes that were edited, as a share of the larger tree."""
    return min(1.0, len({edit.node for edit in edits}) / max(old.size - 1, new.size - 1, 1))


def _kind_of(node: Node) -> str:
    """The kind of change that the coming, going or rewriting of this node is."""
    if node.tag == TEXT:
        return "content"
    if node.tag == "script":
        return "content" if "json" in node.attributes.get("type", "") else "behaviour"
    if node.tag == "style" or "stylesheet" in node.attributes.get("rel", ""):
        return "attribute"
    return "structure"


def _unmatched(node: Node, verb: str, partners: Partners) -> TreeEdit:
    kind = _kind_of(node)
    carried = kind == "structure" and node.parent not in partners
    detail = node.attributes.get("src") or node.text
    return TreeEdit(kind, node, "" if carried else f"{verb} {_quote(detail)}" if detail else verb)


def _updates(old: Node, new: Node, tolerance: float) -> Iterator[TreeEdit]:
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


def _reordered(old: Node, new: Node, partners: Partners) -> Iterator[TreeEdit]:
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
    """Both values, from a little before the place where they part."""
    shared = next(
        (place for place, (a, b) in enumerate(zip(before, after, strict=False)) if a != b),
        min(len(before), len(after)),
    )
    if shared > _QUOTED_CHARACTERS // 2:
        start = shared - _QUOTED_CHARACTERS // 4
        before, after = f"…{before[start:]}", f"…{after[start:]}"
    return f"{_quote(before)} became {_quote(after)}"


def _quote(value: str) -> str:
    return f'"{value[:_QUOTED_CHARACTERS]}…"' if len(value) > _QUOTED_CHARACTERS else f'"{value}"'
