-- The calls that tools make, such as those of scripts and sub-agents.
CREATE TABLE nested_calls (
    conversation_id TEXT NOT NULL REFERENCES conversations,
    id              TEXT NOT NULL,
    call_id         TEXT NOT NULL, -- the outermost call, in `calls`
    parent_id       TEXT NOT NULL, -- that one, or another nested call
    tool            TEXT NOT NULL,
    arguments       TEXT NOT NULL,
    started_at      TEXT,
    text            TEXT,          -- NULL until it has a result
    error           TEXT,          -- JSON
    PRIMARY KEY (conversation_id, id)
) STRICT;

-- A row for each reply that a sub-agent got.
CREATE TABLE nested_usage (
    conversation_id    TEXT NOT NULL REFERENCES conversations,
    call_id            TEXT NOT NULL, -- the outermost call
    agent_call_id      TEXT NOT NULL, -- the call of the agent's tool
    input_tokens       INTEGER NOT NULL,
    cache_read_tokens  INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    output_tokens      INTEGER NOT NULL
) STRICT;
CREATE INDEX nested_usage_by_call ON nested_usage (conversation_id, call_id);
