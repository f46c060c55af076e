-- Turns the tables of format 1 into those of format 2. A new column comes last, as in schema.sql.

ALTER TABLE watches ADD COLUMN address INTEGER;
ALTER TABLE watches ADD COLUMN asked_at REAL;
ALTER TABLE watches ADD COLUMN serial INTEGER NOT NULL DEFAULT 0;
CREATE INDEX watches_by_serial ON watches (serial);
UPDATE watches SET address = 100000000000 + id;

ALTER TABLE events ADD COLUMN unread INTEGER NOT NULL DEFAULT 0;
CREATE INDEX unread_events ON events (watch_id) WHERE unread;

-- The readers have changed, so an old digest must equal no new one. Equal ones stay equal.
UPDATE pages SET baseline_digest = '1:' || baseline_digest, latest_digest = '1:' || latest_digest;
