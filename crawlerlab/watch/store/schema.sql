-- Times are seconds since 1970, except in the view. SQLite 3.34 must be able to run all of this.

CREATE TABLE meta (key TEXT NOT NULL PRIMARY KEY, value TEXT NOT NULL);

-- A watch that leaves the list keeps its row and its history, with listed = 0.
CREATE TABLE watches (
    id INTEGER PRIMARY KEY,
    label TEXT NOT NULL,
    name TEXT NOT NULL,
    url TEXT NOT NULL,
    selection TEXT NOT NULL,
    signature TEXT NOT NULL,
    listed INTEGER NOT NULL DEFAULT 1,
    source TEXT,                            -- Watch.source of the stored responses
    tried TEXT,                             -- Watch.source of the last check
    reach TEXT,                             -- Watch.reach of the last check that succeeded
    checked_at REAL,
    succeeded_at REAL,
    failures INTEGER NOT NULL DEFAULT 0,    -- in a row
    error TEXT,
    announced TEXT,                         -- 'gone' or 'failing', until it has recovered
    forecast TEXT,
    address INTEGER,                        -- the watch's number in the dashboard's URLs
    asked_at REAL,                          -- a check was asked for, and is not yet made
    serial INTEGER NOT NULL DEFAULT 0       -- the row that changed last has the greatest
);
CREATE INDEX watches_by_serial ON watches (serial);

-- The latest successful checks, from which the change rate is estimated.
CREATE TABLE checks (
    watch_id INTEGER NOT NULL REFERENCES watches,
    at REAL NOT NULL,
    interval_seconds REAL NOT NULL,
    changed INTEGER NOT NULL,
    PRIMARY KEY (watch_id, at)
) WITHOUT ROWID;

CREATE TABLE bodies (sha256 TEXT NOT NULL PRIMARY KEY, zlib BLOB NOT NULL);

-- A version that differs from the one before only in what the watch ignores is not notable, and
-- lasts only while it is the latest.
CREATE TABLE versions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    watch_id INTEGER NOT NULL REFERENCES watches,
    url TEXT NOT NULL,
    at REAL NOT NULL,
    final_url TEXT NOT NULL,
    content_type TEXT NOT NULL,
    body TEXT NOT NULL REFERENCES bodies,
    screenshot TEXT REFERENCES bodies,
    notable INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX versions_by_page ON versions (watch_id, url);
CREATE INDEX versions_by_body ON versions (body);
CREATE INDEX versions_by_screenshot ON versions (screenshot);

CREATE TABLE pages (
    watch_id INTEGER NOT NULL REFERENCES watches,
    url TEXT NOT NULL,
    baseline INTEGER,                       -- the version last reported
    latest INTEGER,                         -- the version last fetched whole
    rules TEXT,                             -- Watch.rules of the two digests
    baseline_digest TEXT,
    latest_digest TEXT,
    etag TEXT,
    last_modified TEXT,
    unannounced INTEGER NOT NULL DEFAULT 0, -- new on its site, but not yet fetched
    PRIMARY KEY (watch_id, url)
) WITHOUT ROWID;

CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    watch_id INTEGER NOT NULL REFERENCES watches,
    at REAL NOT NULL,
    kind TEXT NOT NULL,
    url TEXT NOT NULL,
    summary TEXT NOT NULL,
    score REAL,
    diff TEXT NOT NULL,
    other_urls TEXT NOT NULL,               -- JSON: further pages with the same change
    old_version INTEGER,                    -- retention may have deleted these two
    new_version INTEGER,
    unread INTEGER NOT NULL DEFAULT 0       -- nobody has looked at it in the dashboard
);
CREATE INDEX events_by_watch ON events (watch_id);
CREATE INDEX unread_events ON events (watch_id) WHERE unread;

-- A channel is a salted, slow hash of its URL. The URL itself is only in the watch list.
CREATE TABLE outbox (
    event_id INTEGER NOT NULL REFERENCES events,
    channel TEXT NOT NULL,
    due_at REAL NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    sent_at REAL,
    PRIMARY KEY (event_id, channel)
) WITHOUT ROWID;
CREATE INDEX pending_alerts ON outbox (channel, due_at) WHERE sent_at IS NULL;

CREATE VIEW changes AS
SELECT watches.label AS watch, events.url, strftime('%Y-%m-%dT%H:%M:%SZ', at, 'unixepoch') AS at,
       kind, score, summary, diff, 1 + json_array_length(other_urls) AS pages
FROM events JOIN watches ON watches.id = events.watch_id
ORDER BY events.id;
