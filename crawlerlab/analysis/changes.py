"""What happened to a site's pages between two runs, claiming no more than the runs show."""

from collections.abc import Iterator
from typing import NamedTuple

from crawlerlab.analysis.snapshots import Answer, Document, Snapshot

KINDS = {
    "created": "A got 404 or 410 for it, or A exhausted the site without meeting it.",
    "updated": "Both fetched it, and the bodies differ.",
    "unchanged": "Both fetched it, and the bodies are the same.",
    "deleted": "A fetched it, and B asked for it and got 404 or 410.",
    "moved": "A fetched it, and in B it redirects elsewhere.",
    "failing": "A fetched it, and B's request failed in another way.",
    "not_reached": "A fetched it, and B did not ask for it. It may well still exist.",
    "newly_reached": "Only B fetched it, but it may have existed when A ran.",
    "not_comparable": "Both fetched it, but only one run rendered it.",
}

_GONE = {404, 410}
_UNEXPLORED = {"depth", "sampled"}


class Change(NamedTuple):
    kind: str
    url: str
    detail: str


def page_changes(
    a: Snapshot, b: Snapshot, *, same_reach: bool, same_view: bool
) -> Iterator[Change]:
    """One change for each page of either run.

    `same_reach`: the policies can find the same pages. `same_view`: both or neither rendered.
    """
    for key, old in a.documents.items():
        if key not in b.documents:
            yield _lost(key, old.url, b)
        elif not same_view:
            yield Change("not_comparable", old.url, "")
        else:
            changed = _differences(old, b.documents[key])
            yield Change("updated" if changed else "unchanged", old.url, changed)

    complete = (
        same_reach and a.outcome == "exhausted" and _UNEXPLORED.isdisjoint(a.skipped.values())
    )
    accounted = {None, *a.documents}  # pages whose links A saw, or that did not exist then
    for key, new in b.documents.items():
        if key in a.documents:
            continue
        answer = a.answers.get(key)
        if answer and _is_gone(answer):
            change = Change("created", new.url, f"A got {answer.status}")
        elif complete and not answer and key not in a.skipped and new.parent_key in accounted:
            change = Change("created", new.url, "A met no link to it")
        else:
            change = Change("newly_reached", new.url, f"A: {_why_not(key, a)}")
        if change.kind == "created":
            accounted.add(key)
        yield change


def _lost(key: str, url: str, b: Snapshot) -> Change:
    answer = b.answers.get(key)
    if answer is None or answer.error == "not_recorded":
        kind = "not_reached"
    elif _is_gone(answer):
        kind = "deleted"
    elif answer.final_key in b.documents or answer.error == "redirected_away":
        kind = "moved"
    else:
        kind = "failing"
    return Change(kind, url, f"B: {_why_not(key, b)}")


def _is_gone(answer: Answer) -> bool:
    return answer.status in _GONE and answer.error is None


def _why_not(key: str, snapshot: Snapshot) -> str:
    if snapshot.outcome is None:
        return "the site was not crawled"
    if answer := snapshot.answers.get(key):
        if target := snapshot.documents.get(answer.final_key):
            return f"redirects to {target.url}"
        return answer.error or f"status {answer.status}"
    if reason := snapshot.skipped.get(key):
        return f"skipped ({reason})"
    return f"no link to it was seen (outcome {snapshot.outcome})"


def _differences(old: Document, new: Document) -> str:
    """Empty if nothing changed. A file whose body was not read has only its headers to go by."""
    hashed = old.digest is not None and new.digest is not None
    if hashed and old.digest == new.digest:
        return ""
    signs = {
        "title": old.title != new.title,
        "structure": old.structure != new.structure,
        "size": old.size_bytes != new.size_bytes,
        "ETag or Last-Modified": old.validator != new.validator,
    }
    return ", ".join(name for name, differs in signs.items() if differs) or "content" * hashed
