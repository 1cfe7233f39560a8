-- What a team would write by hand: one stored function for each decision.

CREATE TABLE budgets (
    workspace BIGINT,
    agent     BIGINT, -- -1 for the workspace's own
    period    TEXT,
    used      BIGINT NOT NULL DEFAULT 0,
    cap       BIGINT NOT NULL,
    PRIMARY KEY (workspace, agent, period)
) WITH (fillfactor = 70);

CREATE TABLE ledger (
    id              BIGSERIAL PRIMARY KEY,
    workspace       BIGINT NOT NULL,
    agent           BIGINT NOT NULL,
    idempotency_key TEXT NOT NULL,
    payee           TEXT NOT NULL,
    amount          BIGINT NOT NULL,
    arguments       TEXT NOT NULL,
    time            TIMESTAMPTZ NOT NULL DEFAULT now(),
    UNIQUE (workspace, agent, idempotency_key)
);

CREATE FUNCTION decide(the_workspace BIGINT, the_agent BIGINT, key TEXT, payee TEXT, amount BIGINT, arguments TEXT)
RETURNS BIGINT LANGUAGE plpgsql AS $$
DECLARE
    updated INT;
    entry   BIGINT;
BEGIN
    UPDATE budgets SET used = used + amount
    WHERE workspace = the_workspace AND agent = the_agent AND used + amount <= cap;
    GET DIAGNOSTICS updated = ROW_COUNT;
    IF updated < 3 THEN RAISE EXCEPTION 'over an agent cap'; END IF;

    INSERT INTO ledger (workspace, agent, idempotency_key, payee, amount, arguments)
    VALUES (the_workspace, the_agent, key, payee, amount, arguments) RETURNING id INTO entry;

    -- Last, so that the one contended row is locked for the shortest time.
    UPDATE budgets SET used = used + amount
    WHERE workspace = the_workspace AND agent = -1 AND period = 'month' AND used + amount <= cap;
    IF NOT FOUND THEN RAISE EXCEPTION 'over the workspace cap'; END IF;
    RETURN entry;
END
$$;
