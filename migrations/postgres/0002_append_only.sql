CREATE FUNCTION refuse_to_rewrite() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'the ledger is append-only';
END
$$;

CREATE TRIGGER entries_are_never_deleted BEFORE DELETE OR TRUNCATE ON entries
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_to_rewrite();

-- An erasure empties the details. Nothing else may change.
CREATE TRIGGER entries_are_never_updated BEFORE UPDATE ON entries FOR EACH ROW
    WHEN (length(new.details) > 0
      OR (new.workspace, new.sequence, new.time, new.step, new.state, new.due,
          new.spend, new.reference, new.attempt, new.entry, new.ticket)
      IS DISTINCT FROM
         (old.workspace, old.sequence, old.time, old.step, old.state, old.due,
          old.spend, old.reference, old.attempt, old.entry, old.ticket))
    EXECUTE FUNCTION refuse_to_rewrite();
