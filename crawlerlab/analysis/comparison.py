"""Compares two runs, as plain data. A is the baseline, and B gains or misses against it."""

from collections.abc import Set
from dataclasses import dataclass, field
from typing import Any

from crawlerlab.analysis import changes
from crawlerlab.analysis.issue_changes import (
    RunIssues,
    counts_by_kind,
    issue_changes,
    target_changes,
)
from crawlerlab.analysis.metrics import structure
from crawlerlab.analysis.tables import RunTables
from crawlerlab.analysis.tracking_summary import tracking_changes
from crawlerlab.errors import InputError
from crawlerlab.policy import differences
from crawlerlab.store.coverage import covered_lines
from crawlerlab.store.reader import RunReader
from crawlerlab.web.urls import Folding

_SAME_REACH_IF_EXHAUSTED = set(
    "url sites top strata shard preset strategy dive jaw_width topic seed window max_pages"
    " max_depth max_seconds sample wait_seconds viewport screenshots fetch_scripts keep_bodies"
    " filter_lists extract check_external check_resources network spider pace settings"
    " input_hash".split()
)
"""These differences do not change the pages of a site that was exhausted with nothing skipped."""

_CIRCUMSTANCES = "spider crawler user_agent pace settings credentials input_hash".split()

Rows = list[dict[str, str]]


@dataclass
class _Overlap:
    """Collects the items that both runs have, and those that only one has."""

    shared: int = 0
    gained: Rows = field(default_factory=list)
    missed: Rows = field(default_factory=list)

    def add(self, site: str, a: dict[str, str], b: dict[str, str]) -> None:
        """Add one site's items. `a` and `b` map each item's key to the text that is shown."""
        self.shared += len(a.keys() & b.keys())
        for only, own, other in ((self.gained, b, a), (self.missed, a, b)):
            only.extend({"site": site, "item": own[key]} for key in sorted(own.keys() - other))

    def described(self) -> dict[str, Any]:
        gained, missed = len(self.gained), len(self.missed)
        union = self.shared + gained + missed
        return {
            "a": self.shared + missed,
            "b": self.shared + gained,
            "shared": self.shared,
            "gained": gained,
            "missed": missed,
            "jaccard": self.shared / union if union else None,
            "gained_items": self.gained,
            "missed_items": self.missed,
        }


def compare_runs(a: RunReader, b: RunReader) -> dict[str, Any]:
    if a.manifest.get("redacted") != b.manifest.get("redacted"):
        raise InputError(
            "A redacted run has hashes of its own, which match no other run's. "
            "Compare the originals."
        )
    changed = differences(a.manifest["policy"], b.manifest["policy"])
    for name in _CIRCUMSTANCES:
        if (pair := (a.manifest.get(name) or None, b.manifest.get(name) or None))[0] != pair[1]:
            changed[name] = pair
    same_reach = changed.keys() <= _SAME_REACH_IF_EXHAUSTED
    same_view = a.policy.render == b.policy.render
    folding = Folding(
        {*a.policy.fold, *b.policy.fold}, {*a.policy.ignore_parameters, *b.policy.ignore_parameters}
    )
    overlaps = {name: _Overlap() for name in ("sites", "pages", "links", "scripts")}
    endpoints, tables = _Overlap(), (RunTables(a), RunTables(b))
    found: dict[str, Rows] = {kind: [] for kind in changes.KINDS}
    for site_a, site_b in changes.paired_sites(a, b):
        name = next(site.name for site in (site_a, site_b) if site)
        old = changes.take_snapshot(a, site_a, None, folding)
        new = changes.take_snapshot(b, site_b, site_a, folding)
        for metric, overlap in overlaps.items():
            overlap.add(name, _items(metric, name, old), _items(metric, name, new))
        endpoints.add(
            name,
            _endpoints(tables[0], site_a, None, folding),
            _endpoints(tables[1], site_b, site_a, folding),
        )
        for change in changes.page_changes(old, new, same_reach=same_reach, same_view=same_view):
            found[change.kind].append({"site": name, "url": change.url, "detail": change.detail})
    overlaps["endpoints"] = endpoints
    lines = [{f"{file}:{line}" for file, line in covered_lines(run)} for run in (a, b)]
    if all(lines):
        overlaps.setdefault("lines", _Overlap()).add("", *map(_as_themselves, lines))
    return {
        "policy_differences": {name: {"a": x, "b": y} for name, (x, y) in changed.items()},
        "overlap": {metric: overlap.described() for metric, overlap in overlaps.items()},
        "changes": {kind: {"total": len(rows), "rows": rows} for kind, rows in found.items()},
        **_repairs(RunIssues(a), RunIssues(b)),
        "tracking": tracking_changes(a, b),
        "structure": {"a": structure(a), "b": structure(b)},
    }


def _repairs(a: RunIssues, b: RunIssues) -> dict[str, Any]:
    issues = issue_changes(a, b)
    return {
        "issues": issues,
        "issue_counts": counts_by_kind(issues),
        "broken_targets": target_changes(a, b),
    }


def _items(metric: str, site: str, snapshot: changes.SiteSnapshot) -> dict[str, str]:
    if metric == "sites":
        return {site: site} if snapshot.outcome else {}
    if metric == "pages":
        return {key: document.url for key, document in snapshot.documents.items()}
    if metric == "links":
        return _as_themselves(snapshot.hrefs)
    return {
        digest: f"{url or 'inline'} ({digest[:12]})" for digest, url in snapshot.scripts.items()
    }


def _endpoints(
    tables: RunTables,
    site: changes.ComparedSite | None,
    like: changes.ComparedSite | None,
    folding: Folding,
) -> dict[str, str]:
    if site is None:
        return {}
    tables.prepare("endpoints")
    keys = changes.UrlKeys(folding, site, like)
    sql = "SELECT method, template FROM endpoints WHERE site = ?"
    rows = tables.run.connection.execute(sql, [site.name])
    return {keys(template, method): f"{method} {template}" for method, template in rows}


def _as_themselves(items: Set[str]) -> dict[str, str]:
    return {item: item for item in items}
