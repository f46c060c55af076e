-- Turns the tables of format 1 into those of format 2. A new column comes last, as in schema.sql.

ALTER TABLE visit ADD COLUMN detail TEXT;
ALTER TABLE target_check ADD COLUMN detail TEXT;
ALTER TABLE robots_answer ADD COLUMN detail TEXT;
ALTER TABLE robots_answer ADD COLUMN lenient INTEGER NOT NULL DEFAULT 0;

-- A later answer than that of `robots_answer`. It holds for the visits after `after_seq`.
CREATE TABLE robots_revision (
    site_id INTEGER, position INTEGER, after_seq INTEGER NOT NULL, origin TEXT NOT NULL,
    status INTEGER, error TEXT, body BLOB NOT NULL, detail TEXT,
    PRIMARY KEY (site_id, position)
);

CREATE TABLE fact (
    visit_id INTEGER PRIMARY KEY, description TEXT, headings TEXT, language TEXT, robots TEXT,
    noindex INTEGER, words INTEGER, opening TEXT, anchors TEXT, images_without_alt TEXT,
    sketch BLOB, response_seconds REAL
);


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

ALTER TABLE visit ADD COLUMN quiet INTEGER;
ALTER TABLE script ADD COLUMN final_url_id INTEGER;
ALTER TABLE subrequest ADD COLUMN initiator_url_id INTEGER;
ALTER TABLE subrequest ADD COLUMN frame_url_id INTEGER;
ALTER TABLE subrequest ADD COLUMN redirected_from_url_id INTEGER;
ALTER TABLE subrequest ADD COLUMN error TEXT;
ALTER TABLE subrequest ADD COLUMN bytes INTEGER;
ALTER TABLE subrequest ADD COLUMN content_type TEXT;
ALTER TABLE subrequest ADD COLUMN after_consent INTEGER;
ALTER TABLE subrequest ADD COLUMN filter TEXT;
ALTER TABLE subrequest ADD COLUMN entity TEXT;
ALTER TABLE subrequest ADD COLUMN body_type TEXT;
ALTER TABLE subrequest ADD COLUMN body_outline TEXT;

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

CREATE TABLE resource (
    visit_id INTEGER, position INTEGER, request INTEGER, url TEXT NOT NULL, method TEXT NOT NULL,
    status INTEGER NOT NULL, protocol TEXT, started_at TEXT NOT NULL, seconds REAL NOT NULL,
    request_headers TEXT NOT NULL, response_headers TEXT NOT NULL, sha512 TEXT,
    PRIMARY KEY (visit_id, position)
);

CREATE TABLE resource_body (sha512 TEXT PRIMARY KEY, body BLOB NOT NULL);
