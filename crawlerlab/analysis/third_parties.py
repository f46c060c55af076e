"""How widespread third parties are. A site's landing page is the first that it gave."""

from crawlerlab.store.totals import IS_PAGE

_LANDING = f"""
CREATE TEMP TABLE _landing (site_id INTEGER PRIMARY KEY, visit_id INTEGER UNIQUE, seq INTEGER);
INSERT INTO _landing SELECT site_id, id, min(seq) FROM visit WHERE {IS_PAGE} GROUP BY 1
"""

_SCRIPTS = """
SELECT x.visit_id, c.url_id FROM script_use x JOIN script c ON c.id = x.script_id
WHERE c.third_party
"""
_REQUESTS = "SELECT visit_id, url_id FROM subrequest WHERE third_party"


def _prevalence(table: str, column: str, uses: str) -> tuple[tuple[str, ...], str]:
    """`uses` selects a visit_id and a `name`. Only pages count, as in the denominators."""
    return ("_landing",), (
        f"""
        CREATE TEMP TABLE {table} AS
        SELECT name AS {column}, count(DISTINCT site_id) AS sites,
            (SELECT count(*) FROM _landing) AS of_sites,
            count(*) AS pages, (SELECT count(*) FROM visit WHERE {IS_PAGE}) AS of_pages,
            sum(visit_id IN (SELECT visit_id FROM _landing)) AS landing_pages
        FROM (SELECT DISTINCT visit_id, name FROM ({uses})) JOIN visit ON id = visit_id
        WHERE name IS NOT NULL AND {IS_PAGE} GROUP BY 1 ORDER BY 2 DESC, 4 DESC, 1
        """
    )


def _named(uses: str, name: str) -> str:
    return f"SELECT visit_id, {name} AS name FROM ({uses}) JOIN url ON url.id = url_id"


RECIPES = {
    "_landing": ((), _LANDING),
    "third_party_scripts": _prevalence("third_party_scripts", "url", _named(_SCRIPTS, "url")),
    "script_domains": _prevalence("script_domains", "domain", _named(_SCRIPTS, "party_of(url)")),
    "request_domains": _prevalence("request_domains", "domain", _named(_REQUESTS, "party_of(url)")),
    "cookie_names": _prevalence("cookie_names", "name", "SELECT visit_id, name FROM cookie"),
}
