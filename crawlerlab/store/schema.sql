-- The tables of the newest format. The manifest is public, as are the views of views.sql. The other
-- tables, all named in the singular, are internal.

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
    detail TEXT,
    quiet INTEGER,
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
    id INTEGER PRIMARY KEY, url_id INTEGER, sha512 BLOB, bytes INTEGER, third_party INTEGER NOT NULL,
    final_url_id INTEGER  -- null unless it was redirected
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
    initiator_url_id INTEGER, frame_url_id INTEGER, redirected_from_url_id INTEGER, error TEXT,
    bytes INTEGER, content_type TEXT, after_consent INTEGER, filter TEXT, entity TEXT,
    body_type TEXT, body_outline TEXT,
    PRIMARY KEY (visit_id, position)
) WITHOUT ROWID;

CREATE TABLE posted_document (
    visit_id INTEGER, position INTEGER, url TEXT NOT NULL, body_type TEXT, body_outline TEXT,
    PRIMARY KEY (visit_id, position)
) WITHOUT ROWID;

CREATE TABLE stored_cookie (
    visit_id INTEGER, position INTEGER, name TEXT NOT NULL, domain TEXT NOT NULL,
    path TEXT NOT NULL, third_party INTEGER NOT NULL, expires INTEGER, secure INTEGER NOT NULL,
    http_only INTEGER NOT NULL, same_site TEXT, partitioned INTEGER NOT NULL,
    after_consent INTEGER NOT NULL,
    PRIMARY KEY (visit_id, position)
) WITHOUT ROWID;

CREATE TABLE storage_name (
    visit_id INTEGER, position INTEGER, origin TEXT NOT NULL, name TEXT NOT NULL,
    third_party INTEGER NOT NULL, after_consent INTEGER NOT NULL,
    PRIMARY KEY (visit_id, position)
) WITHOUT ROWID;

-- `request` is a position in `subrequest`, or null for a document of the tab itself.
CREATE TABLE resource (
    visit_id INTEGER, position INTEGER, request INTEGER, url TEXT NOT NULL, method TEXT NOT NULL,
    status INTEGER NOT NULL, protocol TEXT, started_at TEXT NOT NULL, seconds REAL NOT NULL,
    request_headers TEXT NOT NULL, response_headers TEXT NOT NULL, sha512 TEXT,
    PRIMARY KEY (visit_id, position)
);

-- What an audit reads from a page. The columns are those of `PageFacts`.
CREATE TABLE fact (
    visit_id INTEGER PRIMARY KEY, description TEXT, headings TEXT, language TEXT, robots TEXT,
    noindex INTEGER, words INTEGER, opening TEXT, anchors TEXT, images_without_alt TEXT,
    sketch BLOB, response_seconds REAL
);

-- `body` is compressed with zlib.
CREATE TABLE resource_body (sha512 TEXT PRIMARY KEY, body BLOB NOT NULL);

CREATE TABLE cookie (visit_id INTEGER, name TEXT, PRIMARY KEY (visit_id, name)) WITHOUT ROWID;

CREATE TABLE consent_answer (
    visit_id INTEGER PRIMARY KEY, platform TEXT, choice TEXT NOT NULL, result TEXT NOT NULL,
    method TEXT, detail TEXT
);

CREATE TABLE api_call (
    visit_id INTEGER, position INTEGER, script_url_id INTEGER, frame_url_id INTEGER NOT NULL,
    api TEXT NOT NULL, calls INTEGER NOT NULL,
    PRIMARY KEY (visit_id, position)
) WITHOUT ROWID;

CREATE TABLE fingerprinter (
    visit_id INTEGER, position INTEGER, script_url_id INTEGER, frame_url_id INTEGER NOT NULL,
    technique TEXT NOT NULL, third_party INTEGER NOT NULL,
    PRIMARY KEY (visit_id, position)
) WITHOUT ROWID;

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
    site_id INTEGER, origin TEXT, status INTEGER, error TEXT, body BLOB NOT NULL, detail TEXT,
    lenient INTEGER NOT NULL DEFAULT 0,  -- whether misspelt lines count
    PRIMARY KEY (site_id, origin)
);

-- A later answer than that of `robots_answer`. It holds for the visits after `after_seq`.
CREATE TABLE robots_revision (
    site_id INTEGER, position INTEGER, after_seq INTEGER NOT NULL, origin TEXT NOT NULL,
    status INTEGER, error TEXT, body BLOB NOT NULL, detail TEXT,
    PRIMARY KEY (site_id, position)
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
    checked_at TEXT NOT NULL, detail TEXT
) WITHOUT ROWID;

-- A visit's `lines` feature lists the ids of the server's lines that it ran.
CREATE TABLE source_line (id INTEGER PRIMARY KEY, file TEXT NOT NULL, line INTEGER NOT NULL);
