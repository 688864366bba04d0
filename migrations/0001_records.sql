-- The latest value of each run, lane, session, win, post, round and idea, as JSON. `seq` numbers the event that last
-- changed it, so the rows above a number are all that a client needs to catch up.
CREATE TABLE records (
    seq  INTEGER PRIMARY KEY,
    kind TEXT    NOT NULL,
    id   INTEGER NOT NULL,
    run  INTEGER NOT NULL,
    lane TEXT    NOT NULL,
    -- What queries pick by: a win's state, a post's section, whether a session, round or idea is open.
    tag  TEXT    NOT NULL,
    body TEXT    NOT NULL,
    UNIQUE (kind, id)
) STRICT;
CREATE INDEX records_by_tag ON records (kind, run, tag, id);
CREATE INDEX records_by_lane ON records (kind, run, lane, seq) WHERE lane != '';

-- Each run's own copy of conclave.toml. It is never sent to a client.
CREATE TABLE configs (
    run  INTEGER PRIMARY KEY,
    body TEXT NOT NULL
) STRICT;

-- The last id given out of each kind.
CREATE TABLE ids (
    one  INTEGER PRIMARY KEY CHECK (one = 1),
    body TEXT NOT NULL
) STRICT;

-- The ledger. A call is open from its reservation until it is charged.
CREATE TABLE calls (
    id   INTEGER PRIMARY KEY,
    run  INTEGER NOT NULL,
    open INTEGER NOT NULL,
    body TEXT    NOT NULL
) STRICT;
CREATE INDEX calls_by_run ON calls (run, id);
CREATE INDEX open_calls ON calls (id) WHERE open;

-- The charged calls, summed, so that the Cost page does not read the ledger.
CREATE TABLE spend (
    run    INTEGER NOT NULL,
    hour   INTEGER NOT NULL,
    seat   TEXT    NOT NULL,
    role   TEXT    NOT NULL,
    model  TEXT    NOT NULL,
    basis  TEXT    NOT NULL,
    -- Billionths of a dollar.
    cost   INTEGER NOT NULL,
    calls  INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    PRIMARY KEY (run, hour, seat, role, model, basis)
) STRICT, WITHOUT ROWID;

-- Logged-in browsers, by the hash of their cookie.
CREATE TABLE logins (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    hash       TEXT    NOT NULL UNIQUE,
    name       TEXT    NOT NULL,
    created_at INTEGER NOT NULL,
    -- Its Web Push subscription as JSON, and the post of the last ping that it was sent.
    push       TEXT,
    last_ping  INTEGER NOT NULL DEFAULT 0
) STRICT;

-- Scripts' tokens, by their hash.
CREATE TABLE tokens (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    hash       TEXT    NOT NULL UNIQUE,
    name       TEXT    NOT NULL,
    may_act    INTEGER NOT NULL,
    created_at INTEGER NOT NULL
) STRICT;

CREATE TABLE settings (
    key   TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;
