-- `format`, `key` (signs tokens and intents) and `read_only`.
CREATE TABLE meta (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE users (
    name TEXT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    role TEXT NOT NULL,
    token_hash TEXT NOT NULL UNIQUE
);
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
    progress TEXT NOT NULL,
    proposal TEXT NOT NULL
);
CREATE UNIQUE INDEX open_plans ON plans (intent) WHERE intent IS NOT NULL;
CREATE INDEX open_plans_by_caller ON plans (caller, state) WHERE intent IS NOT NULL;

-- The last plan to run against each resource.
CREATE TABLE claims (
    resource TEXT PRIMARY KEY,
    plan TEXT NOT NULL
);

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
