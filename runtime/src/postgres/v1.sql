-- Even `IF NOT EXISTS` needs the right to create schemas, which a role that was given this one may lack.
DO $$ BEGIN
    IF NOT EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname = 'toolwright') THEN
        CREATE SCHEMA toolwright;
    END IF;
END $$;

CREATE TABLE toolwright.migrations (
    version    integer PRIMARY KEY,
    applied_at timestamptz NOT NULL DEFAULT now()
);

-- A deleted conversation keeps its row, so that no old copy can run its calls a second time.
CREATE TABLE toolwright.conversations (
    id         text COLLATE "C" PRIMARY KEY,
    owner      text,
    state      text NOT NULL, -- as last recorded, or 'deleted'
    pending    json NOT NULL, -- a list
    length     bigint NOT NULL, -- its number of entries, which an append must name
    lease      interval NOT NULL,
    renewed_at timestamptz NOT NULL DEFAULT now(),
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX conversations_by_time ON toolwright.conversations (updated_at, id);
CREATE INDEX conversations_by_owner ON toolwright.conversations (owner, updated_at, id);
CREATE INDEX conversations_by_state ON toolwright.conversations (state, updated_at, id);

-- What a conversation is loaded from.
CREATE TABLE toolwright.entries (
    conversation_id text COLLATE "C" NOT NULL REFERENCES toolwright.conversations,
    position        bigint NOT NULL,
    entry           text NOT NULL, -- JSON; jsonb would refuse the character U+0000
    kind            text GENERATED ALWAYS AS (substring(left(entry, 200) FROM '"change":[{]?"([a-z_]+)"')) STORED,
    created_at      timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (conversation_id, position)
);

-- When the server was first seen after its last crash or failover, either of which empties an unlogged table.
-- Its start time will not do there, since that comes before a recovery of any length.
CREATE UNLOGGED TABLE toolwright.recovery (
    one_row  boolean PRIMARY KEY DEFAULT true CHECK (one_row),
    ended_at timestamptz NOT NULL DEFAULT now()
);
INSERT INTO toolwright.recovery (ended_at) VALUES ('-infinity');

-- No process could renew while the server was down, so a restart begins every lease anew.
CREATE VIEW toolwright.listings AS
SELECT id, owner, pending, created_at, updated_at, state AS recorded_state,
       CASE WHEN state = 'running' AND greatest(renewed_at, up_since) + lease <= now() THEN 'interrupted' ELSE state END
           AS state
FROM toolwright.conversations, (
    SELECT greatest(pg_postmaster_start_time(), coalesce((SELECT ended_at FROM toolwright.recovery), now())) AS up_since
) AS server
WHERE state != 'deleted';

-- The rest is for people to query.

-- JSON text as jsonb, with U+FFFD for each U+0000.
CREATE FUNCTION toolwright.readable(text) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
    SELECT replace(replace($1, E'\\\\', E'\\u005c'), E'\\u0000', E'\\ufffd')::jsonb
$$;

CREATE VIEW toolwright.changes AS
SELECT conversation_id, position, kind, toolwright.readable(entry) -> 'change' -> kind AS change, created_at
FROM toolwright.entries;

CREATE VIEW toolwright.pending_calls AS
SELECT id AS conversation_id, owner, call #>> '{call,id}' AS id, call #>> '{call,name}' AS tool,
       call #>> '{call,arguments}' AS arguments, call ->> 'need' AS need, call ->> 'parent' AS parent_id, updated_at
FROM toolwright.conversations, jsonb_array_elements(toolwright.readable(pending::text)) AS call;

CREATE VIEW toolwright.messages AS
SELECT conversation_id, (change ->> 'position')::bigint AS position,
       CASE WHEN kind = 'prompt' THEN 'user' WHEN change -> kind ? 'background' THEN 'background' ELSE 'assistant' END
           AS role,
       change -> kind ->> 'text' AS text,
       change #>> '{reply,model}' AS model,
       (change #>> '{reply,usage,input}')::numeric AS input_tokens,
       (change #>> '{reply,usage,cache_read}')::numeric AS cache_read_tokens,
       (change #>> '{reply,usage,cache_write}')::numeric AS cache_write_tokens,
       (change #>> '{reply,usage,output}')::numeric AS output_tokens,
       created_at
FROM toolwright.changes WHERE kind IN ('prompt', 'reply');

CREATE VIEW toolwright.calls AS
SELECT reply.conversation_id, call ->> 'id' AS id, (reply.change ->> 'position')::bigint AS position,
       call ->> 'name' AS tool,
       coalesce(done.change #>> '{state,done,call,arguments}', call ->> 'arguments') AS arguments,
       start.started_at,
       done.change #>> '{state,done,output,text}' AS result,
       done.change #>> '{state,done,error,kind}' AS error_kind,
       done.change ->> 'detail' AS error_detail,
       done.created_at AS ended_at
FROM toolwright.changes AS reply
CROSS JOIN jsonb_array_elements(reply.change #> '{reply,calls}') AS call
LEFT JOIN (
    SELECT conversation_id, change ->> 'id' AS id, min(created_at) AS started_at FROM toolwright.changes
    WHERE kind = 'call' AND change -> 'state' = '"started"' GROUP BY 1, 2
) AS start ON (start.conversation_id, start.id) = (reply.conversation_id, call ->> 'id')
LEFT JOIN toolwright.changes AS done
    ON (done.conversation_id, done.change ->> 'id') = (reply.conversation_id, call ->> 'id')
    AND done.kind = 'call' AND done.change -> 'state' ? 'done'
WHERE reply.kind = 'reply';
