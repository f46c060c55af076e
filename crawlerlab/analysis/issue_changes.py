"""Says which issues and broken targets are new in a run, fixed, or still there.

Nothing is called fixed unless the later run has looked at it.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from crawlerlab.analysis.audit import unjudged_kinds
from crawlerlab.analysis.issues import KINDS
from crawlerlab.analysis.tables import RunTables, as_objects
from crawlerlab.errors import InputError
from crawlerlab.inputs.options import Trait
from crawlerlab.policy import SETTING_FIELDS, Policy, options_with
from crawlerlab.store.reader import RunReader
from crawlerlab.web.discovery import SOURCES
from crawlerlab.web.urls import is_web, origin_of

CHANGES = {
    "newly_broken": "B has it, and A does not.",
    "fixed": "A has it, and B looked and did not find it.",
    "still_broken": "Both have it.",
    "first_checked": "B has it, and A did not check.",
    "not_checked": "A has it, and B did not check.",
}

_ONE_A_PAGE = {
    *("duplicate_title", "duplicate_description", "near_duplicate"),
    *("orphan", "noindex_in_sitemap", "soft_404"),
}
"""A page has each of these once, so its detail may change while the issue stays."""
_OF_SITEMAPS = {"orphan", "noindex_in_sitemap", "broken_sitemap_entry"}
_OF_A_DEAD_TARGET = {"broken_link", "broken_canonical", "broken_hreflang", "broken_sitemap_entry"}
_WITHOUT_TARGET = {"bad_scheme", "mixed_content", "missing_alt", *_OF_SITEMAPS - _OF_A_DEAD_TARGET}

Issue = dict[str, Any]
"""A row of the table `issues`."""


class RunIssues:
    """Holds a run's issues under keys that another run of the site shares, at any address."""

    def __init__(self, run: RunReader) -> None:
        self.run = run
        self.tables = RunTables(run)
        homes = run.connection.execute(
            "SELECT s.url, u.url FROM site s LEFT JOIN visit v ON v.site_id = s.id AND seq = 1"
            " LEFT JOIN url u ON u.id = final_url_id LIMIT 1"
        ).fetchone()
        own = () if run.policy.sites else (*(homes or ()), run.policy.base_url)
        self._origins = {f"{origin_of(url)}/" for url in own if url and is_web(url)}

    def relative(self, text: str) -> str:
        """Leave out a single site's own origin, since a build and its port may be anywhere."""
        for origin in self._origins:
            text = text.replace(origin, "/")
        return text

    @cached_property
    def issues(self) -> dict[tuple[str, str, str], Issue]:
        return {self._key(row): row for row in as_objects(self.tables.select("issues"))}

    @cached_property
    def faults(self) -> dict[str, Issue]:
        """The targets that are broken or could not be verified."""
        rows = as_objects(self.tables.select("broken_targets"))
        return {self.relative(row["url"]): row for row in rows}

    @cached_property
    def unjudged_kinds(self) -> set[str]:
        """The kinds of issue that the run may have without showing them."""
        return set(unjudged_kinds(self.tables))

    @property
    def kinds_left_out(self) -> set[str]:
        """The kinds of issue that the policy does not look for."""
        return set() if self.run.policy.sitemaps else _OF_SITEMAPS

    def has_read(self, url: str) -> bool:
        """Tell whether the run has seen what is at a relative URL: a page, a redirect or a 404."""
        return url in self._judged and self._verdict(url) != "unverified"

    def has_left(self, url: str) -> bool:
        """Tell whether the run's pages refer to a relative URL that it has not judged."""
        return url in self._unchecked or self._verdict(url) == "unverified"

    def is_blind_to(self, url: str, other: "RunIssues") -> bool:
        """Tell whether the other run knows a relative URL only by sources that this one lacks."""
        kinds = other._discovered.get(url)
        return kinds is not None and kinds.isdisjoint(self.run.policy.discover)

    def could_show(self, key: tuple[str, str, str]) -> bool:
        """Tell whether the run judged this kind of issue, and the target that it is about."""
        kind, _, detail = key
        target = target_in(kind, detail)
        if kind in self.unjudged_kinds or kind in self.kinds_left_out:
            return False
        has_died = kind not in _OF_A_DEAD_TARGET and self._verdict(target) == "broken"
        return not (self.has_left(target) or has_died)

    def sources(self) -> dict[str, list[str]]:
        """Map each faulty target to the pages that refer to it."""
        self.tables.prepare("broken_links")
        found = defaultdict(list)
        for url, source in self.run.connection.execute("SELECT url, source FROM broken_links"):
            found[self.relative(url)].append(self.relative(source))
        return found

    def failed_urls(self) -> dict[str, bool]:
        """List what must be requested to judge the issues and faults again, as relative URLs.

        Each says whether to visit it. What was only checked is checked again, by the same rules.
        """
        urls = dict.fromkeys(self.faults)
        urls.update(dict.fromkeys(page for pages in self.sources().values() for page in pages))
        for row in self.issues.values():
            target = target_in(row["issue"], self.relative(row["detail"]))
            if row["issue"] not in _OF_SITEMAPS:
                urls.update(dict.fromkeys((self.relative(row["url"]), target)))
        # The site's own URLs become visits, and a GET says nothing of what only takes a POST.
        posted = self.run.connection.execute(
            "SELECT url FROM reference JOIN url ON url.id = url_id WHERE internal GROUP BY 1"
            " HAVING min(kind = 'form_target' AND text = 'POST')"
        )
        left_out = {self.relative(url) for (url,) in posted}
        rows = self.run.connection.execute(
            "SELECT url FROM target_check WHERE verdict != 'ok'"
            " EXCEPT SELECT url FROM visit JOIN url ON url.id IN (url_id, final_url_id)"
        )
        checked = {self.relative(url) for (url,) in rows}
        return {
            url: is_web(url) or url not in checked
            for url in urls
            if url not in left_out and (url.startswith("/") or is_web(url))
        }

    def _key(self, row: Issue) -> tuple[str, str, str]:
        detail = "" if row["issue"] in _ONE_A_PAGE else self.relative(row["detail"])
        return row["issue"], self.relative(row["url"]), detail

    def _verdict(self, url: str) -> str | None:
        return self.faults.get(url, {}).get("verdict")

    @cached_property
    def _discovered(self) -> dict[str, set[str]]:
        """Map each target to which only sources of `discover` refer to those sources."""
        if not self.run.policy.discover:
            return {}
        self.tables.prepare("broken_links")
        kinds = defaultdict(set)
        for url, kind in self.run.connection.execute("SELECT url, kind FROM _faulty"):
            kinds[self.relative(url)].add(kind)
        return {url: found for url, found in kinds.items() if found <= set(SOURCES)}

    @cached_property
    def _judged(self) -> set[str]:
        read = "SELECT url FROM sitemap_file WHERE error IS NULL AND status = 200"
        unread = "SELECT url FROM visit JOIN url ON url.id = url_id WHERE error GLOB 'too_*'"
        self.tables.prepare("_judged")
        rows = self.run.connection.execute(f"SELECT url FROM _judged UNION {read} EXCEPT {unread}")
        return {self.relative(url) for (url,) in rows}

    @cached_property
    def _unchecked(self) -> set[str]:
        rows = self.tables.select("unchecked_targets")
        return {self.relative(url) for _, url, reason in rows if reason != "other_scheme"}


def target_in(kind: str, detail: str) -> str:
    """Return the URL whose answer an issue depends on, besides its page's, or else nothing."""
    return "" if kind in _WITHOUT_TARGET else detail.partition(" → ")[0].partition("#")[0]


def issue_changes(a: RunIssues, b: RunIssues) -> dict[str, list[Issue]]:
    """Sort the issues of both runs under `CHANGES`, the gravest first."""
    found: dict[str, list[Issue]] = {change: [] for change in CHANGES}
    for key, row in b.issues.items():
        has_looked = a.could_show(key) and not a.is_blind_to(target_in(key[0], key[2]), b)
        is_new = "newly_broken" if has_looked else "first_checked"
        found["still_broken" if key in a.issues else is_new].append(row)
    for key, row in a.issues.items():
        if key not in b.issues:
            other_page = target_in(key[0], a.relative(row["detail"]))
            has_looked = b.could_show(key) and b.has_read(key[1]) and not b.has_left(other_page)
            has_looked = has_looked and not b.is_blind_to(other_page, a)
            found["fixed" if has_looked else "not_checked"].append(row)
    return found


def target_changes(a: RunIssues, b: RunIssues) -> dict[str, list[Issue]]:
    """Sort the broken targets of both runs. One to which no page refers any more is fixed too."""
    found: dict[str, list[Issue]] = {change: [] for change in CHANGES}
    old, new = ({u: r for u, r in x.faults.items() if r["verdict"] == "broken"} for x in (a, b))
    for url, row in new.items():
        is_new = "first_checked" if a.has_left(url) or a.is_blind_to(url, b) else "newly_broken"
        found["still_broken" if url in old else is_new].append(row)
    sources = a.sources()
    for url in (url for url in old if url not in new):
        is_unlinked = sources[url] and all(map(b.has_read, sources[url])) and not b.has_left(url)
        is_unlinked = is_unlinked and not b.is_blind_to(url, a)
        found["fixed" if b.has_read(url) or is_unlinked else "not_checked"].append(old[url])
    return found


def read_recheck(given: Mapping[str, object]) -> tuple[dict[str, object], dict[str, bool]]:
    """Return the options of a crawl with `recheck`, and the URLs that it requests again.

    The earlier run gives the target and whatever else decides what a page shows.
    """
    with RunReader(str(given["recheck"])) as run:
        if run.policy.sites or "redacted" in run.manifest:
            raise InputError(f"recheck needs an unredacted run of one site, unlike {run.path}.")
        left_out = {*options_with(Trait.OUTPUT | Trait.ORDER), *SETTING_FIELDS}
        if given.keys() & {"url", "folder"}:
            left_out |= {"url", "folder", "base_url"}
        defaults, recorded = Policy().recorded(), run.policy.recorded()
        kept = {n: v for n, v in recorded.items() if n not in left_out and v != defaults[n]}
        only_these = {"max_depth": 0, "max_pages": None, "sitemaps": False, "duplicates": "follow"}
        return {**kept, **only_these, **given}, RunIssues(run).failed_urls()


def counts_by_kind(changes: dict[str, list[Issue]]) -> dict[str, dict[str, int]]:
    counts = {kind: dict.fromkeys(CHANGES, 0) for kind in KINDS}
    for change, rows in changes.items():
        for row in rows:
            counts[row["issue"]][change] += 1
    return {kind: numbers for kind, numbers in counts.items() if any(numbers.values())}
