-- `format`, `key` (signs tokens and intents), `read_only`, `bindings`, `issuer`, `examined` (a trial write), and `base`
-- (where a pruned log starts).
CREATE TABLE meta (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE users (
    name TEXT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    role TEXT NOT NULL,
    token_hash TEXT NOT NULL UNIQUE,
    owner TEXT
);
CREATE UNIQUE INDEX users_by_name ON users (lower(name));
CREATE INDEX users_by_role ON users (role);

CREATE TABLE plans (
    id TEXT PRIMARY KEY,
    -- Null once the plan has ended, so the index below holds exactly the open plans.
    intent TEXT,
    caller TEXT NOT NULL,
    state TEXT NOT NULL,
    since BIGINT NOT NULL,
    until BIGINT NOT NULL,
    cleared BIGINT NOT NULL,
    -- The audit record of its latest change.
    seq BIGINT NOT NULL,
    -- 1 while its outcome is unknown and nobody has recorded a finding.
    doubt BIGINT NOT NULL,
    progress TEXT NOT NULL,
    proposal TEXT NOT NULL
);
CREATE UNIQUE INDEX open_plans ON plans (intent) WHERE intent IS NOT NULL;
CREATE INDEX open_plans_by_caller ON plans (caller, state, until) WHERE intent IS NOT NULL;
CREATE INDEX ended_plans ON plans (doubt, until) WHERE intent IS NULL;
CREATE INDEX inbox ON plans (since, until) WHERE state = 'awaiting_approval';

-- The last plan to run against each resource.
CREATE TABLE claims (
    resource TEXT PRIMARY KEY,
    plan TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE audit (
    seq INTEGER PRIMARY KEY,
    at BIGINT NOT NULL,
    kind TEXT NOT NULL,
    actor TEXT NOT NULL,
    tool TEXT,
    plan TEXT,
    detail TEXT NOT NULL,
    hash TEXT NOT NULL
);
CREATE INDEX audit_by_plan ON audit (plan, seq) WHERE plan IS NOT NULL;
CREATE INDEX audit_by_kind ON audit (kind, seq);
CREATE INDEX audit_by_actor ON audit (actor, seq);
CREATE INDEX audit_by_tool ON audit (tool, seq) WHERE tool IS NOT NULL;
CREATE INDEX audit_but_reads ON audit (seq) WHERE kind <> 'read';

CREATE TABLE grants (
    id TEXT PRIMARY KEY,
    caller TEXT NOT NULL,
    tool TEXT NOT NULL,
    until BIGINT NOT NULL,
    terms TEXT NOT NULL
);
CREATE INDEX grants_by_caller ON grants (caller, tool);
CREATE INDEX grants_by_end ON grants (until);

-- Sign-ins to the console, by the hash of their cookie.
CREATE TABLE sessions (
    hash TEXT PRIMARY KEY,
    principal TEXT NOT NULL,
    until BIGINT NOT NULL
);

-- Recent calls that carried a token. An empty plan is a cancel notice that has not met its call.
CREATE TABLE calls (
    ticket TEXT NOT NULL,
    plan TEXT NOT NULL,
    until BIGINT NOT NULL,
    PRIMARY KEY (ticket, plan)
) WITHOUT ROWID;

CREATE TABLE outbox (
    webhook TEXT PRIMARY KEY,
    seq BIGINT NOT NULL,
    until BIGINT NOT NULL
);
