"""Defines the tables of what pages refer to: targets, external domains and third parties.

`link` has millions of rows, so it is read once to count and once for the external references. Names
that start with an underscore are intermediate tables. A site's landing page is its first.
"""

from crawlerlab.store.reader import IS_PAGE, IS_WEB
from crawlerlab.web.discovery import SOURCES
from crawlerlab.web.links import GUESSED, NAVIGATION_KINDS

NAVIGATES = f"kind IN ({', '.join(repr(kind) for kind in sorted(NAVIGATION_KINDS))})"
DOUBTFUL_KINDS = repr(("link", *SOURCES))
"""The kinds of reference of which only `is_requested` can tell whether they count."""
IS_REQUESTED = f"(r.kind NOT IN {DOUBTFUL_KINDS} OR is_requested(r.kind, r.rel))"

RECIPES: dict[str, str] = {}

# A redirect to a page that was visited already brings that page's references a second time.
RECIPES["_repeat"] = f"""
CREATE TEMP TABLE _repeat (visit_id INTEGER PRIMARY KEY);
INSERT INTO _repeat SELECT id FROM (
    SELECT id, row_number() OVER (PARTITION BY final_url_id ORDER BY id) AS turn
    FROM visit WHERE action IS NULL AND {IS_PAGE}
) WHERE turn > 1
"""

RECIPES["_use"] = """
CREATE TEMP TABLE _use AS
SELECT r.url_id, r.kind, r.internal, sum(n.uses) AS uses, min(n.first) AS first
FROM (
    SELECT reference_id, count(*) AS uses, min(visit_id) AS first
    FROM link WHERE visit_id NOT IN (SELECT visit_id FROM _repeat) GROUP BY 1
) n CROSS JOIN reference r ON r.id = n.reference_id
GROUP BY 1, 2, 3;
CREATE INDEX _use_by_url ON _use (url_id)
"""

RECIPES["reference_kinds"] = f"""
CREATE TEMP TABLE reference_kinds AS
SELECT kind, sum(uses) AS occurrences, sum(uses * internal) AS internal,
    sum(iif(NOT internal AND {IS_WEB}, uses, 0)) AS external,
    sum(iif(NOT internal AND NOT {IS_WEB}, uses, 0)) AS other_scheme,
    sum(iif(NOT internal AND url IS NULL, uses, 0)) AS invalid
FROM _use LEFT JOIN url ON url.id = url_id
GROUP BY 1 ORDER BY 2 DESC, 1
"""

RECIPES["targets"] = """
CREATE TEMP TABLE targets AS
SELECT s.site, u.url, t.internal, t.kinds, t.occurrences, f.url AS first_found_on
FROM (
    SELECT url_id, max(internal) AS internal, group_concat(DISTINCT kind) AS kinds,
        sum(uses) AS occurrences, min(first) AS first
    FROM _use GROUP BY 1
) t
JOIN url u ON u.id = t.url_id JOIN site s ON s.id = u.site_id
JOIN visit v ON v.id = t.first JOIN url f ON f.id = v.final_url_id
ORDER BY s.id, u.url
"""

RECIPES["_outward"] = f"""
CREATE TEMP TABLE _foreign (url_id INTEGER PRIMARY KEY, site_id INTEGER, url TEXT, domain TEXT);
INSERT INTO _foreign
SELECT id, site_id, url, party_of(url) FROM url
WHERE id IN (SELECT url_id FROM _use WHERE NOT internal) AND {IS_WEB};
CREATE INDEX _foreign_by_domain ON _foreign (domain);

CREATE TEMP TABLE _outward AS
SELECT r.url_id, v.final_url_id AS page_id, min(v.id) AS first, count(*) AS uses
FROM link l CROSS JOIN reference r ON r.id = l.reference_id CROSS JOIN visit v ON v.id = l.visit_id
WHERE +l.reference_id IN (
    SELECT id FROM reference WHERE NOT internal AND url_id IN (SELECT url_id FROM _foreign)
        AND NOT (kind IN {SOURCES} AND rel GLOB '{GUESSED}*')
) AND v.id NOT IN (SELECT visit_id FROM _repeat)
GROUP BY 1, 2
"""

RECIPES["external"] = """
CREATE TEMP TABLE external AS
SELECT s.site, t.domain, t.url, o.occurrences, o.pages, f.url AS first_found_on, c.verdict, c.status
FROM (
    SELECT url_id, sum(uses) AS occurrences, count(*) AS pages, min(first) AS first
    FROM _outward GROUP BY 1
) o
JOIN _foreign t USING (url_id) JOIN site s ON s.id = t.site_id
JOIN visit v ON v.id = o.first JOIN url f ON f.id = v.final_url_id
LEFT JOIN target_check c ON c.url = t.url
ORDER BY s.id, t.domain, t.url
"""

RECIPES["_site_domain"] = """
CREATE TEMP TABLE _site_domain AS
SELECT site_id, domain, sum(uses) AS occurrences, count(DISTINCT page_id) AS pages
FROM _outward CROSS JOIN _foreign USING (url_id) GROUP BY 1, 2
"""

RECIPES["external_domains"] = """
CREATE TEMP TABLE external_domains AS
SELECT domain, sum(occurrences) AS occurrences,
    (SELECT count(DISTINCT url) FROM _foreign WHERE domain = d.domain) AS urls,
    sum(pages) AS pages, count(*) AS sites
FROM _site_domain d GROUP BY 1 ORDER BY 2 DESC, 1
"""

RECIPES["site_links"] = """
CREATE TEMP TABLE site_links AS
SELECT s.site, t.site AS to_site, d.occurrences, d.pages
FROM _site_domain d JOIN site s ON s.id = d.site_id
JOIN site t ON t.id = (SELECT min(id) FROM site WHERE party = d.domain)
WHERE t.id != s.id ORDER BY 3 DESC, 1, 2
"""

RECIPES["_landing"] = f"""
CREATE TEMP TABLE _landing (site_id INTEGER PRIMARY KEY, visit_id INTEGER UNIQUE, seq INTEGER);
INSERT INTO _landing SELECT site_id, id, min(seq) FROM visit WHERE {IS_PAGE} GROUP BY 1
"""

_SCRIPTS = """
SELECT x.visit_id, c.url_id FROM script_use x JOIN script c ON c.id = x.script_id
WHERE c.third_party
"""
_REQUESTS = "SELECT visit_id, url_id FROM subrequest WHERE third_party"


PREVALENCE_USES: dict[str, str] = {}
"""The query behind each table of prevalence, which gives a `visit_id` and a `name`."""


def _add_prevalence(table: str, column: str, uses: str) -> None:
    """Count sites and pages for each `name` in `uses`. Only pages count, as in the totals."""
    PREVALENCE_USES[table] = uses
    RECIPES[table] = f"""
        CREATE TEMP TABLE {table} AS
        SELECT name AS {column}, count(DISTINCT site_id) AS sites,
            (SELECT count(*) FROM _landing) AS of_sites,
            count(*) AS pages, (SELECT count(*) FROM visit WHERE {IS_PAGE}) AS of_pages,
            sum(visit_id IN (SELECT visit_id FROM _landing)) AS landing_pages
        FROM (SELECT DISTINCT visit_id, name FROM ({uses})) JOIN visit ON id = visit_id
        WHERE name IS NOT NULL AND {IS_PAGE} GROUP BY 1 ORDER BY 2 DESC, 4 DESC, 1
        """


def _named(uses: str, name: str) -> str:
    return f"SELECT visit_id, {name} AS name FROM ({uses}) JOIN url ON url.id = url_id"


_add_prevalence("third_party_scripts", "url", _named(_SCRIPTS, "url"))
_add_prevalence("script_domains", "domain", _named(_SCRIPTS, "party_of(url)"))
_add_prevalence("request_domains", "domain", _named(_REQUESTS, "party_of(url)"))
_add_prevalence("cookie_names", "name", "SELECT visit_id, name FROM cookie")
