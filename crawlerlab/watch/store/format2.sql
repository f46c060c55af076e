-- Turns the tables of format 1 into those of format 2. A new column comes last, as in schema.sql.

ALTER TABLE watches ADD COLUMN address INTEGER;
ALTER TABLE watches ADD COLUMN asked_at REAL;
ALTER TABLE watches ADD COLUMN serial INTEGER NOT NULL DEFAULT 0;
CREATE INDEX watches_by_serial ON watches (serial);
UPDATE watches SET address = 100000000000 + id;

ALTER TABLE events ADD COLUMN unread INTEGER NOT NULL DEFAULT 0;
CREATE INDEX unread_events ON events (watch_id) WHERE unread;
