"""Finds mirrors: hosts that share many paths, with near-duplicate pages at them (Bharat et al.).

A host is compared only with those that were the first to have one of its pages' bodies, titles or
bands of the text's sketch at the same path, so the work grows with the pages and not their pairs.
"""

import sqlite3
from collections.abc import Callable
from typing import Any

from crawlerlab.analysis.references import PREVALENCE_USES
from crawlerlab.similarity.sketch import (
    BINS,
    MAX_WORDS,
    SKETCHED_ONE_PATH_IN,
    SKETCHED_VISITS,
    TEXT_SKETCH,
    resemblance,
)
from crawlerlab.store.reader import IS_PAGE

LEAST_PAGES = 3
LEAST_ALIKE = 0.8
LEAST_OVERLAP = 0.5
LEAST_RESEMBLANCE = 0.75
_SIZE_TOLERANCE = 0.02

DEFINITION = (
    f"Two hosts are mirrors if they share at least {LEAST_OVERLAP:.0%} of the smaller one's known "
    f"paths, at least {LEAST_PAGES} of those were compared, and at least {LEAST_ALIKE:.0%} of "
    "these pages are near-duplicates. In a site list without scope=all, only a sample is compared: "
    f"each site's first {SKETCHED_VISITS} visits, and then one path in {SKETCHED_ONE_PATH_IN}. So "
    "a mirror of which few pages were visited, and those late, can be missed. A replay keeps its "
    f"recording's sample. Of a long text, only the middle {MAX_WORDS:,} words count."
)

# Without a sketch, only one site's pages are taken to be alike by their titles and sizes.
_ALIKE = f"""coalesce(a.digest = b.digest OR iif(
    a.sketch IS NULL OR b.sketch IS NULL,
    a.site_id = b.site_id AND a.title != '' AND a.title = b.title AND a.elements = b.elements
        AND abs(a.bytes - b.bytes) <= {_SIZE_TOLERANCE} * a.bytes,
    same_text(a.sketch, b.sketch)
), 0)"""
_KEYS = ("digest", "title", *(f"substr(sketch, {start}, 4)" for start in (1, 5, 9)))

RECIPES: dict[str, str] = {}

RECIPES["_host_page"] = f"""
CREATE TEMP TABLE _placed AS
SELECT v.id AS visit_id, v.site_id, v.seq, authority_of(u.url) AS host, target_of(u.url) AS path,
    (SELECT value FROM feature WHERE visit_id = v.id AND name = '{TEXT_SKETCH}') AS sketch
FROM visit v JOIN url u ON u.id = v.final_url_id WHERE {IS_PAGE} AND action IS NULL;
DELETE FROM _placed  -- pages outside the sample would pass for different
WHERE sketch IS NULL AND site_id IN (SELECT site_id FROM _placed WHERE sketch IS NOT NULL);

CREATE TEMP TABLE _host (id INTEGER PRIMARY KEY, host TEXT UNIQUE, site_id INTEGER);
INSERT INTO _host (host, site_id)
SELECT host, min(site_id) FROM _placed GROUP BY 1 ORDER BY 2, min(seq);

CREATE TEMP TABLE _host_page AS
SELECT h.id AS host_id, p.path, p.site_id, min(p.seq), digest, title, elements, bytes,
    sketch
FROM _placed p JOIN _host h USING (host, site_id) JOIN visit v ON v.id = p.visit_id
WHERE (SELECT count(*) FROM _host) > 1 GROUP BY 1, 2;
CREATE INDEX _host_page_by_path ON _host_page (host_id, path)
"""

_FIRSTS = " UNION ".join(
    f"SELECT host_id, min(host_id) OVER (PARTITION BY path, {key}) AS first_id"
    f" FROM _host_page WHERE {key} IS NOT NULL"
    for key in _KEYS
)

RECIPES["_mirror"] = f"""
CREATE TEMP TABLE _alike AS
SELECT c.host_id, c.first_id, count(*) AS compared, sum({_ALIKE}) AS alike
FROM ({_FIRSTS}) c CROSS JOIN _host_page a ON a.host_id = c.host_id
CROSS JOIN _host_page b ON b.host_id = c.first_id AND b.path = a.path
WHERE c.first_id < c.host_id
GROUP BY 1, 2 HAVING compared >= {LEAST_PAGES} AND 1.0 * alike / compared >= {LEAST_ALIKE};

CREATE TEMP TABLE _known (host_id INTEGER, path TEXT, PRIMARY KEY (host_id, path)) WITHOUT ROWID;
INSERT OR IGNORE INTO _known
SELECT h.id, target_of(u.url) FROM _host h CROSS JOIN url u ON u.site_id = h.site_id
WHERE h.id IN (SELECT host_id FROM _alike UNION SELECT first_id FROM _alike)
AND authority_of(u.url) = h.host;

CREATE TEMP TABLE _mirror AS
SELECT host_id, min(first_id) AS first_id, compared, alike, overlap FROM (
    SELECT *, 1.0 * (
        SELECT count(*) FROM _known a CROSS JOIN _known b
        ON b.host_id = c.first_id AND b.path = a.path WHERE a.host_id = c.host_id
    ) / min(
        (SELECT count(*) FROM _known WHERE host_id = c.host_id),
        (SELECT count(*) FROM _known WHERE host_id = c.first_id)
    ) AS overlap FROM _alike c
) WHERE overlap >= {LEAST_OVERLAP} GROUP BY 1
"""

RECIPES["mirrors"] = """
CREATE TEMP TABLE mirrors AS
SELECT s.site, h.host, t.site AS original_site, o.host AS original_host,
    m.compared AS compared_pages, m.alike AS near_duplicates, round(m.overlap, 3) AS shared_paths
FROM _mirror m JOIN _host h ON h.id = m.host_id JOIN site s ON s.id = h.site_id
JOIN _host o ON o.id = m.first_id JOIN site t ON t.id = o.site_id ORDER BY o.id, h.id
"""

_KEPT = "visit_id NOT IN (SELECT visit_id FROM _mirrored)"
_ALL_USES = " UNION ALL ".join(
    f"SELECT DISTINCT '{table}' AS listed, visit_id, name FROM _mirrored_any CROSS JOIN ({uses})"
    for table, uses in PREVALENCE_USES.items()
)

RECIPES["mirror_effects"] = f"""
CREATE TEMP TABLE _mirrored (visit_id INTEGER PRIMARY KEY);
INSERT INTO _mirrored
SELECT v.id FROM _mirror m CROSS JOIN _host h ON h.id = m.host_id
CROSS JOIN visit v ON v.site_id = h.site_id JOIN url u ON u.id = v.final_url_id
WHERE {IS_PAGE} AND authority_of(u.url) = h.host;
CREATE TEMP TABLE _mirrored_any AS SELECT 1 FROM _mirrored LIMIT 1;

CREATE TEMP TABLE mirror_effects AS
SELECT listed AS table_name, name, sites, of_sites, own_sites AS sites_without, of_sites_without,
    pages, of_pages, own_pages AS pages_without, of_pages_without
FROM (
    SELECT listed, name, count(DISTINCT site_id) AS sites, count(*) AS pages,
        count(DISTINCT iif({_KEPT}, site_id, NULL)) AS own_sites, sum({_KEPT}) AS own_pages
    FROM ({_ALL_USES}) JOIN visit ON id = visit_id WHERE name IS NOT NULL AND {IS_PAGE}
    GROUP BY 1, 2
), (
    SELECT count(DISTINCT site_id) AS of_sites, count(*) AS of_pages,
        count(DISTINCT iif({_KEPT}, site_id, NULL)) AS of_sites_without,
        sum({_KEPT}) AS of_pages_without
    FROM (SELECT id AS visit_id, site_id FROM visit WHERE {IS_PAGE})
)
WHERE own_pages < pages
ORDER BY 1.0 * sites / of_sites - 1.0 * own_sites / of_sites_without DESC,
    1.0 * pages / of_pages - 1.0 * own_pages / of_pages_without DESC, length(name), 1, 2
"""


def _authority_of(url: str) -> str | None:
    """Return the host with any port. Two schemes of one host are not each other's mirrors."""
    return url.split("/", 3)[2] if url.startswith(("http://", "https://")) else None


def _same_text(first: bytes, second: bytes) -> bool:
    sketched = len(first) == len(second) == BINS
    return resemblance(first, second) >= LEAST_RESEMBLANCE if sketched else first == second


FUNCTIONS: dict[str, Callable[..., Any]] = {"authority_of": _authority_of, "same_text": _same_text}


def mirror_warning(connection: sqlite3.Connection) -> str | None:
    """Say how much the mirrors weigh in the prevalences. `mirror_effects` must be prepared."""
    cursor = connection.execute(
        "SELECT *, count(*) OVER () AS affected FROM mirror_effects LIMIT 1"
    )
    if (values := cursor.fetchone()) is None:
        return None
    row: dict[str, Any] = dict(zip((each[0] for each in cursor.description), values, strict=True))
    unit = "sites" if row["sites"] > row["sites_without"] else "pages"
    counted, without = (
        f"{row[key]:,} of {row[f'of_{key}']:,}" for key in (unit, f"{unit}_without")
    )
    (mirrors,) = connection.execute("SELECT count(*) FROM _mirror").fetchone()
    hosts = "One host mirrors another" if mirrors == 1 else f"{mirrors:,} hosts mirror others"
    return (
        f"{hosts}, which inflates the counts of prevalence. For example, {row['name']} is on "
        f"{counted} {unit}, but on {without} without mirrors. See the tables mirrors and "
        "mirror_effects."
    )
