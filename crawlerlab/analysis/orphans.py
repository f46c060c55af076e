"""Where a site's sitemaps and its links disagree. URLs are compared under the run's folding."""

from crawlerlab.analysis.references import NAVIGATES
from crawlerlab.store.totals import IS_PAGE

# Sitemap URLs are visited only once links lead nowhere else. So the visits before the first of
# them are all that links reach, and two orphans that link to each other are still orphans.
_ORPHANS = f"""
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
LEFT JOIN (SELECT url_id, status, title FROM visit WHERE via = 'sitemap' GROUP BY 1) v
    USING (url_id)
WHERE NOT EXISTS (SELECT 1 FROM _linked WHERE site_id = e.site_id AND key = folded(u.url))
ORDER BY s.id, e.position
"""

_UNLISTED = f"""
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

RECIPES = {
    "orphans": (("_use",), _ORPHANS),
    "unlisted": ((), _UNLISTED),
}
