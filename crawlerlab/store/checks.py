"""Lists the link targets of a run that are still to be checked, and stores their verdicts."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crawlerlab.frontier.rules import Constraints, Scope
from crawlerlab.policy import Policy
from crawlerlab.store.format import now
from crawlerlab.store.reader import IS_WEB
from crawlerlab.store.writer import RunWriter
from crawlerlab.web.domains import party_of
from crawlerlab.web.links import NAVIGATION_KINDS
from crawlerlab.web.targets import accept_header, is_requested

_TARGETS_AT_A_TIME = 200

# A resource is embedded, not followed, so a visit tells nothing of it unless it is linked too.
# Of the ways in which pages refer to a URL, the first in order decides: a link before an image.
# SQLite stops at the first false term of a WHEN, but works out every term of a THEN or an ELSE.
_UNCHECKED = f"""
    INSERT OR IGNORE INTO temp.unchecked
    SELECT party_of(url), url, internal, accept_header(kind, rel) AS accept,
        kind = 'form_target' AND text = 'POST' AS by_post
    FROM reference JOIN url ON url.id = url_id
    WHERE {IS_WEB} AND action IS NULL
    AND CASE WHEN NOT internal THEN :external
        WHEN :resources THEN kind NOT IN {tuple(sorted(NAVIGATION_KINDS | {"documents"}))}
        WHEN :audit AND kind IN ('canonical', 'hreflang')
            AND url_id NOT IN (SELECT final_url_id FROM visit UNION SELECT url_id FROM skip)
        THEN may_visit(site_id, url) END
    AND url NOT IN (SELECT url FROM target_check) AND url_id NOT IN (SELECT url_id FROM visit)
    AND is_requested(kind, rel) AND NOT (kind = 'form_target' AND logs_out(url))
    UNION ALL
    SELECT party_of(location), location, 0, accept_header('a', NULL), 0
    FROM visit CROSS JOIN hop ON visit_id = visit.id
    WHERE :external AND error = 'redirected_away' AND location NOT IN (SELECT url FROM target_check)
    AND position = (SELECT max(position) FROM hop WHERE visit_id = visit.id)
    ORDER BY by_post, accept DESC"""

_NOT_FAILED_BEFORE = """
    DELETE FROM temp.unchecked WHERE url NOT IN (SELECT value FROM site, json_each(starts))
    AND url NOT IN (SELECT value FROM json_each(?))
    AND url NOT IN (SELECT location FROM hop WHERE location IS NOT NULL)"""

_EXHAUSTED_SITES = """
    SELECT s.id, s.url, u.url FROM site s JOIN visit v ON v.site_id = s.id AND seq = 1
    JOIN url u ON u.id = final_url_id WHERE outcome = 'exhausted'"""


class PendingCheck(NamedTuple):
    url: str
    internal: bool
    """Whether it belongs to the site that refers to it."""
    accept: str
    by_post: bool
    """Whether only forms that are sent by POST refer to it."""


class CheckList:
    """Lists what the options ask for. An audit adds the canonicals and translations in scope."""

    def __init__(self, run: RunWriter, policy: Policy, failed_before: Sequence[str] = ()) -> None:
        self._run = run
        with run.writing() as connection:
            sites = {row[0]: row[1:] for row in connection.execute(_EXHAUSTED_SITES)}

            def may_visit(site_id: int, url: str) -> bool:
                if site_id not in sites:
                    return False
                scope = Scope(policy.scope, *sites[site_id])
                return scope.contains(url) and not Constraints(policy, scope.home).url_refusal(url)

            def logs_out(url: str) -> bool:
                return Constraints(policy, url).logs_out(url)

            functions = (accept_header, is_requested, logs_out, may_visit, party_of)
            for function in functions:
                connection.create_function(function.__name__, -1, function, deterministic=True)
            connection.execute(
                "CREATE TEMP TABLE unchecked"
                " (party, url, internal, accept, by_post, PRIMARY KEY (party, url)) WITHOUT ROWID"
            )
            wanted = {
                "external": policy.check_external,
                "resources": policy.check_resources,
                "audit": policy.audit,
            }
            self.total = connection.execute(_UNCHECKED, wanted).rowcount
            if policy.recheck:
                failed = json.dumps(failed_before)
                self.total -= connection.execute(_NOT_FAILED_BEFORE, [failed]).rowcount
        self.done = 0

    def parties(self) -> list[str]:
        """Return the parties with the most targets first, since they take longest."""
        sql = "SELECT party FROM temp.unchecked GROUP BY party ORDER BY count(*) DESC"
        return [party for (party,) in self._run.connection.execute(sql)]

    def targets(self, party: str) -> Iterator[PendingCheck]:
        url = ""
        while rows := self._run.connection.execute(
            "SELECT url, internal, accept, by_post FROM temp.unchecked WHERE party = ? AND url > ?"
            " ORDER BY url LIMIT ?",
            (party, url, _TARGETS_AT_A_TIME),
        ).fetchall():
            for url, internal, accept, by_post in rows:
                yield PendingCheck(url, bool(internal), accept, bool(by_post))

    def record(
        self,
        url: str,
        verdict: str,
        status: int | None,
        error: str | None,
        final_url: str | None,
        detail: str | None = None,
    ) -> None:
        with self._run.writing() as connection:
            connection.execute(
                "INSERT INTO target_check VALUES (?, ?, ?, ?, ?, ?, ?)",
                (url, verdict, status, error, final_url, now(), detail),
            )
        self.done += 1
