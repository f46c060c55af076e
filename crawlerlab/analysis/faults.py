"""Defines the tables of faults to repair: broken links, redirects, duplicates and sitemap gaps.

Sitemaps and links are compared under the run's URL folding.
"""

from crawlerlab.analysis.references import DOUBTFUL_KINDS, IS_REQUESTED, NAVIGATES
from crawlerlab.store.reader import HREF, IS_PAGE, IS_WEB

# A refusal to serve a crawler, or a timeout, does not show that a link is broken for a person.
_VERDICT = """CASE
    WHEN error IN ('dns', 'refused', 'redirect_loop', 'bad_redirect') THEN 'broken'
    WHEN error IN ('blocked', 'tls', 'timeout', 'reset', 'incomplete') THEN 'unverified'
    WHEN error IN ('network', 'proxy', 'unreachable', 'ignored') THEN 'unverified'
    WHEN status IN (401, 403, 407, 408, 429, 451) OR status >= 600 THEN 'unverified'
    WHEN status >= 400 THEN 'broken'
END"""

RECIPES: dict[str, str] = {}

RECIPES["_fault"] = f"""
CREATE TEMP TABLE _fault (url TEXT PRIMARY KEY, verdict TEXT, status INTEGER, error TEXT);
INSERT OR IGNORE INTO _fault
SELECT u.url, {_VERDICT} AS verdict, status, error
FROM visit v JOIN url u ON u.id IN (v.url_id, v.final_url_id)
WHERE action IS NULL AND verdict IS NOT NULL ORDER BY v.id;
INSERT OR IGNORE INTO _fault
SELECT h.url, {_VERDICT.replace("status", "v.status")} AS verdict, v.status, error
FROM hop h JOIN visit v ON v.id = h.visit_id WHERE action IS NULL AND verdict IS NOT NULL;
INSERT OR IGNORE INTO _fault
SELECT url, verdict, status, error FROM target_check WHERE verdict != 'ok';

-- A link that redirects out of scope is as good as the checked target that it leads to.
INSERT OR IGNORE INTO _fault
SELECT h.url, c.verdict, c.status, c.error
FROM visit v CROSS JOIN hop last ON last.visit_id = v.id
CROSS JOIN target_check c ON c.url = last.location CROSS JOIN hop h ON h.visit_id = v.id
WHERE v.error = 'redirected_away' AND action IS NULL AND c.verdict != 'ok';

-- No page is requested from a host that does not answer for robots.txt, such as a dead subdomain.
CREATE TEMP TABLE _silent (site_id, origin, status, error, PRIMARY KEY (site_id, origin));
INSERT OR IGNORE INTO _silent
SELECT site_id, origin_of(origin), status, error FROM robots_answer WHERE status IS NULL;
INSERT OR IGNORE INTO _fault
SELECT u.url, coalesce({_VERDICT}, 'unverified'), status, error
FROM skip k CROSS JOIN url u ON u.id = k.url_id
CROSS JOIN _silent s ON s.site_id = u.site_id AND s.origin = origin_of(u.url)
WHERE k.reason = 'unreachable';

UPDATE _fault SET verdict = 'unverified' WHERE is_scripted(url)
"""

# Each URL that has a verdict. A page past our limits did answer, and so its link works.
RECIPES["_judged"] = """
CREATE TEMP TABLE _judged (url TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TEMP TABLE _answered AS
SELECT id, url_id, final_url_id FROM visit WHERE action IS NULL AND (
    error IS NULL OR error GLOB 'too_*' OR (error = 'redirected_away' AND id IN (
        SELECT visit_id FROM hop JOIN target_check c ON c.url = location
    ))
);
INSERT OR IGNORE INTO _judged
SELECT url FROM _answered a CROSS JOIN url u ON u.id IN (url_id, final_url_id)
UNION ALL SELECT url FROM hop WHERE visit_id IN (SELECT id FROM _answered)
UNION ALL SELECT url FROM target_check
UNION ALL SELECT url FROM _fault
"""

# The first reason that applies is the one to act on. audit.py words them.
RECIPES["unchecked_targets"] = f"""
CREATE TEMP TABLE _requested (url_id INTEGER PRIMARY KEY, internal, requested, navigates, by_form);
INSERT INTO _requested
SELECT url_id, max(internal), max({IS_REQUESTED}), max({NAVIGATES} OR kind = 'documents'),
    min(kind = 'form_target' OR action IS NOT NULL)
FROM reference r WHERE url_id IN (SELECT id FROM url WHERE url NOT IN (SELECT url FROM _judged))
GROUP BY 1;

CREATE TEMP TABLE unchecked_targets AS
SELECT site, url, CASE
    WHEN NOT requested THEN 'not_requested'
    WHEN NOT {IS_WEB} THEN 'other_scheme'
    WHEN NOT internal OR v.error = 'redirected_away' THEN 'external'
    WHEN v.error IS NOT NULL THEN v.error
    WHEN NOT navigates THEN 'resource'
    ELSE coalesce(k.reason, iif(by_form, 'form', 'pending'))
END AS reason
FROM (SELECT site, u.url, u.site_id, r.* FROM _requested r
    CROSS JOIN url u ON u.id = url_id CROSS JOIN (SELECT id, site FROM site) s ON s.id = site_id) t
LEFT JOIN skip k ON k.url_id = t.url_id AND k.action = ''
LEFT JOIN (SELECT url_id, error FROM visit WHERE error IS NOT NULL GROUP BY 1) v
    ON v.url_id = t.url_id
ORDER BY site_id, reason, url
"""

# A page that was visited twice, as by a redirect, still holds each of its links once.
RECIPES["broken_links"] = f"""
CREATE TEMP TABLE _faulty (
    id INTEGER PRIMARY KEY, url TEXT, verdict, status, error, kind, text, href
);
INSERT INTO _faulty
SELECT r.id, f.url, f.verdict, f.status, f.error, r.kind, r.text, {HREF}
FROM reference r CROSS JOIN url u ON u.id = r.url_id CROSS JOIN _fault f ON f.url = u.url
WHERE r.action IS NULL AND +r.url_id IN (SELECT id FROM url JOIN _fault USING (url))
    AND is_requested(kind, rel)
UNION ALL
SELECT id, href, 'broken', NULL, 'invalid_url', kind, text, href FROM reference
WHERE url_id IS NULL AND is_requested(kind, rel);

CREATE TEMP TABLE broken_links AS
SELECT n.url, verdict, n.status, n.error, s.site, p.url AS source, kind, text,
    max(uses) AS occurrences, href
FROM (
    SELECT url, verdict, status, error, kind, text, href, visit_id, min(position),
        count(*) AS uses
    FROM link l CROSS JOIN _faulty f ON f.id = l.reference_id GROUP BY url, visit_id
) n CROSS JOIN visit v ON v.id = n.visit_id
JOIN url p ON p.id = v.final_url_id JOIN site s ON s.id = v.site_id
GROUP BY n.url, s.id, p.url ORDER BY verdict, n.url, s.id, p.url;
CREATE INDEX _broken_links_by_url ON broken_links (url)
"""

# No link leads to a start URL or an entry of a sitemap. A guess that fails is no fault.
RECIPES["broken_targets"] = f"""
CREATE TEMP TABLE broken_targets AS
SELECT url, verdict, status, error, count(*) AS pages, sum(occurrences) AS occurrences
FROM broken_links GROUP BY url
UNION ALL
SELECT url, verdict, status, error, 0, 0 FROM _fault
WHERE url NOT IN (SELECT url FROM broken_links) AND url IN (
    SELECT url FROM visit JOIN url ON url.id = url_id
    WHERE action IS NULL AND (status IS NOT 200 OR error IS NOT NULL)
        AND (via NOT IN {DOUBTFUL_KINDS} OR url_id IN (SELECT url_id FROM sitemap_entry))
)
ORDER BY verdict, pages DESC, url
"""

RECIPES["redirect_chains"] = """
CREATE TEMP TABLE redirect_chains AS
SELECT s.site, v.seq, u.url, h.hops, h.chain, v.status, v.error, f.url AS final_url
FROM (
    SELECT visit_id, count(*) AS hops, group_concat(status || ' ' || target, ' → ') AS chain
    FROM (SELECT *, coalesce(location, '') AS target FROM hop ORDER BY visit_id, position)
    GROUP BY 1
) h
JOIN visit v ON v.id = h.visit_id JOIN site s ON s.id = v.site_id
JOIN url u ON u.id = v.url_id JOIN url f ON f.id = v.final_url_id
ORDER BY h.hops DESC, s.id, v.seq
"""

RECIPES["duplicates"] = """
CREATE TEMP TABLE duplicates AS
SELECT s.site, v.seq, u.url, v.duplicate_of, f.url AS original, v.title
FROM visit v JOIN site s ON s.id = v.site_id JOIN url u ON u.id = v.url_id
JOIN visit o ON o.site_id = v.site_id AND o.seq = v.duplicate_of JOIN url f ON f.id = o.final_url_id
ORDER BY s.id, v.duplicate_of, v.seq
"""

# Sitemap URLs are visited only once links lead nowhere else. So the visits before the first of
# them are all that links reach, and two orphans that link to each other are still orphans.
RECIPES["orphans"] = f"""
CREATE TEMP TABLE _boundary (site_id INTEGER PRIMARY KEY, visit_id INTEGER);
INSERT INTO _boundary
SELECT site_id, coalesce(min(iif(via = 'sitemap', id, NULL)), max(id) + 1) FROM visit
WHERE site_id IN (SELECT site_id FROM sitemap_entry) GROUP BY 1;

CREATE TEMP TABLE _linked (site_id INTEGER, key TEXT, PRIMARY KEY (site_id, key)) WITHOUT ROWID;
INSERT OR IGNORE INTO _linked
SELECT site_id, folded(url) FROM _use JOIN url ON id = url_id JOIN _boundary USING (site_id)
WHERE first < visit_id AND {NAVIGATES}
UNION ALL
SELECT v.site_id, folded(url) FROM visit v JOIN _boundary b USING (site_id)
JOIN url u ON u.id IN (v.url_id, v.final_url_id)
WHERE v.id < b.visit_id AND (via = 'start' OR {NAVIGATES.replace("kind", "via")})
UNION ALL
SELECT site_id, folded(h.url) FROM hop h JOIN visit v ON v.id = h.visit_id
JOIN _boundary b USING (site_id) WHERE v.id < b.visit_id AND h.position > 1;

CREATE TEMP TABLE orphans AS
SELECT s.site, u.url, v.status, v.title, m.url AS sitemap
FROM (SELECT site_id, url_id, sitemap_url_id, min(position) AS position FROM sitemap_entry
    GROUP BY url_id) e
JOIN site s ON s.id = e.site_id JOIN url u ON u.id = e.url_id JOIN url m ON m.id = e.sitemap_url_id
LEFT JOIN (SELECT url_id, status, title FROM visit WHERE action IS NULL GROUP BY 1) v
    USING (url_id)
WHERE NOT EXISTS (SELECT 1 FROM _linked WHERE site_id = e.site_id AND key = folded(u.url))
ORDER BY s.id, e.position
"""

RECIPES["unlisted"] = f"""
CREATE TEMP TABLE _listed (site_id INTEGER, key TEXT, PRIMARY KEY (site_id, key)) WITHOUT ROWID;
INSERT OR IGNORE INTO _listed
SELECT e.site_id, folded(url) FROM sitemap_entry e JOIN url ON id = url_id;

CREATE TEMP TABLE unlisted AS
SELECT s.site, u.url, v.title
FROM visit v JOIN site s ON s.id = v.site_id JOIN url u ON u.id = v.final_url_id
WHERE {IS_PAGE} AND duplicate_of IS NULL AND action IS NULL
    AND v.site_id IN (SELECT site_id FROM _listed)
    AND NOT EXISTS (SELECT 1 FROM _listed WHERE site_id = v.site_id AND key = folded(u.url))
ORDER BY s.id, v.seq
"""
