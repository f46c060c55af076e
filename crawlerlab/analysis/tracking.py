"""Defines the tables that answer a tracking study: who is contacted, when, and at whose request.

Only 2xx HTML pages count, and the sites that gave one. `share` is of sites, and `low` and `high`
are its 95% interval.
"""

import math
import zlib
from collections.abc import Callable
from typing import Any

from crawlerlab.analysis.estimates import Z_95
from crawlerlab.store.reader import IS_PAGE
from crawlerlab.web.integrity import INTEGRITY

THE_SITE = "(the site)"
LASTING_DAYS = 90

SECURITY_HEADERS = (
    "strict-transport-security content-security-policy content-security-policy-report-only"
    " x-frame-options x-content-type-options referrer-policy permissions-policy"
    " cross-origin-opener-policy cross-origin-embedder-policy cross-origin-resource-policy"
).split()

TABLES = {
    "third_parties": "Each other domain that pages asked for, with its share of the sites.",
    "companies": "Each company behind those domains. An unmapped domain stands for itself.",
    "filter_matches": "Each rule of the filter lists that matched a request.",
    "consent_sites": "Each site, with what became of its banner, and what came before and after.",
    "consent_domains": "Each third party before and after the answer, where one was given.",
    "inner_page_domains": "Each third party on landing and on inner pages, where a site gave both.",
    "inclusions": "Each domain that brought in another, by a request or by a redirect.",
    "lasting_cookies": f"Each third-party cookie that was set for more than {LASTING_DAYS} days.",
    "fingerprinting_domains": "Each domain with a script that met a heuristic of fingerprinting.",
    "security_headers": "Each security header, with the sites whose landing page sent it.",
    "subresource_integrity": "Each domain of scripts or stylesheets, and how many had `integrity`.",
}


def wilson_limit(count: int, total: int, side: int) -> float:
    """Return the lower (-1) or upper (1) limit of Wilson's 95% interval for a proportion."""
    spread = Z_95 * math.sqrt(count * (total - count) / total + Z_95**2 / 4)
    return abs(round((count + Z_95**2 / 2 + side * spread) / (total + Z_95**2), 6))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "wilson_limit": wilson_limit,
    "kept_text": lambda body: zlib.decompress(body).decode(errors="replace"),
}

RECIPES: dict[str, str] = {}


def _add_shares(table: str, counts: str, count: str = "sites") -> None:
    """Define a table from a query that has the columns `count` and `of_sites`."""
    RECIPES[table] = f"""
        CREATE TEMP TABLE {table} AS
        SELECT *, round(1.0 * {count} / of_sites, 6) AS share,
            wilson_limit({count}, of_sites, -1) AS low, wilson_limit({count}, of_sites, 1) AS high
        FROM ({counts}) WHERE of_sites ORDER BY {count} DESC, 1, 2"""


def _sites(condition: str) -> str:
    return f"count(DISTINCT iif({condition}, site_id, NULL))"


def _has_option(name: str) -> str:
    return (
        f"(SELECT coalesce(json_extract(value, '$.{name}'), '[]') != '[]'"
        " FROM manifest WHERE key = 'policy')"
    )


_SITES = "count(DISTINCT site_id) AS sites, (SELECT count(*) FROM _landing) AS of_sites"
_PAGES = "count(DISTINCT visit_id) AS pages, (SELECT count(*) FROM _shown) AS of_pages"
_LISTED = f"iif({_has_option('filter_lists')}, {_sites('filter IS NOT NULL')}, NULL)"

RECIPES["_shown"] = f"""
CREATE TEMP TABLE _shown (visit_id INTEGER PRIMARY KEY, site_id INTEGER, is_landing INTEGER);
INSERT INTO _shown
SELECT id, site_id, id IN (SELECT visit_id FROM _landing) FROM visit WHERE {IS_PAGE}
"""

RECIPES["_contact"] = """
CREATE TEMP TABLE _contact AS
SELECT p.*, party_of(u.url) AS domain, u.url,
    q.third_party, q.status, q.filter, q.entity, q.after_consent,
    q.redirected_from_url_id IS NOT NULL AS is_redirect,
    coalesce(q.redirected_from_url_id, q.initiator_url_id, q.frame_url_id) AS cause_id
FROM subrequest q JOIN _shown p USING (visit_id) JOIN url u ON u.id = q.url_id
WHERE q.third_party OR q.filter IS NOT NULL;
CREATE INDEX _contact_by_site ON _contact (site_id)
"""

_add_shares(
    "third_parties",
    f"""SELECT domain, group_concat(DISTINCT entity) AS entity, {_PAGES},
        {_sites("status IS NOT NULL")} AS responding_sites, {_LISTED} AS listed_sites, {_SITES}
    FROM _contact WHERE third_party AND domain IS NOT NULL GROUP BY 1""",
)

_add_shares(
    "companies",
    f"""SELECT coalesce(entity, domain) AS company, entity IS NOT NULL AS mapped,
        count(DISTINCT domain) AS domains, {_PAGES}, {_LISTED} AS listed_sites, {_SITES}
    FROM _contact WHERE third_party AND domain IS NOT NULL AND {_has_option("entities")}
    GROUP BY 1, 2""",
)

_add_shares(
    "filter_matches",
    f"""SELECT filter, min(url) AS example, count(*) AS requests, {_PAGES}, {_SITES}
    FROM _contact WHERE filter IS NOT NULL GROUP BY 1""",
)

# A site's last result counts, so an answer that could not be renewed on resuming is no answer.
RECIPES["_banner"] = """
CREATE TEMP TABLE _banner (site_id INTEGER PRIMARY KEY, seq, choice, result, platform, method);
INSERT INTO _banner SELECT site_id, max(seq), choice, result, platform, method
FROM consent_answer JOIN visit ON id = visit_id GROUP BY 1
"""

RECIPES["_foreign_cookie"] = """
CREATE TEMP TABLE _foreign_cookie AS
SELECT v.site_id, ltrim(c.domain, '.') AS domain, c.name, min(c.after_consent) AS after_consent,
    max(c.expires - strftime('%s', v.fetched_at)) / 86400.0 AS days
FROM stored_cookie c JOIN visit v ON v.id = c.visit_id
WHERE c.third_party AND v.site_id IN (SELECT site_id FROM _landing) GROUP BY 1, 2, 3;
CREATE INDEX _foreign_cookie_by_site ON _foreign_cookie (site_id)
"""


def _if_answered(count: str, rows: str) -> str:
    return f"iif(result = 'answered', (SELECT {count} {rows} AND site_id = s.id), NULL)"


_DOMAINS = "count(DISTINCT domain)"
RECIPES["consent_sites"] = f"""
CREATE TEMP TABLE consent_sites AS
SELECT s.site, choice, result, platform,
    {_if_answered(_DOMAINS, "FROM _contact WHERE third_party AND NOT after_consent")}
        AS domains_before,
    {_if_answered(_DOMAINS, "FROM _contact WHERE third_party AND after_consent")} AS domains_after,
    {_if_answered("count(*)", "FROM _foreign_cookie WHERE NOT after_consent")} AS cookies_before,
    {_if_answered("count(*)", "FROM _foreign_cookie WHERE after_consent")} AS cookies_after
FROM _banner b JOIN site s ON s.id = b.site_id ORDER BY s.id
"""

_ANSWERED = "FROM _banner JOIN _landing USING (site_id) WHERE result = 'answered'"
_add_shares(
    "consent_domains",
    f"""SELECT domain, {_sites("NOT after_consent")} AS sites_before,
        {_sites("after_consent")} AS sites_after, (SELECT count(*) {_ANSWERED}) AS of_sites
    FROM _contact WHERE third_party AND domain IS NOT NULL
        AND site_id IN (SELECT site_id {_ANSWERED}) GROUP BY 1""",
    "sites_after",
)

_add_shares(
    "inner_page_domains",
    """SELECT domain, sum(on_landing) AS landing_sites, sum(on_inner) AS inner_sites,
        sum(NOT on_landing) AS inner_only_sites,
        (SELECT count(DISTINCT site_id) FROM _shown WHERE NOT is_landing) AS of_sites
    FROM (
        SELECT domain, max(is_landing) AS on_landing, max(NOT is_landing) AS on_inner
        FROM _contact WHERE third_party AND domain IS NOT NULL
            AND site_id IN (SELECT site_id FROM _shown WHERE NOT is_landing)
        GROUP BY domain, site_id
    ) GROUP BY 1""",
    "inner_only_sites",
)

_add_shares(
    "inclusions",
    f"""SELECT iif(party_of(c.url) = s.party, '{THE_SITE}', party_of(c.url)) AS included_by, domain,
        iif(is_redirect, 'redirect', 'request') AS via, count(*) AS requests, {_SITES}
    FROM _contact JOIN url c USING (site_id) JOIN site s ON s.id = site_id
    WHERE c.id = cause_id AND third_party AND party_of(c.url) != domain GROUP BY 1, 2, 3""",
)

_add_shares(
    "lasting_cookies",
    f"""SELECT domain, name, CAST(round(max(days)) AS INTEGER) AS days, {_SITES}
    FROM _foreign_cookie WHERE round(days) > {LASTING_DAYS} GROUP BY 1, 2""",
)

_add_shares(
    "fingerprinting_domains",
    f"""SELECT coalesce(party_of(url), '(unknown)') AS domain, technique, min(url) AS example,
        {_PAGES}, {_SITES}
    FROM fingerprinter JOIN _shown USING (visit_id)
    LEFT JOIN (SELECT id, url FROM url) ON id = coalesce(script_url_id, frame_url_id)
    GROUP BY 1, 2""",
)

# Browsers ignore HSTS over plain HTTP. A redacted run has no headers, and so no rows.
_add_shares(
    "security_headers",
    f"""SELECT header, sum(is_sent) AS pages, count(*) AS of_pages,
        sum(is_sent AND is_landing) AS sites, sum(is_landing) AS of_sites
    FROM (
        SELECT h.column1 AS header, is_landing,
            coalesce(json_extract(headers, '$."' || h.column1 || '"'), '') != ''
            AND (h.column1 != 'strict-transport-security' OR url GLOB 'https:*') AS is_sent
        FROM _shown JOIN visit v ON v.id = visit_id JOIN url u ON u.id = final_url_id,
            (VALUES {", ".join(f"('{name}')" for name in SECURITY_HEADERS)}) h
    ) WHERE NOT EXISTS (SELECT 1 FROM manifest WHERE key = 'redacted') GROUP BY 1""",
)

RECIPES["subresource_integrity"] = f"""
CREATE TEMP TABLE subresource_integrity AS
SELECT iif(party_of(url) = party, '{THE_SITE}', party_of(url)) AS domain, kind,
    count(*) AS elements, sum(is_protected) AS protected_elements,
    count(DISTINCT site_id) AS sites, {_sites("is_protected")} AS protecting_sites
FROM (
    SELECT site_id, party, json_extract(e.value, '$[0]') AS url,
        json_extract(e.value, '$[1]') AS kind, json_extract(e.value, '$[2]') AS is_protected
    FROM _shown JOIN feature f USING (visit_id) JOIN site s ON s.id = site_id,
        json_each(CAST(f.value AS TEXT)) e
    WHERE f.name = '{INTEGRITY}'
) GROUP BY 1, 2 ORDER BY sites DESC, 1, 2
"""

RECIPES["script_sources"] = """
CREATE TEMP VIEW script_sources AS
SELECT url, sha512, sites, kept_text(body) AS source FROM (
    SELECT min(r.url) AS url, r.sha512, count(DISTINCT v.site_id) AS sites
    FROM resource r JOIN visit v ON v.id = r.visit_id
    JOIN subrequest q ON q.visit_id = r.visit_id AND q.position = r.request
    WHERE q.kind = 'script' AND r.status / 100 = 2 GROUP BY 2, party_of(r.url) ORDER BY 3 DESC, 1
) CROSS JOIN resource_body USING (sha512)
"""
