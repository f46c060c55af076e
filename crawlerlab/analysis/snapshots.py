"""What one run knows of one site, in the form that two runs are compared in."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from crawlerlab.store.reader import Run
from crawlerlab.store.totals import SUCCEEDED
from crawlerlab.web.folding import Folding
from crawlerlab.web.urls import host_of, origin_of


class Site(NamedTuple):
    id: int
    name: str
    url: str | None
    outcome: str


class Answer(NamedTuple):
    """How the request for a URL ended."""

    status: int | None
    error: str | None
    final_key: str


class Document(NamedTuple):
    """Something that answered 2xx."""

    url: str
    parent_key: str | None
    """Empty for a start URL, and None for one from a sitemap."""
    digest: bytes | None
    validator: str | None
    title: str | None
    size_bytes: int | None
    structure: tuple[int | None, ...]


@dataclass
class Snapshot:
    """A key is a folded URL, followed by the action if there is one."""

    outcome: str | None = None
    """None if the run lacks the site, or has not begun it."""
    documents: dict[str, Document] = field(default_factory=dict)
    answers: dict[str, Answer] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    hrefs: set[str] = field(default_factory=set)
    scripts: dict[str, str | None] = field(default_factory=dict)
    """Each hash, with its URL unless it is inline."""


def paired_sites(a: Run, b: Run) -> Iterator[tuple[Site | None, Site | None]]:
    """By name. Two runs of one site each also pair if only the port or the start differs."""
    sql = "SELECT id, site, url, outcome FROM site WHERE url IS NOT NULL ORDER BY id"
    first, second = ({row[1]: Site(*row) for row in run.connection.execute(sql)} for run in (a, b))
    if len(first) == len(second) == 1:
        (one,), (other,) = first.values(), second.values()
        if _host(one) == _host(other):
            yield one, other
            return
    for name in first | second:
        yield first.get(name), second.get(name)


def _host(site: Site) -> str:
    return host_of(site.url or "").removeprefix("www.")


class Keys:
    """Makes the keys of a site's URLs, as if it were served on the port of the site `like`."""

    def __init__(self, folding: Folding, site: Site, like: Site | None) -> None:
        self._folding = folding
        self._own = self._other = ""
        if like and site.url and like.url and host_of(site.url) == host_of(like.url):
            own, other = (origin_of(url).partition(":")[2] for url in (site.url, like.url))
            self._own, self._other = own, other

    def moved(self, text: str) -> str:
        if self._own == self._other:
            return text
        return f"{text}/".replace(f"{self._own}/", f"{self._other}/")[:-1]

    def __call__(self, url: str, action: str | None = None) -> str:
        key = self._folding(self.moved(url))
        return f"{key} {action}" if action else key


def take_snapshot(run: Run, site: Site, keys: Keys) -> Snapshot:
    snapshot = Snapshot(site.outcome)
    _add_visits(snapshot, run, site, keys)
    query, of_site = run.connection.execute, [site.id]
    skips = "SELECT url, action, reason FROM url JOIN skip ON id = url_id WHERE site_id = ?"
    snapshot.skipped = {keys(url, action): why for url, action, why in query(skips, of_site)}
    hrefs = (
        "SELECT iif(typeof(href) = 'integer', substr(url, -href), href) FROM reference r"
        " LEFT JOIN url ON url.id = url_id WHERE kind = 'a' AND r.id IN (SELECT reference_id"
        " FROM visit CROSS JOIN link ON visit_id = visit.id WHERE visit.site_id = ?)"
    )
    snapshot.hrefs = {keys.moved(href) for (href,) in query(hrefs, of_site)}
    scripts = (
        "SELECT lower(hex(sha512)), min(url) FROM script c LEFT JOIN url ON url.id = url_id"
        " WHERE sha512 IS NOT NULL AND c.id IN (SELECT script_id FROM visit CROSS JOIN script_use"
        " ON visit_id = visit.id WHERE visit.site_id = ?) GROUP BY 1"
    )
    snapshot.scripts = dict(query(scripts, of_site))
    return snapshot


def _add_visits(snapshot: Snapshot, run: Run, site: Site, keys: Keys) -> None:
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
            snapshot.answers.setdefault(keys(requested, action), Answer(status, error, key))
        if succeeded and key not in snapshot.documents:
            digest, validator, title, size_bytes, *structure = facts
            shown = f"{final_url} {action}" if action else final_url
            snapshot.documents[key] = Document(
                shown, key_by_seq.get(parent), digest, validator, title, size_bytes, (*structure,)
            )
