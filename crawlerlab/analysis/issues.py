"""Lists every kind of issue with its severity, fix and rule, and defines the table `issues`.

To add a kind, add it to `KINDS` and run `make docs`. A rule is a query that gives the id of the URL
to repair, the detail, the `href` as written and the target's answer. Rows that agree on the first
two count once.
"""

from dataclasses import dataclass
from typing import Literal

from crawlerlab.analysis.references import IS_REQUESTED
from crawlerlab.files.database import MATERIALIZED
from crawlerlab.store.reader import HREF, IS_WEB

Severity = Literal["error", "warning", "notice"]

SEVERITIES: tuple[Severity, ...] = ("error", "warning", "notice")
"""The gravest comes first."""


@dataclass(frozen=True, kw_only=True)
class IssueKind:
    severity: Severity
    title: str
    """What is wrong, in words for a site's owner."""
    fix: str
    detail: str
    """What the column `detail` holds, if anything. The report puts these words before it."""
    rule: str
    needs_facts: bool = False
    """Whether it can be judged only on pages that were crawled with `audit=true`."""
    needs_text: bool = False
    """Whether it needs titles or real URLs, which a redacted run lacks."""


def _references(where: str, detail: str, joins: str = "", answer: str = "NULL") -> str:
    """Make a rule that judges each distinct reference once, and then finds the pages with it."""
    return f"""
        WITH flagged AS {MATERIALIZED} (
            SELECT r.id, {detail} AS detail, {HREF} AS href, {answer} AS answer
            FROM reference r LEFT JOIN url u ON u.id = r.url_id {joins}
            WHERE r.action IS NULL AND ({where})
                AND {IS_REQUESTED}
        )
        SELECT v.final_url_id, f.detail, f.href, f.answer
        FROM link CROSS JOIN flagged f ON f.id = reference_id CROSS JOIN visit v ON v.id = visit_id
        WHERE +reference_id IN (SELECT id FROM flagged)"""


def _url_is(condition: str) -> str:
    """Test each URL once, and not again for each of its many references."""
    return f"+r.url_id IN (SELECT id FROM url WHERE {condition})"


def _dead(kinds: str, or_else: str = "0") -> str:
    is_dead = _url_is(f"url IN (SELECT url FROM _fault WHERE verdict = 'broken') OR {or_else}")
    return _references(
        f"r.kind {kinds} AND (r.url_id IS NULL OR {is_dead})",
        f"coalesce(u.url || fragment_of({HREF}), {HREF})",
        "LEFT JOIN _fault f ON f.url = u.url",
        "coalesce(f.error, CAST(f.status AS TEXT), 'invalid_url')",
    )


def _redirected(hops: str) -> str:
    joins = "CROSS JOIN _redirect d ON d.url_id = r.url_id"
    moved = f"+r.url_id IN (SELECT url_id FROM _redirect WHERE works AND hops {hops})"
    return _references(f"{moved} AND r.internal", "chain", joins)


def _pages(where: str, pages: str = "_page") -> str:
    return f"""
        SELECT p.url_id, NULL, NULL, NULL
        FROM {pages} p JOIN visit v ON v.id = p.visit_id LEFT JOIN fact f USING (visit_id)
        WHERE {where}"""


def _sharing(value: str) -> str:
    """Select each page with the one that has the same value at the shortest URL."""
    return f"""
        SELECT p.url_id AS copy_id, first_value(p.url_id)
            OVER (PARTITION BY p.site_id, {value} ORDER BY length(url), url) AS original_id
        FROM _indexable p JOIN visit v ON v.id = p.visit_id LEFT JOIN fact f USING (visit_id)
        WHERE {value} != ''"""


def _copies(pairs: str) -> str:
    """Make a rule for pages that repeat another. Its regional versions may well do so."""
    return f"""
        SELECT copy_id, url, NULL, NULL FROM ({pairs}) JOIN url ON id = original_id
        WHERE copy_id != original_id AND NOT EXISTS (
            SELECT 1 FROM _declared
            WHERE page_id = +copy_id AND kind = 'hreflang' AND target_id = +original_id
        )"""


_NOT_DECLARED = "NOT IN ('canonical', 'hreflang')"
# A folder is served over http, and is judged by the address at which it will be published.
_IS_SECURE = "(url GLOB 'https:*' OR as_published(url) GLOB 'https:*')"
_SECURE_PAGES = f"FROM _page WHERE {_IS_SECURE}"
_NOT_WEB = f"NOT {IS_WEB}"

KINDS: dict[str, IssueKind] = {
    "broken_link": IssueKind(
        severity="error",
        title="Broken links",
        fix="Correct the address, restore what it led to, or remove the link.",
        detail="Target",
        rule=_dead(_NOT_DECLARED),
    ),
    "bad_scheme": IssueKind(
        severity="error",
        title="Misspelt starts of addresses",
        fix="Correct the part before the colon, such as https or mailto.",
        detail="Target",
        needs_text=True,
        rule=_references(
            _url_is(f"{_NOT_WEB} AND is_misspelt(url)") + f" AND r.kind {_NOT_DECLARED}",
            f"u.url || fragment_of({HREF})",
        ),
    ),
    "mixed_content": IssueKind(
        severity="error",
        title="Insecure parts of secure pages",
        fix="Use an https address. Browsers block this one, or warn of it.",
        detail="Insecure address",
        needs_text=True,
        rule=_references(
            _url_is(
                f"url GLOB 'http:*' AND site_id IN (SELECT site_id {_SECURE_PAGES})"
                f" AND NOT {_IS_SECURE}"
            )
            + " AND (r.kind = 'form_target' OR is_loaded(r.kind, r.rel))",
            "u.url",
        )
        + f" AND v.final_url_id IN (SELECT url_id {_SECURE_PAGES})",
    ),
    "broken_canonical": IssueKind(
        severity="error",
        title="Canonical addresses that lead nowhere",
        fix="Point rel=canonical at a page that exists, usually this one.",
        detail="Canonical",
        rule=_dead("= 'canonical'", _NOT_WEB),
    ),
    "missing_fragment": IssueKind(
        severity="warning",
        title="Links to a missing part of a page",
        fix="Correct the name after the #, or give that id to an element of the target page.",
        detail="Target",
        needs_facts=True,
        rule=_references("r.id IN (SELECT id FROM _lost_fragment)", "u.url || fragment_of(r.href)"),
    ),
    "soft_404": IssueKind(
        severity="warning",
        title="Pages that seem missing but answer as if they were there",
        fix="Have the server answer 404 for this address, and repair the links to it.",
        detail="Its words",
        needs_facts=True,
        rule="SELECT page_id, message, NULL, NULL FROM _soft_404",
    ),
    "redirect_chain": IssueKind(
        severity="warning",
        title="Links through several redirects",
        fix="Link to the last address, and have the first redirect straight to it.",
        detail="Redirects",
        rule=_redirected("> 1")
        + """
        UNION ALL
        SELECT url_id, chain, NULL, NULL FROM visit JOIN _redirect USING (url_id)
        WHERE works AND hops > 1 AND via IN ('start', 'sitemap')""",
    ),
    "missing_title": IssueKind(
        severity="warning",
        title="Pages without a title",
        fix="Add a <title> that says what the page is about.",
        detail="",
        needs_text=True,
        rule=_pages("coalesce(title, '') = ''"),
    ),
    "duplicate_title": IssueKind(
        severity="warning",
        title="Pages with another page's title",
        fix="Give the page a title of its own, or name the other page as its canonical.",
        detail="Other page",
        needs_text=True,
        rule=_copies(_sharing("title")),
    ),
    "missing_alt": IssueKind(
        severity="warning",
        title="Images without a text alternative",
        fix='Describe the image in its alt attribute, or write alt="" if it only decorates.',
        detail="Image",
        needs_facts=True,
        rule="""
        SELECT url_id, iif(value = '', '', coalesce(resolved(value, url), value)), value, NULL
        FROM _page JOIN fact USING (visit_id), json_each(images_without_alt)""",
    ),
    "canonical_chain": IssueKind(
        severity="warning",
        title="Canonical addresses that the target does not confirm",
        fix="Point rel=canonical at a page that names itself, and that may be indexed.",
        detail="Canonical",
        rule="""
        SELECT c.page_id, c.url, NULL, NULL FROM _canonical c JOIN _page t ON t.url_id = c.target_id
        LEFT JOIN _canonical next ON next.page_id = t.url_id
        WHERE c.elsewhere AND (t.noindex OR next.elsewhere)""",
    ),
    "broken_hreflang": IssueKind(
        severity="warning",
        title="Translations that lead nowhere",
        fix="Point the hreflang link at the translated page, or remove it.",
        detail="Translation",
        rule=_dead("= 'hreflang'", _NOT_WEB),
    ),
    "hreflang_not_returned": IssueKind(
        severity="warning",
        title="Translations that do not link back",
        fix="Add an hreflang link to the page that names this one, or search engines ignore both.",
        detail="Page that names it",
        rule="""
        SELECT d.target_id, p.url, NULL, NULL
        FROM _declared d JOIN _page p ON p.url_id = d.page_id
        WHERE kind = 'hreflang' AND target_id != page_id
            AND target_id IN (SELECT url_id FROM _page)
            AND page_id NOT IN (SELECT page_id FROM _canonical WHERE elsewhere)
            AND NOT EXISTS (
                SELECT 1 FROM _declared
                WHERE page_id = +d.target_id AND kind = 'hreflang' AND target_id = +d.page_id
            )""",
    ),
    "broken_sitemap_entry": IssueKind(
        severity="warning",
        title="Sitemap entries that lead nowhere",
        fix="Remove the entry from the sitemap, or restore its page.",
        detail="Entry",
        rule="""
        SELECT sitemap_url_id, url, NULL, coalesce(error, CAST(status AS TEXT))
        FROM sitemap_entry CROSS JOIN url ON id = url_id CROSS JOIN _fault USING (url)
        WHERE verdict = 'broken'""",
    ),
    "noindex_in_sitemap": IssueKind(
        severity="warning",
        title="Pages in a sitemap that ask not to be indexed",
        fix="Take the page out of the sitemap, or remove its noindex.",
        detail="Sitemap",
        needs_facts=True,
        rule="""
        SELECT url_id, m.url, NULL, NULL
        FROM sitemap_entry JOIN _page USING (url_id) JOIN url m ON m.id = sitemap_url_id
        WHERE noindex""",
    ),
    "orphan": IssueKind(
        severity="warning",
        title="Pages that no link leads to",
        fix="Link to the page from another, or take it out of the sitemap.",
        detail="Sitemap",
        rule="""
        SELECT p.url_id, sitemap, NULL, NULL
        FROM orphans o JOIN _page p USING (url)
        JOIN site s ON s.id = p.site_id AND s.site = o.site""",
    ),
    "link_to_redirect": IssueKind(
        severity="notice",
        title="Links to pages that have moved",
        fix="Link to the new address.",
        detail="Redirect",
        rule=_redirected("= 1"),
    ),
    "missing_description": IssueKind(
        severity="notice",
        title="Pages without a description",
        fix='Add a <meta name="description">, which search results show below the title.',
        detail="",
        needs_facts=True,
        rule=_pages("f.visit_id IS NOT NULL AND coalesce(description, '') = ''", "_indexable"),
    ),
    "duplicate_description": IssueKind(
        severity="notice",
        title="Pages with another page's description",
        fix="Give the page a description of its own.",
        detail="Other page",
        needs_facts=True,
        rule=_copies(_sharing("description")),
    ),
    "near_duplicate": IssueKind(
        severity="notice",
        title="Pages with nearly the text of another",
        fix="Merge the two pages, or name one as the canonical of the other.",
        detail="Other page",
        needs_facts=True,
        rule=_copies(f"""
        SELECT CAST(key AS INTEGER) AS copy_id, value AS original_id FROM (
            SELECT near_duplicates(url_id, url, sketch) AS found
            FROM _indexable JOIN fact USING (visit_id) WHERE sketch IS NOT NULL GROUP BY site_id
        ), json_each(found)
        UNION ALL {_sharing("iif(sketch IS NULL AND words > 0, digest, NULL)")}"""),
    ),
}
"""Every kind of issue by its name, the gravest first."""

RECIPES: dict[str, str] = {}

# A fragment that starts with / or ! is an application's route, and names no element.
RECIPES["_fragment"] = """
CREATE TEMP TABLE _fragment AS
SELECT * FROM (
    SELECT id, url_id, fragment_of(href) AS fragment FROM reference
    WHERE kind IN ('a', 'area', 'frame', 'iframe') AND href GLOB '*#?*' AND url_id IS NOT NULL
) WHERE anchor_name(fragment, 0) IS NOT NULL AND fragment NOT GLOB '#[/!]*'
"""

RECIPES["_lost_fragment"] = """
CREATE TEMP TABLE _anchor (page_id INTEGER, name TEXT, PRIMARY KEY (page_id, name)) WITHOUT ROWID;
INSERT OR IGNORE INTO _anchor
SELECT url_id, value FROM _page JOIN fact USING (visit_id), json_each(anchors)
WHERE url_id IN (SELECT page_id FROM _fragment JOIN _leads_to USING (url_id));

CREATE TEMP TABLE _lost_fragment AS
SELECT id FROM _fragment JOIN _leads_to t USING (url_id) JOIN _page p ON p.url_id = t.page_id
JOIN fact USING (visit_id)
WHERE NOT is_scripted(p.url) AND NOT EXISTS (
    SELECT 1 FROM _anchor
    WHERE page_id = t.page_id AND name IN (anchor_name(fragment, 0), anchor_name(fragment, 1))
)
"""


def _insert(number: int, name: str, kind: IssueKind) -> str:
    unless_redacted = "WHERE 'redacted' NOT IN (SELECT key FROM manifest)" * kind.needs_text
    return f"""
        INSERT OR IGNORE INTO _issue
        WITH found (url_id, detail, href, answer) AS ({kind.rule})
        SELECT {number}, url_id, coalesce(detail, ''), '{name}', '{kind.severity}',
            as_published(href), answer
        FROM found {unless_redacted}"""


RECIPES["_issue"] = ";".join(
    [
        """CREATE TEMP TABLE _issue (
            rank INTEGER, url_id INTEGER, detail TEXT, issue TEXT, severity TEXT, href TEXT,
            answer TEXT, PRIMARY KEY (rank, url_id, detail)
        ) WITHOUT ROWID""",
        *(_insert(number, *entry) for number, entry in enumerate(KINDS.items())),
    ]
)

RECIPES["issues"] = """
CREATE TEMP VIEW issues AS
SELECT s.site, u.url, issue, severity, i.detail, href, answer, fix_for(issue) AS fix
FROM _issue i CROSS JOIN url u ON u.id = url_id CROSS JOIN site s ON s.id = u.site_id
ORDER BY i.rank, url_id, i.detail
"""
