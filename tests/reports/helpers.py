import json

from crawlerlab.reports.run_report import report_run
from crawlerlab.web.urls import target_of

LINKS_ONCE = "links WHERE seq IN (SELECT min(seq) FROM pages GROUP BY final_url)"
"""A page that a redirect leads to again has its references counted once."""


def report_of(path):
    return json.loads(report_run(path, None, as_json=True))


def paths(listing, key="url"):
    return {target_of(row[key]) for row in listing["rows"]}


def more_pages(count, *, sites=1):
    """SQL that adds pages, each with a redirect, a sitemap entry, a script and two links."""
    return f"""
    CREATE TEMP TABLE n AS WITH RECURSIVE numbers(i) AS (
        SELECT 0 UNION ALL SELECT i + 1 FROM numbers WHERE i + 1 < {count}
    ) SELECT i, 1000000 + i AS id, 100 + i * {sites} / {count} AS site FROM numbers;
    INSERT INTO site (id, site, urls, url, party, outcome) SELECT DISTINCT site, 's' || site, '[]',
        'http://s' || site || '.test/', 's' || site || '.test', 'exhausted' FROM n;
    INSERT INTO url SELECT id, site, 'http://s' || site || '.test/' || i FROM n;
    INSERT INTO url SELECT id * 2 + 1000000, site, 'http://s' || i || '.test/x' FROM n;
    INSERT INTO visit (id, site_id, seq, url_id, via, final_url_id, status, depth, elements,
        nofollow, seconds, links_so_far, scripts_so_far, headers)
    SELECT id, site, i + 1, id, 'a', id, 200, 1, 5, 0, i, i, 1, '{{}}' FROM n;
    INSERT INTO target_check SELECT url, 'broken', 404, NULL, url, '', NULL FROM url
        WHERE id > 2000000;
    INSERT INTO reference SELECT id, 'a', 3, id, id < 2000000, '', NULL, NULL FROM url
        WHERE id >= 1000000;
    INSERT INTO link SELECT id, 1, id FROM n UNION ALL SELECT id, 2, id * 2 + 1000000 FROM n;
    INSERT INTO script SELECT id, id * 2 + 1000000, randomblob(64), 1, 1, NULL FROM n;
    INSERT INTO script_use SELECT id, 1, id FROM n;
    INSERT INTO hop SELECT id, 1, 'http://s' || site || '.test/old' || i, 301, NULL FROM n;
    INSERT INTO sitemap_entry SELECT site, i, id, id FROM n;
    """
