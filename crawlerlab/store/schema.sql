-- The manifest and the views are the public format; docs/run-file.md describes them.
-- The other tables, all named in the singular, are internal.

CREATE TABLE manifest (key TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;

CREATE TABLE site (
    id INTEGER PRIMARY KEY,  -- the entry's line in the list, so shards agree on it
    site TEXT NOT NULL,
    urls TEXT NOT NULL,  -- JSON: the start URLs to try
    rank INTEGER,
    stratum TEXT,
    url TEXT,  -- the start URL that answered
    party TEXT,  -- where the entry landed
    outcome TEXT NOT NULL DEFAULT 'pending',
    detail TEXT,
    starts TEXT,  -- JSON: further start URLs
    sitemaps_read INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX site_by_name ON site (site);
CREATE INDEX site_by_party ON site (party);

CREATE TABLE url (id INTEGER PRIMARY KEY, site_id INTEGER NOT NULL, url TEXT NOT NULL);
CREATE INDEX url_by_site ON url (site_id);

CREATE TABLE visit (
    id INTEGER PRIMARY KEY,
    site_id INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    url_id INTEGER NOT NULL,
    action TEXT,
    via TEXT NOT NULL,
    final_url_id INTEGER NOT NULL,
    status INTEGER,
    error TEXT,
    fetched_at TEXT,
    depth INTEGER NOT NULL,
    parent_seq INTEGER,
    duplicate_of INTEGER,
    content_type TEXT,
    bytes INTEGER,
    title TEXT,
    elements INTEGER,
    tree_depth INTEGER,
    images INTEGER,
    forms INTEGER,
    external_links INTEGER,
    nofollow INTEGER NOT NULL,
    seconds REAL NOT NULL,
    links_so_far INTEGER NOT NULL,
    scripts_so_far INTEGER NOT NULL,
    lines_so_far INTEGER,
    digest BLOB,
    headers TEXT NOT NULL,
    UNIQUE (site_id, seq)
);

-- Menus and footers repeat on every page, so a link is only a pointer to a shared reference.
CREATE TABLE reference (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    href NOT NULL,  -- text, or the length of the end of the URL that it equals
    url_id INTEGER,
    internal INTEGER NOT NULL,
    text TEXT NOT NULL,
    rel TEXT,
    action TEXT
);
CREATE TABLE link (
    visit_id INTEGER, position INTEGER, reference_id INTEGER NOT NULL,
    PRIMARY KEY (visit_id, position)
) WITHOUT ROWID;

CREATE TABLE script (
    id INTEGER PRIMARY KEY, url_id INTEGER, sha512 BLOB, bytes INTEGER, third_party INTEGER NOT NULL
);
CREATE TABLE script_use (
    visit_id INTEGER, position INTEGER, script_id INTEGER NOT NULL,
    PRIMARY KEY (visit_id, position)
) WITHOUT ROWID;

CREATE TABLE hop (
    visit_id INTEGER, position INTEGER, url TEXT NOT NULL, status INTEGER NOT NULL, location TEXT,
    PRIMARY KEY (visit_id, position)
) WITHOUT ROWID;

CREATE TABLE subrequest (
    visit_id INTEGER, position INTEGER, url_id INTEGER NOT NULL, method TEXT NOT NULL,
    kind TEXT NOT NULL, status INTEGER, third_party INTEGER NOT NULL,
    PRIMARY KEY (visit_id, position)
) WITHOUT ROWID;

CREATE TABLE cookie (visit_id INTEGER, name TEXT, PRIMARY KEY (visit_id, name)) WITHOUT ROWID;

CREATE TABLE measurement (
    visit_id INTEGER, name TEXT, value TEXT NOT NULL, PRIMARY KEY (visit_id, name)
) WITHOUT ROWID;

CREATE TABLE feature (
    visit_id INTEGER, name TEXT, value BLOB NOT NULL, PRIMARY KEY (visit_id, name)
);

-- `body` is compressed with zlib.
CREATE TABLE capture (visit_id INTEGER PRIMARY KEY, body BLOB, screenshot BLOB);

CREATE TABLE skip (
    url_id INTEGER, action TEXT, reason TEXT NOT NULL, PRIMARY KEY (url_id, action)
) WITHOUT ROWID;

CREATE TABLE robots_answer (
    site_id INTEGER, origin TEXT, status INTEGER, error TEXT, body BLOB NOT NULL,
    PRIMARY KEY (site_id, origin)
);

CREATE TABLE sitemap_entry (
    site_id INTEGER, position INTEGER, url_id INTEGER NOT NULL, sitemap_url_id INTEGER NOT NULL,
    PRIMARY KEY (site_id, position)
) WITHOUT ROWID;

CREATE TABLE sitemap_file (
    site_id INTEGER, url TEXT, status INTEGER, error TEXT, entries INTEGER NOT NULL,
    PRIMARY KEY (site_id, url)
) WITHOUT ROWID;

CREATE TABLE target_check (
    url TEXT PRIMARY KEY, verdict TEXT NOT NULL, status INTEGER, error TEXT, final_url TEXT,
    checked_at TEXT NOT NULL
) WITHOUT ROWID;

-- A visit's `lines` feature lists the ids of the server's lines that it ran.
CREATE TABLE source_line (id INTEGER PRIMARY KEY, file TEXT NOT NULL, line INTEGER NOT NULL);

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
    nullif(lower(hex(v.digest)), '') AS digest
FROM site s JOIN visit v ON v.site_id = s.id
JOIN url u ON u.id = v.url_id JOIN url f ON f.id = v.final_url_id;

CREATE VIEW links AS
SELECT s.site, v.seq, l.position, r.kind,
    CASE typeof(r.href) WHEN 'integer' THEN substr(u.url, -r.href) ELSE r.href END AS href,
    u.url, r.internal, r.text, r.rel, r.action
FROM site s CROSS JOIN visit v ON v.site_id = s.id CROSS JOIN link l ON l.visit_id = v.id
JOIN reference r ON r.id = l.reference_id LEFT JOIN url u ON u.id = r.url_id;

CREATE VIEW scripts AS
SELECT s.site, v.seq, u.url, nullif(lower(hex(c.sha512)), '') AS sha512, c.bytes, c.third_party,
    x.position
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
SELECT s.site, v.seq, q.position, u.url, q.method, q.kind, q.status, q.third_party
FROM subrequest q JOIN visit v ON v.id = q.visit_id JOIN site s ON s.id = v.site_id
JOIN url u ON u.id = q.url_id;

CREATE VIEW cookies AS
SELECT s.site, v.seq, c.name
FROM cookie c JOIN visit v ON v.id = c.visit_id JOIN site s ON s.id = v.site_id;

CREATE VIEW screenshots AS
SELECT s.site, v.seq, c.screenshot AS image
FROM capture c JOIN visit v ON v.id = c.visit_id JOIN site s ON s.id = v.site_id
WHERE c.screenshot IS NOT NULL;

CREATE VIEW measurements AS
SELECT s.site, v.seq, m.name, json_extract(m.value, '$') AS value
FROM measurement m JOIN visit v ON v.id = m.visit_id JOIN site s ON s.id = v.site_id;

CREATE VIEW robots AS
SELECT s.site, a.origin, a.status, a.error, a.body
FROM robots_answer a JOIN site s ON s.id = a.site_id;

CREATE VIEW sitemaps AS
SELECT s.site, f.url, f.status, f.error, f.entries
FROM sitemap_file f JOIN site s ON s.id = f.site_id;

CREATE VIEW sitemap_urls AS
SELECT s.site, e.position, u.url, m.url AS sitemap
FROM sitemap_entry e JOIN site s ON s.id = e.site_id
JOIN url u ON u.id = e.url_id JOIN url m ON m.id = e.sitemap_url_id;

CREATE VIEW checks AS
SELECT url, verdict, status, error, final_url, checked_at FROM target_check;
