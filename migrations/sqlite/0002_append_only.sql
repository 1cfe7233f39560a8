-- An erasure empties the details. Nothing else may change.
CREATE TRIGGER entries_are_never_updated BEFORE UPDATE ON entries
    WHEN length(new.details) > 0
      OR (new.workspace, new.sequence, new.time, new.step, new.state, new.due,
          new.spend, new.reference, new.attempt, new.entry, new.ticket)
      IS NOT
         (old.workspace, old.sequence, old.time, old.step, old.state, old.due,
          old.spend, old.reference, old.attempt, old.entry, old.ticket)
BEGIN
    SELECT RAISE(ABORT, 'the ledger is append-only');
END;

CREATE TRIGGER entries_are_never_deleted BEFORE DELETE ON entries
BEGIN
    SELECT RAISE(ABORT, 'the ledger is append-only');
END;
