-- Turns the tables of format 1 into those of format 2. A new column comes last, as in schema.sql.

ALTER TABLE visit ADD COLUMN detail TEXT;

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
