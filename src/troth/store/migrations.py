"""The schema, as numbered steps. A released step is never edited: add another.

Apart from the full-text index, the SQL keeps to what SQLite and PostgreSQL share.
Times are seconds since the epoch; `body` columns hold JSON.
"""

_SESSIONS = """
CREATE TABLE sessions (
    name TEXT PRIMARY KEY,
    workspace TEXT NOT NULL,
    prefix TEXT NOT NULL,
    setup TEXT NOT NULL,
    updated_at DOUBLE PRECISION NOT NULL
);
CREATE INDEX sessions_by_workspace ON sessions (workspace, updated_at);

CREATE TABLE messages (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    position INTEGER NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (session, position)
);

CREATE TABLE started_calls (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    call TEXT NOT NULL,
    PRIMARY KEY (session, call)
);

CREATE TABLE long_results (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    number INTEGER NOT NULL,
    body TEXT NOT NULL,
    shown_to INTEGER NOT NULL,
    PRIMARY KEY (session, number)
);

CREATE TABLE turns (
    id TEXT PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    text TEXT NOT NULL,
    status TEXT NOT NULL,
    started_at DOUBLE PRECISION NOT NULL
);
CREATE INDEX turns_by_session ON turns (session, started_at);
CREATE INDEX turns_by_time ON turns (started_at);

CREATE TABLE events (
    turn TEXT NOT NULL REFERENCES turns ON DELETE CASCADE,
    position INTEGER NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (turn, position)
);
"""

_TRUST = """
CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    call TEXT NOT NULL,
    tool TEXT NOT NULL,
    arguments TEXT NOT NULL,
    reason TEXT NOT NULL,
    kinds TEXT NOT NULL,
    always TEXT NOT NULL,
    status TEXT NOT NULL,
    asked_at DOUBLE PRECISION NOT NULL
);
CREATE INDEX approvals_by_session ON approvals (session);
CREATE INDEX approvals_by_status ON approvals (status, asked_at);

CREATE TABLE grants (
    id TEXT PRIMARY KEY,
    workspace TEXT NOT NULL,
    kind TEXT NOT NULL,
    UNIQUE (workspace, kind)
);

CREATE TABLE file_changes (
    turn TEXT NOT NULL REFERENCES turns ON DELETE CASCADE,
    path TEXT NOT NULL,
    workspace TEXT NOT NULL,
    content_before BYTEA,
    mode_before INTEGER,
    digest_after TEXT,
    changed_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (turn, path)
);
CREATE INDEX file_changes_by_workspace ON file_changes (workspace, changed_at);
"""

_MEMORY = """
CREATE TABLE items (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    bank TEXT NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    status TEXT NOT NULL,
    origin TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    session TEXT,
    speaker TEXT,
    ref TEXT,
    source TEXT
);
CREATE INDEX items_by_kind ON items (bank, kind, status);
CREATE INDEX items_by_source ON items (source) WHERE source IS NOT NULL;

CREATE VIRTUAL TABLE item_terms USING fts5 (terms, tokenize = 'porter ascii');
INSERT INTO item_terms (item_terms, rank) VALUES ('secure-delete', 1);
"""

MIGRATIONS: tuple[str, ...] = (_SESSIONS, _TRUST, _MEMORY)
