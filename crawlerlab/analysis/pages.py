"""Defines the tables of a site's pages, each once, with what an audit knows of them."""

from crawlerlab.files.database import MATERIALIZED
from crawlerlab.store.reader import IS_PAGE

RECIPES: dict[str, str] = {}

# Without facts, as in a run of release 1.0, only the header can say `noindex`.
RECIPES["_page"] = f"""
CREATE TEMP TABLE _page (
    url_id INTEGER PRIMARY KEY, visit_id INTEGER UNIQUE, site_id INTEGER, url TEXT, noindex INTEGER
);
INSERT OR IGNORE INTO _page
SELECT u.id, v.id, v.site_id, u.url,
    coalesce(noindex, says_noindex(json_extract(headers, '$."x-robots-tag"')))
FROM visit v CROSS JOIN url u ON u.id = final_url_id LEFT JOIN fact ON visit_id = v.id
WHERE {IS_PAGE} AND action IS NULL ORDER BY v.id
"""

# Each URL that redirects, with the number of hops that are left and the URL at their end.
RECIPES["_redirect"] = """
CREATE TEMP TABLE _redirect (
    url_id INTEGER PRIMARY KEY, final_url_id INTEGER, hops INTEGER, chain TEXT, works INTEGER
);
CREATE TEMP TABLE _rest AS
SELECT site_id, url, final_url_id, count(*) OVER rest AS hops,
    url || ' → ' || group_concat(location, ' → ') OVER rest AS chain,
    error IS NULL AND v.status BETWEEN 200 AND 299 AS works
FROM hop CROSS JOIN visit v ON v.id = visit_id WHERE action IS NULL
WINDOW rest AS (
    PARTITION BY v.id ORDER BY position ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING
);
CREATE INDEX _rest_by_url ON _rest (url, site_id);
INSERT OR IGNORE INTO _redirect
SELECT id, final_url_id, hops, chain, works FROM url CROSS JOIN _rest USING (url, site_id)
WHERE id != final_url_id AND id NOT IN (SELECT url_id FROM _page)
"""

# The page that each URL leads to, by itself or by redirects.
RECIPES["_leads_to"] = """
CREATE TEMP TABLE _leads_to (url_id INTEGER PRIMARY KEY, page_id INTEGER);
INSERT INTO _leads_to SELECT url_id, url_id FROM _page;
INSERT INTO _leads_to
SELECT r.url_id, p.url_id FROM _redirect r JOIN _page p ON p.url_id = r.final_url_id WHERE works
"""

RECIPES["_declared"] = """
CREATE TEMP TABLE _declared AS
SELECT p.url_id AS page_id, kind, r.url_id, coalesce(t.page_id, r.url_id) AS target_id, position
FROM link l CROSS JOIN reference r ON r.id = reference_id CROSS JOIN _page p USING (visit_id)
LEFT JOIN _leads_to t ON t.url_id = r.url_id
WHERE +reference_id IN (SELECT id FROM reference WHERE kind IN ('canonical', 'hreflang'));
CREATE INDEX _declared_by_page ON _declared (page_id, kind, target_id)
"""

RECIPES["_canonical"] = """
CREATE TEMP TABLE _canonical (page_id INTEGER PRIMARY KEY, url TEXT, target_id INTEGER, elsewhere);
INSERT OR IGNORE INTO _canonical
SELECT page_id, u.url, target_id, target_id != page_id AND folded(u.url) != folded(p.url)
FROM _declared d JOIN url u ON u.id = d.url_id JOIN _page p ON p.url_id = page_id
WHERE kind = 'canonical' ORDER BY page_id, position
"""

RECIPES["_soft_404"] = f"""
CREATE TEMP TABLE _soft_404 AS
WITH judged AS {MATERIALIZED} (
    SELECT p.url_id AS page_id, not_found_message(title, headings, opening) AS message
    FROM fact CROSS JOIN _page p USING (visit_id) CROSS JOIN visit v ON v.id = visit_id
    WHERE opening IS NOT NULL
) SELECT * FROM judged WHERE message IS NOT NULL
"""

RECIPES["_indexable"] = """
CREATE TEMP TABLE _indexable (url_id INTEGER PRIMARY KEY, visit_id INTEGER, site_id, url TEXT);
INSERT INTO _indexable SELECT url_id, visit_id, site_id, url FROM _page
WHERE NOT noindex AND url_id NOT IN (SELECT page_id FROM _canonical WHERE elsewhere)
    AND url_id NOT IN (SELECT page_id FROM _soft_404)
"""

RECIPES["_edge"] = """
CREATE TEMP TABLE _edge (source_id, page_id, PRIMARY KEY (source_id, page_id)) WITHOUT ROWID;
INSERT OR IGNORE INTO _edge
SELECT v.final_url_id, page_id
FROM visit v CROSS JOIN link ON visit_id = v.id CROSS JOIN reference r ON r.id = reference_id
CROSS JOIN _leads_to t ON t.url_id = r.url_id
WHERE kind IN ('a', 'area', 'frame', 'iframe', 'form') AND page_id != v.final_url_id
"""

# A recursive query that is ordered by depth would meet a page again at every greater depth, so
# `click_depths` walks the graph. A crawl that starts at a sitemap or a feed counts from `/`.
RECIPES["_click_depth"] = """
CREATE TEMP TABLE _click_depth (page_id INTEGER PRIMARY KEY, depth INTEGER);
INSERT INTO _click_depth SELECT CAST(key AS INTEGER), value FROM json_each((
    SELECT click_depths(source_id, page_id) FROM (
        SELECT 0 AS source_id, p.url_id AS page_id
        FROM visit v JOIN _page p ON p.url_id = v.final_url_id
        WHERE via = 'start' OR (via = 'entry' AND url = origin_of(url) || '/')
        UNION ALL SELECT source_id, page_id FROM _edge
    )
))
"""

RECIPES["page_facts"] = """
CREATE TEMP TABLE page_facts AS
SELECT s.site, v.seq, p.url, v.title, description, headings, language, robots AS robots_meta,
    json_extract(headers, '$."x-robots-tag"') AS robots_header, c.url AS canonical,
    p.url_id IN (SELECT url_id FROM _indexable) AS indexable, words, response_seconds,
    coalesce(inlinks, 0) AS inlinks, d.depth AS click_depth
FROM _page p JOIN visit v ON v.id = p.visit_id JOIN site s ON s.id = p.site_id
LEFT JOIN fact f ON f.visit_id = v.id LEFT JOIN _canonical c ON c.page_id = p.url_id
LEFT JOIN _click_depth d ON d.page_id = p.url_id
LEFT JOIN (SELECT page_id, count(*) AS inlinks FROM _edge GROUP BY 1) n ON n.page_id = p.url_id
ORDER BY s.id, v.seq
"""
