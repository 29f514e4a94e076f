-- How each conversation is listed. The times are milliseconds since 1970.
ALTER TABLE conversations ADD COLUMN owner TEXT;
ALTER TABLE conversations ADD COLUMN state TEXT NOT NULL DEFAULT 'ready';
ALTER TABLE conversations ADD COLUMN pending TEXT NOT NULL DEFAULT '[]'; -- a JSON list
ALTER TABLE conversations ADD COLUMN updated_ms INTEGER NOT NULL DEFAULT 0;
ALTER TABLE conversations ADD COLUMN lease_ends_ms INTEGER NOT NULL DEFAULT 0; -- counts only while it is 'running'

UPDATE conversations SET (state, updated_ms) = (
    SELECT CASE WHEN stop = '"paused"' THEN 'paused'
                WHEN stop IS NOT NULL THEN 'stopped'
                WHEN error IS NOT NULL THEN 'failed'
                ELSE 'interrupted' END,
           CAST(unixepoch(created_at, 'subsec') * 1000 AS INTEGER)
    FROM runs WHERE conversation_id = conversations.id ORDER BY rowid DESC LIMIT 1
) WHERE id IN (SELECT conversation_id FROM runs);

CREATE INDEX conversations_by_time ON conversations (updated_ms, id);
CREATE INDEX conversations_by_owner ON conversations (owner, updated_ms, id);
CREATE INDEX conversations_by_state ON conversations (state, updated_ms, id);

-- Their ids cannot be used again, so that no old copy can run its calls a second time.
CREATE TABLE deleted_conversations (
    id TEXT PRIMARY KEY
) STRICT;
