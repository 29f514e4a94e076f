CREATE TABLE conversations (
    id         TEXT PRIMARY KEY,
    profile    TEXT,
    created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
) STRICT;

-- One prompt, and the steps that followed from it.
CREATE TABLE runs (
    id              TEXT PRIMARY KEY,
    conversation_id TEXT NOT NULL REFERENCES conversations,
    instructions    TEXT,
    stop            TEXT, -- JSON; NULL while it runs, or if it failed or its process died
    error           TEXT,
    created_at      TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
) STRICT;
CREATE INDEX runs_by_conversation ON runs (conversation_id);

-- Each distinct definition once.
CREATE TABLE tools (
    id          INTEGER PRIMARY KEY,
    name        TEXT NOT NULL,
    description TEXT,
    version     TEXT,
    schema      TEXT NOT NULL,
    hosted_by   TEXT,
    is_open     INTEGER NOT NULL
) STRICT;
CREATE INDEX tools_by_name ON tools (name);

CREATE TABLE declarations (
    conversation_id TEXT NOT NULL REFERENCES conversations,
    ordinal         INTEGER NOT NULL,
    tool_id         INTEGER NOT NULL REFERENCES tools,
    added_after     INTEGER, -- for a late tool, the length that the history had
    is_gone         INTEGER NOT NULL,
    PRIMARY KEY (conversation_id, ordinal)
) STRICT;

-- The results of a reply's calls take the position after it, and have no row here.
CREATE TABLE messages (
    conversation_id    TEXT NOT NULL REFERENCES conversations,
    position           INTEGER NOT NULL,
    run_id             TEXT NOT NULL REFERENCES runs,
    role               TEXT NOT NULL CHECK (role IN ('user', 'assistant', 'background')),
    text               TEXT NOT NULL,
    reasoning          TEXT,
    model              TEXT,
    finish             TEXT, -- JSON
    input_tokens       INTEGER,
    cache_read_tokens  INTEGER,
    cache_write_tokens INTEGER,
    output_tokens      INTEGER,
    callable           TEXT, -- a JSON list of names; NULL when every declared tool could be called
    native_format      TEXT,
    native             TEXT,
    created_at         TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    PRIMARY KEY (conversation_id, position)
) STRICT;
CREATE INDEX messages_by_run ON messages (run_id);

CREATE TABLE calls (
    conversation_id    TEXT NOT NULL,
    id                 TEXT NOT NULL,
    position           INTEGER NOT NULL,
    ordinal            INTEGER NOT NULL,
    tool               TEXT NOT NULL,
    arguments          TEXT NOT NULL,
    original_arguments TEXT, -- NULL when they needed no mending
    repairs            TEXT, -- a JSON list
    started_at         TEXT, -- NULL if the tool never started
    PRIMARY KEY (conversation_id, id),
    UNIQUE (conversation_id, position, ordinal),
    FOREIGN KEY (conversation_id, position) REFERENCES messages
) STRICT;

CREATE TABLE results (
    conversation_id TEXT NOT NULL,
    call_id         TEXT NOT NULL,
    text            TEXT NOT NULL, -- what the model read
    full_text       TEXT,          -- NULL unless the text was cut
    is_json         INTEGER NOT NULL,
    is_interim      INTEGER NOT NULL,
    error           TEXT,          -- JSON
    error_kind      TEXT GENERATED ALWAYS AS (error ->> 'kind'),
    error_detail    TEXT,          -- the error's source, which the model did not see
    updates         TEXT,          -- a JSON list
    latency_ms      REAL NOT NULL,
    attempts        INTEGER NOT NULL,
    created_at      TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    PRIMARY KEY (conversation_id, call_id),
    FOREIGN KEY (conversation_id, call_id) REFERENCES calls
) STRICT;

-- Of a prompt, by its position, or of a result, by its call's id.
CREATE TABLE attachments (
    conversation_id TEXT NOT NULL REFERENCES conversations,
    position        INTEGER,
    call_id         TEXT,
    media_type      TEXT NOT NULL,
    name            TEXT,
    url             TEXT,
    content         BLOB
) STRICT;
CREATE INDEX attachments_by_owner ON attachments (conversation_id, position, call_id);

-- Final results of background calls, until they enter the history.
CREATE TABLE mail (
    conversation_id TEXT NOT NULL REFERENCES conversations,
    call_id         TEXT NOT NULL,
    result          TEXT NOT NULL, -- JSON
    PRIMARY KEY (conversation_id, call_id)
) STRICT;

CREATE VIEW responses AS
SELECT conversation_id, position, run_id, model, text, reasoning, finish,
       input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, created_at
FROM messages WHERE role = 'assistant';

-- The tools that each response was offered.
CREATE VIEW offered AS
SELECT m.conversation_id, m.position, m.run_id, t.id AS tool_id, t.name,
       m.callable IS NULL OR t.name IN (SELECT value FROM json_each(m.callable)) AS is_callable
FROM messages m
JOIN declarations d ON d.conversation_id = m.conversation_id AND coalesce(d.added_after, 0) <= m.position
JOIN tools t ON t.id = d.tool_id
WHERE m.role = 'assistant';
