-- `meta` now holds `format`, `id`, `mode`, `generation` (grows with each restore), `file` (which SQLite file this is),
-- `secret_key` (the fingerprint of the key, which is kept outside the store), `bindings`, `oidc_issuer`, `examined`
-- (a trial write) and `base` (where a pruned log starts).

-- A format 1 server checks the format only when it starts. These renames stop one that is still running: it can no
-- longer read the mode, a plan or a token, so it reports that it is not ready and can only record its reads.
UPDATE meta SET name = 'mode', value = CASE value WHEN 'false' THEN 'read_write' ELSE 'read_only' END
    WHERE name = 'read_only';
UPDATE meta SET name = 'oidc_issuer' WHERE name = 'issuer';
ALTER TABLE users RENAME COLUMN token_hash TO token_sha256;
ALTER TABLE plans RENAME COLUMN cleared TO may_be_sent;
ALTER TABLE plans RENAME COLUMN doubt TO needs_finding;
ALTER TABLE calls RENAME COLUMN ticket TO call_id;

-- The part of a plan's token that follows its id.
ALTER TABLE plans ADD COLUMN token TEXT NOT NULL DEFAULT '';

-- A format 1 session took only its cookie, which browsers send to every port of a host.
DELETE FROM sessions;

-- The resources of each plan that needs a finding.
CREATE TABLE unknown_resources (
    resource TEXT NOT NULL,
    plan TEXT NOT NULL,
    tool TEXT NOT NULL,
    place TEXT NOT NULL,
    PRIMARY KEY (resource, plan)
) WITHOUT ROWID;
CREATE INDEX unknown_resources_by_plan ON unknown_resources (plan);

-- Each preview looks for an execution whose lease has lapsed, however many other plans are open.
CREATE INDEX running_plans ON plans (until) WHERE state = 'running';
