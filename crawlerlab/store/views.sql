-- The views are the public format; docs/run-file.md describes them. They hold no data, so a migration
-- drops them all and makes them again from this file.

CREATE VIEW sites AS
SELECT s.site, s.url, s.rank, s.outcome,
    (SELECT count(*) FROM visit WHERE site_id = s.id) AS pages,
    s.id AS line, s.stratum, s.party,
    (SELECT site FROM site WHERE party = s.party AND id < s.id ORDER BY id LIMIT 1) AS same_as,
    s.detail
FROM site s;

CREATE VIEW pages AS
SELECT s.site, v.seq, u.url, v.action, f.url AS final_url, v.status, v.error, v.fetched_at,
    v.depth, v.parent_seq, v.duplicate_of, v.content_type, v.bytes, v.headers, v.title,
    v.elements, v.images, v.forms, v.external_links, v.tree_depth, v.via, v.nofollow,
    nullif(lower(hex(v.digest)), '') AS digest, v.detail, v.quiet
FROM site s JOIN visit v ON v.site_id = s.id
JOIN url u ON u.id = v.url_id JOIN url f ON f.id = v.final_url_id;

CREATE VIEW links AS
SELECT s.site, v.seq, l.position, r.kind,
    CASE typeof(r.href) WHEN 'integer' THEN substr(u.url, -r.href) ELSE r.href END AS href,
    u.url, r.internal, r.text, iif(discovered, NULL, r.rel) AS rel, r.action,
    iif(discovered, replace(r.rel, 'guessed ', ''), NULL) AS place,
    discovered AND r.rel GLOB 'guessed *' AS guessed
FROM site s CROSS JOIN visit v ON v.site_id = s.id CROSS JOIN link l ON l.visit_id = v.id
JOIN (
    SELECT *, kind IN ('styles', 'scripts', 'documents', 'headers', 'markup', 'text', 'api')
        AS discovered
    FROM reference
) r ON r.id = l.reference_id LEFT JOIN url u ON u.id = r.url_id;

CREATE VIEW scripts AS
SELECT s.site, v.seq, u.url, nullif(lower(hex(c.sha512)), '') AS sha512, c.bytes, c.third_party,
    x.position, (SELECT url FROM url WHERE id = coalesce(c.final_url_id, c.url_id)) AS final_url
FROM site s CROSS JOIN visit v ON v.site_id = s.id CROSS JOIN script_use x ON x.visit_id = v.id
JOIN script c ON c.id = x.script_id LEFT JOIN url u ON u.id = c.url_id;

CREATE VIEW skipped AS
SELECT s.site, u.url, k.reason, nullif(k.action, '') AS action
FROM skip k JOIN url u ON u.id = k.url_id JOIN site s ON s.id = u.site_id;

CREATE VIEW coverage AS
SELECT s.site, v.seq, v.seconds, v.links_so_far AS links, v.scripts_so_far AS scripts,
    v.lines_so_far AS lines
FROM site s JOIN visit v ON v.site_id = s.id;

CREATE VIEW redirects AS
SELECT s.site, v.seq, h.position, h.url, h.status, h.location
FROM hop h JOIN visit v ON v.id = h.visit_id JOIN site s ON s.id = v.site_id;

CREATE VIEW requests AS
SELECT s.site, v.seq, q.position, u.url, q.method, q.kind, q.status, q.third_party,
    (SELECT url FROM url WHERE id = q.initiator_url_id) AS initiator,
    (SELECT url FROM url WHERE id = q.frame_url_id) AS frame,
    (SELECT url FROM url WHERE id = q.redirected_from_url_id) AS redirected_from,
    q.error, q.bytes, q.content_type, q.after_consent, q.filter, q.entity, q.body_type, q.body_outline
FROM subrequest q JOIN visit v ON v.id = q.visit_id JOIN site s ON s.id = v.site_id
JOIN url u ON u.id = q.url_id;

CREATE VIEW cookies AS
SELECT s.site, v.seq, c.name
FROM cookie c JOIN visit v ON v.id = c.visit_id JOIN site s ON s.id = v.site_id;

CREATE VIEW stored_cookies AS
SELECT s.site, v.seq, c.name, c.domain, c.path, c.third_party, c.expires, c.secure, c.http_only,
    c.same_site, c.partitioned, c.after_consent
FROM stored_cookie c JOIN visit v ON v.id = c.visit_id JOIN site s ON s.id = v.site_id;

CREATE VIEW local_storage AS
SELECT s.site, v.seq, n.origin, n.name, n.third_party, n.after_consent
FROM storage_name n JOIN visit v ON v.id = n.visit_id JOIN site s ON s.id = v.site_id;

CREATE VIEW resources AS
SELECT s.site, v.seq, r.position, r.request AS request_position, r.url, r.method, r.status,
    r.protocol, r.started_at, r.seconds, r.request_headers, r.response_headers, r.sha512
FROM resource r JOIN visit v ON v.id = r.visit_id JOIN site s ON s.id = v.site_id;

CREATE VIEW screenshots AS
SELECT s.site, v.seq, c.screenshot AS image
FROM capture c JOIN visit v ON v.id = c.visit_id JOIN site s ON s.id = v.site_id
WHERE c.screenshot IS NOT NULL;

CREATE VIEW consent AS
SELECT s.site, v.seq, c.platform, c.choice, c.result, c.method, c.detail
FROM consent_answer c JOIN visit v ON v.id = c.visit_id JOIN site s ON s.id = v.site_id;

CREATE VIEW api_calls AS
SELECT s.site, v.seq, u.url AS script, f.url AS frame, a.api, a.calls
FROM api_call a JOIN visit v ON v.id = a.visit_id JOIN site s ON s.id = v.site_id
LEFT JOIN url u ON u.id = a.script_url_id JOIN url f ON f.id = a.frame_url_id;

CREATE VIEW fingerprinters AS
SELECT s.site, v.seq, u.url AS script, f.url AS frame, p.technique, p.third_party
FROM fingerprinter p JOIN visit v ON v.id = p.visit_id JOIN site s ON s.id = v.site_id
LEFT JOIN url u ON u.id = p.script_url_id JOIN url f ON f.id = p.frame_url_id;

CREATE VIEW measurements AS
SELECT s.site, v.seq, m.name, json_extract(m.value, '$') AS value
FROM measurement m JOIN visit v ON v.id = m.visit_id JOIN site s ON s.id = v.site_id;

CREATE VIEW robots AS
SELECT s.site, a.origin, a.status, a.error, a.body, a.detail
FROM robots_answer a JOIN site s ON s.id = a.site_id;

CREATE VIEW robots_revisions AS
SELECT s.site, r.after_seq, r.origin, r.status, r.error, r.body, r.detail
FROM robots_revision r JOIN site s ON s.id = r.site_id;

CREATE VIEW sitemaps AS
SELECT s.site, f.url, f.status, f.error, f.entries
FROM sitemap_file f JOIN site s ON s.id = f.site_id;

CREATE VIEW sitemap_urls AS
SELECT s.site, e.position, u.url, m.url AS sitemap
FROM sitemap_entry e JOIN site s ON s.id = e.site_id
JOIN url u ON u.id = e.url_id JOIN url m ON m.id = e.sitemap_url_id;

CREATE VIEW checks AS
SELECT url, verdict, status, error, final_url, checked_at, detail FROM target_check;
