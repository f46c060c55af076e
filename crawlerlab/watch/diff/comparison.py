"""Compares two views, decides whether to alert, and groups the changes that pages share."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from crawlerlab.watch.content.view import View
from crawlerlab.watch.diff.text import TEXT_SCORES, Edit, compare_lines, words
from crawlerlab.watch.diff.tree import compare_trees, tree_score
from crawlerlab.watch.options import TREE_KINDS, Watch


@dataclass(frozen=True)
class Finding:
    """Describes one difference. Findings on two pages are the same change if their keys match."""

    kind: str
    key: Hashable
    lines: tuple[str, ...]


@dataclass(frozen=True)
class Comparison:
    """Holds the differences between two views. If it `matters`, it deserves an alert."""

    findings: list[Finding]
    score: float
    matters: bool


def compare(old: View, new: View, watch: Watch) -> Comparison | None:
    """Compare two views. Return None if they differ in no kind that the watch asks for."""
    edits, scores = [], {}
    if "content" in watch.kinds or not (new.tree or new.picture):
        edits = [line for line in compare_lines(old.lines, new.lines) if isinstance(line, Edit)]
    findings = [Finding("content", edit.changed_words, tuple(edit.describe())) for edit in edits]
    if old.tree and new.tree:
        tree_edits = compare_trees(
            old.tree, new.tree, ignore_order=watch.ignore_order, tolerance=watch.tolerance
        )
        tree_edits = [edit for edit in tree_edits if edit.kind in watch.kinds]
        scores["tree"] = tree_score(tree_edits, old.tree, new.tree)
        findings += [
            Finding(edit.kind, (edit.kind, edit.node.tag, edit.what), (edit.describe(),))
            for edit in tree_edits
            if edit.kind in TREE_KINDS and edit.what
        ]
    if old.picture and new.picture:
        from crawlerlab.watch.diff.visual import visual_score

        scores["visual"] = share = visual_score(old.picture, new.picture)
        if share:
            size = f"{share:.2%}" if share >= 0.0001 else "under 0.01%"
            line = f"* visual: {size} of the pixels differ"
            findings.append(Finding("visual", "visual", (line,)))
    if not findings:
        return None
    if watch.score in TEXT_SCORES:
        score = TEXT_SCORES[watch.score](old, new)
    elif watch.score in scores:
        score = scores[watch.score]
    else:
        score = max([words(old, new) if edits else 0.0, *scores.values()])
    # Without a threshold any difference counts, also one that the chosen score cannot see.
    large_enough = not watch.threshold or score > watch.threshold
    return Comparison(findings, score, large_enough and _triggered(edits, findings, watch))


def _triggered(edits: list[Edit], findings: list[Finding], watch: Watch) -> bool:
    """Tell whether a trigger word came or went. Going counts, or its return would be missed."""
    texts = [side for edit in edits for side in (edit.before, edit.after)]
    texts += [line for finding in findings if finding.kind != "content" for line in finding.lines]
    return not watch.triggers or any(word.search(text) for word in watch.triggers for text in texts)


def cluster(findings: Mapping[str, list[Finding]]) -> dict[tuple[str, ...], list[Finding]]:
    """Group the findings that exactly the same pages share, so that each is reported once.

    A new footer is one cluster of all pages; a page that also changed in its own way is in a
    second cluster, alone. Each cluster is worded as on its first page.
    """
    pages_with: defaultdict[Hashable, dict[str, None]] = defaultdict(dict)
    for url, found in findings.items():
        for finding in found:
            pages_with[finding.key][url] = None
    groups = {key: tuple(pages) for key, pages in pages_with.items()}
    clusters = defaultdict(list)
    for url, found in findings.items():
        for finding in found:
            if groups[finding.key][0] == url:
                clusters[groups[finding.key]].append(finding)
    return dict(clusters)
