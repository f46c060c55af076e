"""Finds how a site's pages changed between two runs, and claims no more than the runs show."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from crawlerlab.frontier.batch import identity
from crawlerlab.store.reader import HREF, SUCCEEDED, RunReader
from crawlerlab.web.urls import Folding, host_of, origin_of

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


class ComparedSite(NamedTuple):
    id: int
    name: str
    url: str
    outcome: str


class RequestOutcome(NamedTuple):
    """Says how the request for a URL ended, and at which page."""

    status: int | None
    error: str | None
    final_key: str


class FetchedPage(NamedTuple):
    """Holds what is compared of a page or file that answered 2xx."""

    url: str
    parent_key: str | None
    """The key of the linking page is empty for a start URL, and None for a URL from a sitemap."""
    digest: bytes | None
    validator: str | None
    title: str | None
    size_bytes: int | None
    structure: tuple[int | None, ...]


@dataclass
class SiteSnapshot:
    """Holds what one run knows of one site, under the keys that `UrlKeys` makes."""

    outcome: str | None = None
    """It is None if the run lacks the site, or has not begun it."""
    documents: dict[str, FetchedPage] = field(default_factory=dict)
    answers: dict[str, RequestOutcome] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    hrefs: set[str] = field(default_factory=set)
    scripts: dict[str, str | None] = field(default_factory=dict)
    """Maps each script's hash to its URL, or to None if it is inline."""


def paired_sites(
    a: RunReader, b: RunReader
) -> Iterator[tuple[ComparedSite | None, ComparedSite | None]]:
    """Pair two runs' sites by name. Runs of one site each also pair if the host is the same."""
    sql = "SELECT id, site, url, outcome FROM site WHERE url IS NOT NULL ORDER BY id"
    first, second = (
        {row[1]: ComparedSite(*row) for row in run.connection.execute(sql)} for run in (a, b)
    )
    if len(first) == len(second) == 1:
        (one,), (other,) = first.values(), second.values()
        if host_of(one.url).removeprefix("www.") == host_of(other.url).removeprefix("www."):
            yield one, other
            return
    for name in first | second:
        yield first.get(name), second.get(name)


class UrlKeys:
    """Makes the key by which a URL is compared: the folded URL, then its action if it has one.

    The site's port is replaced by that of the site `like`, since a local server's port may vary.
    """

    def __init__(self, folding: Folding, site: ComparedSite, like: ComparedSite | None) -> None:
        self._folding = folding
        self._own = self._other = ""
        if like and host_of(site.url) == host_of(like.url):
            self._own, self._other = (origin_of(s.url).partition(":")[2] for s in (site, like))

    def with_other_port(self, text: str) -> str:
        if self._own == self._other:
            return text
        return f"{text}/".replace(f"{self._own}/", f"{self._other}/")[:-1]

    def __call__(self, url: str, action: str | None = None) -> str:
        return identity(self._folding(self.with_other_port(url)), action)


def take_snapshot(
    run: RunReader, site: ComparedSite | None, like: ComparedSite | None, folding: Folding
) -> SiteSnapshot:
    if site is None:
        return SiteSnapshot()
    snapshot, keys = SiteSnapshot(site.outcome), UrlKeys(folding, site, like)
    _add_visits(snapshot, run, site, keys)
    query, of_site = run.connection.execute, [site.id]
    skips = "SELECT url, action, reason FROM url JOIN skip ON id = url_id WHERE site_id = ?"
    snapshot.skipped = {keys(url, action): why for url, action, why in query(skips, of_site)}
    hrefs = (
        f"SELECT {HREF} FROM reference r"
        " LEFT JOIN url u ON u.id = url_id WHERE kind = 'a' AND r.id IN (SELECT reference_id"
        " FROM visit CROSS JOIN link ON visit_id = visit.id WHERE visit.site_id = ?)"
    )
    snapshot.hrefs = {keys.with_other_port(href) for (href,) in query(hrefs, of_site)}
    scripts = (
        "SELECT lower(hex(sha512)), min(url) FROM script c LEFT JOIN url ON url.id = url_id"
        " WHERE sha512 IS NOT NULL AND c.id IN (SELECT script_id FROM visit CROSS JOIN script_use"
        " ON visit_id = visit.id WHERE visit.site_id = ?) GROUP BY 1"
    )
    snapshot.scripts = dict(query(scripts, of_site))
    return snapshot


def _add_visits(snapshot: SiteSnapshot, run: RunReader, site: ComparedSite, keys: UrlKeys) -> None:
    rows = run.connection.execute(
        f"SELECT seq, iif(via = 'start', 0, parent_seq), action, status, error, {SUCCEEDED},"
        " u.url, f.url, (SELECT json_group_array(url) FROM hop WHERE visit_id = v.id), digest,"
        " iif(elements IS NULL, json_extract(lower(headers), '$.etag', '$.last-modified'), NULL),"
        " title, bytes, elements, tree_depth, images, forms, external_links"
        " FROM visit v JOIN url u ON u.id = url_id JOIN url f ON f.id = final_url_id"
        " WHERE v.site_id = ? ORDER BY seq",
        [site.id],
    )
    key_by_seq = {0: ""}
    for seq, parent, action, status, error, succeeded, url, final_url, hops, *facts in rows:
        key = key_by_seq[seq] = keys(final_url, action)
        for requested in (url, *json.loads(hops), final_url):
            snapshot.answers.setdefault(keys(requested, action), RequestOutcome(status, error, key))
        if succeeded and key not in snapshot.documents:
            digest, validator, title, size_bytes, *structure = facts
            shown = identity(final_url, action)
            snapshot.documents[key] = FetchedPage(
                shown, key_by_seq.get(parent), digest, validator, title, size_bytes, (*structure,)
            )


class Change(NamedTuple):
    kind: str
    url: str
    detail: str


def page_changes(
    a: SiteSnapshot, b: SiteSnapshot, *, same_reach: bool, same_view: bool
) -> Iterator[Change]:
    """Yield one change for each page of either run.

    `same_reach` says that both policies can find the same pages, and `same_view` that both runs or
    neither rendered them.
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


def _lost(key: str, url: str, b: SiteSnapshot) -> Change:
    answer = b.answers.get(key)
    if answer is None or answer.error in {"not_recorded", "ignored"}:
        kind = "not_reached"
    elif _is_gone(answer):
        kind = "deleted"
    elif answer.final_key in b.documents or answer.error == "redirected_away":
        kind = "moved"
    else:
        kind = "failing"
    return Change(kind, url, f"B: {_why_not(key, b)}")


def _is_gone(answer: RequestOutcome) -> bool:
    return answer.status in _GONE and answer.error is None


def _why_not(key: str, snapshot: SiteSnapshot) -> str:
    if snapshot.outcome is None:
        return "the site was not crawled"
    if answer := snapshot.answers.get(key):
        if target := snapshot.documents.get(answer.final_key):
            return f"redirects to {target.url}"
        return answer.error or f"status {answer.status}"
    if reason := snapshot.skipped.get(key):
        return f"skipped ({reason})"
    return f"no link to it was seen (outcome {snapshot.outcome})"


def _differences(old: FetchedPage, new: FetchedPage) -> str:
    """Name what changed, if anything. A file whose body was not read is judged by its headers."""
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
