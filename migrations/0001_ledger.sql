-- One schema for PostgreSQL and SQLite. Times are Unix microseconds.

-- The truth. The columns before `entry` repeat something in it, for the indexes.
CREATE TABLE entries (
    workspace BIGINT NOT NULL,
    sequence  BIGINT NOT NULL,
    time      BIGINT NOT NULL,
    -- The next six are NULL for a change of configuration, but `state` is -1 for a plan or credit.
    step      BIGINT,
    state     BIGINT,
    due       BIGINT, -- when the spend expires, unless it takes another step first
    spend     BYTEA,
    reference BYTEA, -- a hash of the workspace, the payee and the spend's reference, if it has one
    attempt   BYTEA, -- at a redemption, the hash of the attempt's id
    entry     BYTEA NOT NULL, -- an encoded outlay.v1.Entry
    details   BYTEA NOT NULL, -- an encoded outlay.v1.Details; empty if it has none, or they were erased
    ticket    BYTEA,          -- a MAC over a step that can still be paid; it never leaves the server
    PRIMARY KEY (workspace, sequence)
);

-- Settles retries, single use and racing steps. A spend's id is a hash that covers its workspace.
CREATE UNIQUE INDEX entries_by_step ON entries (spend, step);
CREATE INDEX changes ON entries (workspace, sequence) WHERE step IS NULL;
CREATE INDEX cards ON entries (workspace, sequence) WHERE state = 2; -- PENDING
CREATE INDEX approvals ON entries (workspace, sequence) WHERE state = 3 AND step > 1; -- AUTHORIZED
CREATE INDEX entries_by_attempt ON entries (workspace, attempt, sequence) WHERE attempt IS NOT NULL;
CREATE INDEX entries_by_reference ON entries (reference) WHERE reference IS NOT NULL;
CREATE INDEX entries_by_due ON entries (workspace, due, sequence) WHERE due IS NOT NULL;

-- Where each workspace's ledger ends. An append moves it, on condition that no one else has.
CREATE TABLE heads (
    workspace      BIGINT PRIMARY KEY,
    sequence       BIGINT NOT NULL,
    time           BIGINT NOT NULL,
    version        BIGINT NOT NULL, -- the last change of configuration
    policy_version BIGINT NOT NULL, -- the last change of policy
    allowance      BIGINT NOT NULL, -- the last change of plan or credit
    due            BIGINT NOT NULL, -- no open spend expires before this
    hash           BYTEA NOT NULL   -- the last entry's leaf hash
);

-- Whose database this is. The first server to start writes the one row.
CREATE TABLE deployment (
    only_row BIGINT PRIMARY KEY CHECK (only_row = 1),
    name     BIGINT NOT NULL -- the first 8 bytes of each of its root keys, which are no secret
);

-- Derived, and written behind. Deleting a row only makes the next load slower.
CREATE TABLE snapshots (
    workspace BIGINT PRIMARY KEY,
    snapshot  BYTEA NOT NULL -- an encoded outlay.internal.v1.Snapshot
);

-- Derived, and written behind a segment at a time: the query index, totals and the Merkle tree.
-- Deleting all of a workspace's rows loses nothing.
CREATE TABLE indexes (
    workspace BIGINT NOT NULL,
    name      BYTEA NOT NULL,  -- a term, a height in the tree, or a part of a segment
    position  BIGINT NOT NULL, -- a segment's last sequence, or a node's place at its height
    data      BYTEA NOT NULL,
    PRIMARY KEY (workspace, name, position)
);

-- How far the notifier has followed each workspace that has had a webhook.
CREATE TABLE outboxes (
    workspace BIGINT PRIMARY KEY,
    reached   BIGINT NOT NULL
);

CREATE TABLE deliveries (
    workspace BIGINT NOT NULL,
    webhook   BYTEA NOT NULL,
    id        BYTEA NOT NULL,
    due       BIGINT,         -- when it is next to be sent, if it is waiting
    delivery  BYTEA NOT NULL, -- an encoded outlay.v1.Delivery
    PRIMARY KEY (workspace, webhook, id)
);

CREATE INDEX deliveries_by_due ON deliveries (workspace, due) WHERE due IS NOT NULL;
CREATE INDEX deliveries_by_webhook ON deliveries (workspace, webhook, due, id) WHERE due IS NOT NULL;
