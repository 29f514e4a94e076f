-- What a conversation is loaded from. The other tables are kept up to date from these rows, for people to query.
-- A conversation from version 1 has none until it is next written to, and until then is read from the other tables.
CREATE TABLE entries (
    conversation_id TEXT NOT NULL,
    position        INTEGER NOT NULL,
    entry           TEXT NOT NULL, -- JSON
    PRIMARY KEY (conversation_id, position)
) STRICT;

-- A JSON list of the names that may be called now; NULL for all.
ALTER TABLE conversations ADD COLUMN callable TEXT;

-- What the command line's `-T` chose, for `--continue`. A row is written before its conversation's first.
CREATE TABLE chosen_tools (
    conversation_id TEXT PRIMARY KEY,
    names           TEXT NOT NULL -- a JSON list
) STRICT;

-- Keeps the views, a user's own too, from being checked while their tables are swapped.
PRAGMA legacy_alter_table = ON;

-- Users can choose a run's id, so it is unique only in its conversation.
CREATE TABLE new_runs (
    id              TEXT NOT NULL,
    conversation_id TEXT NOT NULL REFERENCES conversations,
    instructions    TEXT,
    stop            TEXT, -- JSON; NULL while it runs, or if it failed or its process died
    error           TEXT,
    created_at      TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    -- Of its prompt. It has no default, so that an older program which still has the file open can write no more.
    position        INTEGER NOT NULL,
    PRIMARY KEY (conversation_id, id)
) STRICT;
INSERT INTO new_runs
SELECT *, coalesce((SELECT min(position) FROM messages WHERE run_id = runs.id), 0) FROM runs ORDER BY rowid;
DROP TABLE runs;
ALTER TABLE new_runs RENAME TO runs;
CREATE INDEX runs_by_conversation ON runs (conversation_id);

-- Only its reference to the runs changes.
CREATE TABLE new_messages (
    conversation_id    TEXT NOT NULL REFERENCES conversations,
    position           INTEGER NOT NULL,
    run_id             TEXT NOT NULL,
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
    PRIMARY KEY (conversation_id, position),
    FOREIGN KEY (conversation_id, run_id) REFERENCES runs
) STRICT;
INSERT INTO new_messages SELECT * FROM messages ORDER BY rowid;
DROP TABLE messages;
ALTER TABLE new_messages RENAME TO messages;
CREATE INDEX messages_by_run ON messages (run_id);

-- A declaration can now be replaced, and its row stays for the responses that were offered it.
CREATE TABLE new_declarations (
    conversation_id TEXT NOT NULL REFERENCES conversations,
    ordinal         INTEGER NOT NULL,
    tool_id         INTEGER NOT NULL REFERENCES tools,
    added_after     INTEGER, -- for a late tool, the length that the history had
    is_gone         INTEGER NOT NULL,
    retired_after   INTEGER  -- for one that is no longer declared, the length that the history had
) STRICT;
INSERT INTO new_declarations SELECT *, NULL FROM declarations;
DROP TABLE declarations;
ALTER TABLE new_declarations RENAME TO declarations;
CREATE INDEX declarations_by_conversation ON declarations (conversation_id, tool_id);

PRAGMA legacy_alter_table = OFF;

DROP VIEW offered;
CREATE VIEW offered AS
SELECT m.conversation_id, m.position, m.run_id, t.id AS tool_id, t.name,
       m.callable IS NULL OR t.name IN (SELECT value FROM json_each(m.callable)) AS is_callable
FROM messages m
JOIN declarations d ON d.conversation_id = m.conversation_id AND coalesce(d.added_after, 0) <= m.position
JOIN tools t ON t.id = d.tool_id
WHERE m.role = 'assistant' AND (d.retired_after IS NULL OR m.position < d.retired_after);
